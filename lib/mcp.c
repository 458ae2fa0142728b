#include "lib/mcp.h"

#include "lib/text.h"

static const char *const revisions[] = {
	"", "2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", MCP_MODERN_NAME,
};

static size_t index_of(struct span string, const char *const *names, size_t count)
{
	while (--count && !jspan_is(string, names[count]))
		continue;
	return count;
}

const char *mcp_revision_name(enum mcp_revision revision)
{
	return revisions[revision];
}

enum mcp_revision mcp_revision_of(struct span name)
{
	return (enum mcp_revision)index_of(name, revisions, COUNT(revisions));
}

int mcp_log_severity(struct span level)
{
	static const char *const levels[] = {
		"", "debug", "info", "notice", "warning", "error", "critical", "alert", "emergency",
	};

	return (int)index_of(level, levels, COUNT(levels));
}

const char *mcp_capability_for(struct span method)
{
	static const char *const methods[] = {"", "elicitation/create", "sampling/createMessage",
					      "roots/list"};
	static const char *const capabilities[] = {NULL, "elicitation", "sampling", "roots"};

	return capabilities[index_of(method, methods, COUNT(methods))];
}

int64_t mcp_error_code(struct span error)
{
	int64_t code = 0;

	jspan_integer(jspan_get(error, "code"), &code);
	return code;
}

void mcp_add_capabilities(struct buf *out, struct span capabilities, const struct strings *withheld)
{
	AUTO_BUF struct buf extensions = {0};
	struct span offered = jspan_get(capabilities, "extensions");
	struct jspan_edit edits[8] = {{"tasks", NO_SPAN}, {"extensions", NO_SPAN}};
	size_t count = 2;

	if (offered.ptr) {
		jspan_add_edited(&extensions, offered,
				 &(struct jspan_edit){MCP_KEY("tasks"), NO_SPAN}, 1);
		edits[1].value = buf_span(&extensions);
	}
	for (size_t i = 0; withheld && i < withheld->count && count < COUNT(edits); i++)
		edits[count++].name = withheld->items[i];
	jspan_add_edited(out, capabilities, edits, count);
}

static bool belongs_to_link(struct span key)
{
	static const char *const own[] = {
		"",
		MCP_VERSION_KEY,
		MCP_CAPABILITIES_KEY,
		MCP_CLIENT_KEY,
		MCP_SERVER_KEY,
		MCP_LEVEL_KEY,
		MCP_SUBSCRIPTION_KEY,
		MCP_KEY("related-task"),
	};
	AUTO_BUF struct buf scratch = {0};

	return index_of(key, own, COUNT(own)) ||
	       text_equal_folded(span_head(jspan_text(key, &scratch), 4), SPAN("agc/"));
}

void mcp_add_foreign_meta(struct buf *out, struct span meta)
{
	JSPAN_EACH (member, meta)
		if (member.key.ptr && !belongs_to_link(member.key))
			jspan_add_pair(out, member.key, member.value);
}

bool mcp_is_implementation(struct span info)
{
	return jspan_type(jspan_get(info, "name")) == JSPAN_STRING &&
	       jspan_type(jspan_get(info, "version")) == JSPAN_STRING;
}

void mcp_open_result(struct buf *out, struct span text)
{
	buf_add_text(out, "{\"content\":[{\"type\":\"text\",\"text\":");
	jspan_add_string(out, text);
	buf_add_text(out, "}]");
}

void mcp_name_capabilities(struct buf *out, enum mcp_revision revision, struct span capabilities)
{
	static const char *const groups[] = {"elicitation", "extensions", "roots", "sampling"};
	struct error error;

	buf_add(out, revision == MCP_MODERN ? SPAN("modern") : SPAN("legacy"));
	for (size_t i = 0; i < COUNT(groups); i++) {
		struct span group = jspan_get(capabilities, groups[i]);
		AUTO_BUF struct buf sorted = {0};

		if (!group.ptr || !jspan_add_canonical(&sorted, group, &error))
			continue;
		buf_printf(out, " %s", groups[i]);
		JSPAN_EACH (member, buf_span(&sorted)) {
			if (member.key.ptr && !jspan_is(member.key, "listChanged")) {
				buf_add_char(out, '+');
				jspan_decode(out, member.key);
			}
		}
	}
}

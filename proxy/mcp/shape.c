/* Fits what a server said to the host's revision. Between equals, nothing changes. */
#include "lib/text.h"
#include "proxy/mcp/request.h"

static enum mcp_revision revision_of(const struct request *request)
{
	if (request->modern)
		return MCP_MODERN;
	return request->session->revision ? request->session->revision : MCP_LEGACY;
}

static void add_block(struct span block, enum mcp_revision revision, struct buf *out)
{
	struct span type = jspan_get(block, "type");
	AUTO_BUF struct buf text = {0};

	if (jspan_is(type, "resource_link")) {
		buf_add_text(&text, "Resource: ");
		jspan_decode(&text, jspan_get(block, "uri"));
	} else if (jspan_is(type, "audio") && revision < MCP_2025_03_26) {
		buf_add_text(&text, "[Audio, which this host's revision of MCP cannot carry]");
	} else {
		buf_add(out, block);
		return;
	}
	buf_add_text(out, "{\"type\":\"text\"");
	jspan_add_text_member(out, "text", buf_text(&text));
	buf_add_char(out, '}');
}

/* A tool's content blocks, or a prompt's messages, for a host before 2025-06-18. */
static void add_older_content(struct span list, enum mcp_revision revision, struct buf *out)
{
	buf_add_char(out, '[');
	JSPAN_EACH (item, list) {
		struct span inner = jspan_get(item.value, "content");
		AUTO_BUF struct buf block = {0};

		jspan_add_comma(out);
		add_block(inner.ptr ? inner : item.value, revision, inner.ptr ? &block : out);
		if (inner.ptr)
			jspan_add_edited(out, item.value,
					 &(struct jspan_edit){"content", buf_span(&block)}, 1);
	}
	buf_add_char(out, ']');
}

static struct span server_info(const struct session *session)
{
	const struct mcp_greeting *greeting =
		session->lone ? backend_greeting(session->lone, NULL) : NULL;

	return greeting && mcp_is_implementation(greeting->info) ? greeting->info : SPAN(AGC_INFO);
}

static void add_meta(const struct request *request, struct span meta, struct span own,
		     struct buf *out)
{
	size_t without = out->len;

	jspan_add_member(out, "_meta", SPAN("{"));
	size_t empty = out->len;
	mcp_add_foreign_meta(out, meta);
	jspan_add_member(out, AGC_DECISION_KEY, own);
	if (request->modern)
		jspan_add_member(out, MCP_SERVER_KEY, server_info(request->session));
	if (request->filter.ptr)
		jspan_add_member(out, MCP_SUBSCRIPTION_KEY, request->message.id);
	if (out->len == empty && !span_is(meta, "{}"))
		buf_truncate(out, without);
	else
		buf_add_char(out, '}');
}

struct leftovers {
	struct span meta, ttl;
};

static struct leftovers add_members(const struct request *request, struct span result,
				    struct buf *out)
{
	enum mcp_revision revision = revision_of(request), theirs = request->origin.result_revision;
	bool is_older = revision < MCP_2025_06_18 && revision < theirs;
	AUTO_BUF struct buf scratch = {0};
	struct leftovers left = {0};

	buf_add_char(out, '{');
	JSPAN_EACH (member, result) {
		struct span key = jspan_text(member.key, &scratch);
		enum jspan_type type = jspan_type(member.value);

		if (text_equal_folded(key, SPAN("_meta"))) {
			left.meta = member.value;
		} else if (span_is(key, "ttlMs")) {
			left.ttl = member.value;
		} else if (is_older && type == JSPAN_ARRAY &&
			   (span_is(key, "content") || span_is(key, "messages"))) {
			jspan_add_pair(out, member.key, SPAN(""));
			add_older_content(member.value, revision, out);
		} else if (!text_equal_folded(key, SPAN("resultType")) &&
			   !span_is(key, "cacheScope") &&
			   (request->modern || theirs != MCP_MODERN || type == JSPAN_OBJECT ||
			    !span_is(key, "structuredContent"))) {
			jspan_add_pair(out, member.key, member.value);
		}
	}
	return left;
}

void shape_result(const struct request *request, struct span result, bool cacheable,
		  struct buf *out)
{
	const struct mcp_origin *origin = &request->origin;
	struct leftovers left = {0};
	int64_t ttl = 0;

	if (origin->result_is_bare && origin->result_revision <= revision_of(request) &&
	    !(cacheable && request->modern))
		buf_add(out, span_trim(span_head(result, result.len - 1)));
	else
		left = add_members(request, result, out);
	if (request->modern)
		jspan_add_member(out, "resultType", SPAN("\"complete\""));
	if (request->modern && cacheable) {
		jspan_add_member(out, "ttlMs",
				 jspan_integer(left.ttl, &ttl) && ttl > 0 ? left.ttl : SPAN("0"));
		/* What the policy lets one agent see is not for another. */
		jspan_add_member(out, "cacheScope", SPAN("\"private\""));
	}
	add_meta(request, left.meta, request->decision, out);
	buf_add_char(out, '}');
}

void shape_refusal(const struct request *request, const struct answer *answer, struct buf *out)
{
	buf_add_text(out, "{\"content\":[{\"type\":\"text\",\"text\":");
	jspan_add_string(out, answer->text);
	buf_add_text(out, "}],\"isError\":true");
	if (request->modern)
		jspan_add_member(out, "resultType", SPAN("\"complete\""));
	add_meta(request, NO_SPAN, answer->decision, out);
	buf_add_char(out, '}');
}

void shape_error(const struct request *request, struct span error, struct buf *out)
{
	int64_t code = mcp_error_code(error);
	struct span data = jspan_get(error, "data");
	struct jspan_edit edits[3];
	AUTO_BUF struct buf unforged = {0};
	size_t count = 0;

	if (request->modern && code == MCP_LEGACY_NOT_FOUND)
		edits[count++] = (struct jspan_edit){"code", SPAN("-32602")};
	else if ((request->modern && code == MCP_LEGACY_URL_NEEDED) ||
		 !jspan_integer(jspan_get(error, "code"), &code))
		edits[count++] = (struct jspan_edit){"code", SPAN("-32603")};
	if (jspan_type(jspan_get(error, "message")) != JSPAN_STRING)
		edits[count++] =
			(struct jspan_edit){"message", SPAN("\"The server gave no message.\"")};
	if (jspan_get(data, AGC_DECISION_KEY).ptr) {
		jspan_add_edited(&unforged, data, &(struct jspan_edit){AGC_DECISION_KEY, NO_SPAN},
				 1);
		edits[count++] = (struct jspan_edit){"data", buf_span(&unforged)};
	}
	jspan_add_edited(out, error, edits, count);
}

static void add_without_nulls(struct span object, struct buf *out)
{
	buf_add_char(out, '{');
	JSPAN_EACH (member, object)
		if (jspan_type(member.value) != JSPAN_NULL)
			jspan_add_pair(out, member.key, member.value);
	buf_add_char(out, '}');
}

/* A resource, a template or a prompt. Clients reject a whole list over a member that is null. */
void shape_entry(struct span entry, struct buf *out)
{
	buf_add_char(out, '{');
	JSPAN_EACH (member, entry) {
		if (jspan_type(member.value) == JSPAN_NULL)
			continue;
		jspan_add_pair(out, member.key, SPAN(""));
		if (jspan_is(member.key, "arguments") && jspan_type(member.value) == JSPAN_ARRAY) {
			buf_add_char(out, '[');
			JSPAN_EACH (argument, member.value) {
				jspan_add_comma(out);
				add_without_nulls(argument.value, out);
			}
			buf_add_char(out, ']');
		} else {
			buf_add(out, member.value);
		}
	}
	buf_add_char(out, '}');
}

void shape_keep_short(const struct backend *backend, size_t start, struct buf *list)
{
	if (list->len <= MAX_SHARED_MESSAGE || backend->session->lone)
		return;
	buf_truncate(list, start);
	notice("%s is left out of a list, which it would take past the limit of 10 MiB",
	       backend->server->name);
}

/* Legacy clients reject a whole list over a schema without its type, or a property that is true. */
static void add_object_schema(struct span schema, struct buf *out)
{
	buf_add_char(out, '{');
	if (!jspan_get(schema, "type").ptr)
		jspan_add_member(out, "type", SPAN("\"object\""));
	JSPAN_EACH (member, schema) {
		if (jspan_is(member.key, "properties") &&
		    jspan_type(member.value) == JSPAN_OBJECT) {
			jspan_add_pair(out, member.key, SPAN("{"));
			JSPAN_EACH (property, member.value)
				jspan_add_pair(
					out, property.key,
					jspan_type(property.value) != JSPAN_BOOLEAN ? property.value
					: jspan_is_true(property.value)             ? SPAN("{}")
									: SPAN("{\"not\":{}}"));
			buf_add_char(out, '}');
		} else if (jspan_type(member.value) != JSPAN_NULL ||
			   !(jspan_is(member.key, "properties") ||
			     jspan_is(member.key, "required"))) {
			jspan_add_pair(out, member.key, member.value);
		}
	}
	buf_add_char(out, '}');
}

static void add_tool_member(struct span key, struct span value, bool modern, struct buf *out)
{
	bool is_output = jspan_is(key, "outputSchema");

	if (jspan_type(value) == JSPAN_NULL ||
	    (is_output && !modern && !jspan_is(jspan_get(value, "type"), "object")) ||
	    (jspan_is(key, "execution") &&
	     (modern || !jspan_is(jspan_get(value, "taskSupport"), "forbidden"))))
		return;
	jspan_add_pair(out, key, SPAN(""));
	if (jspan_is(key, "inputSchema") || (is_output && !modern))
		add_object_schema(value, out);
	else if (jspan_is(key, "annotations"))
		add_without_nulls(value, out);
	else
		buf_add(out, value);
}

static bool leads_somewhere(struct span root, struct span reference)
{
	if (!span_starts(reference, SPAN("#")))
		return false;
	reference = span_skip(reference, 2);
	for (struct span step; root.ptr && span_cut(&reference, '/', &step);) {
		AUTO_FREE char *name = span_dup(step);
		root = jspan_get(root, name);
	}
	return root.ptr;
}

/* The commonest reasons why a validator in JavaScript cannot compile a schema. */
static bool may_not_compile(struct span root, struct span schema)
{
	static const char *const python_only[] = {"(?P", "(?i", "(?m", "(?s", "\\A", "\\Z"};
	AUTO_BUF struct buf scratch = {0};

	JSPAN_EACH (member, schema) {
		struct span text = jspan_text(member.value, &scratch);

		if (text.ptr && jspan_is(member.key, "$ref") && !leads_somewhere(root, text))
			return true;
		for (size_t i = 0; i < COUNT(python_only) && jspan_is(member.key, "pattern"); i++)
			if (span_contains(text, span_of(python_only[i])))
				return true;
		if (may_not_compile(root, member.value))
			return true;
	}
	return false;
}

/* Clients compile every output schema of a list, and one that fails costs them all servers. */
struct span shape_for_sharing(struct span definition, struct buf *scratch)
{
	struct span schema = jspan_get(definition, "outputSchema");

	if (!may_not_compile(schema, schema))
		return definition;
	jspan_add_edited(scratch, definition, &(struct jspan_edit){"outputSchema", NO_SPAN}, 1);
	return buf_span(scratch);
}

void shape_tool(struct span definition, const char *name, bool modern, struct buf *out)
{
	bool has_schema = false;

	buf_add_char(out, '{');
	jspan_add_text_member(out, "name", name);
	JSPAN_EACH (member, definition) {
		has_schema |= jspan_is(member.key, "inputSchema") &&
			      jspan_type(member.value) == JSPAN_OBJECT;
		if (!jspan_is(member.key, "name"))
			add_tool_member(member.key, member.value, modern, out);
	}
	if (!has_schema)
		jspan_add_member(out, "inputSchema", SPAN("{\"type\":\"object\"}"));
	buf_add_char(out, '}');
}

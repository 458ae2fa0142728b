#include "policy/host.h"

#include <stdlib.h>

#include "lib/jspan.h"

enum shape {
	PLAIN,
	SEARCH, /* without a path, it reads the working directory */
	PATCH,  /* the paths stand in the text */
	PROMPT, /* so do the URLs */
};

#define PATH_KEYS "file_path filePath absolute_path notebook_path target_file dir_path path"

/* Of Claude Code, Codex, Cursor, Gemini CLI and OpenCode. */
static const struct known {
	const char *names, *tool, *subject;
	const char *keys; /* the first that is present holds the subject */
	enum shape shape;
} known_tools[] = {
	{"Bash bash Shell shell shell_command exec_command local_shell run_shell_command", "shell",
	 "command", "command cmd", PLAIN},
	{"Read read read_file NotebookRead view_image", "read", "path", PATH_KEYS, PLAIN},
	{"read_many_files", "read", "path", "include paths", PLAIN},
	{"Grep grep grep_search search_file_content Glob glob LS list list_directory", "read",
	 "path", PATH_KEYS, SEARCH},
	{"Write write write_file Edit edit MultiEdit multiedit replace NotebookEdit Delete",
	 "write", "path", PATH_KEYS, PLAIN},
	{"apply_patch patch", "write", "path", "command patchText patch input", PATCH},
	{"WebFetch webfetch", "fetch", "url", "url", PLAIN},
	{"web_fetch", "fetch", "url", "url prompt", PROMPT},
};

static const struct known *find_known(const char *name)
{
	for (size_t i = 0; i < COUNT(known_tools); i++)
		for (struct span rest = span_of(known_tools[i].names), word;
		     span_cut(&rest, ' ', &word);)
			if (span_is(word, name))
				return &known_tools[i];
	return NULL;
}

static char *find_key(const struct known *known, struct span input)
{
	for (struct span rest = span_of(known->keys), word; span_cut(&rest, ' ', &word);) {
		char *key = span_dup(word);
		struct span value = jspan_get(input, key);

		if (value.ptr && jspan_type(value) != JSPAN_NULL)
			return key;
		free(key);
	}
	return NULL;
}

static void add_element(struct buf *list, struct span text)
{
	jspan_add_comma(list);
	jspan_add_string(list, text);
}

static void add_patched_paths(struct span patch, struct buf *list)
{
	static const char *const leads[] = {
		"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"};

	for (struct span line; span_cut(&patch, '\n', &line);)
		for (size_t i = 0; i < COUNT(leads); i++)
			if (span_starts(span_trim(line), span_of(leads[i])))
				add_element(list, span_trim(span_skip(span_trim(line),
								      strlen(leads[i]))));
}

static void add_urls(struct span prompt, struct buf *list)
{
	while (prompt.len) {
		size_t length = 0;

		while (length < prompt.len && (unsigned char)prompt.ptr[length] > ' ')
			length++;
		if (span_contains(span_head(prompt, length), SPAN("://")))
			add_element(list, span_head(prompt, length));
		prompt = span_skip(prompt, length + 1);
	}
}

static struct span subject_of(const struct known *known, struct span given, struct buf *list)
{
	AUTO_BUF struct buf scratch = {0};

	if (known->shape == SEARCH && !given.ptr)
		return SPAN("\".\"");
	if (known->shape == PLAIN || known->shape == SEARCH || jspan_type(given) != JSPAN_STRING)
		return given;
	buf_add_char(list, '[');
	(known->shape == PATCH ? add_patched_paths : add_urls)(jspan_text(given, &scratch), list);
	buf_add_char(list, ']');
	return buf_span(list);
}

/* A command's description is left out: models word it anew in each repeat. */
const char *host_tool_map(const char *name, struct span input, struct buf *arguments)
{
	const struct known *known = jspan_type(input) == JSPAN_OBJECT ? find_known(name) : NULL;

	if (!known)
		return NULL;
	AUTO_FREE char *key = find_key(known, input);
	AUTO_BUF struct buf list = {0};
	struct span given = key ? jspan_get(input, key) : NO_SPAN;
	struct jspan_edit edits[4] = {{known->subject, subject_of(known, given, &list)}};
	size_t count = 1;

	if (known->shape == PATCH)
		edits[count++] = (struct jspan_edit){"patch", given};
	if (key && known->shape != PROMPT && strcmp(key, edits[count - 1].name) != 0)
		edits[count++] = (struct jspan_edit){key, NO_SPAN};
	if (strcmp(known->tool, "shell") == 0)
		edits[count++] = (struct jspan_edit){"description", NO_SPAN};
	jspan_add_edited(arguments, input, edits, count);
	return known->tool;
}

void host_tool_unmap(const char *name, struct span input, struct span arguments, struct buf *out)
{
	AUTO_BUF struct buf mapped = {0}, edited = {0};

	if (!host_tool_map(name, input, &mapped)) {
		buf_add(out, arguments);
		return;
	}
	const struct known *known = find_known(name);
	AUTO_FREE char *key = find_key(known, input);

	buf_add(&edited, input);
	JSPAN_EACH (member, arguments) {
		AUTO_FREE char *changed = jspan_dup(member.key);
		AUTO_BUF struct buf next = {0};

		if (!changed || jspan_equal(jspan_get(buf_span(&mapped), changed), member.value))
			continue;
		bool is_subject =
			key &&
			strcmp(changed, known->shape == PATCH ? "patch" : known->subject) == 0;
		jspan_add_edited(&next, buf_span(&edited),
				 &(struct jspan_edit){is_subject ? key : changed, member.value}, 1);
		buf_set(&edited, buf_span(&next));
	}
	buf_add(out, buf_span(&edited));
}

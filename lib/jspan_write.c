#include <stdlib.h>

#include "lib/clock.h"
#include "lib/jspan.h"
#include "lib/text.h"

static void add_character(struct buf *out, uint32_t character)
{
	if (character == '"')
		buf_add_text(out, "\\\"");
	else if (character == '\\')
		buf_add_text(out, "\\\\");
	else if (character == '\n')
		buf_add_text(out, "\\n");
	else if (character == '\t')
		buf_add_text(out, "\\t");
	else if (character == '\r')
		buf_add_text(out, "\\r");
	else if (character == '\b')
		buf_add_text(out, "\\b");
	else if (character == '\f')
		buf_add_text(out, "\\f");
	else if (character < ' ' || is_surrogate(character))
		buf_printf(out, "\\u%04x", character);
	else
		utf8_encode(out, character);
}

RARE static void add_escaped(struct buf *out, struct span text)
{
	buf_add_char(out, '"');
	while (text.len) {
		uint32_t character = REPLACEMENT_CHARACTER;
		size_t length = scan_plain_length(text);

		if (length) {
			buf_add(out, span_head(text, length));
		} else {
			length = utf8_decode(text, &character);
			add_character(out, character);
		}
		text = span_skip(text, length ? length : 1);
	}
	buf_add_char(out, '"');
}

void jspan_add_string(struct buf *out, struct span text)
{
	if (scan_plain_length(text) == text.len)
		BUF_ADD(out, SPAN("\""), text, SPAN("\""));
	else
		add_escaped(out, text);
}

static struct span comma_for(const struct buf *out)
{
	return (struct span){",", out->len && out->data[out->len - 1] != '{' &&
					  out->data[out->len - 1] != '['};
}

void jspan_add_comma(struct buf *out)
{
	buf_add(out, comma_for(out));
}

void jspan_open_element(struct buf *out)
{
	BUF_ADD(out, comma_for(out), SPAN("{"));
}

void jspan_add_strings(struct buf *out, const struct strings *texts)
{
	buf_add_char(out, '[');
	for (size_t i = 0; i < texts->count; i++) {
		jspan_add_comma(out);
		jspan_add_string(out, span_of(texts->items[i]));
	}
	buf_add_char(out, ']');
}

void jspan_add_key(struct buf *out, const char *name)
{
	BUF_ADD(out, comma_for(out), SPAN("\""), span_of(name), SPAN("\":"));
}

void jspan_add_member(struct buf *out, const char *name, struct span value)
{
	if (value.len)
		BUF_ADD(out, comma_for(out), SPAN("\""), span_of(name), SPAN("\":"), value);
}

void jspan_add_text_member(struct buf *out, const char *name, const char *text)
{
	if (text) {
		jspan_add_key(out, name);
		jspan_add_string(out, span_of(text));
	}
}

void jspan_add_nonempty(struct buf *out, const char *name, const char *text)
{
	if (text && *text)
		jspan_add_text_member(out, name, text);
}

void jspan_add_flag(struct buf *out, const char *name, bool value)
{
	jspan_add_member(out, name, value ? SPAN("true") : SPAN("false"));
}

void jspan_add_count(struct buf *out, const char *name, uint64_t count)
{
	jspan_add_key(out, name);
	buf_add_number(out, count);
}

void jspan_add_time(struct buf *out, const char *name, int64_t wall)
{
	jspan_add_key(out, name);
	time_add_string(out, wall);
}

void jspan_add_pair(struct buf *out, struct span key, struct span value)
{
	BUF_ADD(out, comma_for(out), key, SPAN(":"), value);
}

static int add_chunk(const char *bytes, size_t length, void *out)
{
	buf_add(out, (struct span){bytes, length});
	return 0;
}

void jspan_add_built(struct buf *out, json_t *value)
{
	if (json_dump_callback(value, add_chunk, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
		fatal("could not write a JSON value");
	json_decref(value);
}

void jspan_add_edited(struct buf *out, struct span object, const struct jspan_edit *edits,
		      size_t count)
{
	buf_add_char(out, '{');
	JSPAN_EACH (member, object) {
		size_t i = 0;
		while (i < count && !jspan_is(member.key, edits[i].name))
			i++;
		if (i == count && member.key.ptr)
			jspan_add_pair(out, member.key, member.value);
	}
	for (size_t i = 0; i < count; i++) {
		if (edits[i].value.len == 0)
			continue;
		jspan_add_comma(out);
		jspan_add_string(out, span_of(edits[i].name));
		buf_add_char(out, ':');
		buf_add(out, edits[i].value);
	}
	buf_add_char(out, '}');
}

void jspan_add_mended(struct buf *out, struct span json)
{
	size_t kept = 0;

	while (kept < json.len) {
		struct span rest = span_skip(json, kept);
		uint32_t character = 0;
		size_t length = rest.ptr[0] == '\\' ? scan_escape(rest, &character)
						    : utf8_decode(rest, &character);
		bool line_break = rest.ptr[0] == '\n' || rest.ptr[0] == '\r';

		if (length && !is_surrogate(character) && !line_break) {
			kept += length;
			continue;
		}
		buf_add(out, span_head(json, kept));
		utf8_encode(out, line_break ? ' ' : REPLACEMENT_CHARACTER);
		json = span_skip(rest, length ? length : 1);
		kept = 0;
	}
	buf_add(out, json);
}

/* A tab is white space where a line break is, and as much an error inside a string. */
void jspan_put_on_one_line(struct buf *text)
{
	for (char *at = text->data; at && (at = strpbrk(at, "\r\n"));)
		*at = '\t';
}

/* Only \/ and \u give a character a second spelling; runs without them are copied whole. */
static void add_canonical_string(struct buf *out, struct span string)
{
	size_t kept = 0;
	const char *escape;

	while (kept < string.len && (escape = memchr(string.ptr + kept, '\\', string.len - kept))) {
		uint32_t character = 0;

		kept = (size_t)(escape - string.ptr);
		if (!strchr("/u", escape[1])) {
			kept += 2;
			continue;
		}
		buf_add(out, span_head(string, kept));
		string = span_skip(string, kept + scan_escape(span_skip(string, kept), &character));
		add_character(out, character);
		kept = 0;
	}
	buf_add(out, string);
}

/* Where a member stands in the output. */
struct member {
	uint32_t start, key_length, length;
};

struct speller {
	struct buf *out;
	struct scan scan;
	const struct jspan_form *form;
	struct error *error;
};

static int compare_members(const void *left, const void *right, void *context)
{
	const struct member *a = left, *b = right;
	const struct speller *speller = context;
	const char *text = speller->out->data;

	return speller->form->compare_keys((struct span){text + a->start, a->key_length},
					   (struct span){text + b->start, b->key_length});
}

static bool sort_members(struct speller *speller, struct member *members, size_t count)
{
	struct buf *out = speller->out;
	AUTO_BUF struct buf sorted = {0};
	size_t start = members[0].start, ordered = 1;

	while (ordered < count &&
	       compare_members(&members[ordered - 1], &members[ordered], speller) < 0)
		ordered++;
	if (ordered == count)
		return true;
	qsort_r(members, count, sizeof(*members), compare_members, speller);
	for (size_t i = 0; i < count; i++) {
		if (i && compare_members(&members[i - 1], &members[i], speller) == 0)
			return fail(speller->error, "an object has a duplicate key");
		jspan_add_comma(&sorted);
		buf_add(&sorted, (struct span){out->data + members[i].start, members[i].length});
	}
	buf_truncate(out, start);
	buf_add(out, buf_span(&sorted));
	return true;
}

static bool add_canonical(struct speller *speller);

static bool add_canonical_members(struct speller *speller)
{
	struct buf *out = speller->out;
	AUTO_FREE struct member *members = NULL;
	size_t count = 0;
	struct span key;

	while (scan_member(&speller->scan, &key)) {
		struct member *member = ARRAY_PUSH(members, count);

		jspan_add_comma(out);
		member->start = (uint32_t)out->len;
		add_canonical_string(out, key);
		member->key_length = (uint32_t)out->len - member->start;
		buf_add_char(out, ':');
		if (!add_canonical(speller))
			return false;
		member->length = (uint32_t)out->len - member->start;
	}
	return count < 2 || out->overflowed || sort_members(speller, members, count);
}

static bool add_canonical(struct speller *speller)
{
	struct buf *out = speller->out;
	struct scan *scan = &speller->scan;

	if (scan_enter(scan, '{')) {
		buf_add_char(out, '{');
		if (!add_canonical_members(speller))
			return false;
		buf_add_char(out, '}');
	} else if (scan_enter(scan, '[')) {
		buf_add_char(out, '[');
		while (scan_element(scan)) {
			jspan_add_comma(out);
			if (!add_canonical(speller))
				return false;
		}
		buf_add_char(out, ']');
	} else {
		struct span value = scan_value(scan);

		if (speller->form->add_number && jspan_type(value) == JSPAN_NUMBER)
			return speller->form->add_number(out, value, speller->error);
		add_canonical_string(out, value);
	}
	return true;
}

bool jspan_add_in_form(struct buf *out, struct span value, const struct jspan_form *form,
		       struct error *error)
{
	struct speller speller = {out, scan_start(value), form, error};

	if (!add_canonical(&speller))
		return false;
	if (!scan_finish(&speller.scan))
		return fail(error, "%s", speller.scan.problem);
	if (form->only_unicode && (speller.scan.saw_bad_utf8 || speller.scan.saw_lone_surrogate))
		return fail(error, "a string is not Unicode");
	return true;
}

bool jspan_add_canonical(struct buf *out, struct span value, struct error *error)
{
	static const struct jspan_form form = {.compare_keys = span_compare};

	return jspan_add_in_form(out, value, &form, error);
}

bool jspan_equal(struct span a, struct span b)
{
	AUTO_BUF struct buf left = {0}, right = {0};
	struct error error;

	return span_equal(a, b) ||
	       (jspan_add_canonical(&left, a, &error) && jspan_add_canonical(&right, b, &error) &&
		span_equal(buf_span(&left), buf_span(&right)));
}

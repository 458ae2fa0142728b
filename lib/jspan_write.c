#include "lib/clock.h"
#include "lib/jspan.h"
#include "lib/text.h"

void jspan_add_character(struct buf *out, uint32_t character)
{
	static const char letters[] = {['"'] = '"',  ['\\'] = '\\', ['\b'] = 'b', ['\f'] = 'f',
				       ['\n'] = 'n', ['\r'] = 'r',  ['\t'] = 't'};

	if (character < sizeof(letters) && letters[character])
		BUF_ADD(out, SPAN("\\"), {&letters[character], 1});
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
			jspan_add_character(out, character);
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

/*
 * The redactor, on any text as a JSON string. Here * and a digit stand for eight times that many
 * characters of a token, so that the corpus holds nothing that looks like a secret.
 */
#include "policy/redact/redact.h"

#include <ctype.h>

#include "tests/fuzz/fuzz.h"

#define LEARNT "a \"learnt\" one"

static void add_expanded(struct buf *out, struct span text)
{
	for (size_t i = 0; i < text.len; i++) {
		if (text.ptr[i] != '*' || i + 1 == text.len ||
		    !isdigit((unsigned char)text.ptr[i + 1]))
			buf_add_char(out, text.ptr[i]);
		else
			for (char count = text.ptr[++i]; count > '0'; count--)
				buf_add_text(out, "Q7ZK2MX9");
	}
}

static void add_with_escapes(struct buf *out, struct span string, uint32_t seed)
{
	for (size_t i = 0, length; i < string.len; i += length) {
		uint32_t character = (unsigned char)string.ptr[i];
		bool may = character < 0x80 && character != '"' && character != '\\';

		length = character == '\\' ? scan_escape(span_skip(string, i), &character) : 1;
		if (may && draw_below(&seed, 4) == 0)
			buf_printf(out, "\\u%04x", character);
		else
			buf_add(out, (struct span){string.ptr + i, length});
	}
}

/* Adds the text of what is left of the string, and returns the number of markers. */
static size_t add_redacted(struct buf *text, struct span string)
{
	static struct redactor *redactor;
	AUTO_BUF struct buf out = {0};
	size_t count;

	if (!redactor) {
		redactor = redactor_new((const unsigned char[32]){0});
		redactor_learn(redactor, SPAN(LEARNT));
	}
	enum redacted outcome = redact_json(redactor, NULL, string, &out, &count);
	MUST(outcome == (count ? REDACTED_SOME : REDACTED_NOTHING));
	struct span left = count ? buf_span(&out) : string;
	MUST(is_json(left) && is_utf8(left));
	MUST(!count || redactor_find_marker(redactor, left));
	MUST(!redactor_find_credential(redactor, left));
	jspan_decode(text, left);
	MUST(!span_contains(buf_span(text), SPAN(LEARNT)));
	return count;
}

void fuzz_redact(struct span input)
{
	AUTO_BUF struct buf text = {0}, plain = {0}, escaped = {0}, one = {0}, other = {0};

	add_expanded(&text, input);
	jspan_add_string(&plain, buf_span(&text));
	add_with_escapes(&escaped, buf_span(&plain), memo_hash(input));
	MUST(add_redacted(&one, buf_span(&plain)) == add_redacted(&other, buf_span(&escaped)));
	MUST(span_equal(buf_span(&one), buf_span(&other)));
}

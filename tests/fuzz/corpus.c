#include "tests/fuzz/corpus.h"

#include <sodium.h>

bool corpus_next(struct span *rest, struct buf *input)
{
	const char *end = memmem(rest->ptr, rest->len, "\n%%\n", 4);
	struct span text = span_head(*rest, end ? (size_t)(end - rest->ptr) : rest->len - 1);

	if (rest->len == 0)
		return false;
	*rest = span_skip(*rest, text.len + 4);
	for (buf_truncate(input, 0); text.len; text = span_skip(text, *text.ptr == '^' ? 3 : 1)) {
		unsigned char byte = (unsigned char)*text.ptr;

		if (byte == '^' &&
		    (text.len < 3 || sodium_hex2bin(&byte, 1, text.ptr + 1, 2, NULL, NULL, NULL)))
			fatal("a corpus must spell ^ as ^5e");
		buf_add_char(input, (char)byte);
	}
	return true;
}

void corpus_add(struct buf *out, struct span input)
{
	buf_add_text(out, "%%\n");
	for (size_t i = 0; i < input.len; i++) {
		unsigned char byte = (unsigned char)input.ptr[i];
		bool is_plain = byte == '\n' || byte == '\t' || (byte >= ' ' && byte <= '~');

		if (!is_plain || byte == '^' || span_starts(span_skip(input, i), SPAN("%%")))
			buf_printf(out, "^%02x", byte);
		else
			buf_add_char(out, (char)byte);
	}
	buf_add_char(out, '\n');
}

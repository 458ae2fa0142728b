#include "policy/rules/spelling.h"

#include <locale.h>
#include <sodium.h>
#include <wctype.h>

#include "lib/text.h"

bool is_among(struct span word, const char *list)
{
	if (word.len == 0 || word.ptr[0] == '\0')
		return false;
	for (const char *at = list; (at = strchr(at, word.ptr[0])); at++)
		if ((at == list || at[-1] == ' ') &&
		    (size_t)(strchrnul(at, ' ') - at) == word.len &&
		    memcmp(at, word.ptr, word.len) == 0)
			return true;
	return false;
}

bool take_prefix(struct span *text, const char *prefix)
{
	size_t length = strlen(prefix);

	if (text->len < length || strncasecmp(text->ptr, prefix, length) != 0)
		return false;
	*text = span_skip(*text, length);
	return true;
}

/* Through the upper case, as file systems fold: the long s and the dotless i become s and i. */
static uint32_t fold_character(uint32_t character)
{
	static locale_t unicode;

	if (character < 0x80)
		return character - 'A' < 26 ? character | 0x20 : character;
	if (!unicode)
		unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	return unicode ? towlower_l(towupper_l(character, unicode), unicode) : character;
}

static size_t folded_length(struct span text)
{
	size_t length = 0;

	while (length < text.len && (signed char)text.ptr[length] >= 0 &&
	       (text.ptr[length] < 'A' || text.ptr[length] > 'Z'))
		length++;
	return length;
}

struct span fold_case(struct span text, struct buf *scratch)
{
	size_t plain = folded_length(text);

	if (plain == text.len)
		return text;
	buf_truncate(scratch, 0);
	while (text.len) {
		uint32_t character = 0;
		size_t length = utf8_decode(span_skip(text, plain), &character);

		buf_add(scratch, span_head(text, plain + !length));
		if (length)
			utf8_encode(scratch, fold_character(character));
		text = span_skip(text, plain + (length ? length : 1));
		plain = folded_length(text);
	}
	return buf_span(scratch);
}

void add_percent_decoded(struct buf *out, struct span text)
{
	while (text.len) {
		unsigned char byte;
		bool is_escape = text.len >= 3 && text.ptr[0] == '%' &&
				 sodium_hex2bin(&byte, 1, text.ptr + 1, 2, NULL, NULL, NULL) == 0;

		buf_add(out, (struct span){is_escape ? (const char *)&byte : text.ptr, 1});
		text = span_skip(text, is_escape ? 3 : 1);
	}
}

/* FNV-1a. */
uint32_t memo_hash(struct span text)
{
	uint32_t hash = 2166136261U;

	for (size_t i = 0; i < text.len; i++)
		hash = (hash ^ (unsigned char)text.ptr[i]) * 16777619U;
	return hash ^ hash >> 16;
}

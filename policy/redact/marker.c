#include "policy/redact/marker.h"

#include "lib/text.h"

#define HALF 6 /* hexadecimal digits */
#define MAX_KIND 128

static void hash_to_half(char half[HALF + 1], const unsigned char *key, struct span text)
{
	unsigned char hash[crypto_shorthash_BYTES];

	crypto_shorthash(hash, (const unsigned char *)text.ptr, text.len, key);
	sodium_bin2hex(half, HALF + 1, hash, HALF / 2);
}

void marker_add(struct buf *out, const struct marker_key *key, const char *kind, struct span secret)
{
	AUTO_BUF struct buf text = {0};
	struct cursor cursor = cursor_over(secret);
	char tag[2 * HALF + 1];

	/* Structured output comes a second time as JSON in a text block, and the tags must agree.
	 */
	cursor.nested = true;
	if (memchr(secret.ptr, '\\', secret.len)) {
		for (int character; (character = cursor_next(&cursor)) != CURSOR_END;)
			utf8_encode(&text, (uint32_t)character);
		secret = buf_span(&text);
	}
	hash_to_half(tag, key->naming, secret);
	hash_to_half(tag + HALF, key->checking, (struct span){tag, HALF});
	buf_add_text(out, MARKER_PREFIX);
	buf_add_text(out, kind);
	buf_add_char(out, ':');
	buf_add_text(out, tag);
	buf_add_char(out, ']');
}

bool marker_accept(const struct marker_key *key, struct cursor *cursor)
{
	char name[HALF], check[HALF + 1];

	cursor_skip(cursor, CLASS_BASE64URL, MAX_KIND);
	if (!cursor_accept(cursor, ":"))
		return false;
	for (size_t i = 0; i < HALF; i++)
		name[i] = (char)cursor_next(cursor);
	hash_to_half(check, key->checking, (struct span){name, HALF});
	return cursor_accept(cursor, check) && cursor_accept(cursor, "]");
}

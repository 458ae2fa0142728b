/* Finds the password in scheme://user:password@host, and leaves the stand-ins of code and docs. */
#include "policy/redact/formats.h"
#include "policy/rules/spelling.h"

#define SHORTEST 4
#define STAND_INS                                                                                  \
	"pass passwd password passphrase pwd secret token apikey changeme example redacted test "  \
	"x-oauth-basic"

static bool ends_authority(int character)
{
	return character <= ' ' || is_one_of(character, "/\"'`\\<");
}

/* The start of the text that the cursor holds, without escapes. */
static struct span spell(struct cursor cursor, char *room, size_t size)
{
	size_t length = 0;

	for (int character; length + 1 < size && (character = cursor_next(&cursor)) != CURSOR_END;)
		room[length++] = (char)(character < 128 ? character : '?');
	room[length] = '\0';
	return (struct span){room, length};
}

static bool is_stand_in(struct cursor user, struct cursor password)
{
	char name[64], text[64];
	struct span word = spell(password, text, sizeof(text));
	AUTO_BUF struct buf scratch = {0};

	if (word.len < SHORTEST || span_equal(word, spell(user, name, sizeof(name))))
		return true;
	/* A variable, a format or a pattern; the name of a constant; or a mask. */
	if (strchr("${[(", text[0]) || strstr(text, "${") || span_starts(word, SPAN("#{")) ||
	    (text[0] == '%' && strspn(text + 1, "0123456789abcdefABCDEF") < 2) ||
	    (strchr(text, '_') && !text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")]) ||
	    !text[strspn(text, "xX*.")])
		return true;
	if (take_prefix(&word, "my") || take_prefix(&word, "your"))
		word = span_skip(word, strspn(word.ptr, "_-"));
	return is_among(fold_case(word, &scratch), STAND_INS);
}

/* People leave @, ? and # in a password unescaped. Behind a port or a host they end the search. */
static const char *find_host(struct cursor cursor)
{
	struct cursor port = cursor;
	const char *sign = NULL;

	if (cursor_skip(&port, CLASS_DIGIT, 5) && is_one_of(cursor_peek(port), "?#,;)]"))
		return NULL;
	for (;;) {
		const char *at = cursor.at;
		int character = cursor_next(&cursor);

		if (ends_authority(character) || (sign && is_one_of(character, "?,;:)]")))
			return sign;
		/* As in docker://alpine:3.20@sha256:... */
		if (character == '@' && !cursor_accept(&cursor, "sha256:"))
			sign = at;
	}
}

struct span read_url_password(UNUSED const struct format *format, UNUSED struct cursor start,
			      struct cursor rest)
{
	struct cursor user = rest;

	for (int character = 0; character != ':';) {
		cursor_skip(&rest, CLASS_BASE64URL | CLASS_DOT, SIZE_MAX); /* most hosts whole */
		user.end = rest.at;
		character = cursor_next(&rest);
		if (ends_authority(character) || is_one_of(character, "?#["))
			return NO_SPAN;
	}
	rest.end = find_host(rest);
	if (!rest.end || is_stand_in(user, rest))
		return NO_SPAN;
	return (struct span){rest.at, (size_t)(rest.end - rest.at)};
}

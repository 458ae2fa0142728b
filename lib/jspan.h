/*
 * JSON values as spans of their original text, so that numbers and escapes stay as they came.
 * A span given to these functions is absent or came from a scan without a problem.
 */
#ifndef LIB_JSPAN_H
#define LIB_JSPAN_H

#include <jansson.h>

#include "lib/scan.h"

enum jspan_type {
	JSPAN_ABSENT,
	JSPAN_OBJECT,
	JSPAN_ARRAY,
	JSPAN_STRING,
	JSPAN_NUMBER,
	JSPAN_BOOLEAN,
	JSPAN_NULL,
};

static inline enum jspan_type jspan_type(struct span value)
{
	if (!value.ptr || value.len == 0)
		return JSPAN_ABSENT;
	switch (value.ptr[0]) {
	case '{':
		return JSPAN_OBJECT;
	case '[':
		return JSPAN_ARRAY;
	case '"':
		return JSPAN_STRING;
	case 't':
	case 'f':
		return JSPAN_BOOLEAN;
	case 'n':
		return JSPAN_NULL;
	default:
		return JSPAN_NUMBER;
	}
}
/* The one value in text, or NO_SPAN and the cause. */
struct span jspan_parse(struct span text, struct error *error);

/* The members of an object or the elements of an array; of anything else, nothing. */
struct jspan_items {
	struct span key; /* with its quotes; absent for an element */
	struct span value;
	struct scan scan;
	char bracket;
};

struct jspan_items jspan_items(struct span container);
bool jspan_next(struct jspan_items *items);
#define JSPAN_EACH(item, container)                                                                \
	for (struct jspan_items item = jspan_items(container); jspan_next(&(item));)

/* The first member of that name. */
struct span jspan_get(struct span object, const char *name);
/* As jspan_get, but false if the name stands twice, or in another case: parsers then differ. */
MUST_CHECK bool jspan_get_unambiguous(struct span object, const char *name, struct span *value);
/* Takes from rest, which starts outside any string, the next string, be it key or value. */
bool jspan_next_string(struct span *rest, struct span *string);

/* Adds the text of a string. Half a surrogate pair becomes three bytes that are not UTF-8. */
void jspan_decode(struct buf *out, struct span string);
/* The text of a string: its own bytes if it has no escape, else those of scratch. */
struct span jspan_text(struct span string, struct buf *scratch);
/* NULL unless value is a string without a NUL. */
char *jspan_dup(struct span value);
bool jspan_is(struct span value, const char *text);
bool jspan_is_true(struct span value);
/* The same in canonical form. */
bool jspan_equal(struct span a, struct span b);
/* False unless value is written as an integer and fits. */
bool jspan_integer(struct span value, int64_t *number);

/* Adds text as a string; bytes that are not UTF-8 become U+FFFD. */
void jspan_add_string(struct buf *out, struct span text);
/* Adds it as it stands inside a string. */
void jspan_add_character(struct buf *out, uint32_t character);
/* Adds an array of strings. */
void jspan_add_strings(struct buf *out, const struct strings *texts);
/* Adds "name": to an open object, after a comma if one is due. The name needs no escapes. */
void jspan_add_key(struct buf *out, const char *name);
/* Adds a comma unless out ends with an opening bracket. */
void jspan_add_comma(struct buf *out);
/* Opens an object as the next element of an open array. */
void jspan_open_element(struct buf *out);
/* These add a whole member, or nothing if the value is absent. */
void jspan_add_member(struct buf *out, const char *name, struct span value);
void jspan_add_text_member(struct buf *out, const char *name, const char *text);
/* The same, and an empty text counts as absent. */
void jspan_add_nonempty(struct buf *out, const char *name, const char *text);
/* These always add one. The time is by the wall clock. */
void jspan_add_flag(struct buf *out, const char *name, bool value);
void jspan_add_count(struct buf *out, const char *name, uint64_t count);
void jspan_add_time(struct buf *out, const char *name, int64_t wall);
/* As jspan_add_member, for a key that is already a JSON string. */
void jspan_add_pair(struct buf *out, struct span key, struct span value);
/* Adds what jansson built, and releases it. */
void jspan_add_built(struct buf *out, json_t *value);

struct jspan_edit {
	const char *name;
	struct span value; /* absent: remove the member */
};

/* Adds object, which may be absent, with these members set or removed and the rest untouched. */
void jspan_add_edited(struct buf *out, struct span object, const struct jspan_edit *edits,
		      size_t count);
/* Adds JSON text on one line, with U+FFFD for bad UTF-8 and for half surrogate pairs. */
void jspan_add_mended(struct buf *out, struct span json);
/* Replaces line breaks, so that the text is the same JSON as before, or as little. */
void jspan_put_on_one_line(struct buf *text);
/*
 * Adds the one spelling of value: keys sorted, no white space, strings escaped one way, numbers
 * digit for digit. Fails on a duplicate key.
 */
MUST_CHECK bool jspan_add_canonical(struct buf *out, struct span value, struct error *error);

/* What one canonical form does differently from another. */
struct jspan_form {
	int (*compare_keys)(struct span a, struct span b); /* with their quotes */
	bool (*add_number)(struct buf *out, struct span number, struct error *error); /* optional */
	bool only_unicode;
};

MUST_CHECK bool jspan_add_in_form(struct buf *out, struct span value, const struct jspan_form *form,
				  struct error *error);

#endif

/* A span borrows bytes. A buf owns them, up to a limit, and wipes them when freed. */
#ifndef LIB_BUF_H
#define LIB_BUF_H

#include <string.h>

#include "lib/base.h"

struct span {
	const char *ptr; /* NULL means absent, which is not the same as empty */
	size_t len;
};

#define SPAN(literal) ((struct span){"" literal, sizeof(literal) - 1})
#define NO_SPAN ((struct span){NULL, 0})
/* The two arguments of "%.*s". */
#define SPAN_ARGS(span) (int)(span).len, (span).ptr ? (span).ptr : ""

static inline struct span span_of(const char *text)
{
	return (struct span){text, text ? strlen(text) : 0};
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.len == b.len && (a.len == 0 || memcmp(a.ptr, b.ptr, a.len) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
	return span_equal(span, span_of(text));
}

int span_compare(struct span a, struct span b);
bool span_starts(struct span span, struct span prefix);
bool span_contains(struct span span, struct span part);
/* The first count bytes, and all but the first count. Both stop at the end. */
struct span span_head(struct span span, size_t count);
struct span span_skip(struct span span, size_t count);
struct span span_trim(struct span span);
/* Takes from rest the part before the next separator. False when nothing is left. */
bool span_cut(struct span *rest, char separator, struct span *part);
char *span_dup(struct span span) __attribute__((returns_nonnull));

/* Zeroed, a buf is empty and limited to BUF_MAX. Its bytes are always followed by a NUL. */
struct buf {
	char *data;
	size_t len, size;
	size_t limit;
	bool overflowed; /* something did not fit; reading the buf now ends the process */
};

#define BUF_MAX (512 * MIB)
#define AUTO_BUF AUTO(buf_free)

void buf_free(struct buf *buf);
/* Room for count more bytes, or NULL past the limit. buf_commit says how many were filled. */
char *buf_reserve(struct buf *buf, size_t count);
void buf_commit(struct buf *buf, size_t count);
void buf_add(struct buf *buf, struct span bytes);
void buf_add_char(struct buf *buf, char byte);
void buf_add_number(struct buf *buf, uint64_t number);
void buf_add_hex(struct buf *buf, const void *bytes, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2);
/* Keeps the first length bytes, and forgets an overflow. */
void buf_truncate(struct buf *buf, size_t length);
void buf_drop_front(struct buf *buf, size_t count);
void buf_set(struct buf *buf, struct span bytes);
/* Empties the buf and, if it has grown large, gives the memory back. */
void buf_reset(struct buf *buf);
struct span buf_span(const struct buf *buf);
const char *buf_text(const struct buf *buf);

static inline void buf_add_text(struct buf *buf, const char *text)
{
	buf_add(buf, span_of(text));
}

#endif

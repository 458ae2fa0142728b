#include "agcctl/output.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/jspan.h"
#include "lib/text.h"

#define MAX_COLUMNS 12

static void print_line(const struct buf *line)
{
	fwrite(buf_text(line), 1, line->len, stdout);
	putchar('\n');
}

__attribute__((format(printf, 1, 0))) static void say_formatted(const char *format, va_list values)
{
	AUTO_BUF struct buf line = {0};
	AUTO_FREE char *text = NULL;
	int length = vasprintf(&text, format, values);

	if (length < 0)
		fatal("out of memory");
	text_add_visible(&line, (struct span){text, (size_t)length});
	print_line(&line);
}

void say(const char *format, ...)
{
	va_list values;

	va_start(values, format);
	say_formatted(format, values);
	va_end(values);
}

void say_done(bool json, const char *member, const char *value, const char *format, ...)
{
	AUTO_BUF struct buf object = {0};
	va_list values;

	if (json) {
		buf_add_char(&object, '{');
		jspan_add_text_member(&object, member, value);
		buf_add_char(&object, '}');
		say_json(buf_span(&object));
		return;
	}
	va_start(values, format);
	say_formatted(format, values);
	va_end(values);
}

static void add_escaped(struct buf *out, uint32_t character)
{
	if (character > 0xffff) {
		add_escaped(out, 0xd800 + ((character - 0x10000) >> 10));
		character = 0xdc00 + (character & 0x3ff);
	}
	buf_printf(out, "\\u%04x", character);
}

void say_json(struct span json)
{
	AUTO_BUF struct buf line = {0};

	while (json.len) {
		uint32_t character = REPLACEMENT_CHARACTER;
		size_t length = 0;

		while (length < json.len && json.ptr[length] >= ' ' && json.ptr[length] <= '~')
			length++;
		if (!length)
			length = utf8_decode(json, &character);
		if (character < ' ')
			buf_add_char(&line, ' ');
		else if (!length || text_is_invisible(character))
			add_escaped(&line, character);
		else
			buf_add(&line, span_head(json, length));
		json = span_skip(json, length ? length : 1);
	}
	print_line(&line);
}

static size_t column_count(const struct listing *listing)
{
	size_t count = 1;

	while (listing->headings[count] && count < MAX_COLUMNS)
		count++;
	return count;
}

void listing_add(struct listing *listing, struct span object, const char *const *cells)
{
	jspan_add_comma(&listing->objects);
	buf_add(&listing->objects, object);
	for (size_t i = 0; i < column_count(listing); i++) {
		AUTO_BUF struct buf cell = {0};
		text_add_visible(&cell, span_of(cells[i] && *cells[i] ? cells[i] : "-"));
		strings_add(&listing->cells, xstrdup(buf_text(&cell)));
	}
}

static size_t width_of(const char *text)
{
	size_t width = 0;

	for (; *text; text++)
		width += ((unsigned char)*text & 0xc0) != 0x80;
	return width;
}

static void print_row(const char *const *cells, const size_t *widths, size_t columns)
{
	for (size_t i = 0; i + 1 < columns; i++)
		printf("%s%*s", cells[i], (int)(widths[i] + 2 - width_of(cells[i])), "");
	puts(cells[columns - 1]);
}

void listing_print(const struct listing *listing, const char *if_empty)
{
	const char *const *cells = (const char *const *)listing->cells.items;
	size_t columns = column_count(listing), widths[MAX_COLUMNS];

	if (listing->json) {
		AUTO_FREE char *array = xasprintf("[%s]", buf_text(&listing->objects));
		say_json(span_of(array));
		return;
	}
	if (listing->cells.count == 0) {
		say("%s", if_empty);
		return;
	}
	for (size_t i = 0; i < columns; i++) {
		widths[i] = width_of(listing->headings[i]);
		for (size_t at = i; at < listing->cells.count; at += columns)
			if (width_of(cells[at]) > widths[i])
				widths[i] = width_of(cells[at]);
	}

	print_row(listing->headings, widths, columns);
	for (size_t i = 0; i < listing->cells.count; i += columns)
		print_row(cells + i, widths, columns);
}

void listing_free(struct listing *listing)
{
	strings_free(&listing->cells);
	buf_free(&listing->objects);
}

struct when_text when_text(int64_t wall)
{
	int64_t ahead = (wall - clock_wall()) / SECOND * SECOND;
	struct when_text when = {"just now"};

	if (ahead > 0)
		snprintf(when.text, sizeof(when.text), "in %s", duration_text(ahead).text);
	else if (ahead < 0)
		snprintf(when.text, sizeof(when.text), "%s ago", duration_text(-ahead).text);
	return when;
}

#include "policy/ledger/pins.h"

#include <stdlib.h>

#include "lib/clock.h"
#include "lib/jspan.h"

#define UPDATE_SUFFIX "/update"

struct pin_key pin_key(const struct home *home, const char *server, const char *identity,
		       const char *capabilities)
{
	struct digest digest =
		HOME_DIGEST(home, SPAN("pin"), span_of(identity), span_of(capabilities));
	struct pin_key key;

	snprintf(key.text, sizeof(key.text), "%s/%.16s", server, digest.hex);
	return key;
}

void pin_keys(struct txn *txn, const char *server, struct strings *keys)
{
	AUTO_FREE char *prefix = server ? xasprintf("%s/", server) : xstrdup("");

	LEDGER_EACH (row, txn, TABLE_PIN, prefix)
		if (!strstr(row.key, UPDATE_SUFFIX))
			strings_add(keys, xstrdup(row.key));
}

static char *row_key(const char *key, enum pin_part part)
{
	return xasprintf("%s%s", key, part == PIN_UPDATE ? UPDATE_SUFFIX : "");
}

static bool read_tools(struct scan *scan, struct catalog *catalog)
{
	if (!scan_enter(scan, '['))
		return false;
	while (scan_element(scan))
		catalog_add(catalog, scan_value(scan));
	catalog_sort(catalog);
	return true;
}

/* In one pass, since a row may hold thousands of tools. */
bool pin_load(struct txn *txn, const char *key, enum pin_part part, struct catalog *catalog,
	      int64_t *time)
{
	AUTO_FREE char *name = row_key(key, part);
	struct span row = ledger_get(txn, TABLE_PIN, name), member;
	struct scan scan = scan_start(row);
	bool has_tools = false;

	if (!row.ptr)
		return false;
	for (scan_enter(&scan, '{'); scan_member(&scan, &member);) {
		if (jspan_is(member, "tools")) {
			has_tools = read_tools(&scan, catalog);
			continue;
		}
		struct span value = scan_value(&scan);

		if (jspan_is(member, "instructions") && !catalog->instructions)
			catalog->instructions = span_dup(value);
		else if (jspan_is(member, "capabilities") && !catalog->capabilities)
			catalog->capabilities = jspan_dup(value);
		else if (jspan_is(member, "time") && time)
			jspan_integer(value, time);
	}
	return (has_tools && scan_finish(&scan)) || txn_break(txn, "the pin of %s is damaged", key);
}

void pin_save(struct txn *txn, const char *key, enum pin_part part, const struct catalog *catalog)
{
	AUTO_FREE char *name = row_key(key, part);
	AUTO_BUF struct buf row = {0};

	if (!catalog) {
		ledger_delete(txn, TABLE_PIN, name);
		return;
	}
	buf_add_text(&row, "{\"time\":");
	buf_add_number(&row, (uint64_t)clock_wall());
	jspan_add_text_member(&row, "capabilities", catalog->capabilities);
	jspan_add_member(&row, "instructions", span_of(catalog->instructions));
	jspan_add_member(&row, "tools", SPAN("["));
	for (size_t i = 0; i < catalog->count; i++) {
		jspan_add_comma(&row);
		buf_add_text(&row, catalog->tools[i].definition);
	}
	buf_add_text(&row, "]}");
	ledger_put(txn, TABLE_PIN, name, buf_span(&row));
}

bool definitions_equal(const char *a, const char *b)
{
	return a && b ? jspan_equal(span_of(a), span_of(b)) : a == b;
}

static int compare_names(const void *left, const void *right)
{
	return strcmp(((const struct tool *)left)->name, ((const struct tool *)right)->name);
}

void catalog_sort(struct catalog *catalog)
{
	if (catalog->count)
		qsort(catalog->tools, catalog->count, sizeof(struct tool), compare_names);
}

const struct tool *catalog_find(const struct catalog *sorted, const char *name)
{
	const struct tool wanted = {.name = (char *)name};

	return sorted->count ? bsearch(&wanted, sorted->tools, sorted->count, sizeof(wanted),
				       compare_names)
			     : NULL;
}

bool catalogs_equal(const struct catalog *a, const struct catalog *b)
{
	for (size_t i = 0; i < b->count; i++) {
		const struct tool *same = catalog_find(a, b->tools[i].name);
		if (!same || !definitions_equal(same->definition, b->tools[i].definition))
			return false;
	}
	return a->count == b->count && definitions_equal(a->instructions, b->instructions);
}

#include "policy/rules/path.h"

#include <stdlib.h>

#include "lib/text.h"

#define MEMO_FIRST_SLOTS 128
#define MEMO_KEPT_BYTES (64 * KIB)
#define MEMO_PROBES 8
#define MEMO_MAX_BYTES (32 * MIB)

struct locator locator_start(const struct facts *facts)
{
	struct locator locator = {.facts = facts};

	if (facts->memo && facts->memo->spare && facts->resolve) {
		locator = *facts->memo->spare;
		*facts->memo->spare = (struct locator){0};
		locator.facts = facts;
	}
	return locator;
}

static void locator_release(struct locator *locator)
{
	for (size_t i = 0; i < MAX_FORMS; i++) {
		buf_free(&locator->forms[i].text);
		buf_free(&locator->forms[i].scratch);
	}
	buf_free(&locator->raw);
	buf_free(&locator->root);
	buf_free(&locator->folded_root);
}

void locator_free(struct locator *locator)
{
	struct path_memo *memo = locator->facts->resolve ? locator->facts->memo : NULL;

	if (memo && !memo->spare)
		memo->spare = xcalloc(1, sizeof(*memo->spare));
	if (memo && !memo->spare->facts && locator->raw.size <= MEMO_KEPT_BYTES)
		*memo->spare = *locator;
	else
		locator_release(locator);
}

static void memo_resize(struct path_memo *memo, size_t slot_count)
{
	free(memo->slots);
	buf_free(&memo->text);
	memo->slots = slot_count ? xcalloc(slot_count, sizeof(*memo->slots)) : NULL;
	memo->slot_count = slot_count;
	memo->used = 0;
}

void path_memo_free(struct path_memo *memo)
{
	memo_resize(memo, 0);
	if (memo->spare)
		locator_release(memo->spare);
	free(take(&memo->spare));
}

void path_memo_trim(struct path_memo *memo)
{
	if (memo->text.len > MEMO_KEPT_BYTES)
		memo_resize(memo, 0);
}

void path_memo_clear(struct path_memo *memo)
{
	if (memo->spare)
		memo->spare->form_count = 0;
	if (memo->slot_count > MEMO_FIRST_SLOTS)
		memo_resize(memo, 0);
	if (memo->used)
		memset(memo->slots, 0, memo->slot_count * sizeof(*memo->slots));
	memo->used = 0;
	buf_reset(&memo->text);
}

/*
 * The slot that holds path or is free for it, or NULL where the memo is crowded. A memo that is
 * half full starts again, larger, which costs each path at most one more question for each size.
 */
static uint32_t *memo_slot(struct path_memo *memo, struct span path)
{
	if (2 * memo->used >= memo->slot_count)
		memo_resize(memo, memo->slot_count ? 8 * memo->slot_count : MEMO_FIRST_SLOTS);
	size_t hash = memo_hash(path);
	for (size_t i = 0; i < MEMO_PROBES; i++) {
		uint32_t *slot = &memo->slots[(hash + i) % memo->slot_count];
		if (!*slot)
			return memo->text.len < MEMO_MAX_BYTES ? slot : NULL;
		if (strcmp(memo->text.data + *slot - 1, path.ptr) == 0)
			return slot;
	}
	return NULL;
}

/* Path ends with a NUL. The memo holds it, a NUL, then where it leads: = for itself, ? unknown. */
static bool resolve_once(struct locator *locator, struct span path, struct buf *out)
{
	struct path_memo *memo = locator->facts->memo;
	uint32_t *slot = memo ? memo_slot(memo, path) : NULL;

	buf_truncate(out, 0);
	if (slot && *slot) {
		const char *known = memo->text.data + *slot + path.len;
		buf_add(out, *known == '=' ? path : span_of(known));
		return *known != '?';
	}
	bool known = locator->facts->resolve(path.ptr, out);
	if (slot) {
		struct span answer = span_equal(buf_span(out), path) ? SPAN("=") : buf_span(out);
		*slot = (uint32_t)memo->text.len + 1;
		memo->used++;
		buf_add(&memo->text, (struct span){path.ptr, path.len + 1});
		buf_add(&memo->text, known ? answer : SPAN("?"));
		buf_add_char(&memo->text, '\0');
	}
	return known;
}

void path_add_tidy(struct buf *out, struct span path)
{
	bool absolute = span_starts(path, SPAN("/"));
	char *room = buf_reserve(out, path.len + 1);
	size_t used = absolute, floor = absolute;
	struct span name;

	if (!room)
		return;
	room[0] = '/';
	while (span_cut(&path, '/', &name)) {
		bool climbs = name.len == 2 && name.ptr[0] == '.' && name.ptr[1] == '.';

		if (climbs && (absolute || used > floor)) {
			while (used > floor && room[--used] != '/')
				continue;
		} else if (name.len > 1 || (name.len && name.ptr[0] != '.')) {
			if (used > (size_t)absolute)
				room[used++] = '/';
			memcpy(room + used, name.ptr, name.len);
			used += name.len;
			floor = climbs ? used : floor;
		}
	}
	buf_commit(out, used);
}

static void add_pairs(struct pairs *pairs, struct span text)
{
	for (size_t i = 1; i < text.len; i++) {
		uint8_t hash = (uint8_t)((unsigned char)text.ptr[i - 1] * 29U +
					 (unsigned char)text.ptr[i]);
		pairs->bits[hash / 64] |= UINT64_C(1) << hash % 64;
	}
}

/* Keeps the next form unless it repeats an earlier one. */
static void accept_form(struct locator *locator)
{
	struct form *form = &locator->forms[locator->form_count];

	for (size_t i = 0; i < locator->form_count; i++)
		if (span_equal(buf_span(&locator->forms[i].text), buf_span(&form->text)))
			return;
	form->folded = fold_case(buf_span(&form->text), &form->scratch);
	form->pairs = (struct pairs){0};
	add_pairs(&form->pairs, form->folded);
	locator->form_count++;
}

static void add_resolved_form(struct locator *locator, struct span path)
{
	if (resolve_once(locator, path, &locator->forms[locator->form_count].text))
		accept_form(locator);
	else
		locator->unresolved = true;
}

/* Text is what follows "file:". URL parsers cut at ? and #, and take a backslash for a slash. */
static void add_file_url(struct locator *locator, struct span text)
{
	AUTO_BUF struct buf path = {0};

	if (take_prefix(&text, "//") && !take_prefix(&text, "localhost/") &&
	    !span_starts(text, SPAN("/"))) {
		struct span machine;
		span_cut(&text, '/', &machine);
		locator->doubtful = true;
	}
	buf_add_char(&path, '/');
	for (size_t i = 0; i < text.len; i++) {
		char byte = text.ptr[i];

		locator->doubtful |= strchr("?#\\\t\r\n", byte) != NULL;
		if (byte == '?' || byte == '#')
			break;
		if (!strchr("\t\r\n", byte))
			buf_add_char(&path, (char)(byte == '\\' ? '/' : byte));
	}
	add_percent_decoded(&locator->raw, buf_span(&path));
}

static bool take_name(struct span *text, const char *name)
{
	struct span rest = span_skip(*text, strlen(name));

	if (!span_starts(*text, span_of(name)) || (rest.len && rest.ptr[0] != '/'))
		return false;
	*text = rest;
	return true;
}

/* Adds text to raw, made absolute if its start is known. */
static void add_anchored(struct locator *locator, struct span text, const char *base)
{
	if (span_starts(text, SPAN("/"))) {
		base = NULL;
	} else if (take_prefix(&text, "file:")) {
		add_file_url(locator, text);
		return;
	} else if (take_name(&text, "~")) {
		base = locator->facts->user_home;
	} else if (take_name(&text, "$HOME") || take_name(&text, "${HOME}")) {
		base = locator->facts->user_home;
		locator->doubtful = true;
	} else if (span_starts(text, SPAN("~")) && span_has(text, '/')) {
		struct span user;
		span_cut(&text, '/', &user);
		buf_add_text(&locator->raw, "./");
		base = NULL;
	}
	if (base) {
		buf_add_text(&locator->raw, base);
		buf_add_char(&locator->raw, '/');
	}
	buf_add(&locator->raw, text);
}

bool locate(struct locator *locator, struct span text, const char *base)
{
	struct span trimmed = span_trim(text);
	struct buf *given = &locator->forms[0].text;

	/* The guard and each rule read the same path in turn. */
	if (locator->form_count && span_equal(text, buf_span(&locator->raw)) &&
	    !locator->relative && span_equal(text, trimmed)) {
		locator->doubtful = false;
		return true;
	}
	locator->form_count = 0;
	locator->unresolved = false;
	locator->doubtful = trimmed.len != text.len;
	buf_truncate(&locator->raw, 0);
	buf_truncate(given, 0);
	add_anchored(locator, trimmed, base);
	struct span raw = buf_span(&locator->raw);
	if (span_has(text, '\0') || span_has(raw, '\0'))
		return false;
	locator->relative = !span_starts(raw, SPAN("/"));
	path_add_tidy(given, raw);
	accept_form(locator);
	if (locator->relative || !locator->facts->resolve)
		return true;
	add_resolved_form(locator, buf_span(given));
	if (raw.len != given->len && span_contains(raw, SPAN("/..")))
		add_resolved_form(locator, raw);
	return true;
}

bool path_within(struct span path, struct span folder, struct span *rest)
{
	if (span_is(folder, "/"))
		folder.len = 0;
	if (!span_starts(path, folder) || (path.len > folder.len && path.ptr[folder.len] != '/'))
		return false;
	*rest = span_skip(path, folder.len + 1);
	return true;
}

bool path_drops_start(struct span text)
{
	AUTO_BUF struct buf tidy = {0};
	struct span rest = text, first;

	if (span_starts(text, SPAN("/")) || !span_contains(text, SPAN("/..")) ||
	    !span_cut(&rest, '/', &first) || is_among(first, ". .."))
		return false;
	path_add_tidy(&tidy, text);
	return !path_within(buf_span(&tidy), first, &rest);
}

/* As in glob_match, only the last ** is ever retried. */
bool names_fit(struct span glob, struct span path, name_test *fits)
{
	struct span retry_glob = NO_SPAN, retry_path = NO_SPAN, wanted, name;

	while (glob.len || path.len) {
		bool has_wanted = span_cut(&glob, '/', &wanted);

		if (has_wanted && span_is(wanted, "**")) {
			if (glob.len == 0)
				return true;
			retry_glob = glob;
			retry_path = path;
		} else if (!has_wanted || !span_cut(&path, '/', &name) || !fits(wanted, name)) {
			if (!span_cut(&retry_path, '/', &name))
				return false;
			glob = retry_glob;
			path = retry_path;
		}
	}
	return true;
}

bool path_glob(struct span glob, struct span path)
{
	return names_fit(glob, path, glob_match);
}

static struct span place_after(char **room, struct span text)
{
	struct span placed = {*room, text.len};

	*room = (char *)mempcpy(*room, text.ptr, text.len) + 1;
	return placed;
}

struct path_pattern *path_pattern_new(const char *root, const char *glob)
{
	AUTO_BUF struct buf tidy_root = {0}, tidy_glob = {0}, scratch = {0};

	path_add_tidy(&tidy_root, span_of(root));
	path_add_tidy(&tidy_glob, span_of(glob));
	struct span folded = fold_case(buf_span(&tidy_glob), &scratch);
	struct path_pattern *pattern =
		xcalloc(1, sizeof(*pattern) + tidy_root.len + tidy_glob.len + folded.len + 3);
	char *room = (char *)(pattern + 1);

	pattern->root = root ? place_after(&room, buf_span(&tidy_root)) : NO_SPAN;
	pattern->glob = place_after(&room, buf_span(&tidy_glob));
	pattern->folded_glob = place_after(&room, folded);
	pattern->is_ascii = is_all_ascii(pattern->root) && is_all_ascii(pattern->glob);
	for (size_t length; folded.len; folded = span_skip(folded, length + 1)) {
		length = strcspn(folded.ptr, "*?/");
		add_pairs(&pattern->pairs, span_head(folded, length));
	}

	return pattern;
}

static bool matches_from(struct locator *locator, const struct form *form, struct span root,
			 const struct path_pattern *pattern, bool ignores_case)
{
	struct span rest;

	if (!ignores_case)
		return path_within(buf_span(&form->text), root, &rest) &&
		       path_glob(pattern->glob, rest);
	return path_within(form->folded, fold_case(root, &locator->folded_root), &rest) &&
	       path_glob(pattern->folded_glob, rest);
}

bool path_matches(struct locator *locator, size_t form, const struct path_pattern *pattern,
		  bool ignores_case)
{
	const struct form *path = &locator->forms[form];

	if (path_lacks(path, pattern))
		return false;
	if (!pattern->root.ptr)
		return ignores_case ? path_glob(pattern->folded_glob, path->folded)
				    : path_glob(pattern->glob, buf_span(&path->text));
	if (locator->relative)
		return false;
	if (matches_from(locator, path, pattern->root, pattern, ignores_case))
		return true;
	return locator->facts->resolve && resolve_once(locator, pattern->root, &locator->root) &&
	       matches_from(locator, path, buf_span(&locator->root), pattern, ignores_case);
}

static bool resembles_from(const struct form *form, struct span root,
			   const struct path_pattern *pattern)
{
	AUTO_BUF struct buf whole = {0}, glob = {0}, scratch = {0};

	buf_printf(&whole, "%.*s/%s", SPAN_ARGS(root), pattern->glob.ptr);
	path_add_tidy(&glob, fold_case(buf_span(&whole), &scratch));
	return names_fit(buf_span(&glob), form->folded, glob_match_any_accents);
}

bool path_resembles(struct locator *locator, size_t form, const struct path_pattern *pattern)
{
	const struct form *path = &locator->forms[form];

	if (path_matches(locator, form, pattern, true))
		return true;
	if (pattern->is_ascii || is_all_ascii(path->folded))
		return false;
	if (!pattern->root.ptr)
		return names_fit(pattern->folded_glob, path->folded, glob_match_any_accents);
	return !locator->relative &&
	       (resembles_from(path, pattern->root, pattern) ||
		(locator->facts->resolve && resolve_once(locator, pattern->root, &locator->root) &&
		 resembles_from(path, buf_span(&locator->root), pattern)));
}

/* The draft's gate reads the file once, so what is tested and shown is what is signed. */
#include <iconv.h>
#include <stdio.h>

#include "agcctl/cases.h"
#include "agcctl/deed.h"
#include "agcctl/output.h"
#include "agcctl/render.h"
#include "agcctl/widening.h"
#include "lib/jspan.h"

struct preview {
	struct gate *draft, *applied; /* the second is NULL if the applied copy is damaged */
	struct error damage;
	struct inventory before, after;
	struct case_results tests;
	struct strings findings;
	struct widenings widenings;
};

static void preview_free(struct preview *preview)
{
	widenings_free(&preview->widenings);
	strings_free(&preview->findings);
	case_results_free(&preview->tests);
	inventory_free(&preview->before);
	inventory_free(&preview->after);
	gate_free(preview->applied);
	gate_free(preview->draft);
}

/* A new policy may be the way out of damage to the ledger, so that only makes this less exact. */
static void compare(struct preview *preview, struct home *home, const char *path)
{
	struct error error;

	if (!inventory_take(&preview->after, preview->draft, &error) ||
	    !inventory_lint(&preview->after, &preview->findings, &error))
		notice("%s", error.text);
	preview->applied = gate_new(home, path, POLICY_APPLIED, &preview->damage);
	if (preview->applied && !inventory_take(&preview->before, preview->applied, &error))
		notice("%s", error.text);
	widenings_find(&preview->widenings, preview->applied ? gate_policy(preview->applied) : NULL,
		       gate_policy(preview->draft));
	gains_find(&preview->widenings, preview->applied ? &preview->before : NULL,
		   &preview->after);
}

/* The parser takes UTF-16 too, after a byte order mark. */
static void add_lines(struct strings *lines, const struct buf *text)
{
	struct span given = buf_span(text);

	if (!span_starts(given, SPAN("\xff\xfe")) && !span_starts(given, SPAN("\xfe\xff"))) {
		lines_add(lines, given);
		return;
	}
	size_t left = text->len, room = 2 * text->len;
	AUTO_FREE char *utf8 = xcalloc(room + 1, 1);
	char *from = text->data, *to = utf8;
	iconv_t converter = iconv_open("UTF-8", "UTF-16");

	if ((intptr_t)converter == -1 || iconv(converter, &from, &left, &to, &room) == SIZE_MAX)
		fatal("cannot show a policy in UTF-16; save it as UTF-8");
	iconv_close(converter);
	lines_add(lines, span_of(utf8));
}

static void say_changes(const struct preview *preview)
{
	const struct live *draft = gate_policy(preview->draft);
	const struct live *applied = preview->applied ? gate_policy(preview->applied) : NULL;
	AUTO(strings_free) struct strings before = {0}, after = {0};

	if (applied)
		add_lines(&before, &applied->text);
	add_lines(&after, &draft->text);
	if (!applied) {
		say("All of %s counts as new, since %s", draft->path, preview->damage.text);
	} else if (strcmp(applied->policy->path, draft->path) != 0) {
		say("%s was never applied. Against %s, to which it is held:", draft->path,
		    applied->policy->path);
	} else if (span_equal(buf_span(&applied->text), buf_span(&draft->text))) {
		say("%s is as it was last applied.", draft->path);
		return;
	} else {
		say("Changes to %s:", draft->path);
	}
	say_difference(&before, &after);
}

static void say_widenings(const struct widenings *widenings)
{
	AUTO_LISTING struct listing listing = LISTING(false, "AGENT", "TOOL", "BEFORE", "AFTER");

	say(widenings->count || widenings->gain_count ? "What becomes allowed:"
						      : "Nothing more becomes allowed.");
	for (size_t i = 0; i < widenings->count; i++) {
		say("  %s", widenings->items[i].text);
		if (widenings->items[i].values)
			say("      %s", widenings->items[i].values);
	}
	for (size_t i = 0; i < widenings->gain_count; i++) {
		const struct gain *gain = &widenings->gains[i];
		AUTO_FREE char *after = xasprintf("%s%s", gain->after.text,
						  gain->by_arguments ? ", for other calls" : "");

		LISTING_ADD(&listing, NO_SPAN, gain->agent, gain->tool, gain->before.text, after);
	}
	if (widenings->gain_count) {
		say("%s", "");
		listing_print(&listing, "");
	}
}

/* What matters most comes last, next to the question for the passphrase. */
static void say_preview(const struct preview *preview)
{
	say_changes(preview);
	say("%s", "");
	if (preview->tests.count)
		cases_say(&preview->tests);
	findings_say(&preview->findings, &preview->after);
	if (preview->tests.count || preview->findings.count || preview->after.unknown.count)
		say("%s", "");
	say_widenings(&preview->widenings);
	say("%s", "");
	fflush(stdout);
}

static void add_widenings_json(struct buf *out, const struct widenings *widenings)
{
	jspan_add_member(out, "widenings", SPAN("["));
	for (size_t i = 0; i < widenings->count; i++) {
		jspan_add_comma(out);
		buf_printf(out, "{\"id\":\"%zu\"", i + 1);
		jspan_add_text_member(out, "kind", widenings->items[i].kind);
		jspan_add_text_member(out, "text", widenings->items[i].text);
		buf_add_char(out, '}');
	}
	buf_add_text(out, "],\"access\":[");
	for (size_t i = 0; i < widenings->gain_count; i++) {
		const struct gain *gain = &widenings->gains[i];
		AUTO_FREE char *id = xasprintf("%s/%s", gain->agent, gain->tool);

		jspan_add_comma(out);
		buf_add_char(out, '{');
		jspan_add_text_member(out, "id", id);
		jspan_add_text_member(out, "agent", gain->agent);
		jspan_add_text_member(out, "tool", gain->tool);
		jspan_add_text_member(out, "before", gain->before.text);
		jspan_add_text_member(out, "after", gain->after.text);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

/* Without the text's difference or any value: the file may hold secrets, and JSON gets logged. */
static void say_preview_json(const struct preview *preview, const char *applied)
{
	AUTO_BUF struct buf object = {0};

	buf_add_char(&object, '{');
	jspan_add_text_member(&object, "applied", applied);
	jspan_add_key(&object, "tests");
	cases_add_json(&object, &preview->tests);
	if (!preview->tests.failed) {
		findings_add_json(&object, &preview->findings, &preview->after);
		add_widenings_json(&object, &preview->widenings);
	}
	buf_add_char(&object, '}');
	say_json(buf_span(&object));
}

static enum status sign(struct invocation *invocation, struct span text)
{
	AUTO_SIGNER struct signer signer = {0};
	const char *path = invocation->config_path;
	enum status status = signer_unlock(invocation, ROLE_ADMIN, &signer);

	if (status != STATUS_OK)
		return status;
	AUTO_TXN struct txn txn = txn_write(invocation->home->ledger);
	struct digest statement = signer_apply(&signer, &txn, invocation->home, path, text);

	return deed_commit(
		       invocation->home, &txn,
		       &(struct deed){"apply", &signer, .target = path, .digest = statement.hex},
		       &invocation->error)
		       ? STATUS_OK
		       : STATUS_BROKEN;
}

static enum status run(struct invocation *invocation)
{
	const char *path = invocation->config_path;
	AUTO(preview_free)
	struct preview preview = {
		.draft = gate_new(invocation->home, path, POLICY_DRAFT, &invocation->error)};

	if (!preview.draft || !cases_run(preview.draft, &preview.tests, &invocation->error))
		return STATUS_BROKEN;
	if (gate_policy(preview.draft)->has_no_file)
		return give_up(invocation, STATUS_BROKEN, "there is no %s to apply", path);
	if (preview.tests.failed) {
		if (invocation->json)
			say_preview_json(&preview, NULL);
		else
			cases_say(&preview.tests);
		return give_up(invocation, STATUS_NO, "nothing was signed, because a test failed");
	}
	compare(&preview, invocation->home, path);
	if (!invocation->json)
		say_preview(&preview);
	bool signs = !flag_value(invocation, "dry-run");
	enum status status =
		signs ? sign(invocation, buf_span(&gate_policy(preview.draft)->text)) : STATUS_OK;

	if (status == STATUS_OK && invocation->json)
		say_preview_json(&preview, signs ? path : NULL);
	else if (status == STATUS_OK)
		say(signs ? "Applied. Sidecars follow it from their next call; a changed command "
			    "or "
			    "URL needs a restart."
			  : "Nothing was signed.");
	return status;
}

const struct command apply_command = {
	.name = "apply",
	.summary = "Test agc.yaml, show what it would allow, and sign it",
	.details = "An edit that refuses more takes effect on saving, without this.",
	.flags =
		(const struct flag[]){
			{"dry-run", NULL, "only test and show; needs no passphrase"},
			{0},
		},
	.signs = true,
	.run = run,
};

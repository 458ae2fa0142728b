#include "agcctl/analysis/rejudge.h"
#include "agcctl/cli/output.h"
#include "agcctl/cli/query.h"
#include "agcctl/cli/words.h"
#include "agcctl/signing/unsealer.h"

static char *after_text(const struct difference *difference)
{
	if (difference->least == difference->most)
		return xstrdup(effect_word(difference->most));
	return xasprintf("%s/%s", effect_word(difference->most), effect_word(difference->least));
}

static void add_difference(struct listing *listing, const struct difference *difference)
{
	const struct rule_ref *rule = &difference->rule;
	AUTO_FREE char *after = after_text(difference),
		       *count = xasprintf("%zu", difference->count);
	AUTO_FREE char *trace = xasprintf("%.8s", difference->trace_id);
	AUTO_BUF struct buf object = {0}, why = {0};

	if (*rule->id)
		rule_add_name(&why, rule);
	else
		buf_add_text(&why, difference->code == CODE_APPROVAL_REQUIRED
					   ? "no rule allows it"
					   : code_name(difference->code));
	buf_printf(&object, "{\"calls\":%s,\"widens\":%s", count,
		   difference_widens(difference) ? "true" : "false");
	jspan_add_text_member(&object, "id", difference->trace_id);
	jspan_add_text_member(&object, "agent", difference->agent);
	jspan_add_text_member(&object, "tool", difference->tool);
	jspan_add_text_member(&object, "before", effect_word(difference->before));
	jspan_add_text_member(&object, "after", after);
	jspan_add_text_member(&object, "code", code_name(difference->code));
	if (*rule->id) {
		jspan_add_text_member(&object, "rule", rule->id);
		jspan_add_count(&object, "line", rule->line);
	}
	buf_add_char(&object, '}');
	LISTING_ADD(listing, buf_span(&object),
		    difference_widens(difference) ? "widens" : "narrows", count, difference->agent,
		    difference->tool, effect_word(difference->before), after, trace,
		    buf_text(&why));
}

static void say_counts(const struct rejudged *counts)
{
	say("Of %zu call%s, %zu would get further, %zu less far, and %zu the same verdict.",
	    counts->calls, plural(counts->calls), counts->widened, counts->narrowed,
	    counts->unchanged);
	if (counts->not_judged) {
		say("%zu could not be judged without arguments, and %zu of those might get "
		    "further.",
		    counts->not_judged, counts->may_widen);
		say("The log keeps arguments while the policy says: audit: {arguments: sealed}");
	}
	if (counts->not_by_policy)
		say("%zu never had a verdict of the rules on record, such as those that were "
		    "stopped.",
		    counts->not_by_policy);
}

static void report(const struct rejudged *rejudged, bool json)
{
	AUTO_LISTING struct listing listing = LISTING(json, "CHANGE", "CALLS", "AGENT", "TOOL",
						      "BEFORE", "AFTER", "LATEST", "WHY");
	AUTO_BUF struct buf object = {0};

	for (size_t i = 0; i < rejudged->difference_count; i++)
		add_difference(&listing, &rejudged->differences[i]);
	if (json) {
		buf_printf(&object,
			   "{\"calls\":%zu,\"widened\":%zu,\"narrowed\":%zu,\"unchanged\":%zu,"
			   "\"not_judged\":%zu,\"may_widen\":%zu,\"not_by_policy\":%zu,"
			   "\"differences\":[%s]}",
			   rejudged->calls, rejudged->widened, rejudged->narrowed,
			   rejudged->unchanged, rejudged->not_judged, rejudged->may_widen,
			   rejudged->not_by_policy, buf_text(&listing.objects));
		say_json(buf_span(&object));
		return;
	}
	if (rejudged->difference_count) {
		listing_print(&listing, "");
		say("%s", "");
	}
	if (rejudged->calls)
		say_counts(rejudged);
	else
		say("The log has no such calls.");
}

static enum status run(struct invocation *invocation)
{
	struct error *error = &invocation->error;
	AUTO_FREE char *path = home_config_path(invocation->home,
						operand(invocation, 0) ?: invocation->config_path);
	AUTO_UNSEALER struct unsealer unsealer = {.invocation = invocation};
	struct history history = {.unseal = unsealer_callback, .key = &unsealer};
	AUTO_GATE struct gate *gate = gate_new(invocation->home, path, POLICY_DRAFT, error);
	AUTO_INVENTORY struct inventory inventory = {0};
	AUTO(rejudged_free) struct rejudged rejudged = {0};

	if (!gate || !query_read(invocation, &history.query) ||
	    !inventory_take(&inventory, gate, error) ||
	    !rejudge(&history, &inventory, &rejudged, error))
		return unsealer.status ?: STATUS_BROKEN;
	report(&rejudged, invocation->json);
	return STATUS_OK;
}

const struct command replay_command = {
	.name = "replay",
	.operands = "[FILE]",
	.summary = "Show which past calls a policy would decide differently",
	.details =
		"FILE is agc.yaml as it is now, unless another is named. The passphrase is asked\n"
		"for only if the log has sealed arguments. Nothing is started, sent or recorded.",
	.flags = FLAGS(QUERY_FLAGS),
	.signs = true,
	.run = run,
};

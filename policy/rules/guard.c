/* Keeps calls away from agc's own home, whatever the policy says. */
#include "policy/rules/select.h"

struct guard {
	struct locator locator;
	struct span home; /* in lower case */
	struct refusal *refusal;
	bool refused;
};

static void check_path(void *context, struct span text, enum role role UNUSED)
{
	struct guard *guard = context;
	struct span rest;

	if (guard->refused || !locate(&guard->locator, text, guard->locator.facts->base))
		return;
	for (size_t i = 0; i < guard->locator.form_count; i++)
		if (path_within(guard->locator.forms[i].folded, guard->home, &rest))
			guard->refused = !refuse(guard->refusal, CODE_HOME_PROTECTED,
						 "This call names a path inside agc's own home.");
}

bool rules_guard_home(const struct question *question, const struct facts *facts,
		      struct refusal *refusal)
{
	AUTO_BUF struct buf scratch = {0};
	struct guard guard = {
		.locator = {.facts = facts, .expected_bytes = question->arguments.len},
		.home = fold_case(span_of(facts->agc_home), &scratch),
		.refusal = refusal,
	};

	survey(question->arguments, &(struct surveyor){check_path, NULL, &guard});
	locator_free(&guard.locator);
	return !guard.refused;
}

#include "policy/rules/trial.h"

struct trial trial_start(const struct question *question, const struct facts *facts,
			 struct refusal *invalid)
{
	return (struct trial){
		.question = question,
		.locator = locator_start(facts),
		.invalid = invalid,
	};
}

void trial_free(struct trial *trial)
{
	locator_free(&trial->locator);
}

void trial_reject(struct trial *trial, const char *argument, const char *problem)
{
	if (!trial->is_invalid && argument[0] == '$')
		refuse(trial->invalid, CODE_INVALID_ARGUMENTS, "An argument %s.", problem);
	else if (!trial->is_invalid)
		refuse(trial->invalid, CODE_INVALID_ARGUMENTS, "The argument \"%s\" %s.", argument,
		       problem);
	trial->is_invalid = true;
}

/* A doubt is kept only if the outcome could turn on it. */
static bool holds(struct trial *trial, const struct condition *condition, bool widens,
		  const struct test *left_out)
{
	struct doubt earlier = trial->doubt, found = {0};
	bool all = true;

	for (size_t i = 0; i < condition->count; i++) {
		trial->doubt = (struct doubt){0};
		if (&condition->tests[i] != left_out &&
		    !trial_passes(trial, &condition->tests[i], widens)) {
			all = false;
			if (!trial->doubt.advice) {
				trial->doubt = earlier;
				return false;
			}
		}
		if (trial->doubt.advice)
			found = trial->doubt;
	}
	trial->doubt = found.advice ? found : earlier;
	return all;
}

static bool carries_labels(const struct facts *facts, const struct strings *labels)
{
	for (size_t i = 0; i < labels->count; i++)
		if (!facts->labels || !strings_have(facts->labels, labels->items[i]))
			return false;
	return true;
}

bool trial_matches(struct trial *trial, const struct rule *rule, const struct test *left_out)
{
	bool grants = rule->verb == VERB_ALLOW;

	trial->doubt = (struct doubt){0};
	return rule_covers(rule, trial->question) &&
	       carries_labels(trial->locator.facts, &rule->after) &&
	       holds(trial, &rule->when, grants, left_out) &&
	       !(rule->unless.count && holds(trial, &rule->unless, !grants, NULL));
}

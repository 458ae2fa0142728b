/* Tries rules against one call. */
#ifndef POLICY_RULES_TRIAL_H
#define POLICY_RULES_TRIAL_H

#include "policy/rules/ruleset.h"

struct trial {
	const struct question *question;
	struct locator locator;

	bool lacks_commands;     /* so $commands need not look again */
	struct refusal *invalid; /* gets CODE_INVALID_ARGUMENTS if a rule cannot safely read them */
	bool is_invalid;

	/* Why a test of the last rule tried was undecided, where that settled the outcome. */
	struct doubt {
		const char *argument, *advice;
	} doubt;
};

#define AUTO_TRIAL AUTO(trial_free)

struct trial trial_start(const struct question *question, const struct facts *facts,
			 struct refusal *invalid);
void trial_free(struct trial *trial);
/* Marks the call as invalid. The problem completes "The argument NAME ...". */
void trial_reject(struct trial *trial, const char *argument, const char *problem);
#define KEY_IN_OTHER_CASE "is also, or only, given in another case. Spell its name exactly"

/* Whether the rule, which names the call's address, applies. Left out may be one of its tests. */
bool trial_matches(struct trial *trial, const struct rule *rule, const struct test *left_out);
bool trial_passes(struct trial *trial, const struct test *test, bool widens);

#endif

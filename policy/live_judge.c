/* Asks the applied policy and an edit of it, and gives the stricter answer. */
#include "policy/live.h"

bool live_admit(const struct live *live, const struct question *question, struct refusal *refusal)
{
	return rules_admit(live->policy, question, refusal) &&
	       (!live->edited || rules_admit(live->edited, question, refusal));
}

static struct verdict stricter(const struct verdict *applied, const struct verdict *edited)
{
	return edited->effect < applied->effect ? *edited : *applied;
}

struct verdict live_decide(const struct live *live, const struct question *question,
			   const struct facts *facts)
{
	if (!live->edited)
		return rules_decide(live->policy, question, facts);
	struct verdict applied = rules_decide(live->policy, question, facts);
	struct verdict edited = rules_decide(live->edited, question, facts);
	struct refusal why = applied.why;

	if (edited.effect > applied.effect)
		refuse(&applied.why, why.code,
		       "%s An edit of the policy that would loosen this awaits "
		       "agcctl apply.",
		       why.detail);
	applied.needs_person |= edited.needs_person;
	edited.needs_person = applied.needs_person;
	return stricter(&applied, &edited);
}

struct verdict live_foresee(const struct live *live, const struct question *question)
{
	struct verdict applied = rules_foresee(live->policy, question);
	struct verdict edited = live->edited ? rules_foresee(live->edited, question) : applied;

	return stricter(&applied, &edited);
}

static bool has_proviso(const struct outlook *outlook, const struct proviso *proviso)
{
	for (size_t i = 0; i < outlook->proviso_count; i++)
		if (outlook->provisos[i].effect == proviso->effect &&
		    strcmp(outlook->provisos[i].rule.id, proviso->rule.id) == 0)
			return true;
	return false;
}

struct outlook live_outlook(const struct live *live, const struct question *question)
{
	struct outlook both = rules_outlook(live->policy, question);

	if (!live->edited)
		return both;
	struct outlook edited = rules_outlook(live->edited, question);
	bool edit_is_plainly_stricter = edited.plain.effect < both.plain.effect;

	both.best = stricter(&both.best, &edited.best);
	both.plain = stricter(&both.plain, &edited.plain);
	both.worst = edited.worst < both.worst ? edited.worst : both.worst;
	for (size_t i = 0; i < edited.proviso_count; i++) {
		const struct proviso *proviso = &edited.provisos[i];

		if ((proviso->effect <= edited.plain.effect || edit_is_plainly_stricter) &&
		    !has_proviso(&both, proviso) && both.proviso_count < COUNT(both.provisos))
			both.provisos[both.proviso_count++] = *proviso;
	}
	return both;
}

bool live_consequences(const struct live *live, const struct question *question,
		       const struct facts *facts, struct consequences *out, struct refusal *refusal)
{
	AUTO(consequences_free) struct consequences edited = {0};

	if (!rules_consequences(live->policy, question, facts, out, refusal) ||
	    (live->edited && !rules_consequences(live->edited, question, facts, &edited, refusal)))
		return false;
	for (size_t i = 0; i < edited.charge_count; i++)
		*ARRAY_PUSH(out->charges, out->charge_count) = edited.charges[i];
	return true;
}

bool live_may_ask(const struct live *live, const char *agent)
{
	return rules_may_ask(live->policy, agent) ||
	       (live->edited && rules_may_ask(live->edited, agent));
}

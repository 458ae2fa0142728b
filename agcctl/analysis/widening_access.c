/* Which agents get further with which of the known tools. */
#include "agcctl/analysis/widening.h"

struct comparison {
	struct widenings *widenings;
	const struct inventory *before;
};

static struct outlook outlook_before(const struct inventory *before, const struct right *right)
{
	struct server *server = before ? gate_find_server(before->gate, right->server->name) : NULL;
	const struct tool *tool = &right->served.tool;

	if (server && right->server->connector->built_in)
		tool = offline_tool(server, tool->name);
	return server && tool ? gate_outlook(server, right->agent, tool) : (struct outlook){0};
}

/* Whether one of them lifts calls above the plain verdict or, if not lifts, holds some down. */
static bool has_proviso_among(const struct outlook *outlook, json_t *ids, bool lifts)
{
	for (size_t i = 0; i < outlook->proviso_count; i++) {
		const struct proviso *proviso = &outlook->provisos[i];

		if (json_object_get(ids, proviso->rule.id) &&
		    (lifts ? proviso->effect > outlook->plain.effect
			   : proviso->effect < outlook->best.effect))
			return true;
	}
	return false;
}

static void compare_right(struct right *right, void *context)
{
	const struct comparison *comparison = context;
	struct widenings *widenings = comparison->widenings;
	const struct outlook old = outlook_before(comparison->before, right),
			     *new = &right->outlook;
	struct outlook_text before = outlook_text(&old), after = outlook_text(new);
	bool rises = new->best.effect > old.best.effect || new->plain.effect > old.plain.effect ||
		     after.least > before.least;
	bool may_spread = new->best.effect > before.least &&
			  (has_proviso_among(new, widenings->come, true) ||
			   has_proviso_among(&old, widenings->gone, false));

	if (right->served.standing != STANDING_NEW && (rises || may_spread))
		*ARRAY_PUSH(widenings->gains, widenings->gain_count) = (struct gain){
			xstrdup(right->agent),
			xasprintf("%s.%s", right->server->name, right->served.tool.name), before,
			after, !rises};
}

void gains_find(struct widenings *widenings, const struct inventory *before,
		const struct inventory *after)
{
	struct comparison comparison = {widenings, before};
	AUTO(strings_free) struct strings agents = {0};

	for (size_t i = 0; i < after->agents.count; i++)
		strings_add(&agents, xstrdup(after->agents.items[i]));
	for (size_t i = 0; before && i < before->agents.count; i++)
		strings_add(&agents, xstrdup(before->agents.items[i]));
	strings_sort(&agents);
	for (size_t i = 0; i < agents.count; i++)
		rights_each(after, agents.items[i], compare_right, &comparison);
}

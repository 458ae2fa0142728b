#include "agcctl/analysis/rights.h"

#include <stdio.h>

#include "agcctl/cli/words.h"
#include "lib/jspan.h"
#include "policy/record.h"

void rights_each(const struct inventory *inventory, const char *agent,
		 void (*visit)(struct right *right, void *context), void *context)
{
	static const char *const host_tools[] = {"fetch", "read", "shell", "write"};
	struct right right = {.agent = agent};
	struct refusal why;

	for (size_t i = 0; i < inventory->known.count; i++) {
		struct server *server =
			gate_find_server(inventory->gate, inventory->known.items[i]);
		const struct toolset *set;

		for (size_t j = 0; (set = server_tools(server, &why)) && j < set->count; j++) {
			right = (struct right){
				agent, server, set->tools[j],
				.outlook = gate_outlook(server, agent, &set->tools[j].tool)};
			visit(&right, context);
		}
	}
	for (size_t i = 0; i < COUNT(host_tools); i++) {
		struct server *host = gate_find_server(inventory->gate, HOST_SERVER);
		const struct tool tool = {.name = (char *)host_tools[i]};

		right = (struct right){agent,
				       host,
				       {tool, NULL, STANDING_TRUSTED},
				       .outlook = gate_outlook(host, agent, &tool)};
		visit(&right, context);
	}
}

static bool would_gain_as(const struct right *right, const struct tool *tool)
{
	struct outlook other = gate_outlook(right->server, right->agent, tool);

	return other.best.effect > right->outlook.best.effect ||
	       other.plain.effect > right->outlook.plain.effect;
}

static const char *hindering_hint(const struct right *right)
{
	const struct tool *tool = &right->served.tool;
	struct span hints = jspan_get(span_of(tool->definition), "annotations");
	struct tool reading = *tool, closed = *tool;

	reading.read_only = true;
	closed.open_world = false;
	if (tool->scope || !tool->definition)
		return NULL;
	if (!jspan_get(hints, "readOnlyHint").ptr && would_gain_as(right, &reading))
		return "it has no read-only hint (if it only reads, list it under its server's "
		       "reads)";
	return tool->open_world && would_gain_as(right, &closed) ? "it declares openWorldHint"
								 : NULL;
}

static void hold_to_ask(struct outlook *outlook, enum code code)
{
	struct verdict *verdicts[] = {&outlook->best, &outlook->plain};

	for (size_t i = 0; i < COUNT(verdicts); i++) {
		if (verdicts[i]->effect != EFFECT_DENY) {
			verdicts[i]->effect = EFFECT_ASK;
			verdicts[i]->why.code = code;
		}
	}
	outlook->worst = outlook->worst == EFFECT_ALLOW ? EFFECT_ASK : outlook->worst;
}

void right_qualify(struct right *right)
{
	const struct tool *tool = &right->served.tool;
	struct call call = {.kind = offline_kind(right->server, tool->name),
			    .agent = right->agent,
			    .server = right->server,
			    .tool = tool->name};
	/* These two refusals come before any argument is read. */
	struct verdict bare = gate_check(right->server->gate, &call, &(struct premise){0});

	if (bare.why.code == CODE_STOPPED ||
	    (bare.why.code == CODE_TOOL_CHANGED && bare.effect == EFFECT_DENY)) {
		right->outlook = (struct outlook){.best = bare, .plain = bare};
	} else if (right->outlook.best.effect == EFFECT_DENY) {
		right->hindrance = hindering_hint(right);
	} else if (right->served.standing == STANDING_CHANGED) {
		right->hindrance = "it has changed since it was pinned (see agcctl tools)";
		hold_to_ask(&right->outlook, CODE_TOOL_CHANGED);
	} else {
		right->hindrance =
			tool->always_asks ? "this tool always asks" : hindering_hint(right);
	}
}

static enum effect effect_under(const struct outlook *outlook, const struct proviso *proviso)
{
	return proviso->effect < outlook->best.effect ? proviso->effect : outlook->best.effect;
}

/* A pack applies to every tool alike, so it is told of once. */
static bool is_worth_telling(const struct outlook *outlook, const struct proviso *proviso)
{
	enum effect effect = effect_under(outlook, proviso);

	return !proviso->stock &&
	       (effect != outlook->plain.effect || effect != outlook->best.effect);
}

/* Whether a rule of the file's own, not a pack's, turns on labels, or else on arguments. */
static bool outlook_depends(const struct outlook *outlook, bool on_labels)
{
	for (size_t i = 0; i < outlook->proviso_count; i++)
		if (is_worth_telling(outlook, &outlook->provisos[i]) &&
		    outlook->provisos[i].after_labels == on_labels)
			return true;
	return false;
}

struct outlook_text outlook_text(const struct outlook *outlook)
{
	bool can[EFFECT_ALLOW + 1] = {0};
	struct outlook_text words = {.least = outlook->best.effect};

	can[outlook->best.effect] = can[outlook->plain.effect] = true;
	for (size_t i = 0; i < outlook->proviso_count; i++)
		can[effect_under(outlook, &outlook->provisos[i])] |= !outlook->provisos[i].stock;
	for (size_t effect = COUNT(can), used = 0; effect-- > 0;) {
		if (!can[effect])
			continue;
		words.least = (enum effect)effect;
		used += (size_t)snprintf(words.text + used, sizeof(words.text) - used, "%s%s",
					 used ? "/" : "", effect_word(words.least));
	}
	return words;
}

static void add_effect(struct buf *out, const struct rule_ref *rule, enum effect effect,
		       const char *object)
{
	static const char *const verbs[] = {"denies", "asks about", "allows"};

	rule_add_name(out, rule);
	buf_printf(out, " %s %s", verbs[effect], object);
}

static void add_plain_reason(struct buf *out, const struct verdict *verdict, const char *object)
{
	enum code code = verdict->why.code;

	if (verdict->rule_count > verdict->warned)
		add_effect(out, &verdict->rules[0], verdict->effect, object);
	else if (code == CODE_ALLOWED)
		buf_printf(out, "no rule objects to %s", object);
	else if (code == CODE_APPROVAL_REQUIRED || code == CODE_NO_MATCHING_RULE)
		buf_printf(out, "no rule allows %s (default: %s)", object,
			   effect_word(verdict->effect));
	else
		buf_add_text(out, verdict->why.detail);
}

char *right_explain(const struct right *right)
{
	const struct outlook *outlook = &right->outlook;
	bool is_forced =
		outlook->plain.effect == EFFECT_ASK &&
		(right->served.tool.always_asks || right->served.standing == STANDING_CHANGED);
	AUTO_BUF struct buf text = {0};

	for (size_t i = 0; i < outlook->proviso_count; i++) {
		const struct proviso *proviso = &outlook->provisos[i];

		if (!is_worth_telling(outlook, proviso))
			continue;
		add_effect(&text, &proviso->rule, proviso->effect,
			   proviso->after_labels ? "calls after certain labels; " : "some calls; ");
	}
	if (!is_forced)
		add_plain_reason(&text, &outlook->plain, text.len ? "the rest" : "it");
	if (right->hindrance)
		buf_printf(&text, "%s%s", is_forced ? "" : "; ", right->hindrance);
	return xstrdup(buf_text(&text));
}

static void add_provisos_json(struct buf *out, const struct outlook *outlook)
{
	jspan_add_member(out, "provisos", SPAN("["));
	for (size_t i = 0; i < outlook->proviso_count; i++) {
		const struct proviso *proviso = &outlook->provisos[i];

		jspan_add_comma(out);
		buf_printf(out, "{\"line\":%u,\"pack\":%s", proviso->rule.line,
			   proviso->stock ? "true" : "false");
		jspan_add_text_member(out, "id", proviso->rule.id);
		jspan_add_text_member(out, "decision", effect_word(effect_under(outlook, proviso)));
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

void right_add_json(struct buf *out, const struct right *right)
{
	const struct outlook *outlook = &right->outlook;
	AUTO_FREE char *why = right_explain(right);

	jspan_add_text_member(out, "access", effect_word(outlook->best.effect));
	jspan_add_flag(out, "depends_on_arguments", outlook_depends(outlook, false));
	jspan_add_flag(out, "depends_on_labels", outlook_depends(outlook, true));
	jspan_add_text_member(out, "otherwise", effect_word(outlook->plain.effect));
	jspan_add_text_member(out, "code", code_name(outlook->plain.why.code));
	jspan_add_key(out, "rules");
	verdict_add_rules(out, &outlook->plain);
	if (outlook->plain.rule_count)
		jspan_add_count(out, "line", outlook->plain.rules[0].line);
	add_provisos_json(out, outlook);
	jspan_add_text_member(out, "why", why);
}

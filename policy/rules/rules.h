/*
 * The decision. Nothing under rules/ reads a clock, a file or the ledger: what it needs to know
 * comes in as a question and facts. Arguments are hostile, but are JSON without duplicate keys.
 */
#ifndef POLICY_RULES_RULES_H
#define POLICY_RULES_RULES_H

#include "policy/config/policy.h"

#define RULE_ID_SIZE 65
#define VERDICT_RULES 8

enum effect {
	EFFECT_DENY,
	EFFECT_ASK,
	EFFECT_ALLOW,
};

struct rule_ref {
	char id[RULE_ID_SIZE];
	unsigned line; /* in the policy's file; for a stock pack, that of its include */
};

/* Holds no pointers, so it outlives its policy. Zeroed, it denies. */
struct verdict {
	enum effect effect;
	struct refusal why; /* ALLOWED and APPROVAL_REQUIRED are the plain codes of allow and ask */
	bool warned;
	struct rule_ref rules[VERDICT_RULES]; /* those that decided, then those that warned */
	size_t rule_count;
};

struct question {
	const char *agent;
	const char *address; /* SERVER.TOOL */
	const char *scope;   /* the one that the tool needs */
	bool read_only, open_world;
	bool host_tool; /* has no scope, and is allowed unless a rule objects */
	struct span arguments;
	struct span looked_up; /* an object that rules test like arguments, and first; or absent */
};

struct facts {
	const char *user_home;
	const char *agc_home;         /* absolute, without symlinks */
	const char *base;             /* where the tool starts a relative path; NULL if unknown */
	const struct strings *labels; /* that the agent carries now; NULL for none */
	/*
	 * Adds to out where an absolute path leads, through symlinks, even if its end does not
	 * exist. False if that cannot be told. NULL judges paths as text.
	 */
	bool (*resolve)(const char *path, struct buf *out);
};

/* The resolve of facts about this machine. */
bool path_resolve(const char *path, struct buf *out);

/* Whether the agent is listed and holds the scope. With no scope, only the former. */
MUST_CHECK bool rules_admit(const struct policy *policy, const struct question *question,
			    struct refusal *refusal);
/* Holds under every policy: no path inside agc's home, and no agcctl command that loosens. */
MUST_CHECK bool rules_guard_home(const struct question *question, const struct facts *facts,
				 struct refusal *refusal);
/* What the rules and the default say. */
struct verdict rules_decide(const struct policy *policy, const struct question *question,
			    const struct facts *facts);
/* The best that any arguments could get, scope included. A tool that is denied is not listed. */
struct verdict rules_foresee(const struct policy *policy, const struct question *question);
/* Whether any rule, or the default, could ask about a call of this agent's. */
bool rules_may_ask(const struct policy *policy, const char *agent);

#endif

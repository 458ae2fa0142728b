/* A grant answers plain asks of one agent, within signed bounds, for a time or a count. */
#ifndef POLICY_LEDGER_GRANTS_H
#define POLICY_LEDGER_GRANTS_H

#include "lib/clock.h"
#include "policy/ledger/people.h"
#include "policy/place.h"

enum reach {
	REACH_PLACE,  /* the tool, in the same repository or folder */
	REACH_TOOL,   /* the tool, with any arguments */
	REACH_SERVER, /* any tool of the server */
};

extern const char *const reach_names[];

struct grant {
	enum reach reach;
	char id[ID_SIZE];
	char agent[NAME_SIZE], server[NAME_SIZE], tool[TOOL_NAME_SIZE];
	char site[DIGEST_SIZE]; /* as in a proposal */
	struct place place;
	struct stamp since;
	int64_t lifetime, most_uses; /* the second is zero for any number */

	/* Not signed. */
	int64_t uses;
	struct signature signature;
};

struct digest grant_statement(const struct home *home, const struct grant *grant);
/* False too for one that has lapsed or is used up. */
bool grant_read(struct txn *txn, const char *id, struct grant *grant);
void grant_write(struct txn *txn, const struct grant *grant);
/* Deletes those that grant_read no longer gives. */
void grants_tidy(struct txn *txn);
bool grant_retire(struct txn *txn, const char *id, int64_t before);
/* Whether an approver who still is one signed it. */
MUST_CHECK bool grant_is_signed(struct txn *txn, const struct home *home,
				const struct grant *grant);

#endif

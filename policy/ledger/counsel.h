/* What must be remembered of an outside Guardian: its open asks, and the calls that it missed. */
#ifndef POLICY_LEDGER_COUNSEL_H
#define POLICY_LEDGER_COUNSEL_H

#include "lib/acs.h"
#include "policy/ledger/ledger.h"

/* The Guardian has put a call to its approver. The subject is a digest of that call. */
struct guardian_ask {
	char session_id[UUID_SIZE];
	int64_t lapses;
};

bool guardian_ask_load(struct txn *txn, const char *subject, struct guardian_ask *ask);
/* Also drops some that have lapsed. NULL erases. */
void guardian_ask_save(struct txn *txn, const char *subject, const struct guardian_ask *ask);

int64_t unguarded_count(struct txn *txn);
void unguarded_add_one(struct txn *txn);

#endif

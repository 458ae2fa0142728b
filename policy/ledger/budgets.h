/*
 * What each agent has spent under each limit rule, in a window that slides: one row for each
 * charge, in order of time, and one for their total.
 */
#ifndef POLICY_LEDGER_BUDGETS_H
#define POLICY_LEDGER_BUDGETS_H

#include "policy/ledger/people.h"
#include "policy/rules/rules.h"

#define BUDGET_NEVER INT64_MAX

/* Names one call's charges, so that they can be found again. */
struct budget_entry {
	char text[48];
};

struct budget_entry budget_entry_new(void);

/* How long until the charge fits: zero if it does now, or BUDGET_NEVER. */
int64_t budget_wait(struct txn *txn, const struct home *home, const char *agent,
		    const struct charge *charge);
/* Charging the same entry again changes nothing. */
void budget_charge(struct txn *txn, const struct home *home, const char *agent,
		   const struct charge *charge, const struct budget_entry *entry);
void budget_refund(struct txn *txn, const struct home *home, const char *agent,
		   const struct charge *charge, const struct budget_entry *entry);
bool budget_retire(struct txn *txn, const char *key, int64_t before);

#endif

/* How much each agent has added to the ledger since the last archive, so that none can fill it. */
#ifndef POLICY_LEDGER_SHARES_H
#define POLICY_LEDGER_SHARES_H

#include "policy/ledger/ledger.h"

/* Puts down to the agent what the transaction has added or freed since this was last called. */
void share_charge(struct txn *txn, const char *agent);
/* Why the agent may begin nothing that needs new rows, as a sentence; NULL if it may. */
const char *share_refusal(struct txn *txn, const char *agent);

#endif

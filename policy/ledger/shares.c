#include "policy/ledger/shares.h"

#define SHARE ((int64_t)(512 * MIB))
#define ADVICE " until a person runs: agcctl audit archive"

void share_charge(struct txn *txn, const char *agent)
{
	int64_t used = ledger_get_number(txn, TABLE_SHARE, agent) + txn->growth;

	if (txn->growth)
		ledger_put_number(txn, TABLE_SHARE, agent, used > 0 ? used : 0);
	txn->growth = 0;
}

const char *share_refusal(struct txn *txn, const char *agent)
{
	if (ledger_get_number(txn, TABLE_SHARE, agent) >= SHARE)
		return "This agent is at its limit of 512 MiB in the ledger," ADVICE;
	return ledger_is_crowded(txn) ? "The ledger is full," ADVICE " --before 1d" : NULL;
}

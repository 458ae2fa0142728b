/* What the commands about operations share. */
#ifndef AGCCTL_OPERATIONS_H
#define AGCCTL_OPERATIONS_H

#include "agcctl/agcctl.h"
#include "policy/ledger/operations.h"

/* Marks as uncertain what dead sidecars left in flight. */
MUST_CHECK bool operations_catch_up(struct home *home, struct error *error);
/* Oldest first. The caller frees the array. */
struct operation *operations_all(struct txn *txn, size_t *count);
enum status operation_show(struct invocation *invocation, const char *id);

#endif

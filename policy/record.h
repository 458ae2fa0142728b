/* The audit records that the gate writes. Each function adds one line. None holds content. */
#ifndef POLICY_RECORD_H
#define POLICY_RECORD_H

#include "policy/ledger/operations.h"
#include "policy/rules/rules.h"

/* Starts a record. */
void record_begin(struct buf *out, const char *event);

void record_end(struct buf *out);

/* How an operation was settled by someone other than its sender. */
void record_add_settlement(struct buf *out, const char *event, const struct operation *operation);

/* allow, warn, ask or deny. */
const char *verdict_word(const struct verdict *verdict);
/* The ids of its rules, as an array. */
void verdict_add_rules(struct buf *out, const struct verdict *verdict);

#endif

/*
 * A summary of a closed segment: its range of times, and a Bloom filter of its trace ids. It can
 * only rule a segment out, and only while it passes its check, so it never changes an answer.
 */
#ifndef POLICY_AUDIT_INDEX_H
#define POLICY_AUDIT_INDEX_H

#include "policy/home.h"

#define TRACE_KEY "\"trace_id\":\""

/* Spelled as in a record; each may be empty. The trace is the start of an id. */
struct index_question {
	struct span since, until, trace;
};

/* A failure is passed over, since the segment itself can always be read. */
void index_build(const struct home *home, int64_t segment);
/* True if the segment certainly has no such record. Builds the index if it must. */
bool index_rules_out(const struct home *home, int64_t segment,
		     const struct index_question *question);

#endif

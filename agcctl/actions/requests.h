/* Requests for approval: finding, showing and deciding them. */
#ifndef AGCCTL_ACTIONS_REQUESTS_H
#define AGCCTL_ACTIONS_REQUESTS_H

#include "agcctl/signing/signer.h"
#include "policy/ledger/operations.h"
#include "policy/ledger/proposals.h"

/* A proposal with what it would run, checked against its binding. */
struct request {
	struct proposal proposal;
	struct proposed_call call; /* empty once it is spent or has lapsed */
	struct runs runs;
	struct operation
		twin; /* an identical write that is in flight or in doubt; else without an id */
};

struct requests {
	struct request *items;
	size_t count;
};

#define AUTO_REQUESTS AUTO(requests_free)
void requests_free(struct requests *requests);

MUST_CHECK bool requests_add(struct requests *requests, struct home *home, const char *id,
			     struct error *error);
/* Those that the command's operands name. */
MUST_CHECK enum status requests_named(struct invocation *invocation, struct requests *requests);

/* What a person judges: for a built-in tool, with the defaults filled in. */
const struct buf *request_arguments(const struct request *request);
void request_show(const struct home *home, const struct request *request);
/* Adds its members to an open object. */
void proposal_add_json(struct buf *out, const struct home *home, const struct proposal *proposal);
/* Its state in a word or two, which for an open one says whether a call is waiting. */
const char *proposal_status(const struct home *home, const struct proposal *proposal);

/* Each gives STATUS_NO, and why, if the request can no longer be decided so. */
MUST_CHECK enum status request_approve(struct home *home, const struct signer *signer,
				       const struct request *seen, struct error *error);
MUST_CHECK enum status request_deny(struct home *home, const char *person, const char *id,
				    const char *reason, struct error *error);
MUST_CHECK bool reason_check(const char *reason, struct error *error);
MUST_CHECK bool request_can_be_approved(const struct proposal *proposal, struct error *error);

struct approval_result {
	bool ran;
	struct proposal proposal;
	char text[160];
};

/* Waits a moment for a held call to take up an approval, and tells what came of it. */
struct approval_result request_await(struct home *home, const char *id, int64_t deadline);

#endif

/* What has become of the proposal that a job has joined, or that agc_resume names. */
#include "lib/jspan.h"
#include "lib/text.h"
#include "policy/gate/guardian/hearing.h"

static enum step follow_spent(struct job *job, const struct proposal *proposal)
{
	struct operation operation;
	struct error error;

	if (!proposal->operation[0])
		return REFUSE(job, CODE_ALREADY_EXECUTED,
			      "This call already ran, and its result went to "
			      "the repeat that spent the approval.");
	if (!sender_catch_up(job->gate->sender, &error))
		return REFUSE(job, CODE_LEDGER_FAILURE, "%s.", error.text);
	AUTO_TXN struct txn txn = txn_read(job->gate->home->ledger);
	operation_require(&txn, proposal->operation, &operation);
	return job_end_txn(job, &txn, STEP_ON) == STEP_ON ? job_follow(job, &operation)
							  : STEP_REFUSE;
}

static enum step tell_expired(struct job *job, const struct proposal *proposal)
{
	AUTO_TXN struct txn txn = txn_write(job->gate->home->ledger);

	proposals_tidy(&txn, proposal->agent);
	return job_end_txn(job, &txn,
			   REFUSE(job, CODE_APPROVAL_EXPIRED,
				  "The request for approval has expired, %s.",
				  proposal->person[0] ? "approved but unused"
						      : "neither approved nor denied"));
}

enum step job_check_open(struct job *job, const struct proposal *proposal)
{
	switch (proposal->state) {
	case PROPOSAL_PENDING:
	case PROPOSAL_APPROVED:
		return STEP_ON;
	case PROPOSAL_SPENT:
		return follow_spent(job, proposal);
	case PROPOSAL_DENIED:
		return REFUSE(job, CODE_APPROVAL_DENIED, "A person denied this call%s%s",
			      proposal->reason[0] ? ", saying: " : ".", proposal->reason);
	default:
		return tell_expired(job, proposal);
	}
}

/* A request that is not this home's may be a gateway's. Asking it is a call like any other. */
static enum step resume_at_gateway(struct job *job)
{
	for (size_t i = 0; i < job->gate->server_count; i++) {
		struct server *server = job->gate->servers[i];
		if (server->owner == job->call->owner && server->connector->is_gateway) {
			job->server = server;
			job_name_address(job);
			return STEP_ON;
		}
	}
	return REFUSE(job, CODE_APPROVAL_MISMATCH,
		      "This agent has no tool call with that approval_id.");
}

/* Puts the stored call in the place of the agc_resume that came. */
RARE static enum step recall_stored(struct job *job)
{
	struct proposal proposal;
	struct span given;

	AUTO_FREE char *id = jspan_get_unambiguous(job->arguments, "approval_id", &given)
				     ? jspan_dup(given)
				     : NULL;
	if (!id || strlen(id) >= DIGEST_SIZE)
		return REFUSE(job, CODE_INVALID_ARGUMENTS, "The argument approval_id is required.");
	AUTO_TXN struct txn txn = txn_read(job->gate->home->ledger);
	bool is_own = proposal_load(&txn, id, &proposal) && proposal.is_tool &&
		      strcmp(proposal.agent, job->call->agent) == 0;
	struct server *server =
		is_own ? gate_find_owned(job->gate, job->call->owner, proposal.server) : NULL;
	bool is_stored = server && proposal_call(&txn, job->gate->home, &proposal, &job->stored);

	if (job_end_txn(job, &txn, STEP_ON) != STEP_ON)
		return STEP_REFUSE;
	if (!is_own)
		return resume_at_gateway(job);
	if (!server)
		return REFUSE(job, CODE_APPROVAL_MISMATCH,
			      "That request is for the server %s; use the " RESUME_TOOL
			      " beside its tools.",
			      proposal.server);
	job->server = server;
	SET_TEXT(job->tool, proposal.tool);
	job_join(job, &proposal);
	job_name_address(job);
	if (is_stored)
		job->arguments = job->given = buf_span(&job->stored.arguments);
	else if (proposal.state != PROPOSAL_SPENT && proposal.state != PROPOSAL_DENIED)
		proposal.state = PROPOSAL_EXPIRED;
	return job_check_open(job, &proposal);
}

enum step job_load_joined(struct job *job, struct proposal *joined)
{
	AUTO_TXN struct txn txn = txn_read(job->gate->home->ledger);

	proposal_require(&txn, job->approval_id, joined);
	return job_end_txn(job, &txn, STEP_ON);
}

/* If another has run the call meanwhile, that is the answer, whatever else might refuse it now. */
RARE static enum step recall_joined(struct job *job)
{
	struct proposal joined;

	return job_load_joined(job, &joined) == STEP_ON ? job_check_open(job, &joined)
							: STEP_REFUSE;
}

enum step step_recall(struct job *job)
{
	if (job->approval_id[0])
		return recall_joined(job);
	return job->call->kind == CALL_RESUME ? recall_stored(job) : STEP_ON;
}

/* Citing a request gives no right: the call must be the one that was asked about. */
RARE static enum step join_cited(struct job *job)
{
	struct proposal proposal;
	AUTO_TXN struct txn txn = txn_read(job->gate->home->ledger);
	bool is_same = proposal_load(&txn, job->call->approval_id, &proposal) &&
		       strcmp(proposal.agent, job->call->agent) == 0 &&
		       strcmp(proposal.request, job_request_digest(job).hex) == 0;

	if (job_end_txn(job, &txn, STEP_ON) != STEP_ON)
		return STEP_REFUSE;
	if (!is_same)
		return REFUSE(
			job, CODE_APPROVAL_MISMATCH,
			"This agent has no request with that approval_id for this very call.");
	job_join(job, &proposal);
	return job_check_open(job, &proposal);
}

enum step step_cited(struct job *job)
{
	if (!job->call->approval_id || job->approval_id[0])
		return STEP_ON;
	/* The request holds the arguments as an outside Guardian left them, so that speaks first.
	 */
	return job_is_heard(job) && !job->hearing ? STEP_ON : join_cited(job);
}

/* From a call that may go to its outcome. The only place where a permit is made. */
#include "lib/jspan.h"
#include "lib/text.h"
#include "policy/job.h"
#include "policy/record.h"

static bool open_write(struct job *job, struct error *error)
{
	job->write = sender_open(job->gate->sender, error);
	if (!job->write)
		return false;
	struct operation *operation = &job->write->operation;

	SET_TEXT(operation->agent, job->call->agent);
	SET_TEXT(operation->server, job->server->name);
	SET_TEXT(operation->tool, job->tool);
	SET_TEXT(operation->request, job->request.hex);
	SET_TEXT(operation->trace_id, job->call->trace_id);
	SET_TEXT(operation->approval_id, job->approval_id);
	job->write->slow_after = job->policy->approvals.hold;
	return true;
}

/* One transaction spends the approval and claims the key. STEP_WAIT: another was quicker. */
static enum step claim(struct job *job)
{
	struct home *home = job->gate->home;
	AUTO_TXN struct txn txn = txn_write(home->ledger);
	struct operation holder;
	enum step step = STEP_ON;

	if (deeds_count(&txn) != job->gate->deeds ||
	    (job->key.hex[0] && key_find(&txn, job->key.hex, &holder)))
		step = STEP_WAIT;
	if (step == STEP_ON && job->approval_id[0])
		step = job_spend(job, &txn);
	if (step == STEP_ON && job->write) {
		/* If this process dies, only stored arguments let a connector look for the write.
		 */
		bool can_reconcile = job->server->connector->ops->reconcile;
		operation_save(&txn, home, &job->write->operation,
			       can_reconcile ? job->arguments : NO_SPAN);
		if (job->key.hex[0])
			key_claim(&txn, job->key.hex, &job->write->operation);
	}
	step = job_end_txn(job, &txn, step);
	if (step == STEP_ON && job->write)
		job->write->in_ledger = true;
	return step;
}

enum step step_commit(struct job *job)
{
	struct gate *gate = job->gate;
	struct error error;

	if (job->writes && !open_write(job, &error))
		return REFUSE(job, CODE_AUDIT_FAILURE, "%s.", error.text);
	enum step step = job->approval_id[0] || job->key.hex[0] ? claim(job) : STEP_ON;
	if (step == STEP_ON &&
	    (job->verdict.effect != EFFECT_ALLOW || gate->live.source != POLICY_IN_FORCE))
		step = REFUSE(job, CODE_INTERNAL_ERROR, "The call was not allowed.");
	if (step != STEP_ON) {
		if (job->write)
			sender_discard(gate->sender, take(&job->write));
		if (step == STEP_WAIT)
			task_soon(&job->wake);
		return step;
	}
	if (job->write)
		job->write->arguments = job->arguments;
	task_cancel(&job->wake);
	job->stage = STAGE_QUEUED;
	TAILQ_INSERT_TAIL(&gate->queue, job, queue_link);
	task_soon(&gate->flush);
	return STEP_WAIT;
}

static void add_outcome_record(const struct job *job, const struct outcome *outcome,
			       struct buf *out)
{
	job_begin_record(job, "outcome", out);
	record_add(out, "outcome", operation_states[outcome->state]);
	if (outcome->refusal)
		record_add(out, "code", code_name(outcome->refusal->code));
	if (outcome->is_error || outcome->error.ptr)
		jspan_add_member(out, "error", SPAN("true"));
	jspan_add_key(out, "ms");
	buf_add_number(out, (uint64_t)(clock_steady() - job->sent));
	record_end(out);
}

/* If the outcome cannot be written, the answer goes all the same and later calls are refused. */
static void on_sent(struct job *job, const struct outcome *outcome)
{
	struct gate *gate = job->gate;
	struct error error;

	buf_truncate(&gate->scratch, 0);
	add_outcome_record(job, outcome, &gate->scratch);
	audit_note(gate->audit, buf_span(&gate->scratch));
	if (job->write) {
		SET_TEXT(job->operation_id, job->write->operation.id);
		operation_settle(&job->write->operation, (enum operation_state)outcome->state,
				 outcome->receipt);
		sender_close(gate->sender, take(&job->write));
		if (!audit_commit(gate->audit, SPAN(""), false, &error))
			notice("%s", error.text);
	}
	job_answer(job, outcome);
}

/* Nothing left, so the key is free again and the approval is as it was. */
static void undo_claim(struct job *job)
{
	if (job->approval_id[0])
		job_unspend(job);
	if (job->write) {
		operation_settle(&job->write->operation, OPERATION_FAILED, NO_SPAN);
		sender_close(job->gate->sender, take(&job->write));
	}
}

static struct job *dequeue(struct job *job)
{
	if (job) {
		TAILQ_REMOVE(&job->gate->queue, job, queue_link);
		job->stage = STAGE_JUDGING;
	}
	return job;
}

/* Calls that came together share one write to the log, and one sync. */
void gate_flush(void *context)
{
	struct gate *gate = context;
	struct error error;
	size_t count = 0;
	bool sync = false;
	struct job *job;

	buf_reset(&gate->intents);
	TAILQ_FOREACH (job, &gate->queue, queue_link) {
		if (gate->intents.len > MAX_ARGUMENT_BYTES) {
			task_soon(&gate->flush);
			break;
		}
		job_add_record(job, "call", &gate->intents);
		sync |= job->writes;
		count++;
	}
	bool recorded = count && gate_record(gate, buf_span(&gate->intents), sync, &error);
	while (count-- && (job = dequeue(TAILQ_FIRST(&gate->queue)))) {
		if (recorded) {
			job->may_send = true;
			job_permit(job, job->server->connector->ops->send, on_sent);
			continue;
		}
		undo_claim(job);
		refuse(job_denial(job), CODE_AUDIT_FAILURE, "%s.", error.text);
		job_refuse(job);
	}
}

struct errand job_errand(const struct job *job)
{
	const struct operation *operation = job->write ? &job->write->operation : NULL;

	return (struct errand){
		.server = policy_server(job->policy, job->server->name),
		.tool = job->tool,
		.is_method = !job_calls_tool(job),
		.arguments = job->arguments,
		.may_write = job->may_send && job->writes,
		.operation = operation ? operation->id : job->doubted.id,
		.dispatched_at = operation ? operation->dispatched : job->doubted.dispatched,
		.trace_id = job->call->trace_id,
		.origin = job->call->origin,
	};
}

void job_permit(struct job *job, void (*act)(struct connector *, struct permit *),
		void (*on_finish)(struct job *, const struct outcome *))
{
	job->permit = (struct permit){.errand = job_errand(job), .on_finish = on_finish};
	job->stage = STAGE_PERMITTED;
	job->sent = clock_steady();
	task_cancel(&job->wake);
	task_after(&job->wake, job->permit.errand.server->timeout);
	act(job->server->connector, &job->permit);
}

const struct errand *permit_errand(const struct permit *permit)
{
	return &permit->errand;
}

void **permit_state(struct permit *permit)
{
	return &permit->state;
}

void permit_finish(struct permit *permit, const struct outcome *outcome)
{
	struct job *job = CONTAINER_OF(permit, struct job, permit);

	if (job->stage != STAGE_PERMITTED)
		fatal("a permit was finished twice");
	job->stage = STAGE_JUDGING;
	task_cancel(&job->wake);
	permit->on_finish(job, outcome);
}

void job_abort(struct job *job, const struct refusal *why)
{
	struct connector *connector = job->server ? job->server->connector : NULL;
	bool has_left = job->stage == STAGE_PERMITTED && connector &&
			connector->ops->cancel(connector, &job->permit);

	if (job->may_send) {
		permit_finish(&job->permit,
			      &(struct outcome){has_left ? OUTCOME_UNCERTAIN : OUTCOME_FAILED,
						.refusal = why});
		return;
	}
	if (job->stage == STAGE_QUEUED)
		undo_claim(dequeue(job));
	*job_denial(job) = *why;
	job_refuse(job);
}

/* What a gate can tell of its own work and health. */
#include "policy/gate/job.h"

void job_count_answer(const struct job *job, enum code code)
{
	struct gate_counts *counts = &job->gate->counts;
	const struct verdict *verdict = &job->verdict;
	bool is_warning = verdict->effect == EFFECT_ALLOW && verdict->warned;
	int64_t duration = job_time_waited(job);
	size_t bucket = 0;

	counts->decisions[is_warning ? COUNT(counts->decisions) - 1 : verdict->effect]
			 [code == CODE_ALLOWED ? verdict->why.code : code]++;
	while (bucket + 1 < COUNT(counts->durations) && duration > DURATION_BOUND(bucket))
		bucket++;
	counts->durations[bucket]++;
	counts->total_duration += (uint64_t)duration;
}

struct gate_counts gate_counts(const struct gate *gate)
{
	struct gate_counts counts = gate->counts;
	const struct job *job;

	TAILQ_FOREACH (job, &gate->jobs, link) {
		counts.in_flight++;
		counts.held += job->stage == STAGE_HELD;
	}
	return counts;
}

const char *gate_trouble(struct gate *gate)
{
	struct error error;

	if (!gate_refresh(gate, &error))
		return "ledger";
	return gate->log_is_failing && gate->live.policy->audit.mode != AUDIT_BEST_EFFORT
		       ? "audit log"
		       : NULL;
}

/* Editing an issue, and telling afterwards whether the edit took. */
#include "connectors/github/github.h"

/* What an update sets outright, and the sets that it edits, which the API can only replace. */
static const char *const *const settable = NAMES("title", "body", "state", "state_reason");
static const struct set {
	const char *name, *member, *add, *remove;
} sets[] = {
	{"labels", "name", "add_labels", "remove_labels"},
	{"assignees", "login", "add_assignees", "remove_assignees"},
};

bool github_check_update(struct span values, struct refusal *refusal)
{
	struct span state = jspan_get(values, "state");
	bool changes = false;

	for (size_t i = 0; settable[i]; i++)
		changes |= jspan_get(values, settable[i]).ptr != NULL;
	for (const struct set *set = sets; set < sets + COUNT(sets); set++) {
		struct span added = jspan_get(values, set->add),
			    removed = jspan_get(values, set->remove);

		changes |= added.len > strlen("[]") || removed.len > strlen("[]");
		JSPAN_EACH (item, added)
			if (github_list_has(removed, set->member, item.value))
				return refuse(refusal, CODE_INVALID_ARGUMENTS,
					      "%s and %s must have nothing in common.", set->add,
					      set->remove);
	}
	if (jspan_get(values, "state_reason").ptr && !jspan_is(state, "closed"))
		return refuse(refusal, CODE_INVALID_ARGUMENTS, "state_reason needs state: closed.");
	return changes ||
	       refuse(refusal, CODE_INVALID_ARGUMENTS, "Give at least one thing to change.");
}

static bool set_is_as_asked(struct job *job, const struct set *set, struct span issue)
{
	struct span present = jspan_get(issue, set->name);

	JSPAN_EACH (item, job_value(job, set->add))
		if (!github_list_has(present, set->member, item.value))
			return false;
	JSPAN_EACH (item, job_value(job, set->remove))
		if (github_list_has(present, set->member, item.value))
			return false;
	return true;
}

static void add_edited_set(struct job *job, const struct set *set, struct span issue)
{
	struct span present = jspan_get(issue, set->name);

	jspan_add_member(&job->body, set->name, SPAN("["));
	JSPAN_EACH (item, present) {
		struct span name = jspan_type(item.value) == JSPAN_OBJECT
					   ? jspan_get(item.value, set->member)
					   : item.value;

		if (name.ptr && !github_list_has(job_value(job, set->remove), set->member, name)) {
			jspan_add_comma(&job->body);
			buf_add(&job->body, name);
		}
	}
	JSPAN_EACH (item, job_value(job, set->add))
		if (!github_list_has(present, set->member, item.value)) {
			jspan_add_comma(&job->body);
			buf_add(&job->body, item.value);
		}
	buf_add_char(&job->body, ']');
}

static void on_issue_to_update(struct job *job, struct span reply)
{
	if (!github_require_issue(job, reply))
		return;
	if (github_plants_marker(job, reply)) {
		JOB_REFUSE(
			job, CODE_INVALID_ARGUMENTS,
			"body holds the <!-- agc:... --> comment of another write; leave it out.");
		return;
	}
	github_add_values(job, settable);
	for (size_t i = 0; i < COUNT(sets); i++)
		if (!set_is_as_asked(job, &sets[i], reply))
			add_edited_set(job, &sets[i], reply);
	job_write(job, "PATCH", github_answer_issue);
}

void github_update(struct job *job)
{
	github_get_issue(job, on_issue_to_update);
}

static void on_issue_maybe_updated(struct job *job, struct span reply)
{
	bool as_asked = github_is_issue(job, reply);

	for (size_t i = 0; settable[i]; i++) {
		const char *wanted = job_text(job, settable[i]);
		AUTO_FREE char *present = jspan_dup(jspan_get(reply, settable[i]));

		/* GitHub trims a title, and gives an empty body as null. */
		as_asked &= !wanted ||
			    span_equal(span_trim(span_of(wanted)), span_trim(span_of(present)));
	}
	for (size_t i = 0; i < COUNT(sets); i++)
		as_asked &= set_is_as_asked(job, &sets[i], reply);
	if (as_asked)
		github_answer_issue(job, reply);
	else
		job_find_no_proof(job);
}

void github_find_updated(struct job *job)
{
	github_get_issue(job, on_issue_maybe_updated);
}

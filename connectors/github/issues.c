/* Issues. To the API a pull request is an issue too, so each tool here looks before it acts. */
#include <strings.h>

#include "connectors/github/github.h"
#include "lib/url.h"

static const struct field issue_fields[] = {
	{"number", "number", NULL},         {"title", "title", NULL},
	{"state", "state", NULL},           {"state_reason", "state_reason", NULL},
	{"url", "html_url", NULL},          {"author", "user", "login"},
	{"labels", "labels", "name"},       {"assignees", "assignees", "login"},
	{"comments", "comments", NULL},     {"created_at", "created_at", NULL},
	{"updated_at", "updated_at", NULL}, {0},
};

static const struct field comment_fields[] = {
	{"comment_id", "id", NULL},
	{"url", "html_url", NULL},
	{"author", "user", "login"},
	{"created_at", "created_at", NULL},
	{0},
};

static bool is_issue(UNUSED struct job *job, struct span item)
{
	enum jspan_type mark = jspan_type(jspan_get(item, "pull_request"));

	return jspan_type(item) == JSPAN_OBJECT && (mark == JSPAN_ABSENT || mark == JSPAN_NULL);
}

/* Ends the job unless the reply is an issue. */
static bool require_issue(struct job *job, struct span reply)
{
	if (is_issue(job, reply))
		return true;
	JOB_REFUSE(job, CODE_RESOURCE_NOT_ALLOWED,
		   "Number %.*s is a pull request, which the tools for issues may not touch.",
		   SPAN_ARGS(job_value(job, "number")));
	return false;
}

static void get_issue(struct job *job, job_step *next)
{
	github_aim_at_number(job, "/issues", "");
	job_get(job, next);
}

static void answer_issue(struct job *job, struct span reply)
{
	github_answer(job, issue_fields, reply);
}

static void list(struct job *job)
{
	static const struct github_list issues = {"issues", issue_fields, .keeps = is_issue};
	AUTO_BUF struct buf labels = {0};

	JSPAN_EACH (label, job_value(job, "labels")) {
		buf_add_text(&labels, labels.len ? "," : "");
		jspan_decode(&labels, label.value);
	}
	github_aim(job, "/issues");
	job_add_query(job, "state", "state");
	job_add_query(job, "assignee", "assignee");
	job_add_query(job, "since", "since");
	url_add_query(&job->url, "labels", labels.len ? buf_span(&labels) : NO_SPAN);
	github_list(job, &issues);
}

/* A second repo: would be ORed with agc's own, so the words can be nothing but words. */
static const char *check_words(struct buf *text)
{
	struct span rest = buf_span(text), word;

	for (size_t i = 0; i < text->len; i++)
		if ((unsigned char)text->data[i] < ' ' || strchr(":\"()\\", text->data[i]))
			return "be plain words, with no colon, quote, bracket or backslash";
	while (span_cut(&rest, ' ', &word))
		if (span_is(word, "AND") || span_is(word, "OR") || span_is(word, "NOT"))
			return "be plain words, without AND, OR or NOT";
	return NULL;
}

static bool is_own_issue(struct job *job, struct span hit)
{
	AUTO_FREE char *url = jspan_dup(jspan_get(hit, "repository_url"));
	AUTO_FREE char *ending = xasprintf("/repos/%s", job_text(job, "repository"));

	return is_issue(job, hit) && url && strlen(url) >= strlen(ending) &&
	       strcasecmp(url + strlen(url) - strlen(ending), ending) == 0;
}

static void add_qualifier(struct buf *query, const char *name, const char *value)
{
	if (value)
		buf_printf(query, "%s%s ", name, value);
}

static void search(struct job *job)
{
	static const struct github_list hits = {"issues", issue_fields, .keeps = is_own_issue};
	const char *state = job_text(job, "state"), *assignee = job_text(job, "assignee");
	AUTO_BUF struct buf query = {0};

	add_qualifier(&query, "is:issue repo:", job_text(job, "repository"));
	add_qualifier(&query, "state:", strcmp(state, "all") == 0 ? NULL : state);
	add_qualifier(&query, "updated:>=", job_text(job, "since"));
	if (assignee && strcmp(assignee, "none") == 0)
		add_qualifier(&query, "no:", "assignee");
	else
		add_qualifier(&query, "assignee:", assignee);
	JSPAN_EACH (label, job_value(job, "labels")) {
		buf_add_text(&query, "label:\"");
		jspan_decode(&query, label.value);
		buf_add_text(&query, "\" ");
	}
	buf_add_text(&query, job_text(job, "query"));
	job_aim(job, "/search/issues");
	url_add_query(&job->url, "q", buf_span(&query));
	github_list(job, &hits);
}

static void on_issue_to_show(struct job *job, struct span reply)
{
	if (require_issue(job, reply))
		answer_issue(job, reply);
}

static void get(struct job *job)
{
	get_issue(job, on_issue_to_show);
}

static void on_issue_with_comments(struct job *job, struct span reply)
{
	static const struct github_list comments = {"comments", comment_fields,
						    .long_text = "body"};

	if (!require_issue(job, reply))
		return;
	github_aim_at_number(job, "/issues", "/comments");
	job_add_query(job, "since", "since");
	github_list(job, &comments);
}

static void list_comments(struct job *job)
{
	get_issue(job, on_issue_with_comments);
}

static void create(struct job *job)
{
	github_aim(job, "/issues");
	github_add_values(job, NAMES("title", "labels", "assignees"));
	github_add_marked_body(job);
	job_write(job, "POST", answer_issue);
}

static void find_created(struct job *job)
{
	github_aim(job, "/issues?state=all");
	github_skip_older(job);
	github_find_marked(job, answer_issue);
}

static void answer_comment(struct job *job, struct span reply)
{
	jspan_add_member(&job->result, "number", job_value(job, "number"));
	github_answer(job, comment_fields, reply);
}

static void on_issue_to_comment_on(struct job *job, struct span reply)
{
	if (!require_issue(job, reply))
		return;
	github_aim_at_number(job, "/issues", "/comments");
	github_add_marked_body(job);
	job_write(job, "POST", answer_comment);
}

static void comment(struct job *job)
{
	get_issue(job, on_issue_to_comment_on);
}

static void find_comment(struct job *job)
{
	github_aim_at_number(job, "/issues", "/comments");
	github_skip_older(job);
	github_find_marked(job, answer_comment);
}

/* What an update sets outright, and the sets that it edits, which the API can only replace. */
static const char *const *const settable = NAMES("title", "body", "state", "state_reason");
static const struct set {
	const char *name, *member, *add, *remove;
} sets[] = {
	{"labels", "name", "add_labels", "remove_labels"},
	{"assignees", "login", "add_assignees", "remove_assignees"},
};

static bool check_update(struct span values, struct refusal *refusal)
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
	if (!require_issue(job, reply))
		return;
	github_add_values(job, settable);
	for (size_t i = 0; i < COUNT(sets); i++)
		if (!set_is_as_asked(job, &sets[i], reply))
			add_edited_set(job, &sets[i], reply);
	job_write(job, "PATCH", answer_issue);
}

static void update(struct job *job)
{
	get_issue(job, on_issue_to_update);
}

static void on_issue_maybe_updated(struct job *job, struct span reply)
{
	bool as_asked = is_issue(job, reply);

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
		answer_issue(job, reply);
	else
		job_find_no_proof(job);
}

static void find_updated(struct job *job)
{
	get_issue(job, on_issue_maybe_updated);
}

#define LABELS(name) PARAMETER(name, .type = PARAMETER_TEXTS, .min = 1, .max = 50)
#define LOGINS(name)                                                                               \
	PARAMETER(name, .type = PARAMETER_TEXTS, .min = 1, .max = 50, .check = github_check_login)

const struct builtin_tool github_issue_tools[] = {
	{
		"issues.list",
		"Lists a repository's issues, newest first, without pull requests. A page may be "
		"short; there are more while it has a next_cursor.",
		"issues:read",
		PARAMETERS(&github_repository, &github_state, &github_labels, &github_assignee,
			   &github_since, &github_limit, &github_cursor),
		.run = list,
	},
	{
		"issues.search",
		"Finds a repository's issues by words in their title, body or comments.",
		"issues:read",
		PARAMETERS(&github_repository,
			   PARAMETER("query", "Plain words; no qualifiers or operators.",
				     .required = true, .min = 1, .max = 200, .check = check_words),
			   PARAMETER("state", .choices = NAMES("open", "closed", "all"),
				     .fallback = "\"all\""),
			   &github_labels, &github_assignee, &github_since, &github_limit,
			   &github_cursor),
		.run = search,
	},
	{
		"issues.get",
		"Reads one issue, with its body.",
		"issues:read",
		PARAMETERS(&github_repository, &github_number, &github_offset, &github_max_chars),
		.run = get,
	},
	{
		"issues.comments",
		"Lists an issue's comments, oldest first. The lower the limit, the less is cut "
		"from long ones.",
		"issues:read",
		PARAMETERS(&github_repository, &github_number, &github_since, &github_limit,
			   &github_cursor),
		.run = list_comments,
	},
	{
		"issues.create",
		"Opens an issue, once a person has approved it.",
		"issues:write",
		PARAMETERS(&github_repository, &github_title, &github_body, LABELS("labels"),
			   LOGINS("assignees")),
		.writes = true,
		.marks = true,
		.always_asks = true,
		.run = create,
		.reconcile = find_created,
	},
	{
		"issues.comment",
		"Adds a comment to an issue.",
		"issues:write",
		PARAMETERS(&github_repository, &github_number,
			   PARAMETER("body", "Markdown.", .required = true, .min = 1, .max = 12000,
				     .check = github_check_not_blank)),
		.writes = true,
		.marks = true,
		.run = comment,
		.reconcile = find_comment,
	},
	{
		"issues.update",
		"Edits, closes or reopens an issue. What is not given stays as it is.",
		"issues:write",
		PARAMETERS(
			&github_repository, &github_number,
			PARAMETER("title", .min = 1, .max = 256, .check = github_check_not_blank),
			PARAMETER("body", "Replaces the whole body.", .max = 65536),
			PARAMETER("state", .choices = NAMES("open", "closed")),
			PARAMETER("state_reason", .choices = NAMES("completed", "not_planned")),
			LABELS("add_labels"), LABELS("remove_labels"), LOGINS("add_assignees"),
			LOGINS("remove_assignees")),
		.writes = true,
		.overwrites = true,
		.check = check_update,
		.run = update,
		.reconcile = find_updated,
	},
	{0},
};

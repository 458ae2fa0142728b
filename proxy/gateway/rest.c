/* The REST routes that only read, and what all routes share. */
#include <ctype.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/text.h"
#include "lib/url.h"
#include "policy/audit/search.h"
#include "policy/record.h"
#include "policy/server.h"
#include "proxy/gateway/gateway.h"

#define LIST_PATIENCE (8 * SECOND)
#define MAX_TRACE_RECORDS 10000

struct tool_list {
	struct tenancy *tenancy;
	struct visit *visit;
	struct task deadline;
	TAILQ_ENTRY(tool_list) link;
};

int status_of(enum code code)
{
	static const int statuses[] = {
		[CODE_INTERNAL_ERROR] = 500,
		[CODE_ALLOWED] = 200,
		[CODE_ALREADY_EXECUTED] = 200,
		[CODE_UNAUTHENTICATED] = 401,
		[CODE_UNKNOWN_TOOL] = 404,
		[CODE_IDEMPOTENCY_CONFLICT] = 409,
		[CODE_OUTCOME_UNKNOWN] = 409,
		[CODE_APPROVAL_SPENT] = 409,
		[CODE_INVALID_ARGUMENTS] = 422,
		[CODE_LIMIT_EXCEEDED] = 429,
		[CODE_RATE_LIMITED] = 429,
		[CODE_PROVIDER_REFUSED] = 502,
		[CODE_CREDENTIAL_UNAVAILABLE] = 502,
		[CODE_SERVER_UNAVAILABLE] = 503,
		[CODE_AUDIT_FAILURE] = 503,
		[CODE_LEDGER_FAILURE] = 503,
		[CODE_TIMED_OUT] = 504,
	};

	return code < COUNT(statuses) && statuses[code] ? statuses[code] : 403;
}

void refuse_visit(struct visit *visit, int status, const struct refusal *why)
{
	char trace_id[RANDOM_TRACE_SIZE];

	random_id(trace_id, sizeof(trace_id));
	AUTO_FREE char *members = xasprintf("{\"decision\":\"deny\",\"reasonCode\":\"%s\","
					    "\"matchedRuleIds\":[],\"traceId\":\"%s\"}",
					    code_name(why->code), trace_id);
	visit_refuse(visit, status, span_of(members), "%s", why->detail);
}

bool take_json_body(struct visit *visit, struct buf *body)
{
	struct refusal why;

	if (!visit_has_type(visit, JSON_TYPE)) {
		refuse(&why, CODE_INVALID_ARGUMENTS, "The Content-Type must be " JSON_TYPE ".");
		refuse_visit(visit, 415, &why);
		return false;
	}
	buf_add(body, text_without_bom(visit_body(visit)));
	jspan_put_on_one_line(body);
	return true;
}

bool is_trace_id(struct span text)
{
	for (size_t i = 0; i < text.len; i++)
		if (!isalnum((unsigned char)text.ptr[i]) &&
		    !(text.ptr[i] && strchr("._:-", text.ptr[i])))
			return false;
	return text.len && text.len < TRACE_ID_SIZE;
}

static void add_tool(struct server *server, const struct tool *tool, const struct verdict *verdict,
		     struct buf *out)
{
	static const char *const shown[] = {"title", "description", "inputSchema", "outputSchema",
					    "annotations"};
	AUTO_FREE char *address = xasprintf("%s.%s", server->name, tool->name);

	jspan_add_comma(out);
	buf_add_char(out, '{');
	jspan_add_text_member(out, "id", address);
	jspan_add_text_member(out, "connector", server->name);
	jspan_add_text_member(out, "tool", tool->name);
	jspan_add_text_member(out, "decision", verdict_word(verdict));
	for (size_t i = 0; i < COUNT(shown); i++) {
		struct span value = jspan_get(span_of(tool->definition), shown[i]);
		jspan_add_member(out, shown[i], jspan_type(value) == JSPAN_NULL ? NO_SPAN : value);
	}
	buf_add_char(out, '}');
}

/* Returns whether a server is still to list its tools. */
static bool add_tools(struct tenancy *tenancy, struct buf *tools, struct strings *unavailable)
{
	struct server *server;
	struct refusal why;
	bool waiting = false;

	for (size_t at = 0; (server = session_server_at(tenancy->session, at)); at++) {
		const struct toolset *set = server_tools(server, &why);

		waiting |= !set && !why.code;
		if (!set)
			strings_add(unavailable, xstrdup(server->name));
		for (size_t i = 0; set && i < set->count; i++) {
			struct verdict verdict =
				gate_foresee(server, tenancy->caller.agent, &set->tools[i].tool);
			if (set->tools[i].standing != STANDING_NEW && verdict.effect != EFFECT_DENY)
				add_tool(server, &set->tools[i].tool, &verdict, tools);
		}
	}
	return waiting;
}

static void tool_list_free(void *context)
{
	struct tool_list *list = context;

	TAILQ_REMOVE(&list->tenancy->gateway->tool_lists, list, link);
	list->tenancy->rest_calls--;
	tenancy_touch(list->tenancy);
	task_cancel(&list->deadline);
	free(list);
}

static void try_listing(struct tool_list *list, bool may_wait)
{
	AUTO(strings_free) struct strings unavailable = {0};
	AUTO_BUF struct buf body = {0};

	buf_add_text(&body, "{\"tools\":[");
	if (add_tools(list->tenancy, &body, &unavailable) && may_wait)
		return;
	buf_add_text(&body, "],\"unavailable\":");
	jspan_add_strings(&body, &unavailable);
	buf_add_char(&body, '}');
	visit_reply(list->visit, 200, JSON_TYPE, buf_span(&body));
	tool_list_free(list);
}

static void on_deadline(void *context)
{
	try_listing(context, false);
}

void tool_lists_retry(struct gateway *gateway, const struct tenancy *ending)
{
	for (struct tool_list *list = TAILQ_FIRST(&gateway->tool_lists), *next; list; list = next) {
		next = TAILQ_NEXT(list, link);
		if (!ending || list->tenancy == ending)
			try_listing(list, !ending);
	}
}

void route_tools(struct gateway *gateway, const struct caller *caller, struct visit *visit)
{
	struct tenancy *tenancy = tenancy_shared(gateway, caller, "", visit);

	if (!tenancy)
		return;
	struct tool_list *list = xcalloc(1, sizeof(*list));
	*list = (struct tool_list){tenancy, visit, .deadline = {on_deadline, list}};
	tenancy->rest_calls++;
	TAILQ_INSERT_TAIL(&gateway->tool_lists, list, link);
	visit_on_gone(visit, tool_list_free, list);
	task_after(&list->deadline, LIST_PATIENCE);
	try_listing(list, true);
}

struct trace {
	const char *id;
	struct buf records;
	size_t count;
};

/* The sealed arguments are of no use to an agent, and may be large. */
static bool add_record(struct span record, void *context)
{
	struct trace *trace = context;

	if (!jspan_is(jspan_get(record, "trace_id"), trace->id))
		return true;
	jspan_add_comma(&trace->records);
	jspan_add_edited(&trace->records, record, &(struct jspan_edit){"sealed", NO_SPAN}, 1);
	return ++trace->count < MAX_TRACE_RECORDS;
}

/* Another agent's trace is as good as none. */
void route_trace(struct gateway *gateway, const struct caller *caller, struct visit *visit)
{
	AUTO_FREE char *query = xasprintf("?id=%s", strrchr(visit_path(visit), '/') + 1);
	AUTO_BUF struct buf id = {0};

	url_get_query(span_of(query), "id", &id);
	struct trace trace = {buf_text(&id), {0}, 0};
	struct search search = {.home = gateway->home,
				.query = {.agent = caller->agent, .trace = trace.id},
				.visit = add_record,
				.context = &trace};
	struct refusal why;
	struct error error;

	buf_add_char(&trace.records, '[');
	bool searched = !is_trace_id(buf_span(&id)) ||
			(gate_flush_log(gateway->gate, &error) && search_run(&search, &error));
	buf_add_char(&trace.records, ']');
	if (!searched) {
		refuse(&why, CODE_AUDIT_FAILURE, "%s.", error.text);
		refuse_visit(visit, status_of(why.code), &why);
	} else if (trace.count) {
		visit_reply(visit, 200, JSON_TYPE, buf_span(&trace.records));
	} else {
		visit_refuse(visit, 404, NO_SPAN, "This agent has no trace of that id.");
	}
	buf_free(&trace.records);
}

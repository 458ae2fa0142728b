/* Records of the log, and decisions counted over time. */
#include <inttypes.h>

#include "agcctl/cli/query.h"
#include "agcctl/web/routes.h"
#include "lib/clock.h"

#define MAX_RECORDS 5000
#define BUCKETS 60

static const char *const decisions[] = {"allow", "warn", "ask", "deny"};

struct chart {
	int64_t start, step;
	uint64_t counts[BUCKETS][COUNT(decisions)];
	json_t *agents;
};

static bool add_record(struct span record, void *out)
{
	static const struct jspan_edit bulk[] = {{.name = "sealed"}, {.name = "previous"}};

	jspan_add_comma(out);
	jspan_add_edited(out, record, bulk, COUNT(bulk));
	return true;
}

enum status list_records(struct order *order)
{
	struct search search = {
		.home = order->call.home, .visit = add_record, .context = &order->reply};

	if (!query_read(&order->call, &search.query))
		return STATUS_BROKEN;
	if (search.query.latest > MAX_RECORDS)
		return give_up(&order->call, STATUS_BROKEN, "the limit is at most %d", MAX_RECORDS);
	jspan_add_member(&order->reply, "records", SPAN("["));
	bool searched = search_run(&search, &order->call.error);
	buf_add_char(&order->reply, ']');
	return status_of(searched);
}

static bool count_record(struct span line, void *context)
{
	struct chart *chart = context;
	struct span decision = jspan_get(line, "decision");
	AUTO_FREE char *time = decision.ptr ? jspan_dup(jspan_get(line, "time")) : NULL;
	int64_t wall;

	if (!time || !time_parse(time, &wall) || wall < chart->start)
		return true;
	AUTO_FREE char *agent = jspan_dup(jspan_get(line, "agent"));
	int64_t bucket = (wall - chart->start) / chart->step;
	for (size_t i = 0; i < COUNT(decisions); i++)
		chart->counts[bucket < BUCKETS ? bucket : BUCKETS - 1][i] +=
			jspan_is(decision, decisions[i]);
	if (agent)
		json_object_set_new(chart->agents, agent, json_true());
	return true;
}

enum status count_decisions(struct order *order)
{
	struct chart chart = {0};
	struct search search = {.home = order->call.home, .visit = count_record, .context = &chart};
	struct buf *out = &order->reply;

	if (!query_read(&order->call, &search.query))
		return STATUS_BROKEN;
	int64_t span = clock_wall() - search.query.since;
	chart = (struct chart){.start = search.query.since,
			       .step = span > BUCKETS ? span / BUCKETS : 1,
			       .agents = json_object()};
	bool searched = search_run(&search, &order->call.error);
	jspan_add_key(out, "agents");
	jspan_add_built(out, chart.agents);
	buf_printf(out, ",\"start\":%" PRId64 ",\"step\":%" PRId64 ",\"buckets\":[", chart.start,
		   chart.step);
	for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
		jspan_open_element(out);
		for (size_t i = 0; i < COUNT(decisions); i++) {
			jspan_add_count(out, decisions[i], chart.counts[bucket][i]);
		}
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
	return status_of(searched);
}

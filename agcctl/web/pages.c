/* Keeps open pages up to date. With none open, nothing here runs. */
#include <inttypes.h>
#include <stdlib.h>

#include "agcctl/actions/overview.h"
#include "agcctl/actions/requests.h"
#include "agcctl/web/console.h"

#define TICK 200
/* A lapse, a death and a saved file make no commit. */
#define LOOK_ANYWAY (2 * SECOND)
/* However busy the ledger, looking takes at most one part in this many of the time. */
#define REST_FACTOR 10

struct page {
	LIST_ENTRY(page) link;
	struct session *session;
	struct visit *visit;
};

static void add_waiting(struct buf *out, const struct overview *overview)
{
	jspan_add_member(out, "requests", SPAN("["));
	for (size_t i = 0; i < overview->proposal_count; i++) {
		if (overview->proposals[i].state == PROPOSAL_DENIED)
			continue;
		jspan_open_element(out);
		proposal_add_json(out, overview->live->home, &overview->proposals[i]);
		buf_add_char(out, '}');
	}
	buf_add_text(out, "],\"operations\":[");
	for (size_t i = 0; i < overview->operation_count; i++) {
		if (overview->operations[i].state != OPERATION_UNCERTAIN)
			continue;
		jspan_add_comma(out);
		operation_add_json(out, &overview->operations[i], NO_SPAN);
	}
	buf_add_text(out, "],\"updates\":[");
	for (size_t i = 0; i < overview->updates.count; i++) {
		const struct pin *pin = &overview->updates.items[i];

		jspan_open_element(out);
		jspan_add_text_member(out, "id", pin->key.text);
		jspan_add_text_member(out, "server", pin->server);
		jspan_add_time(out, "changed", pin->update_time);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

static bool add_state(struct buf *out, struct live *live, struct error *error)
{
	AUTO_OVERVIEW struct overview overview = {0};
	AUTO_TXN struct txn txn = txn_read(live->home->ledger);

	live_read_ledger(live, &txn);
	if (!txn_end(&txn, error))
		return false;
	live_read_file(live);
	if (!overview_gather(&overview, live, error))
		return false;
	overview_add_json(out, &overview);
	jspan_add_text_member(out, "applied_by", live->applied.signature.approver);
	jspan_add_time(out, "applied_at", live->applied.time);
	jspan_add_count(out, "deeds", overview.deeds);
	add_waiting(out, &overview);
	return true;
}

static void look(struct console *console)
{
	AUTO_BUF struct buf state = {0};
	struct error error;
	struct page *page;

	console->ledger_version = ledger_version(console->live.home->ledger);
	console->looked_at = clock_steady();
	buf_add_char(&state, '{');
	if (!add_state(&state, &console->live, &error))
		jspan_add_text_member(&state, "failure", error.text);
	buf_add_char(&state, '}');
	if (span_equal(buf_span(&state), buf_span(&console->state)))
		return;
	buf_set(&console->state, buf_span(&state));
	for (page = LIST_FIRST(&console->pages); page; page = LIST_NEXT(page, link))
		visit_send_event(page->visit, buf_span(&state));
}

static void on_tick(void *context)
{
	struct console *console = context;
	int64_t began = clock_steady();

	sessions_sweep(console);
	if (LIST_EMPTY(&console->pages))
		return;
	if (ledger_version(console->live.home->ledger) != console->ledger_version ||
	    began - console->looked_at >= LOOK_ANYWAY)
		look(console);
	task_after(&console->tick, TICK + REST_FACTOR * (clock_steady() - began));
}

void pages_refresh(struct console *console)
{
	console->tick.run = on_tick;
	console->tick.context = console;
	task_soon(&console->tick);
}

static void page_free(void *context)
{
	struct page *page = context;

	LIST_REMOVE(page, link);
	free(page);
}

void page_join(struct session *session, struct visit *visit)
{
	struct console *console = session->console;
	struct page *page = xcalloc(1, sizeof(*page));

	look(console);
	*page = (struct page){.session = session, .visit = visit};
	LIST_INSERT_HEAD(&console->pages, page, link);
	visit_send_event(visit, buf_span(&console->state));
	visit_on_gone(visit, page_free, page);
	pages_refresh(console);
}

void pages_dismiss(struct session *session)
{
	for (struct page *page = LIST_FIRST(&session->console->pages), *next; page; page = next) {
		next = LIST_NEXT(page, link);
		if (page->session == session) {
			struct visit *visit = page->visit;

			page_free(page);
			visit_end_events(visit);
		}
	}
}

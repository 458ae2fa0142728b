#include "policy/ledger/operations.h"

#include "lib/clock.h"
#include "lib/jspan.h"
#include "lib/text.h"
#include "policy/ledger/sealed.h"

#define DOUBT_LASTS HOUR

const char *const operation_states[] = {"uncertain", "failed", "executed", "dispatched", NULL};

static const struct field operation_fields[] = {
	FIELD(struct operation, id, TEXT),
	CHOICE(struct operation, state, operation_states),
	FIELD(struct operation, agent, TEXT),
	FIELD(struct operation, server, TEXT),
	FIELD(struct operation, tool, TEXT),
	FIELD(struct operation, request, TEXT),
	FIELD(struct operation, trace_id, TEXT),
	FIELD(struct operation, sender, TEXT),
	FIELD(struct operation, approval_id, TEXT),
	FIELD(struct operation, dispatched, NUMBER),
	FIELD(struct operation, settled, NUMBER),
	FIELD(struct operation, doubted, FLAG),
	SINCE_FIELDS(struct operation),
	FIELD(struct operation, receipt, JSON),
	FIELD(struct operation, person, TEXT),
	{0},
};

static const struct field runs_fields[] = {
	FIELD(struct runs, count, NUMBER),
	FIELD(struct runs, last, NUMBER),
	{0},
};

bool operation_load(struct txn *txn, const char *id, struct operation *operation)
{
	return row_parse(txn, ledger_get(txn, TABLE_OPERATION, id), operation_fields, operation);
}

static void index_set(struct txn *txn, enum table table, const char *group, const char *id,
		      bool listed)
{
	AUTO_FREE char *key = xasprintf("%s/%s", group, id);

	if (listed)
		ledger_put(txn, table, key, span_of(id));
	else
		ledger_delete(txn, table, key);
}

void operation_save(struct txn *txn, const struct home *home, const struct operation *operation,
		    struct span arguments)
{
	bool in_flight = operation->state == OPERATION_DISPATCHED;
	/* A write that was found to have run is still a twin: its caller heard otherwise. */
	bool in_doubt = in_flight || (operation->doubted && operation->state != OPERATION_FAILED);

	row_put(txn, TABLE_OPERATION, operation->id, operation_fields, operation);
	index_set(txn, TABLE_UNSETTLED, operation->sender, operation->id, in_flight);
	index_set(txn, TABLE_TWIN, operation->request, operation->id, in_doubt);
	if (operation->state == OPERATION_EXECUTED)
		runs_add_one(txn, operation->request);
	if (!in_flight && operation->state != OPERATION_UNCERTAIN)
		ledger_delete(txn, TABLE_REQUEST, operation->id);
	else if (arguments.ptr)
		sealed_put(txn, home, TABLE_REQUEST, operation->id, arguments);
}

void operation_settle(struct operation *operation, enum operation_state state, struct span receipt)
{
	operation->state = state;
	operation->settled = clock_wall();
	if (state == OPERATION_UNCERTAIN) {
		operation->doubted = true;
		operation->since = stamp_now();
	}
	if (receipt.len && receipt.len < sizeof(operation->receipt))
		text_set(operation->receipt, sizeof(operation->receipt), receipt);
}

bool operation_arguments(struct txn *txn, const struct home *home, const char *id, struct buf *out)
{
	return sealed_get(txn, home, TABLE_REQUEST, id, out);
}

void operation_add_receipt(struct buf *out, const struct operation *operation)
{
	AUTO_BUF struct buf id = {0}, time = {0};

	jspan_add_string(&id, span_of(operation->id));
	time_add_string(&time, operation->dispatched);
	const struct jspan_edit own[] = {{"operation", buf_span(&id)}, {"time", buf_span(&time)}};
	jspan_add_edited(out, span_of(operation->receipt), own, COUNT(own));
}

static bool load_indexed(struct txn *txn, struct span id_text, struct operation *operation)
{
	char id[ID_SIZE];

	text_set(id, sizeof(id), id_text);
	return id_text.ptr && (operation_load(txn, id, operation) ||
			       txn_break(txn, "operation %s is missing", id));
}

bool key_find(struct txn *txn, const char *key, struct operation *operation)
{
	return load_indexed(txn, ledger_get(txn, TABLE_KEY, key), operation) &&
	       operation->state != OPERATION_FAILED;
}

void key_claim(struct txn *txn, const char *key, const struct operation *operation)
{
	struct operation holder;

	if (!key_find(txn, key, &holder))
		ledger_put(txn, TABLE_KEY, key, span_of(operation->id));
}

bool twin_find(struct txn *txn, const char *request, int64_t patience, struct operation *twin)
{
	char prefix[DIGEST_SIZE + 1];

	snprintf(prefix, sizeof(prefix), "%s/", request);
	LEDGER_EACH (row, txn, TABLE_TWIN, prefix) {
		if (!load_indexed(txn, row.value, twin))
			break;
		int64_t age = stamp_elapsed(&twin->since);
		if (twin->state == OPERATION_DISPATCHED ? age > patience : age < DOUBT_LASTS)
			return true;
	}
	return false;
}

struct runs runs_load(struct txn *txn, const char *request)
{
	struct runs runs;

	row_parse(txn, ledger_get(txn, TABLE_TWIN, request), runs_fields, &runs);
	return runs;
}

void runs_add_one(struct txn *txn, const char *request)
{
	struct runs runs = {runs_load(txn, request).count + 1, clock_wall()};

	row_put(txn, TABLE_TWIN, request, runs_fields, &runs);
}

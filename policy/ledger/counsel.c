#include "policy/ledger/counsel.h"

#include "lib/clock.h"

static const struct field fields[] = {
	FIELD(struct guardian_ask, session_id, TEXT),
	FIELD(struct guardian_ask, lapses, NUMBER),
	{0},
};

bool guardian_ask_load(struct txn *txn, const char *subject, struct guardian_ask *ask)
{
	*ask = (struct guardian_ask){0};
	return row_parse(txn, ledger_get(txn, TABLE_COUNSEL, subject), fields, ask) &&
	       clock_wall() < ask->lapses;
}

void guardian_ask_save(struct txn *txn, const char *subject, const struct guardian_ask *ask)
{
	struct guardian_ask other;

	LEDGER_EACH (row, txn, TABLE_COUNSEL, "")
		if (strcmp(row.key, subject) == 0 || !guardian_ask_load(txn, row.key, &other))
			ledger_delete(txn, TABLE_COUNSEL, row.key);
	if (ask)
		row_put(txn, TABLE_COUNSEL, subject, fields, ask);
}

int64_t unguarded_count(struct txn *txn)
{
	int64_t count = 0;

	jspan_integer(ledger_get(txn, TABLE_META, "unguarded"), &count);
	return count;
}

void unguarded_add_one(struct txn *txn)
{
	ledger_put_number(txn, TABLE_META, "unguarded", unguarded_count(txn) + 1);
}

#include "policy/ledger/budgets.h"

#include <inttypes.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/jspan.h"

#define NAME_DIGITS 32
/* A person may approve past a limit again and again, and the total must not overflow. */
#define LARGEST_TOTAL (4 * LIMIT_LARGEST)

struct budget {
	char total_key[NAME_DIGITS + 1], prefix[NAME_DIGITS + 2];
	int64_t total;
};

struct budget_entry budget_entry_new(void)
{
	struct budget_entry entry;
	char id[ID_SIZE];

	random_id(id, sizeof(id));
	snprintf(entry.text, sizeof(entry.text), "%016" PRId64 "/%s", clock_wall(), id);
	return entry;
}

static int64_t amount_in(struct txn *txn, struct span value)
{
	int64_t amount = 0;

	if (value.ptr && (!jspan_integer(value, &amount) || amount < 0 || amount > LARGEST_TOTAL))
		return txn_break(txn, "a budget is damaged");
	return amount;
}

/* The maximum is no part of the name, so that changing it keeps what was spent. */
static struct budget budget_load(struct txn *txn, const struct home *home, const char *agent,
				 const struct charge *charge)
{
	AUTO_FREE char *window = xasprintf("%" PRId64, charge->window);
	struct digest name =
		HOME_DIGEST(home, SPAN("budget"), span_of(agent), span_of(charge->rule.id),
			    span_of(charge->argument), span_of(window));
	struct budget budget;

	snprintf(budget.total_key, sizeof(budget.total_key), "%.*s", NAME_DIGITS, name.hex);
	snprintf(budget.prefix, sizeof(budget.prefix), "%s/", budget.total_key);
	budget.total = amount_in(txn, ledger_get(txn, TABLE_BUDGET, budget.total_key));
	return budget;
}

static int64_t time_left(const struct ledger_rows *row, const struct charge *charge, int64_t now)
{
	return strtoll(row->key + NAME_DIGITS + 1, NULL, 10) + charge->window - now;
}

int64_t budget_wait(struct txn *txn, const struct home *home, const char *agent,
		    const struct charge *charge)
{
	struct budget budget = budget_load(txn, home, agent, charge);
	int64_t now = clock_wall(), wait = 0;

	if (charge->amount > charge->maximum)
		return BUDGET_NEVER;
	LEDGER_EACH (row, txn, TABLE_BUDGET, budget.prefix) {
		if (budget.total + charge->amount <= charge->maximum)
			break;
		budget.total -= amount_in(txn, row.value);
		wait = time_left(&row, charge, now);
	}
	return wait > 0 ? wait : 0;
}

void budget_charge(struct txn *txn, const struct home *home, const char *agent,
		   const struct charge *charge, const struct budget_entry *entry)
{
	struct budget budget = budget_load(txn, home, agent, charge);
	AUTO_FREE char *key = xasprintf("%s%s", budget.prefix, entry->text);
	int64_t now = clock_wall();

	if (ledger_get(txn, TABLE_BUDGET, key).ptr)
		return;
	LEDGER_EACH (row, txn, TABLE_BUDGET, budget.prefix) {
		if (time_left(&row, charge, now) > 0)
			break;
		budget.total -= amount_in(txn, row.value);
		ledger_delete(txn, TABLE_BUDGET, row.key);
	}
	int64_t room = LARGEST_TOTAL - budget.total,
		amount = charge->amount < room ? charge->amount : room;
	ledger_put_number(txn, TABLE_BUDGET, key, amount);
	ledger_put_number(txn, TABLE_BUDGET, budget.total_key, budget.total + amount);
}

void budget_refund(struct txn *txn, const struct home *home, const char *agent,
		   const struct charge *charge, const struct budget_entry *entry)
{
	struct budget budget = budget_load(txn, home, agent, charge);
	AUTO_FREE char *key = xasprintf("%s%s", budget.prefix, entry->text);
	int64_t amount = amount_in(txn, ledger_get(txn, TABLE_BUDGET, key));

	ledger_delete(txn, TABLE_BUDGET, key);
	ledger_put_number(txn, TABLE_BUDGET, budget.total_key, budget.total - amount);
}

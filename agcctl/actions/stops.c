#include "agcctl/actions/stops.h"

#include "agcctl/signing/deed.h"
#include "policy/config/policy.h"
#include "policy/ledger/labels.h"

const char *target_read(struct invocation *invocation)
{
	const char *name = operand(invocation, 0);

	if (!name || strcmp(name, "all") == 0)
		return EVERYTHING;
	return name_check("agent", name, &invocation->error) ? name : NULL;
}

const char *target_describe(const char *target)
{
	return strcmp(target, EVERYTHING) == 0 ? "all calls" : target;
}

bool target_stop(struct home *home, const char *person, const char *target, struct error *error)
{
	AUTO_TXN struct txn txn = txn_write(home->ledger);

	switch_stop(&txn, target);
	return deed_commit(home, &txn, &(struct deed){"stop", .person = person, .target = target},
			   error);
}

enum status target_resume(struct home *home, const struct signer *signer, const char *target,
			  struct error *error)
{
	AUTO(strings_free) struct strings stopped = {0};
	AUTO_TXN struct txn txn = txn_write(home->ledger);

	switches_stopped(&txn, &stopped);
	if (!strings_have(&stopped, target) && !txn.broken) {
		fail(error, "there is no stop on %s%s%s", target_describe(target),
		     stopped.count ? ", but there is one on " : "",
		     stopped.count ? target_describe(stopped.items[0]) : "");
		return STATUS_NO;
	}
	switch_resume(&txn, target);
	return status_of(
		deed_commit(home, &txn, &(struct deed){"resume", signer, .target = target}, error));
}

static bool is_named(const struct invocation *invocation, const struct worn_label *label)
{
	const struct strings *operands = &invocation->operands;

	return (operands->count < 1 || strcmp(operands->items[0], label->agent) == 0) &&
	       (operands->count < 2 || strcmp(operands->items[1], label->name) == 0);
}

bool labels_take_off(struct invocation *invocation, const struct signer *signer,
		     struct buf *cleared)
{
	AUTO(labels_free) struct worn_labels labels = {0};
	AUTO_TXN struct txn txn = txn_write(invocation->home->ledger);

	labels_read(&txn, &labels);
	for (size_t i = 0; i < labels.count; i++) {
		if (is_named(invocation, &labels.items[i])) {
			label_clear(&txn, &labels.items[i]);
			buf_printf(cleared, "%s%s/%s", cleared->len ? ", " : "",
				   labels.items[i].agent, labels.items[i].name);
		}
	}
	return deed_commit(invocation->home, &txn,
			   &(struct deed){"clear_labels", signer, .target = buf_text(cleared)},
			   &invocation->error);
}

/* stop and resume. */
#include "agcctl/deed.h"
#include "agcctl/output.h"
#include "lib/jspan.h"
#include "policy/config/policy.h"

static const char *target_of(struct invocation *invocation)
{
	if (invocation->operands.count == 0)
		return EVERYTHING;
	const char *name = invocation->operands.items[0];
	return name_check("agent", name, &invocation->error) ? name : NULL;
}

static const char *describe(const char *target)
{
	return strcmp(target, EVERYTHING) == 0 ? "all calls" : target;
}

static enum status report(struct invocation *invocation, const char *verb, const char *target)
{
	AUTO_TXN struct txn txn = txn_read(invocation->home->ledger);
	AUTO(strings_free) struct strings stopped = {0};
	AUTO_BUF struct buf object = {0};

	switches_stopped(&txn, &stopped);
	if (!txn_end(&txn, &invocation->error))
		return STATUS_BROKEN;
	if (invocation->json) {
		buf_add_text(&object, "{\"stopped\":");
		jspan_add_strings(&object, &stopped);
		buf_add_char(&object, '}');
		say_json(buf_span(&object));
		return STATUS_OK;
	}
	say("%s %s, from the next call in every process.", verb, describe(target));
	for (size_t i = 0; i < stopped.count; i++)
		if (strcmp(stopped.items[i], target) != 0)
			say("Still stopped: %s.", describe(stopped.items[i]));
	return STATUS_OK;
}

static enum status stop(struct invocation *invocation)
{
	const char *target = target_of(invocation);

	if (!target)
		return STATUS_BROKEN;
	AUTO_TXN struct txn txn = txn_write(invocation->home->ledger);
	switch_stop(&txn, target);
	if (!deed_commit(invocation->home, &txn, &(struct deed){"stop", .target = target},
			 &invocation->error))
		return STATUS_BROKEN;
	return report(invocation, "Stopped", target);
}

static enum status resume(struct invocation *invocation)
{
	AUTO(strings_free) struct strings stopped = {0};
	AUTO_SIGNER struct signer signer = {0};
	const char *target = target_of(invocation);
	enum status status =
		target ? signer_unlock(invocation, ROLE_ADMIN, &signer) : STATUS_BROKEN;

	if (status != STATUS_OK)
		return status;
	AUTO_TXN struct txn txn = txn_write(invocation->home->ledger);
	switches_stopped(&txn, &stopped);
	if (!strings_have(&stopped, target) && !txn.broken)
		return give_up(invocation, STATUS_NO, "there is no stop on %s%s%s",
			       describe(target), stopped.count ? ", but there is one on " : "",
			       stopped.count ? describe(stopped.items[0]) : "");
	switch_resume(&txn, target);
	if (!deed_commit(invocation->home, &txn,
			 &(struct deed){"resume", &signer, .target = target}, &invocation->error))
		return STATUS_BROKEN;
	return report(invocation, "Resumed", target);
}

const struct command stop_command = {
	.name = "stop",
	.operands = "[AGENT|SERVER]",
	.most = 1,
	.summary = "Refuse all calls, or those of one agent or to one server",
	.details =
		"Held calls are refused too. A call that has already been sent is not called back.",
	.creates_home = true,
	.run = stop,
};

const struct command resume_command = {
	.name = "resume",
	.operands = "[AGENT|SERVER]",
	.most = 1,
	.summary = "Undo the stop of the same name",
	.signs = true,
	.run = resume,
};

/* stop and resume. */
#include "agcctl/output.h"
#include "agcctl/stepping.h"
#include "lib/jspan.h"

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
	say("%s %s, from the next call in every process.", verb, target_describe(target));
	for (size_t i = 0; i < stopped.count; i++)
		if (strcmp(stopped.items[i], target) != 0)
			say("Still stopped: %s.", target_describe(stopped.items[i]));
	return STATUS_OK;
}

static enum status stop(struct invocation *invocation)
{
	const char *target = target_read(invocation);

	if (!target)
		return STATUS_BROKEN;
	if (!target_stop(invocation->home, NULL, target, &invocation->error))
		return STATUS_BROKEN;
	return report(invocation, "Stopped", target);
}

static enum status resume(struct invocation *invocation)
{
	AUTO_SIGNER struct signer signer = {0};
	const char *target = target_read(invocation);
	enum status status =
		target ? signer_unlock(invocation, ROLE_ADMIN, &signer) : STATUS_BROKEN;

	if (status == STATUS_OK)
		status = target_resume(invocation->home, &signer, target, &invocation->error);
	return status == STATUS_OK ? report(invocation, "Resumed", target) : status;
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

/* stop and resume. */
#include "agcctl/actions/stops.h"
#include "agcctl/cli/output.h"
#include "lib/jspan.h"
#include "policy/audit/search.h"

static enum status report(struct invocation *invocation, const char *verb, const char *target)
{
	AUTO_TXN struct txn txn = txn_read(invocation->home->ledger);
	AUTO(strings_free) struct strings stopped = {0};
	AUTO_BUF struct buf object = {0};

	switches_stopped(&txn, &stopped);
	if (!txn_end(&txn, &invocation->error))
		return STATUS_BROKEN;
	if (invocation->json) {
		jspan_add_key(&object, "stopped");
		jspan_add_strings(&object, &stopped);
		say_object(&object);
		return STATUS_OK;
	}
	say("%s %s, from the next call in every process.", verb, target_describe(target));
	for (size_t i = 0; i < stopped.count; i++)
		if (strcmp(stopped.items[i], target) != 0)
			say("Still stopped: %s.", target_describe(stopped.items[i]));
	return STATUS_OK;
}

static bool note_found(UNUSED struct span record, void *found)
{
	*(bool *)found = true;
	return false;
}

/* Any name can be stopped ahead of its first call, so a mistyped one is only pointed out. */
static void doubt_name(struct home *home, const char *name)
{
	AUTO_FREE char *tools = xasprintf("%s.*", name);
	bool found = false;
	struct search by_agent = {
		.home = home, .query = {.agent = name}, .visit = note_found, .context = &found};
	struct search by_server = {
		.home = home, .query = {.tool = tools}, .visit = note_found, .context = &found};
	struct error error;

	if (search_run(&by_agent, &error) && (found || search_run(&by_server, &error)) && !found)
		notice("the log has no agent or server named %s. To stop everything: agcctl stop",
		       name);
}

static enum status stop(struct invocation *invocation)
{
	const char *target = target_read(invocation);

	if (!target)
		return STATUS_BROKEN;
	if (!target_stop(invocation->home, NULL, target, &invocation->error))
		return STATUS_BROKEN;
	if (strcmp(target, EVERYTHING) != 0)
		doubt_name(invocation->home, target);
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
	.summary = "Refuse all calls, or those of one agent or to one server",
	.details =
		"Held calls are refused too. A call that has already been sent is not called back.",

	.run = stop,
};

const struct command resume_command = {
	.name = "resume",
	.operands = "[AGENT|SERVER]",
	.summary = "Undo the stop of the same name",
	.signs = true,
	.run = resume,
};

#include "agcctl/deed.h"
#include "agcctl/output.h"
#include "agcctl/render.h"
#include "policy/live.h"

static bool show_changes(struct invocation *invocation, struct span text)
{
	AUTO(strings_free) struct strings before = {0}, after = {0};
	AUTO_TXN struct txn txn = txn_read(invocation->home->ledger);
	struct span applied = applied_text(&txn, invocation->home, invocation->config_path);
	bool is_same = span_equal(applied, text);

	lines_add(&before, applied);
	lines_add(&after, text);
	if (!txn_end(&txn, &invocation->error))
		return false;
	say(is_same ? "%s is as it was last applied." : "Changes to %s:", invocation->config_path);
	if (!is_same)
		say_difference(&before, &after);
	return true;
}

/* The file is read once, so what is shown is what is signed. */
static enum status run(struct invocation *invocation)
{
	AUTO_SIGNER struct signer signer = {0};
	AUTO_BUF struct buf text = {0};
	const char *path = invocation->config_path;
	struct policy *policy = policy_read(path, &text, &invocation->error);

	policy_free(policy);
	if (!policy || (!invocation->json && !show_changes(invocation, buf_span(&text))))
		return STATUS_BROKEN;
	enum status status = signer_unlock(invocation, ROLE_ADMIN, &signer);
	if (status != STATUS_OK)
		return status;
	AUTO_TXN struct txn txn = txn_write(invocation->home->ledger);
	struct digest statement =
		signer_apply(&signer, &txn, invocation->home, path, buf_span(&text));
	if (!deed_commit(invocation->home, &txn,
			 &(struct deed){"apply", &signer, .target = path, .digest = statement.hex},
			 &invocation->error))
		return STATUS_BROKEN;
	say_done(invocation->json, "applied", path,
		 "Applied. Sidecars follow it from their next call; a changed command or URL needs "
		 "a restart.");
	return STATUS_OK;
}

const struct command apply_command = {
	.name = "apply",
	.summary = "Sign agc.yaml, so that all of it takes effect",
	.details = "An edit that refuses more takes effect on saving, without this.",
	.signs = true,
	.run = run,
};

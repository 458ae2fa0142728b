#include "agcctl/output.h"
#include "agcctl/requests.h"
#include "lib/jspan.h"

static void report(struct invocation *invocation, const struct requests *requests, size_t count)
{
	AUTO_BUF struct buf list = {0};
	int64_t deadline = clock_steady() + 2 * SECOND;

	buf_add_char(&list, '[');
	for (size_t i = 0; i < count; i++) {
		struct aftermath aftermath =
			request_await(invocation->home, requests->items[i].proposal.id, deadline);
		if (!invocation->json)
			say("Approved %s: %s.", aftermath.proposal.id, aftermath.text);
		jspan_add_comma(&list);
		buf_add_char(&list, '{');
		proposal_add_json(&list, invocation->home, &aftermath.proposal);
		buf_printf(&list, ",\"ran\":%s}", aftermath.ran ? "true" : "false");
	}
	buf_add_char(&list, ']');
	if (invocation->json)
		say_json(buf_span(&list));
}

static enum status run(struct invocation *invocation)
{
	AUTO_REQUESTS struct requests requests = {0};
	AUTO_SIGNER struct signer signer = {0};
	enum status status = requests_named(invocation, &requests);
	size_t done = 0;

	for (size_t i = 0; i < requests.count && status == STATUS_OK; i++) {
		if (!request_can_be_approved(&requests.items[i].proposal, &invocation->error))
			return STATUS_NO;
		if (!invocation->json && !flag_value(invocation, "passphrase-file"))
			request_show(invocation->home, &requests.items[i]);
	}
	if (status == STATUS_OK)
		status = signer_unlock(invocation, ROLE_REVIEWER, &signer);
	while (status == STATUS_OK && done < requests.count) {
		status = request_approve(invocation->home, &signer, &requests.items[done],
					 &invocation->error);
		done += status == STATUS_OK;
	}
	if (done)
		report(invocation, &requests, done);
	return status;
}

const struct command approve_command = {
	.name = "approve",
	.operands = "ID...",
	.least = 1,
	.most = ANY_NUMBER,
	.summary = "Approve exactly these calls, to run once each",
	.details = "A call that is still held goes on at once. Any other runs only if the agent "
		   "repeats it.",
	.signs = true,
	.run = run,
};

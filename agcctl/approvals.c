#include "agcctl/actions/requests.h"
#include "agcctl/cli/output.h"
#include "agcctl/cli/words.h"

static enum status run(struct invocation *invocation)
{
	AUTO_LISTING struct listing listing =
		LISTING(invocation->json, "ID", "AGENT", "TOOL", "ASKED", "EXPIRES", "STATE");
	AUTO_TXN struct txn txn = txn_read(invocation->home->ledger);
	size_t count;
	AUTO_FREE struct proposal *open = proposals_open(&txn, &count);

	if (!txn_end(&txn, &invocation->error))
		return STATUS_BROKEN;
	for (const struct proposal *proposal = open; proposal && proposal < open + count;
	     proposal++) {
		AUTO_BUF struct buf object = {0};

		if (proposal->state != PROPOSAL_PENDING && !flag_value(invocation, "all"))
			continue;
		buf_add_char(&object, '{');
		proposal_add_json(&object, invocation->home, proposal);
		buf_add_char(&object, '}');
		LISTING_ADD(&listing, buf_span(&object), proposal->id, proposal->agent,
			    address_of(proposal->server, proposal->tool).text,
			    when_text(proposal->created).text,
			    when_text(proposal->since.wall + proposal->lifetime).text,
			    proposal_status(invocation->home, proposal));
	}
	listing_print(&listing, "No call awaits approval.");
	return STATUS_OK;
}

const struct command approvals_command = {
	.name = "approvals",
	.summary = "List the calls that await approval",
	.flags = FLAGS({"all", NULL, "also unspent approvals, and denials that still hold"}),
	.run = run,
};

#include "agcctl/operations.h"
#include "agcctl/output.h"
#include "agcctl/updates.h"
#include "lib/jspan.h"
#include "policy/ledger/proposals.h"
#include "policy/live.h"

struct overview {
	struct live live;
	struct strings approvers, stopped, updated;
	size_t pending, uncertain;
};

static void overview_free(struct overview *overview)
{
	live_free(&overview->live);
	strings_free(&overview->approvers);
	strings_free(&overview->stopped);
	strings_free(&overview->updated);
}

static bool gather(struct home *home, struct overview *overview, struct error *error)
{
	AUTO_PINS struct pins pins = {0};
	size_t proposal_count, operation_count;

	if (!operations_catch_up(home, error) || !pins_read(home, NULL, true, &pins, error))
		return false;
	AUTO_TXN struct txn txn = txn_read(home->ledger);
	AUTO_FREE struct proposal *proposals = proposals_open(&txn, &proposal_count);
	AUTO_FREE struct operation *operations = operations_all(&txn, &operation_count);

	approver_names(&txn, ROLE_REVIEWER, &overview->approvers);
	switches_stopped(&txn, &overview->stopped);
	for (size_t i = 0; i < proposal_count; i++)
		overview->pending += proposals[i].state == PROPOSAL_PENDING;
	for (size_t i = 0; i < operation_count; i++)
		overview->uncertain += operations[i].state == OPERATION_UNCERTAIN;
	for (size_t i = 0; i < pins.count; i++)
		if (!strings_have(&overview->updated, pins.items[i].server))
			strings_add(&overview->updated, xstrdup(pins.items[i].server));
	return txn_end(&txn, error);
}

static const char *const audit_modes[] = {"strict", "async", "best_effort"};

static const char *policy_state(const struct live *live)
{
	return *live->problem.text ? "broken"
	       : live->edited      ? "edited"
	       : live->is_signed   ? "applied"
				   : "unsigned";
}

static void print_json(const struct home *home, const struct overview *overview)
{
	const struct live *live = &overview->live;
	AUTO_BUF struct buf out = {0};

	buf_add_char(&out, '{');
	jspan_add_text_member(&out, "home", home->path);
	jspan_add_text_member(&out, "policy", live->path);
	jspan_add_text_member(&out, "policy_state", policy_state(live));
	jspan_add_text_member(&out, "problem", *live->problem.text ? live->problem.text : NULL);
	jspan_add_text_member(&out, "audit_mode", audit_modes[live->policy->audit.mode]);
	jspan_add_key(&out, "approvers");
	jspan_add_strings(&out, &overview->approvers);
	jspan_add_key(&out, "stopped");
	jspan_add_strings(&out, &overview->stopped);
	jspan_add_key(&out, "changed_servers");
	jspan_add_strings(&out, &overview->updated);
	buf_printf(&out, ",\"pending\":%zu,\"uncertain\":%zu}", overview->pending,
		   overview->uncertain);
	say_json(buf_span(&out));
}

static void say_names(const char *label, const struct strings *names, const char *if_none,
		      const char *advice)
{
	AUTO_BUF struct buf line = {0};

	for (size_t i = 0; i < names->count; i++)
		buf_printf(&line, "%s%s", i ? ", " : "",
			   strcmp(names->items[i], EVERYTHING) == 0 ? "all calls"
								    : names->items[i]);
	say("%-11s%s%s", label, names->count ? buf_text(&line) : if_none,
	    names->count ? advice : "");
}

static void print_text(const struct home *home, const struct overview *overview)
{
	const struct live *live = &overview->live;

	say("Home       %s", home->path);
	say_names("Approvers", &overview->approvers,
		  "none, so a call that asks is refused; run: agcctl init", "");
	if (live->is_signed)
		say("Policy     %s, applied by %s %s", live->path, live->applied.signature.approver,
		    when_text(live->applied.time).text);
	else
		say("Policy     %s, unsigned",
		    live->file_status.st_ino ? live->path : "the starter policy");
	if (*live->problem.text)
		say("           The file is not in force: %s", live->problem.text);
	else if (live->edited)
		say("           An edit awaits agcctl apply; until then it can only refuse more.");
	say("Audit      %s", audit_modes[live->policy->audit.mode]);
	say_names("Stopped", &overview->stopped, "nothing", "; see: agcctl resume");
	say("Pending    %zu%s", overview->pending, overview->pending ? "; run: agcctl review" : "");
	say("Uncertain  %zu%s", overview->uncertain,
	    overview->uncertain ? "; see: agcctl operations" : "");
	say_names("Changed", &overview->updated, "no server", "; run: agcctl review");
}

static enum status run(struct invocation *invocation)
{
	AUTO(overview_free) struct overview overview = {0};

	if (!live_start(&overview.live, invocation->home, invocation->config_path, POLICY_IN_FORCE,
			&invocation->error) ||
	    !gather(invocation->home, &overview, &invocation->error))
		return STATUS_BROKEN;
	(invocation->json ? print_json : print_text)(invocation->home, &overview);
	return STATUS_OK;
}

const struct command status_command = {
	.name = "status",
	.summary = "Say what is in force, and what needs a person",
	.run = run,
};

/* The gate's answer in the standard's words, signed with the key of the request. */
#include <ctype.h>
#include <inttypes.h>

#include "lib/rpc.h"
#include "lib/text.h"
#include "proxy/acs/step.h"

#define MAX_DEFERRALS 64

static void reply(struct step *step, const char *member, struct span value)
{
	AUTO_BUF struct buf envelope = {0}, sealed = {0};
	struct error error;

	buf_add_text(&envelope, "{\"jsonrpc\":\"2.0\"");
	jspan_add_member(&envelope, "id", step->id.ptr ? step->id : SPAN("null"));
	jspan_add_member(&envelope, member, value);
	buf_add_char(&envelope, '}');
	if (step->key.id && !acs_sign(&sealed, buf_span(&envelope), &step->key, &error))
		visit_refuse(step->visit, 500, NO_SPAN, "The answer cannot be signed: %s.",
			     error.text);
	else
		visit_reply(step->visit, 200, "application/json",
			    buf_span(step->key.id ? &sealed : &envelope));
}

void reply_signed(struct step *step, struct span result)
{
	reply(step, "result", result);
}

void reply_fault(struct step *step)
{
	int code = step->fault.code;
	AUTO_BUF struct buf error = {0};

	buf_printf(&error, "{\"code\":%d", code);
	jspan_add_text_member(&error, "message", step->fault.why.text);
	buf_add_text(&error, ",\"data\":{");
	jspan_add_text_member(&error, "reason", step->fault.reason);
	jspan_add_text_member(&error, "message", step->fault.why.text);
	if (code == ACS_UNSUPPORTED_VERSION)
		jspan_add_member(&error, "supported_versions", SPAN("[\"" ACS_VERSION "\"]"));
	if (code == ACS_CAPABILITY_NOT_NEGOTIATED)
		jspan_add_text_member(&error, "method", step->name);
	if (code == ACS_TIMESTAMP_OUT_OF_WINDOW)
		buf_printf(&error, ",\"skew_window_ms\":%" PRId64, ACS_SKEW_WINDOW);
	buf_add_text(&error, "}}");
	reply(step, "error", buf_span(&error));
}

static void begin_result(const struct step *step, const char *decision, struct buf *out)
{
	buf_printf(out,
		   "{\"type\":\"final\",\"acs_version\":\"" ACS_VERSION "\",\"request_id\":\"%s\","
		   "\"decision\":\"%s\",\"metadata\":{\"evaluator\":\"deterministic\","
		   "\"evaluator_version\":\"" PACKAGE_VERSION "\"}",
		   step->request_id, decision);
}

void reply_ping(struct step *step)
{
	struct span echo = jspan_get(step->payload, "echo");
	AUTO_BUF struct buf result = {0};

	begin_result(step, "allow", &result);
	buf_add_text(&result, ",\"payload\":{\"status\":\"ok\",\"server_timestamp\":");
	time_add_string(&result, clock_wall());
	if (jspan_type(echo) == JSPAN_STRING) {
		AUTO_BUF struct buf scratch = {0};

		jspan_add_key(&result, "echo");
		jspan_add_string(&result, utf8_head(jspan_text(echo, &scratch), KIB));
	}
	buf_add_text(&result, "}}");
	reply_signed(step, buf_span(&result));
}

/* The gate's code in lower case, after the standard's own reason if there is one. */
static void add_grounds(const struct step *step, const struct answer *answer, struct buf *out)
{
	AUTO_BUF struct buf code = {0};

	if (answer->decision.ptr)
		jspan_decode(&code, jspan_get(answer->decision, "code"));
	for (size_t i = 0; i < code.len; i++)
		code.data[i] = (char)tolower((unsigned char)code.data[i]);
	buf_add_text(out, ",\"reason_codes\":[");
	if (step->fault.reason)
		buf_printf(out, "\"%s\",", step->fault.reason);
	jspan_add_string(out, buf_span(&code));
	buf_add_text(out, "],\"policy_references\":[");
	JSPAN_EACH (rule, jspan_get(answer->decision, "rules")) {
		jspan_add_comma(out);
		buf_add_text(out, "{\"policy_id\":\"agc\"");
		jspan_add_member(out, "rule_id", rule.value);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
	jspan_add_member(out, "policy_data", answer->decision);
	jspan_add_text_member(out, "chain_hash", step->session.head);
}

static void add_ask_details(const struct step *step, struct buf *out)
{
	AUTO_FREE char *question = xasprintf("May the agent %s call %s.%s?", step->caller.agent,
					     step->server, step->tool);
	int64_t lifetime = gate_policy(step->gate)->policy->approvals.expires;

	buf_printf(out,
		   ",\"ask_details\":{\"approver\":{\"type\":\"human\",\"id\":\"agcctl\"},"
		   "\"timeout_disposition\":\"deny\",\"timeout_seconds\":%" PRId64,
		   lifetime > SECOND ? lifetime / SECOND : 1);
	jspan_add_text_member(out, "question", question);
	buf_add_char(out, '}');
}

/* Stores what follows from the verdict. Without may_defer, a spent limit is a denial. */
static bool settle(struct step *step, const struct answer *answer, bool *may_defer)
{
	struct acs_session session;
	struct error error;

	if (!step->method->settle && !*may_defer)
		return true;
	AUTO_TXN struct txn txn = txn_write(step->home->ledger);
	if (step->method->settle)
		step->method->settle(step, &txn, answer->result.ptr);
	*may_defer = *may_defer &&
		     acs_session_load(&txn, step->caller.credential, step->session_id, &session) &&
		     session.deferrals++ < MAX_DEFERRALS;
	if (*may_defer)
		acs_session_save(&txn, &session);
	return txn_end(&txn, &error) ||
	       step_fault(step, RPC_INTERNAL_ERROR, "ledger_failure", "%s", error.text);
}

/* Begins the result for a call that may not go ahead. */
static void begin_refusal(struct step *step, const struct answer *answer, bool defers,
			  struct buf *out)
{
	bool asks = answer->is_pending && step->power == MAY_ASK;

	if (step->power == MAY_WATCH || step->method->never_denies) {
		begin_result(step, "allow", out);
		return;
	}
	begin_result(step, asks ? "ask" : defers ? "defer" : "deny", out);
	jspan_add_key(out, "reasoning");
	jspan_add_string(out,
			 answer->result.ptr
				 ? SPAN("agc: The policy changes this step, which cannot be done.")
				 : answer->text);
	if (asks)
		add_ask_details(step, out);
	else if (defers)
		buf_printf(out,
			   ",\"defer_details\":{\"reason\":\"pending_dependency\","
			   "\"resolution_method\":\"timeout\",\"timeout_decision\":\"deny\","
			   "\"resolution_timeout_ms\":%" PRId64 "}",
			   answer->retry_after);
	else if (answer->is_pending)
		step->fault.reason = "approver_unavailable";
}

void reply_decision(struct step *step, const struct answer *answer)
{
	bool defers = answer->retry_after > 0 && !answer->is_pending && step->power == MAY_ASK;
	AUTO_BUF struct buf result = {0}, changes = {0};
	struct answer final = *answer;

	if (answer->result.ptr && !step_add_changes(step, answer, &changes)) {
		step->fault.reason = "modify_unsupported";
		final.result = NO_SPAN;
	}
	if (!settle(step, &final, &defers)) {
		reply_fault(step);
		return;
	}
	if (!final.result.ptr) {
		begin_refusal(step, answer, defers, &result);
	} else if (changes.len) {
		begin_result(step, "modify", &result);
		jspan_add_text_member(&result, "reasoning", "agc: The policy changes this step.");
		jspan_add_member(&result, "modifications", buf_span(&changes));
	} else {
		begin_result(step, "allow", &result);
	}
	add_grounds(step, answer, &result);
	buf_add_char(&result, '}');
	reply_signed(step, buf_span(&result));
}

#include "connectors/guardian/step.h"

#include "lib/clock.h"
#include "lib/text.h"

const char *step_method(const struct consultation *consultation)
{
	return consultation->result.ptr ? "steps/toolCallResult" : "steps/toolCallRequest";
}

static void add_call(struct buf *out, const struct consultation *consultation)
{
	struct span command = jspan_get(consultation->shown, "command");

	if (server_is_host(consultation->server) && jspan_type(command) == JSPAN_STRING)
		jspan_add_member(out, "raw_command", command);
	jspan_add_member(out, "arguments", SPAN("{"));
	JSPAN_EACH (member, consultation->shown) {
		jspan_add_pair(out, member.key, SPAN("{\"value\":"));
		buf_add(out, member.value);
		buf_add_char(out, '}');
	}
	buf_add_char(out, '}');
}

static void add_result(struct buf *out, const struct consultation *consultation)
{
	jspan_add_text_member(out, "request_id_ref", consultation->call_id);
	jspan_add_text_member(out, "exit_status", consultation->is_error ? "failure" : "success");
	jspan_add_member(out, "outputs", SPAN("[{\"value\":"));
	buf_add(out, consultation->result);
	buf_add_text(out, "}]");
}

void step_add_payload(struct buf *out, const struct consultation *consultation)
{
	buf_add_text(out, "{\"tool\":{");
	jspan_add_text_member(out, "name", consultation->tool);
	jspan_add_text_member(out, "provider", consultation->server);
	buf_add_char(out, '}');
	(consultation->result.ptr ? add_result : add_call)(out, consultation);
	buf_add_char(out, '}');
}

static void read_deferral(struct counsel *counsel, struct span details)
{
	if (!jspan_integer(jspan_get(details, "resolution_timeout_ms"), &counsel->delay) ||
	    counsel->delay < 0)
		counsel->delay = 0;
	if (counsel->delay > 365 * DAY)
		counsel->delay = 365 * DAY;
	counsel->then_asks = jspan_is(jspan_get(details, "timeout_decision"), "ask");
	counsel->awaits_person =
		jspan_is(jspan_get(details, "resolution_method"), "human_approval");
}

void counsel_read(struct counsel *counsel, const struct guardian_reply *reply, const char *id)
{
	AUTO_BUF struct buf scratch = {0};
	struct span decision = jspan_get(reply->result, "decision");

	counsel->kind = reply->is_outage ? COUNSEL_SILENT : COUNSEL_BROKEN;
	if (!reply->result.ptr) {
		SET_TEXT(counsel->reason, reply->error.text);
		return;
	}
	for (enum counsel_kind kind = COUNSEL_DENY; kind <= COUNSEL_ALLOW; kind++)
		if (jspan_is(decision, counsel_name(kind)) &&
		    jspan_is(jspan_get(reply->result, "request_id"), id))
			counsel->kind = kind;
	text_set(counsel->reason, sizeof(counsel->reason),
		 counsel->kind == COUNSEL_BROKEN
			 ? SPAN("its reply holds no decision on this request")
			 : jspan_text(jspan_get(reply->result, "reasoning"), &scratch));
	/* The words are free. This is agc's own, as against "approved" and "granted". */
	JSPAN_EACH (code, jspan_get(reply->result, "reason_codes"))
		counsel->is_by_rule |= jspan_is(code.value, "allowed");
	if (counsel->kind == COUNSEL_ASK)
		counsel->is_by_rule = jspan_is(
			jspan_get(jspan_get(reply->result, "ask_details"), "timeout_disposition"),
			"allow");
	if (counsel->kind == COUNSEL_DEFER)
		read_deferral(counsel, jspan_get(reply->result, "defer_details"));
}

/* Tool calls and their results, sent as hooks or as wrapped MCP, as calls for the gate. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "lib/rpc.h"
#include "lib/text.h"
#include "policy/host.h"
#include "policy/ledger/sealed.h"
#include "proxy/acs/step.h"

/* The gate must know which file a redacted result is of, so the latest calls' short arguments are
 * kept. */
#define KEPT_CALLS 128
#define MAX_KEPT_VALUE (4 * KIB)
#define MAX_KEPT_CALL (32 * KIB)

/* Another provider's write_file is not the host's, which would escape the policy's default. */
static bool is_the_host(const struct step *step, struct span provider)
{
	static const char *const names[] = {"host",   "builtin", "claude-code", "codex",
					    "cursor", "gemini",  "opencode"};
	struct span platform = jspan_get(step->metadata, "platform");

	for (size_t i = 0; i < COUNT(names); i++)
		if (jspan_is(provider, names[i]))
			return true;
	return !provider.ptr || (platform.ptr && jspan_equal(provider, platform));
}

/* Both are JSON strings; the provider may be absent. */
static void name_tool(struct step *step, struct span provider, struct span name)
{
	AUTO_FREE char *tool = jspan_dup(name);
	AUTO_FREE char *server = provider.ptr ? jspan_dup(provider) : xstrdup("acs");

	if (!tool || !*tool || strlen(tool) >= TOOL_NAME_SIZE || !server || !*server ||
	    strlen(server) >= NAME_SIZE || strcmp(server, "step") == 0) {
		step_deny(step, "tool_unnamed",
			  "a tool needs a name of 1 to 256 bytes, and a provider, if any, of 1 to "
			  "64 that is not \"step\"");
		return;
	}
	for (char *at = server; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '-')
			*at = '_';
	SET_TEXT(step->server, server);
	SET_TEXT(step->tool, tool);
	step->call.kind = strcmp(server, "host") == 0 ? CALL_HOST : CALL_FOREIGN;
	step->call.arguments = buf_span(&step->input);
}

/* Nor is a Delete that names no path. */
static bool has_subject(const char *known, struct span mapped)
{
	return jspan_get(mapped, strcmp(known, "shell") == 0   ? "command"
				 : strcmp(known, "fetch") == 0 ? "url"
							       : "path")
		.ptr;
}

static void name_hook_tool(struct step *step, bool needs_subject)
{
	struct span tool = jspan_get(step->payload, "tool"), provider = jspan_get(tool, "provider");

	name_tool(step, provider, jspan_get(tool, "name"));
	const char *known =
		is_the_host(step, provider)
			? host_tool_map(step->tool, buf_span(&step->input), &step->mapped)
			: NULL;

	if (!known || (needs_subject && !has_subject(known, buf_span(&step->mapped))))
		return;
	step->host_name = xstrdup(step->tool);
	SET_TEXT(step->server, "host");
	SET_TEXT(step->tool, known);
	step->call.kind = CALL_HOST;
	step->call.arguments = buf_span(&step->mapped);
}

static struct context_key slot_key(const struct step *step, int64_t entry)
{
	AUTO_FREE char *slot = xasprintf("%" PRId64, entry % KEPT_CALLS);

	return step_key(step, "slot", span_of(slot));
}

/* Keeps the call under a reference, which is a JSON value. */
static void keep_call(struct step *step, struct txn *txn, const char *kind, struct span reference)
{
	int64_t entry = step->session.entries + 1;
	AUTO_BUF struct buf kept = {0};

	buf_printf(&kept, "{\"entry\":%" PRId64, entry);
	jspan_add_text_member(&kept, "trace", step->call.trace_id);
	jspan_add_text_member(&kept, "server", step->server);
	jspan_add_text_member(&kept, "tool", step->tool);
	buf_add_text(&kept, ",\"input\":{");
	JSPAN_EACH (member, buf_span(&step->input))
		if (member.key.len + member.value.len <= MAX_KEPT_VALUE && kept.len < MAX_KEPT_CALL)
			jspan_add_pair(&kept, member.key, member.value);
	buf_add_text(&kept, "}}");
	sealed_put(txn, step->home, TABLE_CONTEXT, slot_key(step, entry).text, buf_span(&kept));
	ledger_put_number(txn, TABLE_CONTEXT, step_key(step, kind, reference).text, entry);
}

/* Takes the arguments and the trace of a kept call. */
static bool recall_call(struct step *step, struct txn *txn, const char *kind, struct span reference,
			struct buf *kept)
{
	struct span number = ledger_get(txn, TABLE_CONTEXT, step_key(step, kind, reference).text);
	AUTO_BUF struct buf scratch = {0};
	int64_t entry, found;

	buf_set(&step->input, SPAN("{}"));
	if (!jspan_integer(number, &entry) ||
	    !sealed_get(txn, step->home, TABLE_CONTEXT, slot_key(step, entry).text, kept) ||
	    !jspan_integer(jspan_get(buf_span(kept), "entry"), &found) || found != entry)
		return false;
	buf_set(&step->input, jspan_get(buf_span(kept), "input"));
	text_set(step->call.trace_id, sizeof(step->call.trace_id),
		 jspan_text(jspan_get(buf_span(kept), "trace"), &scratch));
	return true;
}

static void make_result(struct step *step, const char *member)
{
	step->subject = member;
	step->call.kind = CALL_RESULT;
	step->call.result = jspan_get(step->payload, member);
}

void prepare_tool_call(struct step *step, struct txn *txn)
{
	buf_add_char(&step->input, '{');
	JSPAN_EACH (argument, jspan_get(step->payload, "arguments"))
		jspan_add_pair(&step->input, argument.key, jspan_get(argument.value, "value"));
	buf_add_char(&step->input, '}');
	name_hook_tool(step, true);
	keep_call(step, txn, "call", span_of(step->request_id));
	ledger_put_number(
		txn, TABLE_CONTEXT,
		step_key(step, "latest", jspan_get(jspan_get(step->payload, "tool"), "name")).text,
		step->session.entries + 1);
}

/* A result that cites no call is taken for that of the tool's latest. */
void prepare_tool_result(struct step *step, struct txn *txn)
{
	struct span cited = jspan_get(step->payload, "request_id_ref");
	struct span name = jspan_get(jspan_get(step->payload, "tool"), "name");
	AUTO_BUF struct buf kept = {0};
	bool is_known = recall_call(step, txn, cited.ptr ? "call" : "latest",
				    cited.ptr ? cited : name, &kept);

	name_hook_tool(step, is_known && !jspan_is(jspan_get(buf_span(&kept), "server"), "host"));
	make_result(step, "outputs");
	if (cited.ptr && !is_known)
		step_deny(step, "request_id_ref_unresolved", NULL);
}

/* The payload is the MCP message itself, or its parts under names that start with mcp_. */
static const char *mcp_name(const struct step *step, const char *parted)
{
	return jspan_get(step->payload, "direction").ptr ? parted : parted + strlen("mcp_");
}

static struct span mcp_part(const struct step *step, const char *parted)
{
	return jspan_get(step->payload, mcp_name(step, parted));
}

static void prepare_mcp_request(struct step *step, struct txn *txn, bool calls_tool)
{
	struct span params = mcp_part(step, "mcp_params"), input = jspan_get(params, "arguments");

	if (!calls_tool) {
		step->subject = mcp_name(step, "mcp_params");
		step->call.arguments = params;
		return;
	}
	buf_add(&step->input, input.ptr ? input : SPAN("{}"));
	name_tool(step, jspan_get(step->payload, "server_id"), jspan_get(params, "name"));
	step->power = MAY_ASK;
	keep_call(step, txn, "mcp", mcp_part(step, "mcp_id"));
}

static void prepare_mcp_response(struct step *step, struct txn *txn, bool calls_tool)
{
	struct span id = mcp_part(step, "mcp_id");
	AUTO_BUF struct buf kept = {0};

	step->call.arguments = NO_SPAN;
	if (calls_tool && !recall_call(step, txn, "mcp", id, &kept)) {
		step_deny(step, "mcp_call_not_open", "no open tools/call has that id");
	} else if (calls_tool) {
		name_tool(step, jspan_get(buf_span(&kept), "server"),
			  jspan_get(buf_span(&kept), "tool"));
		ledger_delete(txn, TABLE_CONTEXT, step_key(step, "mcp", id).text);
	}
	make_result(step,
		    mcp_name(step, mcp_part(step, "mcp_error").ptr ? "mcp_error" : "mcp_result"));
}

void prepare_mcp(struct step *step, struct txn *txn)
{
	const char *method = strchr(step->name + strlen("protocols/"), '/') + 1;
	struct span named = mcp_part(step, "mcp_method");
	int answers = !!mcp_part(step, "mcp_result").ptr + !!mcp_part(step, "mcp_error").ptr;
	bool is_response =
		!named.ptr || jspan_is(jspan_get(step->payload, "direction"), "response");
	bool calls_tool = strcmp(method, "tools/call") == 0;

	SET_TEXT(step->tool, method);
	if ((named.ptr && !jspan_is(named, method)) || answers != is_response)
		step_fault(
			step, RPC_INVALID_PARAMS, "invalid_payload",
			"the payload is neither a request for the wrapped method nor a response");
	else if (is_response)
		prepare_mcp_response(step, txn, calls_tool);
	else
		prepare_mcp_request(step, txn, calls_tool);
}

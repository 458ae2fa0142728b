/* /mcp: Streamable HTTP in both eras. It finds a request's session, and checks its headers. */
#include "connectors/mcp/client.h"
#include "connectors/remote/headers.h"
#include "proxy/gateway/gateway.h"

#define SESSION_HEADER "Mcp-Session-Id"
#define VERSION_HEADER "MCP-Protocol-Version"

static void reply_error(struct visit *visit, int status, struct span id, int code, const char *text)
{
	AUTO_BUF struct buf error = {0}, reply = {0}, sound_id = {0};

	jspan_add_mended(&sound_id, id);
	rpc_add_error(&error, code, span_of(text), NO_SPAN);
	rpc_add_response(&reply, buf_span(&sound_id), NO_SPAN, buf_span(&error));
	visit_reply(visit, status, JSON_TYPE, buf_span(&reply));
}

static enum mcp_revision revision_in_header(const struct visit *visit)
{
	AUTO_BUF struct buf quoted = {0};

	jspan_add_string(&quoted, span_of(visit_header(visit, VERSION_HEADER)));
	return mcp_revision_of(buf_span(&quoted));
}

static bool has_all(const struct visit *visit, const struct headers *expected)
{
	for (size_t i = 0; i < expected->count; i++)
		if (!mirror_values_agree(expected->items[i].value,
					 span_of(visit_header(visit, expected->items[i].name))))
			return false;
	return true;
}

static bool naming_headers_agree(const struct visit *visit, const struct rpc_message *message)
{
	AUTO_FREE char *method = jspan_dup(message->method);
	const struct outgoing as_sent = {
		.method = method, .params = message->params, .revision = MCP_MODERN};
	AUTO_HEADERS struct headers expected = {0};

	return mirror_message(&expected, &as_sent) && has_all(visit, &expected);
}

bool parameter_headers_agree(const struct visit *visit, const struct rpc_message *message,
			     const char *definition)
{
	AUTO_HEADERS struct headers expected = {0};

	mirror_parameters(&expected, span_of(definition), message->params);
	return has_all(visit, &expected);
}

/* A legacy server learns a client's capabilities once, so each set needs servers of its own. */
static void post_modern(struct gateway *gateway, const struct caller *caller, struct visit *visit,
			const struct rpc_message *message)
{
	struct span version = jspan_get(message->meta, MCP_VERSION_KEY),
		    capabilities = jspan_get(message->meta, MCP_CAPABILITIES_KEY);
	const char *header = visit_header(visit, VERSION_HEADER);
	AUTO_BUF struct buf purpose = {0};

	if (message->kind != RPC_REQUEST) {
		acknowledge(visit, message);
	} else if (jspan_type(version) != JSPAN_STRING ||
		   jspan_type(capabilities) != JSPAN_OBJECT) {
		reply_error(visit, 400, message->id, RPC_INVALID_PARAMS,
			    "agc: _meta needs " MCP_VERSION_KEY " and " MCP_CAPABILITIES_KEY);
	} else if (!header || !jspan_is(version, header) ||
		   (mcp_revision_of(version) == MCP_MODERN &&
		    !naming_headers_agree(visit, message))) {
		reply_error(visit, 400, message->id, MCP_HEADER_MISMATCH,
			    "agc: " VERSION_HEADER
			    ", Mcp-Method and Mcp-Name must say what the body does");
	} else if (jspan_is(message->method, "subscriptions/listen") && !accepts_events(visit)) {
		reply_error(visit, 406, message->id, RPC_INVALID_REQUEST,
			    "agc: to listen, Accept must have text/event-stream");
	} else {
		mcp_name_capabilities(&purpose, MCP_MODERN, capabilities);
		struct tenancy *tenancy =
			tenancy_shared(gateway, caller, buf_text(&purpose), visit);
		if (tenancy)
			channel_post(tenancy, visit, message, true);
	}
}

/* False if the visit was refused. */
static bool check_version(struct visit *visit, struct span id)
{
	if (!visit_header(visit, VERSION_HEADER) || revision_in_header(visit))
		return true;
	reply_error(visit, 400, id, RPC_INVALID_REQUEST,
		    "agc: that " VERSION_HEADER " is not supported");
	return false;
}

/* NULL if the visit was refused. Another credential's session is as good as none. */
static struct tenancy *find_session(struct gateway *gateway, const struct caller *caller,
				    struct visit *visit, struct span id)
{
	struct tenancy *tenancy =
		tenancy_find(gateway, caller, visit_header(visit, SESSION_HEADER));

	if (!tenancy)
		reply_error(visit, 404, id, RPC_INVALID_REQUEST,
			    "agc: that session has ended; initialize anew");
	return tenancy;
}

static void post_legacy(struct gateway *gateway, const struct caller *caller, struct visit *visit,
			const struct rpc_message *message)
{
	struct tenancy *tenancy;

	if (message->kind == RPC_REQUEST && !message->problem &&
	    jspan_is(message->method, "initialize")) {
		tenancy = tenancy_new(gateway, caller, visit);
		if (tenancy)
			visit_add_header(visit, SESSION_HEADER, tenancy->session_id);
	} else if (!check_version(visit, message->id)) {
		return;
	} else if (visit_header(visit, SESSION_HEADER)) {
		tenancy = find_session(gateway, caller, visit, message->id);
	} else {
		tenancy = tenancy_shared(gateway, caller, "", visit);
	}
	if (tenancy)
		channel_post(tenancy, visit, message, false);
}

static void post(struct gateway *gateway, const struct caller *caller, struct visit *visit)
{
	AUTO_BUF struct buf body = {0};
	struct rpc_message message;

	if (!take_json_body(visit, &body))
		return;
	rpc_parse(buf_span(&body), &message);
	bool modern = jspan_get(message.meta, MCP_VERSION_KEY).ptr ||
		      revision_in_header(visit) == MCP_MODERN;
	bool is_sound = !message.problem && message.kind != RPC_BATCH;

	if (modern && is_sound && jspan_is(message.method, "initialize") && message.meta.ptr)
		reply_error(visit, 404, message.id, RPC_UNKNOWN_METHOD,
			    "agc: this revision of MCP has no initialize");
	else if (modern && is_sound && !jspan_is(message.method, "initialize"))
		post_modern(gateway, caller, visit, &message);
	else
		post_legacy(gateway, caller, visit, &message);
}

void route_mcp(struct gateway *gateway, const struct caller *caller, struct visit *visit)
{
	if (strcmp(visit_method(visit), "POST") == 0) {
		post(gateway, caller, visit);
		return;
	}
	if (!visit_header(visit, SESSION_HEADER)) {
		visit_add_header(visit, "Allow", "POST");
		visit_refuse(visit, 405, NO_SPAN, "Without a session, this takes POST.");
		return;
	}
	if (!check_version(visit, NO_SPAN))
		return;
	struct tenancy *tenancy = find_session(gateway, caller, visit, NO_SPAN);
	if (tenancy && strcmp(visit_method(visit), "GET") == 0) {
		channel_listen(tenancy, visit);
	} else if (tenancy) {
		tenancy_free(tenancy);
		visit_reply(visit, 200, NULL, NO_SPAN);
	}
}

#include "agcctl/live_call.h"

#include <signal.h>
#include <stdlib.h>

#include "connectors/connectors.h"
#include "connectors/remote.h"
#include "lib/child.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "lib/text.h"
#include "policy/ledger/sealed.h"

static void on_answer(struct call *call, const struct answer *answer)
{
	struct live_call *live = CONTAINER_OF(call, struct live_call, call);

	live->on_answer(live, answer);
	loop_stop();
}

static void on_signal(UNUSED evutil_socket_t number, UNUSED short what, void *gate)
{
	gate_wind_down(gate, true);
}

static void run_to_answer(struct gate *gate, struct call *call)
{
	struct event *interrupt = watch_new(SIGINT, EV_SIGNAL, on_signal, gate);
	struct event *terminate = watch_new(SIGTERM, EV_SIGNAL, on_signal, gate);

	call->on_answer = on_answer;
	gate_submit(gate, call);
	loop_run();
	watch_free(&interrupt);
	watch_free(&terminate);
}

enum status live_call_run(struct invocation *invocation, const char *server, struct live_call *live)
{
	struct gate *gate = gate_new(invocation->home, invocation->config_path, POLICY_IN_FORCE,
				     &invocation->error);
	const struct server_config *config =
		gate ? live_server(gate_policy(gate), server, &invocation->error) : NULL;

	live->status = STATUS_BROKEN;
	if (config) {
		struct connector *connector =
			connector_new(config, home_vault(invocation->home), NULL, NULL);
		live->call.server = gate_add_server(gate, server, connector);
		if (!connector->built_in && live->call.kind != CALL_RECONCILE)
			mcp_open(connector, &(struct mcp_host){.revision = MCP_LEGACY});
		run_to_answer(gate, &live->call);
	}
	gate_free(gate);
	remotes_await();
	children_await();
	return live->status;
}

static bool read_arguments(const char *given, struct typed_call *typed, struct error *error)
{
	AUTO_BUF struct buf input = {.limit = RPC_MAX_BYTES};

	if (!given)
		return true;
	if (strcmp(given, "-") == 0 && !file_read_fd(0, "the input", &input, error))
		return false;
	struct span arguments = jspan_parse(
		text_without_bom(strcmp(given, "-") == 0 ? buf_span(&input) : span_of(given)),
		error);
	if (!arguments.ptr)
		return fail(error, "the arguments are not JSON: %s", error->text);
	buf_add(&typed->text, arguments);
	jspan_put_on_one_line(&typed->text);
	typed->call.arguments = buf_span(&typed->text);
	return true;
}

bool typed_call_read(struct invocation *invocation, struct typed_call *typed)
{
	const char *address = invocation->operands.items[0], *dot = strchr(address, '.');
	const char *agent = flag_value(invocation, "agent");
	struct error *error = &invocation->error;

	if (!dot || !dot[1] || strlen(dot + 1) >= TOOL_NAME_SIZE)
		return fail(
			error,
			"name the tool as SERVER.TOOL, such as fs.read_file or github.issues.list");
	typed->server = span_dup((struct span){address, (size_t)(dot - address)});
	typed->call = (struct call){.agent = agent ? agent : "default", .tool = dot + 1};
	if (strcmp(typed->server, "host") == 0)
		typed->call.kind = CALL_HOST;
	else if (strcmp(dot + 1, "resources/read") == 0 || strcmp(dot + 1, "prompts/get") == 0)
		typed->call.kind = CALL_READ;
	return name_check("agent", typed->call.agent, error) &&
	       (typed->call.kind == CALL_HOST || name_check("server", typed->server, error)) &&
	       read_arguments(invocation->operands.items[1], typed, error);
}

void typed_call_free(struct typed_call *typed)
{
	free(typed->server);
	buf_free(&typed->text);
}

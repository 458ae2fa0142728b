#include "agcctl/actions/live_call.h"

#include <signal.h>
#include <stdlib.h>

#include "connectors/connectors.h"
#include "connectors/guardian/client.h"
#include "connectors/remote.h"
#include "lib/child.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "lib/text.h"
#include "policy/ledger/sealed.h"
#include "policy/server.h"

#define PROBE_PATIENCE (30 * SECOND)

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
	call->session = "agcctl";
	gate_add_guardian(gate, guardian_client_new());
	gate_submit(gate, call);
	loop_run();
	watch_free(&interrupt);
	watch_free(&terminate);
}

struct server *live_server_add(struct gate *gate, const char *name, bool opens, struct error *error)
{
	const struct live *live = gate_policy(gate);
	const struct server_config *config = live_server(live, name, error);

	if (!config)
		return NULL;
	struct connector *connector = connector_new(config, home_vault(live->home), NULL, NULL);
	struct server *server = gate_add_server(gate, name, connector);
	if (!connector->built_in && opens)
		mcp_open(connector, &(struct mcp_host){.revision = MCP_LEGACY});
	return server;
}

static void wake(UNUSED void *context)
{
	loop_stop();
}

const struct toolset *live_server_await(struct server *server, struct refusal *why)
{
	AUTO(task_cancel) struct task deadline = {.run = wake};
	AUTO_BUF struct buf detail = {0};
	const struct toolset *set;

	gate_observe(server->gate, wake, NULL);
	task_after(&deadline, PROBE_PATIENCE);
	while (!(set = server_tools(server, why)) && !why->code && task_is_due(&deadline))
		loop_run();
	if (!set && !why->code)
		refuse(why, CODE_TIMED_OUT, "It listed no tools within 30 seconds.");
	gate_redact_text(server->gate, span_of(why->detail), &detail);
	SET_TEXT(why->detail, buf_text(&detail));
	return set;
}

void live_gate_free(struct gate *gate)
{
	gate_free(gate);
	remotes_await();
	children_await();
}

enum status live_call_run(struct invocation *invocation, const char *server, struct live_call *live)
{
	struct gate *gate = gate_new(invocation->home, invocation->config_path, POLICY_IN_FORCE,
				     &invocation->error);

	live->status = STATUS_BROKEN;
	live->call.server = gate ? live_server_add(gate, server, live->call.kind != CALL_RECONCILE,
						   &invocation->error)
				 : NULL;
	if (live->call.server)
		run_to_answer(gate, &live->call);
	live_gate_free(gate);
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
	const char *address = operand(invocation, 0), *dot = strchr(address, '.');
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
	       read_arguments(operand(invocation, 1), typed, error);
}

void typed_call_free(struct typed_call *typed)
{
	free(typed->server);
	buf_free(&typed->text);
}

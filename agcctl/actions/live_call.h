/* One call through the gate to a server of agc.yaml, from the command line. */
#ifndef AGCCTL_ACTIONS_LIVE_CALL_H
#define AGCCTL_ACTIONS_LIVE_CALL_H

#include "agcctl/agcctl.h"
#include "policy/gate.h"

struct live_call {
	struct call call; /* without its server and its callback */
	/* Sets the status. */
	void (*on_answer)(struct live_call *live, const struct answer *answer);
	enum status status;
	bool json;
};

/* Gives the gate a server of agc.yaml and, with opens, starts it. */
struct server *live_server_add(struct gate *gate, const char *name, bool opens,
			       struct error *error);
/* Runs the loop until it has listed its tools. Else NULL, and why, without secrets. */
const struct toolset *live_server_await(struct server *server, struct refusal *why);
/* Also waits for its servers to end. */
void live_gate_free(struct gate *gate);
/* Starts the server, and runs the loop until the answer or a signal comes. */
enum status live_call_run(struct invocation *invocation, const char *server,
			  struct live_call *live);

/* The operands TOOL [ARGS_JSON], and --agent. */
struct typed_call {
	char *server;
	struct call call;
	struct buf text;
};

#define AGENT_FLAG                                                                                 \
	{                                                                                          \
		"agent", "NAME", "call as this agent (default: default)"                           \
	}

MUST_CHECK bool typed_call_read(struct invocation *invocation, struct typed_call *typed);
void typed_call_free(struct typed_call *typed);

#endif

/*
 * agc as an MCP server toward one host, in either era. It turns requests into calls for the gate
 * and answers back into messages, and decides nothing.
 */
#ifndef PROXY_MCP_SESSION_H
#define PROXY_MCP_SESSION_H

#include "lib/rpc.h"
#include "policy/gate.h"

/* Where a session's messages go. */
struct outlet {
	/* One whole message is added to the buf, and then send is called. */
	struct buf *(*begin)(void *context);
	void (*send)(void *context);
	/* Every request has now been answered. */
	void (*on_idle)(void *context);
	void *context;
};

/* Starts the servers. Their configs, the agent's name and the outlet last as long as the gate. */
struct session *session_new(struct gate *gate, struct home *home, const char *agent,
			    const struct server_config *const *servers, size_t count,
			    const struct outlet *outlet);
/* Answers whatever is still open. Call it before gate_free, and session_free after. */
void session_end(struct session *session);
void session_free(struct session *session);

/* Arrival is as in struct call. */
void session_receive(struct session *session, const struct rpc_message *message, uint64_t arrival);
bool session_is_idle(const struct session *session);
/* Whether a server has yet to open its link, or to fail to. */
bool session_is_starting(const struct session *session);
/* Stops reading from the servers. */
void session_pause(struct session *session, bool paused);

#endif

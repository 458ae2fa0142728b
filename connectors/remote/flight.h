/* The inside of the HTTP transport, for the files beside this one. */
#ifndef CONNECTORS_REMOTE_FLIGHT_H
#define CONNECTORS_REMOTE_FLIGHT_H

#include <sys/queue.h>

#include "connectors/oauth/bearer.h"
#include "connectors/remote.h"
#include "connectors/remote/headers.h"
#include "lib/clock.h"
#include "lib/loop.h"
#include "lib/sse.h"

struct remote {
	struct transport base;
	const struct server_config *config;
	struct vault *vault;
	TAILQ_HEAD(, flight) flights; /* in the order in which they were sent */
	size_t requests, one_way;
	bool paused;

	enum mcp_revision revision; /* of the last message */
	char *session;
	bool session_is_lost;
	struct flight *barrier; /* notifications/initialized, for which all that follows waits */
	bool listener_sleeps;   /* it gave up, and is to be started again after the next success */
	struct refusal closing; /* has a code once the link is about to close */
	struct task close;
	struct refusal last_demand; /* for a credential; has a code until a request succeeds */
	struct buf useless_token;   /* what was stored, and did not help */
	bool awaits_token;          /* nothing was tried since, so another token is worth one try */
};

enum flight_kind {
	FLIGHT_REQUEST,
	FLIGHT_ONE_WAY,  /* a notification or a response */
	FLIGHT_LISTENER, /* the GET on which a legacy server speaks unasked */
};

/* A message and its reply, through as many HTTP requests as that takes. */
struct flight {
	struct remote *remote;
	enum flight_kind kind;
	int64_t id;
	enum mcp_revision revision;
	bool repeatable, is_opening;
	struct buf text; /* emptied once the server has taken it, so that it cannot go again */
	struct headers mirrored;
	TAILQ_ENTRY(flight) link;

	/* The present HTTP request. */
	struct bearer_request *bearer;
	struct buf token;
	struct buf passed_over; /* the stored token, where that did not help */
	struct headers sent;
	struct http_transfer *transfer;
	const struct http_response *response; /* once its head has come */
	bool is_stream, token_was_refused;
	int64_t departed_at;
	struct buf body;
	struct sse events;
	struct task timer;

	bool is_held;      /* behind the barrier */
	bool was_accepted; /* the server has begun a reply, so any further request is a GET */
	bool is_answered;
	unsigned setbacks; /* GETs in a row that came to nothing */
	bool is_delivering, has_ended;
};

/* flight.c */
/* With no message, the listener. */
struct flight *flight_new(struct remote *remote, const struct outgoing *message);
void flight_launch(struct flight *flight);
/* Frees it, with no callback. True if the message may have left. */
bool flight_end(struct flight *flight);

/* failure.c */
/* Of a request that is over and got no success. True if the server may have acted on it. */
bool failure_explain(const struct flight *flight, struct refusal *why);
bool failure_is_lost_session(const struct flight *flight);
/* Adds the JSON-RPC error that a refusal of the request amounts to, if it is to be read as one. */
void failure_add_reply(const struct flight *flight, struct buf *out);

/* transport.c */
void remote_pass_barrier(struct remote *remote);
void remote_note_success(struct remote *remote);
void remote_note_demand(struct remote *remote, const struct refusal *why, struct span tried,
			bool tell);
/* Takes no more messages, and closes the link once the requests that are out have had a moment. */
void remote_close(struct remote *remote, const struct refusal *why);

#endif

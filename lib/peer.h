/* What httpd.c and visit.c share. A peer is one connection. */
#ifndef LIB_PEER_H
#define LIB_PEER_H

#include <event2/http.h>
#include <sys/queue.h>

#include "lib/httpd.h"
#include "lib/loop.h"

struct httpd {
	struct evhttp *evhttp;
	struct evconnlistener *listener;
	struct strings hosts, origins;
	void (*on_visit)(void *context, struct visit *visit);
	void *context;

	struct peer **peers; /* by descriptor */
	size_t peer_room, peer_count, max_peers;
	TAILQ_HEAD(, peer) awaited; /* those that owe a request, the longest first */
	size_t max_body, incoming, outgoing;
	struct bufferevent **newcomers;
	size_t newcomer_count;
	struct task adopt, resume;
};

struct peer {
	struct httpd *httpd;
	struct evhttp_connection *connection;
	struct bufferevent *channel;
	int fd;
	size_t incoming;
	bool is_refused;      /* its request is too large, and is read only to be dropped */
	struct task deadline; /* ends the connection */
	struct visit *visit;
	int64_t awaited_since; /* or 0 */
	TAILQ_ENTRY(peer) link;
};

/* The peer's next request is due; and it has come whole. */
void peer_expect(struct peer *peer);
void peer_settle(struct peer *peer);
void peer_flush(struct peer *peer);
/* Tells it, behind evhttp's back, that its request is too large. */
void peer_refuse(struct peer *peer);

void visit_begin(struct peer *peer, struct evhttp_request *request);
/* Its connection is closing. */
void visit_lose(struct visit *visit);

#endif

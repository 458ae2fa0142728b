/* Listening, and the bounds on connections that evhttp lacks. Requests are in visit.c. */
#include "lib/httpd.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "lib/clock.h"
#include "lib/peer.h"

#define MAX_HEADER_BYTES (16 * KIB)
/* Of all requests that are still coming in, and so are not yet known to be anybody's. */
#define MAX_INCOMING_BYTES (256 * MIB)
/* Of all replies that are not yet taken. Past this, those that have stalled are dropped. */
#define MAX_OUTGOING_BYTES (256 * MIB)
/* Headers, and the lengths of chunks. */
#define MAX_FRAMING_BYTES (512 * KIB)
/* For a request to come whole, and for a reply to make progress. */
#define PATIENCE (30 * SECOND)
#define ACCEPT_PAUSE 100
/* What is left of that patience when a connection's place, or its memory, is needed. */
#define CROWDED_PATIENCE SECOND
/* Of requests that are sent before the last one is answered. */
#define MAX_PIPELINED_BYTES MIB

static void stop_awaiting(struct peer *peer)
{
	if (peer->awaited_since)
		TAILQ_REMOVE(&peer->httpd->awaited, peer, link);
	peer->awaited_since = 0;
}

void peer_expect(struct peer *peer)
{
	stop_awaiting(peer);
	peer->awaited_since = clock_steady();
	TAILQ_INSERT_TAIL(&peer->httpd->awaited, peer, link);
	task_after(&peer->deadline, PATIENCE);
}

void peer_settle(struct peer *peer)
{
	peer->httpd->incoming -= peer->incoming;
	peer->incoming = 0;
	stop_awaiting(peer);
	task_cancel(&peer->deadline);
}

static void on_overdue(void *context)
{
	evhttp_connection_free(((struct peer *)context)->connection);
}

/* So that requests that have stalled cannot keep out one that is coming. */
static struct peer *oldest_hoarder(struct peer *sender)
{
	struct peer *peer;

	TAILQ_FOREACH (peer, &sender->httpd->awaited, link)
		if (peer->incoming > MAX_HEADER_BYTES)
			return peer;
	return sender;
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *context)
{
	struct peer *peer = context;

	if (!change->n_added)
		return;
	if (!peer->is_refused && !peer->visit &&
	    peer->incoming + change->n_added > peer->httpd->max_body + MAX_FRAMING_BYTES)
		peer_refuse(peer);
	/* To close at once would reset the connection, and lose the refusal. */
	if (peer->is_refused) {
		evbuffer_drain(input, evbuffer_get_length(input));
		return;
	}
	if (!peer->incoming && !peer->visit)
		peer_expect(peer);
	peer->incoming += change->n_added;
	peer->httpd->incoming += change->n_added;
	if (peer->visit && peer->incoming > MAX_PIPELINED_BYTES)
		task_soon(&peer->deadline);
	else if (peer->httpd->incoming > MAX_INCOMING_BYTES && peer->incoming > MAX_HEADER_BYTES)
		task_soon(&oldest_hoarder(peer)->deadline);
}

static void set_patience(struct peer *peer)
{
	int64_t patience = peer->httpd->outgoing > MAX_OUTGOING_BYTES ? CROWDED_PATIENCE : PATIENCE;

	bufferevent_set_timeouts(peer->channel, NULL, &(struct timeval){patience / SECOND, 0});
}

static void count_outgoing(struct httpd *httpd, size_t added, size_t gone)
{
	bool was_crowded = httpd->outgoing > MAX_OUTGOING_BYTES;

	httpd->outgoing += added - gone;
	if (was_crowded != (httpd->outgoing > MAX_OUTGOING_BYTES))
		for (size_t fd = 0; fd < httpd->peer_room; fd++)
			if (httpd->peers[fd])
				set_patience(httpd->peers[fd]);
}

static void on_output(UNUSED struct evbuffer *output, const struct evbuffer_cb_info *change,
		      void *context)
{
	struct peer *peer = context;

	count_outgoing(peer->httpd, change->n_added, change->n_deleted);
	if (change->n_deleted && !peer->visit)
		peer_expect(peer);
}

static bool is_full(const struct httpd *httpd)
{
	return httpd->peer_count + httpd->newcomer_count >= httpd->max_peers;
}

static void resume_accepting(void *context)
{
	struct httpd *httpd = context;
	struct peer *idlest = TAILQ_FIRST(&httpd->awaited);

	if (is_full(httpd) && idlest && clock_steady() - idlest->awaited_since >= CROWDED_PATIENCE)
		evhttp_connection_free(idlest->connection);
	if (is_full(httpd))
		task_after(&httpd->resume, ACCEPT_PAUSE);
	else
		evconnlistener_enable(httpd->listener);
}

static void on_close(UNUSED struct evhttp_connection *connection, void *context)
{
	struct peer *peer = context;
	struct httpd *httpd = peer->httpd;

	if (peer->visit)
		visit_lose(peer->visit);
	evbuffer_remove_cb(bufferevent_get_input(peer->channel), on_input, peer);
	evbuffer_remove_cb(bufferevent_get_output(peer->channel), on_output, peer);
	peer_settle(peer);
	httpd->peers[peer->fd] = NULL;
	count_outgoing(httpd, 0, evbuffer_get_length(bufferevent_get_output(peer->channel)));
	free(peer);
	if (httpd->peer_count-- >= httpd->max_peers)
		task_soon(&httpd->resume);
}

static void adopt(struct httpd *httpd, struct bufferevent *channel,
		  struct evhttp_connection *connection)
{
	int fd = bufferevent_getfd(channel), on = 1;

	if (fd < 0 || (size_t)fd >= httpd->peer_room) {
		evhttp_connection_free(connection);
		return;
	}
	struct peer *peer = httpd->peers[fd] = xcalloc(1, sizeof(*peer));
	*peer = (struct peer){.httpd = httpd,
			      .connection = connection,
			      .channel = channel,
			      .fd = fd,
			      .deadline = {on_overdue, peer}};
	httpd->peer_count++;
	setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	set_patience(peer);
	evbuffer_add_cb(bufferevent_get_input(channel), on_input, peer);
	evbuffer_add_cb(bufferevent_get_output(channel), on_output, peer);
	evhttp_connection_set_closecb(connection, on_close, peer);
	peer_expect(peer);
}

/* evhttp names a connection only at its first request, but makes it its channel's argument at once.
 */
static void adopt_newcomers(void *context)
{
	struct httpd *httpd = context;

	for (size_t i = 0; i < httpd->newcomer_count; i++) {
		void *connection = NULL;
		bufferevent_getcb(httpd->newcomers[i], NULL, NULL, NULL, &connection);
		if (connection)
			adopt(httpd, httpd->newcomers[i], connection);
		bufferevent_decref(httpd->newcomers[i]);
	}
	httpd->newcomer_count = 0;
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
	struct httpd *httpd = context;
	struct bufferevent *channel = bufferevent_socket_new(base, -1, 0);

	bufferevent_incref(channel);
	*ARRAY_PUSH(httpd->newcomers, httpd->newcomer_count) = channel;
	task_soon(&httpd->adopt);
	if (is_full(httpd)) {
		evconnlistener_disable(httpd->listener);
		task_soon(&httpd->resume);
	}
	return channel;
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct httpd *httpd = context;
	struct bufferevent *channel =
		evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));

	visit_begin(httpd->peers[bufferevent_getfd(channel)], request);
}

/* Out of descriptors, accept would fail again at once. */
static struct httpd *accepting;

static void on_accept_error(struct evconnlistener *listener, UNUSED void *evhttp)
{
	evconnlistener_disable(listener);
	task_after(&accepting->resume, ACCEPT_PAUSE);
}

static bool parse_address(const char *text, struct sockaddr_storage *address, int *length,
			  struct error *error)
{
	const char *colon = strrchr(text, ':');
	bool bracketed = text[0] == '[' && colon && colon > text && colon[-1] == ']';
	AUTO_FREE char *host =
		colon ? span_dup((struct span){text + bracketed,
					       (size_t)(colon - text) - 2 * (size_t)bracketed})
		      : NULL;
	const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
				       .ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	int status = !host || !colon[1] || strtol(colon + 1, NULL, 10) > UINT16_MAX
			     ? EAI_NONAME
			     : getaddrinfo(strcmp(host, "localhost") == 0 ? "127.0.0.1" : host,
					   colon + 1, &hints, &found);

	if (status == EAI_MEMORY)
		fatal("out of memory");
	if (status != 0)
		return fail(error,
			    "cannot listen on \"%s\": give an address and a port, such as "
			    "127.0.0.1:8787",
			    text);
	memcpy(address, found->ai_addr, found->ai_addrlen);
	*length = (int)found->ai_addrlen;
	freeaddrinfo(found);
	return true;
}

static void add_name(struct httpd *httpd, const char *scheme, const char *host)
{
	strings_add(&httpd->hosts, xstrdup(host));
	strings_add(&httpd->origins, xasprintf("%s://%s", scheme, host));
}

static bool add_origin(struct httpd *httpd, const char *origin, struct error *error)
{
	bool is_secure = span_starts(span_of(origin), SPAN("https://"));
	const char *rest = is_secure || span_starts(span_of(origin), SPAN("http://"))
				   ? strstr(origin, "//") + 2
				   : "";
	size_t length = strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789.-:[]");

	if (length == 0 || (rest[length] && strcmp(rest + length, "/") != 0))
		return fail(error, "an origin is a scheme and a host in lower case, with no path: "
				   "https://agc.example.com");
	AUTO_FREE char *host = span_dup((struct span){rest, length});
	char *port = strrchr(host, ':');
	if (port && strcmp(port, is_secure ? ":443" : ":80") == 0)
		*port = '\0';
	add_name(httpd, is_secure ? "https" : "http", host);
	return true;
}

static bool name_itself(struct httpd *httpd, const char *origin, struct error *error)
{
	struct sockaddr_storage address;
	socklen_t length = sizeof(address);
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (getsockname(evconnlistener_get_fd(httpd->listener), (struct sockaddr *)&address,
			&length) != 0 ||
	    getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return fail_errno(error, "cannot tell where agc listens");
	AUTO_FREE char *own = xasprintf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
	AUTO_FREE char *local = xasprintf("localhost:%s", port),
		       *numeric = xasprintf("127.0.0.1:%s", port);
	bool is_loopback = strncmp(host, "127.", 4) == 0 || strcmp(host, "::1") == 0;

	add_name(httpd, "http", own);
	add_name(httpd, "http", local);
	add_name(httpd, "http", numeric);
	if (!is_loopback && !origin)
		return fail(error,
			    "%s is not loopback and has no TLS; put a proxy in front, and name it "
			    "with --origin",
			    own);
	return !origin || add_origin(httpd, origin, error);
}

/* Half of the descriptors are kept for servers, the ledger and the log. */
static void plan_descriptors(struct httpd *httpd)
{
	struct rlimit limit = {0};
	const rlim_t wanted = 8 * HTTPD_MAX_CONNECTIONS;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
	setrlimit(RLIMIT_NOFILE, &limit);
	httpd->peer_room = limit.rlim_cur;
	httpd->peers = xcalloc(httpd->peer_room, sizeof(struct peer *));
	httpd->max_peers = limit.rlim_cur / 2 < HTTPD_MAX_CONNECTIONS ? limit.rlim_cur / 2
								      : HTTPD_MAX_CONNECTIONS;
}

static bool start_listening(struct httpd *httpd, const char *listen, struct error *error)
{
	struct sockaddr_storage address;
	int length = 0;

	if (!parse_address(listen, &address, &length, error))
		return false;
	httpd->listener = evconnlistener_new_bind(loop_base(), NULL, NULL,
						  LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC |
							  LEV_OPT_REUSEABLE,
						  SOMAXCONN, (struct sockaddr *)&address, length);
	if (!httpd->listener)
		return fail_errno(error, "cannot listen on %s", listen);
	evhttp_bind_listener(httpd->evhttp, httpd->listener);
	accepting = httpd;
	evconnlistener_set_error_cb(httpd->listener, on_accept_error);
	return true;
}

struct httpd *httpd_new(const struct httpd_options *options, struct error *error)
{
	struct httpd *httpd = xcalloc(1, sizeof(*httpd));

	httpd->on_visit = options->on_visit;
	httpd->context = options->context;
	httpd->max_body = options->max_body;
	httpd->adopt = (struct task){adopt_newcomers, httpd, NULL};
	httpd->resume = (struct task){resume_accepting, httpd, NULL};
	TAILQ_INIT(&httpd->awaited);
	plan_descriptors(httpd);
	httpd->evhttp = evhttp_new(loop_base());
	evhttp_set_max_headers_size(httpd->evhttp, MAX_HEADER_BYTES);
	evhttp_set_allowed_methods(httpd->evhttp, UINT16_MAX);
	evhttp_set_default_content_type(httpd->evhttp, NULL);
	evhttp_set_bevcb(httpd->evhttp, on_connection, httpd);
	evhttp_set_gencb(httpd->evhttp, on_request, httpd);
	if (start_listening(httpd, options->listen, error) &&
	    name_itself(httpd, options->origin, error))
		return httpd;
	httpd_free(httpd);
	return NULL;
}

const char *httpd_url(const struct httpd *httpd)
{
	return httpd->origins.items[0];
}

void httpd_free(struct httpd *httpd)
{
	if (!httpd)
		return;
	adopt_newcomers(httpd);
	for (size_t fd = 0; fd < httpd->peer_room; fd++)
		if (httpd->peers[fd])
			peer_flush(httpd->peers[fd]);
	evhttp_free(httpd->evhttp);
	task_cancel(&httpd->adopt);
	task_cancel(&httpd->resume);
	strings_free(&httpd->hosts);
	strings_free(&httpd->origins);
	free(httpd->newcomers);
	free(httpd->peers);
	free(httpd);
}

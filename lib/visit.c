#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/keyvalq_struct.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/jspan.h"
#include "lib/peer.h"
#include "lib/url.h"

/* Proxies close a stream that is silent for a minute. */
#define HEARTBEAT (25 * SECOND)
#define MAX_BACKLOG (128 * MIB)
#define PROBLEM_TYPE "application/problem+json"
#define TOO_LARGE "The body is larger than the limit of %zu MiB."

struct visit {
	struct peer *peer;
	struct evhttp_request *request;
	struct event *hang_up;
	struct task heartbeat;
	bool is_streaming;
	void (*on_gone)(void *context);
	void *context;
};

static const char *title_of(int status)
{
	static const struct {
		int status;
		const char *title;
	} titles[] = {
		{200, "OK"},
		{202, "Accepted"},
		{204, "No Content"},
		{400, "Bad Request"},
		{401, "Unauthorized"},
		{403, "Forbidden"},
		{404, "Not Found"},
		{405, "Method Not Allowed"},
		{406, "Not Acceptable"},
		{409, "Conflict"},
		{410, "Gone"},
		{413, "Content Too Large"},
		{415, "Unsupported Media Type"},
		{422, "Unprocessable Content"},
		{429, "Too Many Requests"},
		{502, "Bad Gateway"},
		{503, "Service Unavailable"},
		{504, "Gateway Timeout"},
	};

	for (size_t i = 0; i < COUNT(titles); i++)
		if (titles[i].status == status)
			return titles[i].title;
	return "Internal Server Error";
}

const char *visit_method(const struct visit *visit)
{
	static const char *const names[] = {"GET", "POST", "HEAD", "PUT", "DELETE", "OPTIONS"};
	unsigned bit =
		(unsigned)__builtin_ctz(evhttp_request_get_command(visit->request) | 1U << 30);

	return bit < COUNT(names) ? names[bit] : "OTHER";
}

const char *visit_path(const struct visit *visit)
{
	return evhttp_uri_get_path(evhttp_request_get_evhttp_uri(visit->request)) ?: "";
}

bool visit_query(const struct visit *visit, const char *name, struct buf *value)
{
	return url_get_query(span_of(evhttp_request_get_uri(visit->request)), name, value);
}

const char *visit_header(const struct visit *visit, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(visit->request), name);
}

struct span visit_body(struct visit *visit)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(visit->request);
	size_t length = evbuffer_get_length(body);
	const char *bytes = length ? (const char *)evbuffer_pullup(body, -1) : "";

	return (struct span){bytes, length};
}

bool visit_has_type(const struct visit *visit, const char *type)
{
	const char *given = visit_header(visit, "Content-Type");

	return given && strncasecmp(given, type, strlen(type)) == 0 &&
	       strchr("; ", given[strlen(type)]);
}

void visit_add_header(struct visit *visit, const char *name, const char *value)
{
	if (strpbrk(value, "\r\n") ||
	    evhttp_add_header(evhttp_request_get_output_headers(visit->request), name, value) != 0)
		fatal("cannot add the header %s", name);
}

static void visit_free(struct visit *visit)
{
	visit->peer->visit = NULL;
	watch_free(&visit->hang_up);
	task_cancel(&visit->heartbeat);
	free(visit);
}

void visit_lose(struct visit *visit)
{
	struct evhttp_request *request = visit->request;

	if (visit->on_gone)
		visit->on_gone(visit->context);
	/* evhttp leaves a request that it has detached for its user to free. */
	if (!evhttp_request_get_connection(request))
		evhttp_request_free(request);
	visit_free(visit);
}

/* evhttp does not read while a reply is awaited, and so would not see the client leave. */
static void on_readable(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct visit *visit = context;
	struct evbuffer *input = bufferevent_get_input(visit->peer->channel);

	/* What comes early is kept for the next request, as the end may lie behind it. */
	evbuffer_unfreeze(input, 0);
	int count = evbuffer_read(input, fd, -1);
	bool is_gone = count == 0 || (count < 0 && errno != EAGAIN);
	evbuffer_freeze(input, 0);
	if (is_gone)
		evhttp_connection_free(visit->peer->connection);
}

/* Most replies come within moments, and are spared the cost of watching. */
static void watch_for_hang_up(void *context)
{
	struct visit *visit = context;

	visit->hang_up = watch_new(visit->peer->fd, EV_READ, on_readable, visit);
}

void visit_on_gone(struct visit *visit, void (*on_gone)(void *context), void *context)
{
	if (!visit->on_gone && !visit->is_streaming) {
		visit->heartbeat = (struct task){watch_for_hang_up, visit, NULL};
		task_after(&visit->heartbeat, 20);
	}
	visit->on_gone = on_gone;
	visit->context = context;
}

static void add_common_headers(struct visit *visit, const char *type)
{
	if (type)
		visit_add_header(visit, "Content-Type", type);
	visit_add_header(visit, "Cache-Control", "no-store");
	visit_add_header(visit, "X-Content-Type-Options", "nosniff");
}

static struct evhttp_request *finish(struct visit *visit)
{
	struct evhttp_request *request = visit->request;

	peer_expect(visit->peer);
	visit_free(visit);
	return request;
}

void visit_reply(struct visit *visit, int status, const char *type, struct span body)
{
	bool has_body = body.len && strcmp(visit_method(visit), "HEAD") != 0;

	add_common_headers(visit, type);
	if (has_body)
		evbuffer_add(evhttp_request_get_output_buffer(visit->request), body.ptr, body.len);
	evhttp_send_reply(finish(visit), status, title_of(status), NULL);
}

static void add_problem(struct buf *out, int status, const char *detail, struct span members)
{
	buf_printf(out, "{\"type\":\"about:blank\",\"title\":\"%s\",\"status\":%d",
		   title_of(status), status);
	jspan_add_text_member(out, "detail", detail);
	JSPAN_EACH (member, members)
		jspan_add_pair(out, member.key, member.value);
	buf_add_char(out, '}');
}

void visit_refuse(struct visit *visit, int status, struct span members, const char *format, ...)
{
	AUTO_BUF struct buf problem = {0};
	char detail[2 * KIB];
	va_list values;

	va_start(values, format);
	vsnprintf(detail, sizeof(detail), format, values);
	va_end(values);
	add_problem(&problem, status, detail, members);
	visit_reply(visit, status, PROBLEM_TYPE, buf_span(&problem));
}

void peer_refuse(struct peer *peer)
{
	AUTO_FREE char *detail = xasprintf(TOO_LARGE, peer->httpd->max_body / MIB);
	AUTO_BUF struct buf problem = {0};

	add_problem(&problem, 413, detail, NO_SPAN);
	evbuffer_add_printf(bufferevent_get_output(peer->channel),
			    "HTTP/1.1 413 %s\r\nContent-Type: " PROBLEM_TYPE
			    "\r\nContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
			    title_of(413), problem.len, buf_text(&problem));
	peer_flush(peer);
	peer->is_refused = true;
}

static void send_chunk(struct visit *visit, const char *lead, struct span text)
{
	struct evbuffer *chunk = evbuffer_new();

	evbuffer_add(chunk, lead, strlen(lead));
	evbuffer_add(chunk, text.ptr, text.len);
	evbuffer_add(chunk, "\n\n", 2);
	if (evbuffer_get_length(bufferevent_get_output(visit->peer->channel)) > MAX_BACKLOG)
		task_soon(&visit->peer->deadline);
	else
		evhttp_send_reply_chunk(visit->request, chunk);
	evbuffer_free(chunk);
	task_after(&visit->heartbeat, HEARTBEAT);
}

static void on_heartbeat(void *context)
{
	send_chunk(context, ":", SPAN(""));
}

void visit_send_event(struct visit *visit, struct span data)
{
	if (!visit->is_streaming) {
		visit->is_streaming = true;
		watch_free(&visit->hang_up);
		task_cancel(&visit->heartbeat);
		visit->heartbeat = (struct task){on_heartbeat, visit, NULL};
		add_common_headers(visit, "text/event-stream");
		visit_add_header(visit, "X-Accel-Buffering", "no");
		evhttp_send_reply_start(visit->request, 200, title_of(200));
	}
	send_chunk(visit, data.ptr ? "data: " : ":", data.ptr ? data : SPAN(""));
}

void visit_end_events(struct visit *visit)
{
	if (!visit->is_streaming)
		visit_send_event(visit, NO_SPAN);
	evhttp_send_reply_end(finish(visit));
}

void peer_flush(struct peer *peer)
{
	struct evbuffer *output = bufferevent_get_output(peer->channel);

	evbuffer_unfreeze(output, 1);
	evbuffer_write(output, peer->fd);
}

static bool is_list(const char *name)
{
	static const char *const lists[] = {"Accept",        "Accept-Encoding", "Accept-Language",
					    "Cache-Control", "Connection",      "Forwarded",
					    "Via",           "X-Forwarded-For", "baggage",
					    "tracestate"};

	for (size_t i = 0; i < COUNT(lists); i++)
		if (strcasecmp(name, lists[i]) == 0)
			return true;
	return false;
}

/* A proxy in front might go by the other one. */
static bool is_ambiguous(const struct visit *visit)
{
	const struct evkeyval *header = evhttp_request_get_input_headers(visit->request)->tqh_first;

	for (size_t count = 1; header; header = header->next.tqe_next, count++)
		if (count > 100 ||
		    (visit_header(visit, header->key) != header->value && !is_list(header->key)))
			return true;
	return visit_header(visit, "Content-Length") && visit_header(visit, "Transfer-Encoding");
}

static bool is_among(const struct strings *names, const char *name)
{
	for (size_t i = 0; name && i < names->count; i++)
		if (strcasecmp(names->items[i], name) == 0)
			return true;
	return false;
}

void visit_begin(struct peer *peer, struct evhttp_request *request)
{
	struct visit *visit = peer->visit = xcalloc(1, sizeof(*visit));
	const struct httpd *httpd = peer->httpd;

	*visit = (struct visit){.peer = peer, .request = request};
	peer_settle(peer);
	const char *origin = visit_header(visit, "Origin");
	if (is_ambiguous(visit) || evhttp_request_get_uri(request)[0] != '/') {
		visit_add_header(visit, "Connection", "close");
		visit_refuse(visit, 400, NO_SPAN,
			     "A header is repeated, there are over 100, or the target is no path.");
	} else if (evbuffer_get_length(evhttp_request_get_input_buffer(request)) >
		   httpd->max_body) {
		visit_refuse(visit, 413, NO_SPAN, TOO_LARGE, httpd->max_body / MIB);
	} else if (!is_among(&httpd->hosts, visit_header(visit, "Host"))) {
		visit_refuse(visit, 403, NO_SPAN,
			     "The Host header does not name this server; behind a proxy, start it "
			     "with --origin.");
	} else if (origin && !is_among(&httpd->origins, origin)) {
		visit_refuse(visit, 403, NO_SPAN, "Requests from that Origin are not taken.");
	} else {
		httpd->on_visit(httpd->context, visit);
	}
}

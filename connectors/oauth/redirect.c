#include "connectors/oauth/redirect.h"

#include <event2/buffer.h>
#include <event2/http.h>
#include <netinet/in.h>
#include <sodium.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/loop.h"
#include "lib/url.h"

#define PATH "/callback"
#define MAX_REQUEST (64 * KIB)
#define REQUEST_SECONDS 10

/* The state of one wait. */
struct wait {
	struct redirect *redirect;
	struct task end;
	bool is_over;
};

void redirect_free(struct redirect *redirect)
{
	if (redirect->http)
		evhttp_free(redirect->http);
	free(redirect->uri);
	free(redirect->target);
	*redirect = (struct redirect){0};
}

static void reply(struct evhttp_request *request, int status, const char *text)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", "text/plain; charset=utf-8");
	evhttp_add_header(headers, "Cache-Control", "no-store");
	evhttp_add_header(headers, "Connection", "close");
	evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
	evhttp_send_reply(request, status, NULL, NULL);
}

static void on_end(void *context)
{
	((struct wait *)context)->is_over = true;
}

static void on_replied(UNUSED struct evhttp_request *request, void *context)
{
	on_end(context);
}

static void on_request(struct evhttp_request *request, void *context)
{
	struct wait *wait = context;
	struct redirect *redirect = wait->redirect;
	const char *target = evhttp_request_get_uri(request);
	AUTO_BUF struct buf state = {0};

	url_get_query(span_of(target), "state", &state);
	if (redirect->target || state.len != strlen(redirect->state) ||
	    sodium_memcmp(state.data, redirect->state, state.len) != 0) {
		reply(request, HTTP_BADREQUEST, "This is not the sign-in that agcctl waits for.\n");
		return;
	}
	redirect->target = xstrdup(target);
	evhttp_request_set_on_complete_cb(request, on_replied, wait);
	/* In case the browser does not stay for the page. */
	task_after(&wait->end, SECOND);
	reply(request, HTTP_OK, "agcctl has the answer. Close this page and see the terminal.\n");
}

bool redirect_listen(struct redirect *redirect, uint16_t port, struct error *error)
{
	struct sockaddr_in address = {0};
	socklen_t size = sizeof(address);

	if (!(redirect->http = evhttp_new(loop_base())))
		fatal("out of memory");
	evhttp_set_allowed_methods(redirect->http, EVHTTP_REQ_GET);
	evhttp_set_max_headers_size(redirect->http, MAX_REQUEST);
	evhttp_set_max_body_size(redirect->http, 0);
	evhttp_set_timeout(redirect->http, REQUEST_SECONDS);
	struct evhttp_bound_socket *bound =
		evhttp_bind_socket_with_handle(redirect->http, "127.0.0.1", port);
	if (!bound ||
	    getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&address, &size) != 0)
		return fail_errno(error, "cannot listen on 127.0.0.1:%u", port);
	redirect->uri = xasprintf("http://127.0.0.1:%u" PATH, ntohs(address.sin_port));
	return true;
}

bool redirect_await(struct redirect *redirect, const char *state, int64_t patience,
		    struct error *error)
{
	struct wait wait = {redirect, {on_end, &wait, NULL}, false};

	redirect->state = state;
	evhttp_set_cb(redirect->http, PATH, on_request, &wait);
	task_after(&wait.end, patience);
	while (!wait.is_over && event_base_loop(loop_base(), EVLOOP_ONCE) == 0)
		continue;
	task_cancel(&wait.end);
	evhttp_free(take(&redirect->http));
	return redirect->target ||
	       fail(error, "no browser came back within %s", duration_text(patience).text);
}

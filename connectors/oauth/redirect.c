#include "connectors/oauth/redirect.h"

#include <sodium.h>
#include <stdlib.h>

#include "lib/clock.h"
#include "lib/httpd.h"
#include "lib/loop.h"

#define PATH "/callback"
#define PLAIN_TEXT "text/plain; charset=utf-8"

void redirect_free(struct redirect *redirect)
{
	httpd_free(redirect->httpd);
	free(redirect->uri);
	buf_free(&redirect->code);
	buf_free(&redirect->issuer);
	buf_free(&redirect->error);
	buf_free(&redirect->description);
}

static bool is_awaited(const struct redirect *redirect, const struct visit *visit)
{
	AUTO_BUF struct buf state = {0};

	return redirect->state && !redirect->is_answered && strcmp(visit_path(visit), PATH) == 0 &&
	       visit_query(visit, "state", &state) && state.len == strlen(redirect->state) &&
	       sodium_memcmp(state.data, redirect->state, state.len) == 0;
}

static void on_visit(void *context, struct visit *visit)
{
	struct redirect *redirect = context;

	if (!is_awaited(redirect, visit)) {
		visit_reply(visit, 400, PLAIN_TEXT,
			    SPAN("This is not the sign-in that agcctl waits for.\n"));
		return;
	}
	redirect->is_answered = true;
	redirect->has_issuer = visit_query(visit, "iss", &redirect->issuer);
	visit_query(visit, "code", &redirect->code);
	visit_query(visit, "error", &redirect->error);
	visit_query(visit, "error_description", &redirect->description);
	visit_reply(visit, 200, PLAIN_TEXT,
		    SPAN("agcctl has the answer. Close this page and see the terminal.\n"));
	loop_stop();
}

bool redirect_listen(struct redirect *redirect, uint16_t port, struct error *error)
{
	AUTO_FREE char *address = xasprintf("127.0.0.1:%u", port);

	redirect->httpd = httpd_new(&(struct httpd_options){.listen = address,
							    .on_visit = on_visit,
							    .context = redirect},
				    error);
	if (redirect->httpd)
		redirect->uri = xasprintf("%s" PATH, httpd_url(redirect->httpd));
	return redirect->httpd;
}

static void on_deadline(UNUSED void *context)
{
	loop_stop();
}

bool redirect_await(struct redirect *redirect, const char *state, int64_t patience,
		    struct error *error)
{
	struct task deadline = {.run = on_deadline};

	redirect->state = state;
	task_after(&deadline, patience);
	loop_run();
	task_cancel(&deadline);
	httpd_free(take(&redirect->httpd));
	return redirect->is_answered ||
	       fail(error, "no browser came back within %s", duration_text(patience).text);
}

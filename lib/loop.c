#include "lib/loop.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

static struct event_base *base;
static bool was_signalled, watches_stdin;

void loop_expect_stdin(void)
{
	watches_stdin = true;
}

/* epoll is quicker than poll, but refuses files and /dev/null, and stdin may be one. */
static int needed_features(void)
{
	struct stat input;

	if (!watches_stdin)
		return 0;
	return fstat(STDIN_FILENO, &input) == 0 &&
			       (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode))
		       ? 0
		       : EV_FEATURE_FDS;
}

struct event_base *loop_base(void)
{
	if (base)
		return base;
	struct event_config *config = event_config_new();
	if (config && event_config_require_features(config, needed_features()) == 0 &&
	    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV) == 0)
		base = event_base_new_with_config(config);
	if (!base)
		fatal("cannot start the event loop");
	event_config_free(config);
	return base;
}

void loop_run(void)
{
	if (event_base_dispatch(loop_base()) < 0)
		fatal("the event loop failed");
}

void loop_stop(void)
{
	event_base_loopexit(loop_base(), NULL);
}

void loop_await(const size_t *open)
{
	while (*open && event_base_loop(loop_base(), EVLOOP_ONCE) == 0)
		continue;
}

static void on_signal(UNUSED evutil_socket_t number, UNUSED short what, UNUSED void *context)
{
	was_signalled = true;
	loop_stop();
}

void loop_catch_signals(bool caught)
{
	static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
	static struct event *watches[COUNT(signals)];

	for (size_t i = 0; i < COUNT(signals); i++) {
		struct sigaction old;

		watch_free(&watches[i]);
		sigaction(signals[i], NULL, &old);
		if (caught && !(signals[i] == SIGHUP && old.sa_handler == SIG_IGN))
			watches[i] = watch_new(signals[i], EV_SIGNAL, on_signal, NULL);
	}
}

bool loop_was_signalled(void)
{
	return was_signalled;
}

static void on_task(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct task *task = context;

	task->run(task->context);
}

static struct event *event_of(struct task *task)
{
	if (!task->event && !(task->event = evtimer_new(loop_base(), on_task, task)))
		fatal("out of memory");
	return task->event;
}

void task_after(struct task *task, int64_t delay)
{
	struct timeval wait = {delay / 1000, delay % 1000 * 1000};

	if (evtimer_add(event_of(task), delay > 0 ? &wait : &(struct timeval){0}) != 0)
		fatal("out of memory");
}

void task_soon(struct task *task)
{
	event_active(event_of(task), EV_TIMEOUT, 0);
}

bool task_is_due(const struct task *task)
{
	return task->event && evtimer_pending(task->event, NULL);
}

void task_cancel(struct task *task)
{
	watch_free(&task->event);
}

struct event *watch_new(int fd, short what, event_callback_fn callback, void *context)
{
	struct event *watch =
		event_new(loop_base(), fd, (short)(what | EV_PERSIST), callback, context);

	if (!watch || event_add(watch, NULL) != 0)
		fatal("out of memory");
	return watch;
}

void watch_free(struct event **watch)
{
	if (*watch)
		event_free(take(watch));
}

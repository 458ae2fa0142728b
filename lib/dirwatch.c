#include "lib/dirwatch.h"

#include <libgen.h>
#include <stdalign.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "lib/loop.h"

struct dirwatch {
	int fd;
	struct event *readable;
	struct strings names;
	void (*on_change)(void *context);
	void *context;
};

static void on_readable(evutil_socket_t fd, UNUSED short what, void *context)
{
	alignas(struct inotify_event) char events[4 * KIB];
	struct dirwatch *watch = context;
	ssize_t length = read(fd, events, sizeof(events));
	bool changed = false;

	for (ssize_t at = 0; at < length;) {
		const struct inotify_event *event = (const void *)(events + at);
		changed |= event->len && strings_have(&watch->names, event->name);
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	if (changed)
		watch->on_change(watch->context);
}

struct dirwatch *dirwatch_new(void (*on_change)(void *context), void *context)
{
	struct dirwatch *watch = xcalloc(1, sizeof(*watch));

	watch->on_change = on_change;
	watch->context = context;
	watch->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (watch->fd >= 0)
		watch->readable = watch_new(watch->fd, EV_READ, on_readable, watch);
	return watch;
}

/* Editors replace files, so it is the directory that is watched. */
void dirwatch_add(struct dirwatch *watch, const char *path)
{
	AUTO_FREE char *directory = xstrdup(path), *name = xstrdup(path);

	inotify_add_watch(watch->fd, dirname(directory), IN_CLOSE_WRITE | IN_MOVED_TO | IN_DELETE);
	strings_add(&watch->names, xstrdup(basename(name)));
}

void dirwatch_free(struct dirwatch *watch)
{
	if (!watch)
		return;
	watch_free(&watch->readable);
	close_pointee(&watch->fd);
	strings_free(&watch->names);
	free(watch);
}

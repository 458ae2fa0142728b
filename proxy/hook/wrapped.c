/* A call to a server that agc wraps passes the hook too, but is asked about and logged once. */
#include "lib/jspan.h"
#include "proxy/hook/event.h"

static char *presence_name(const char *agent, struct span server)
{
	return xasprintf("serves %s %.*s", agent, SPAN_ARGS(server));
}

void hook_spare(struct home *home, const char *agent, const char *server)
{
	AUTO_FREE char *name = presence_name(agent, span_of(server));

	if (!presence_claim(home, name, false))
		notice("hooks cannot be told that %s is wrapped, so they will judge its calls too",
		       server);
}

static bool is_served(struct span server, const struct home *home,
		      const struct hook_options *options)
{
	AUTO_FREE char *name = presence_name(options->agent, server), *text = span_dup(server);

	return strings_have(options->skipped, text) || presence_check(home, name);
}

/* Cursor tells the server's command line, and not its name. */
static bool starts_agc(struct span command)
{
	AUTO_FREE char *line = jspan_dup(command);

	if (!line)
		return false;
	line[strcspn(line, " ")] = '\0';
	return strcmp(strrchr(line, '/') ? strrchr(line, '/') + 1 : line, "agc") == 0;
}

bool hook_event_is_wrapped(const struct hook_event *event, const struct home *home,
			   const struct hook_options *options)
{
	const char *tool = event->tool, *end;

	if (event->server)
		return is_served(span_of(event->server), home, options);
	if (jspan_is(jspan_get(event->whole, "hook_event_name"), "beforeMCPExecution"))
		return starts_agc(jspan_get(event->whole, "command"));
	if (span_starts(span_of(tool), SPAN("mcp__")) &&
	    (end = strstr(tool += strlen("mcp__"), "__")))
		return is_served((struct span){tool, (size_t)(end - tool)}, home, options);
	for (end = tool; event->host == HOST_OPENCODE && (end = strchr(end + 1, '_'));)
		if (is_served((struct span){tool, (size_t)(end - tool)}, home, options))
			return true;
	return false;
}

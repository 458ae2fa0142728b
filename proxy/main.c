/* Reads the command line, and hands over to a way in. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "connectors/guardian/client.h"
#include "connectors/remote.h"
#include "lib/child.h"
#include "lib/loop.h"
#include "lib/process.h"
#include "lib/text.h"
#include "proxy/gateway/serve.h"

#include "proxy/hook/hook.h"
#include "proxy/naming.h"
#include "proxy/stdio.h"

#define EXIT_BROKEN 2
#define DEFAULT_ADDRESS "127.0.0.1:8787"

static const char usage[] =
	"Usage: agc [OPTION]... -- COMMAND...   wrap one MCP server\n"
	"       agc [OPTION]... --url URL       wrap a remote one\n"
	"       agc [OPTION]...                 serve the servers in agc.yaml\n"
	"       agc serve [OPTION]...           serve them over HTTP, to agents with tokens\n"
	"       agc hook HOST [OPTION]...       judge one call of a host's own tools\n"
	"\n"
	"Speaks MCP on stdin and stdout, and lets a call through only if the policy\n"
	"allows it or a person approves it with agcctl.\n"
	"\n"
	"Options:\n"
	"  --agent NAME    who is calling (default: default)\n"
	"  --name SERVER   the wrapped server's name in rules (default: its program's)\n"
	"  --project       a project chose the server, so it gets no secrets of that name\n"
	"  --server NAME   serve only this server from agc.yaml; may be repeated\n"
	"  --skip NAME     in a hook, pass over the host's server of this name; likewise\n"
	"  --home DIR      use this home, not ~/.agc\n"
	"  --config FILE   use this policy, not agc.yaml in the home\n"
	"  --listen ADDR:PORT  where agc serve listens (default: " DEFAULT_ADDRESS ")\n"
	"  --origin URL    what its clients call it, behind a TLS proxy\n"
	"  --help, --version\n"
	"\n"
	"See the manual pages agc(1), agcctl(1), agc.yaml(5), agc-gateway(7), agc-hooks(7).\n";

struct options {
	const char *agent, *name, *url, *home, *config, *listen, *origin;
	const char *host; /* of a hook; empty until it is named */
	bool is_gateway, is_from_project;
	struct strings servers, skipped;
	char **command;
};

struct lineup {
	const struct server_config **servers;
	size_t count;
	struct server_config wrapped; /* borrows all but its name */
};

static bool check_options(const struct options *options, struct error *error)
{
	bool wraps = options->command || options->url;

	if (options->is_gateway &&
	    (wraps || options->name || options->agent || options->servers.count))
		return fail(
			error,
			"agc serve takes its servers from agc.yaml, and each agent from its token");
	if (options->host && (wraps || options->name || options->servers.count))
		return fail(error, "agc hook runs no server");
	if (!options->host && options->skipped.count)
		return fail(error, "--skip is for: agc hook");
	if (!options->is_gateway && (options->listen || options->origin))
		return fail(error, "--listen and --origin are for: agc serve");
	if (options->command && options->url)
		return fail(error, "give a command or --url, not both");
	if (wraps && options->servers.count)
		return fail(
			error,
			"--server names a server in agc.yaml; to name a wrapped one, use --name");
	if (options->name && !wraps)
		return fail(
			error,
			"--name needs a command or --url; for a server in agc.yaml, use --server");
	if (span_is(span_of(options->name), HOST_SERVER))
		return fail(error, "the name host is reserved for a host's own tools");
	return (!options->agent || name_check("agent", options->agent, error)) &&
	       (!options->url || url_check("--url", options->url, error)) &&
	       (!options->name || name_check("server", options->name, error));
}

static bool take_verb(const char *word, struct options *options, struct error *error)
{
	bool is_first = !options->is_gateway && !options->host;

	if (options->host && !options->host[0])
		options->host = word;
	else if (is_first && strcmp(word, "hook") == 0)
		options->host = "";
	else if (is_first && strcmp(word, "serve") == 0)
		options->is_gateway = true;
	else
		return fail(error, "put -- before the server's command: agc -- %s", word);
	return true;
}

/* getopt has said what is wrong with the word. */
static bool suggest_option(const struct option *known, const char *word, struct error *error)
{
	AUTO(strings_free) struct strings names = {0};
	struct span typed = span_skip((struct span){word, strcspn(word, "=")}, strspn(word, "-"));

	for (; known->name; known++)
		strings_add(&names, xstrdup(known->name));
	const char *nearest = text_nearest(typed, (const char *const *)names.items);
	return nearest && !optopt && !span_is(typed, nearest)
		       ? fail(error, "did you mean --%s?", nearest)
		       : fail(error, "see agc --help");
}

static bool read_options(int argc, char **argv, struct options *options, struct error *error)
{
	static const struct option known[] = {
		{"agent", required_argument, NULL, 0},
		{"name", required_argument, NULL, 0},
		{"url", required_argument, NULL, 0},
		{"home", required_argument, NULL, 0},
		{"config", required_argument, NULL, 0},
		{"listen", required_argument, NULL, 0},
		{"origin", required_argument, NULL, 0},
		{"server", required_argument, NULL, 's'},
		{"skip", required_argument, NULL, 'k'},
		{"help", no_argument, NULL, 'h'},
		{"version", no_argument, NULL, 'V'},
		{"project", no_argument, NULL, 'p'},
		{0},
	};
	const char **texts[] = {&options->agent,  &options->name,   &options->url,   &options->home,
				&options->config, &options->listen, &options->origin};
	int option, index = 0;

	while (!options->command && optind < argc) {
		option = getopt_long(argc, argv, "+h", known, &index);
		if (option == -1 && optind > 1 && strcmp(argv[optind - 1], "--") == 0)
			options->command = argv + optind;
		else if (option == -1 && !take_verb(argv[optind++], options, error))
			return false;
		else if (option == 0)
			*texts[index] = optarg;
		else if (option == 's' && !strings_have(&options->servers, optarg))
			strings_add(&options->servers, xstrdup(optarg));
		else if (option == 'p')
			options->is_from_project = true;
		else if (option == 'k')
			strings_add(&options->skipped, xstrdup(optarg));
		else if (option == 'h' || option == 'V')
			exit(fputs(option == 'h' ? usage : "agc " PACKAGE_VERSION "\n", stdout) ==
			     EOF);
		else if (option != 's' && option != -1)
			return suggest_option(known, argv[optind - 1], error);
	}

	return (!options->command || *options->command ||
		fail(error, "a command must follow --")) &&
	       check_options(options, error);
}

/* A name with no entry gets no sandbox, so it must not look like a slip for one that has. */
static bool check_not_mistyped(const struct policy *policy, const char *name, char **command,
			       struct error *error)
{
	for (size_t i = 0; i < policy->server_count && !policy_server(policy, name)->name; i++) {
		const struct server_config *meant = &policy->servers[i];
		AUTO_FREE char *usual = meant->sandbox_line ? name_from_command(command) : NULL;

		if (usual &&
		    (strcmp(usual, meant->name) == 0 ||
		     text_nearest(span_of(name), (const char *const[]){meant->name, NULL})))
			return fail(error,
				    "%s:%u: the sandbox for %s would not confine %s; give --name "
				    "%s, or add \"%s: {}\" under servers if it is another",
				    policy->path, meant->sandbox_line, meant->name, name,
				    meant->name, name);
	}
	return true;
}

static bool line_up_wrapped(const struct options *options, const struct policy *policy,
			    struct lineup *lineup, struct error *error)
{
	char *name = options->name  ? xstrdup(options->name)
		     : options->url ? name_from_url(options->url)
				    : name_from_command(options->command);
	struct server_config *wrapped = &lineup->wrapped;

	*wrapped = *policy_server(policy, name);
	wrapped->name = name;
	if (wrapped->kind == SERVER_GITHUB || wrapped->kind == SERVER_DRIVE)
		return fail(
			error,
			"%s is a built-in connector in %s; give the wrapped server another --name",
			name, policy->path);
	if (options->command && !check_not_mistyped(policy, name, options->command, error))
		return false;
	if (options->url && wrapped->sandbox_line)
		return fail(error, "%s:%u: %s has a sandbox, which cannot confine a remote server",
			    policy->path, wrapped->sandbox_line, name);
	/* The entry's secrets are for the server that it describes, not for any that takes its
	 * name. */
	if ((wrapped->kind != SERVER_SETTINGS || options->is_from_project) &&
	    !(options->url && span_is(span_of(wrapped->url), options->url)))
		wrapped->env = wrapped->headers = (struct settings){0};
	wrapped->kind = options->url ? SERVER_URL : SERVER_COMMAND;
	wrapped->url = (char *)options->url;
	wrapped->inherits_env = true;
	wrapped->command = (struct strings){.items = options->command};
	while (options->command && options->command[wrapped->command.count])
		wrapped->command.count++;
	*ARRAY_PUSH(lineup->servers, lineup->count) = wrapped;
	return true;
}

static bool line_up_configured(const struct options *options, const struct live *live,
			       struct lineup *lineup, struct error *error)
{
	const struct policy *policy = live->policy;

	for (size_t i = 0; i < options->servers.count; i++) {
		const struct server_config *server =
			live_server(live, options->servers.items[i], error);
		if (!server)
			return false;
		*ARRAY_PUSH(lineup->servers, lineup->count) = server;
	}
	if (options->servers.count == 0)
		lineup->servers = policy_startable(policy, &lineup->count);
	if (lineup->count == 0 && live->edited && live->edited->server_count)
		return fail(error, "the servers in %s await: agcctl apply", live->path);
	return lineup->count ||
	       fail(error, "%s has no servers; add one, or wrap one: agc -- COMMAND", live->path);
}

/* Frees the gate. */
static bool serve_stdio(const struct options *options, struct gate *gate, struct home *home,
			struct error *error)
{
	const struct live *live = gate_policy(gate);
	const char *agent = options->agent ?: "default";
	struct lineup lineup = {0};
	struct refusal why;

	bool ready = options->command || options->url
			     ? line_up_wrapped(options, live->policy, &lineup, error)
			     : line_up_configured(options, live, &lineup, error);
	if (ready && !live_admit(live, &(struct question){.agent = agent}, &why))
		notice("%s", why.detail);
	for (size_t i = 0; ready && i < lineup.count; i++)
		hook_spare(home, agent, lineup.servers[i]->name);
	if (ready)
		ready = stdio_serve(gate, home, agent, lineup.servers, lineup.count, error);
	else
		gate_free(gate);
	free(lineup.servers);
	free(lineup.wrapped.name);
	return ready;
}

static bool serve(const struct options *options, struct home *home, struct error *error)
{
	if (!options->is_gateway && !options->host)
		loop_expect_stdin();
	AUTO_FREE char *config = home_config_path(home, options->config);
	struct gate *gate = gate_new(home, config, POLICY_IN_FORCE, error);

	if (!gate)
		return false;
	gate_add_guardian(gate, guardian_client_new());
	if (!options->is_gateway && !options->host)
		return serve_stdio(options, gate, home, error);
	const struct hook_options hook = {options->host, options->agent ?: "default",
					  &options->skipped};
	bool served = options->host ? hook_run(gate, home, &hook, error)
				    : gateway_serve(gate, home, options->listen ?: DEFAULT_ADDRESS,
						    options->origin, error);
	gate_free(gate);
	return served;
}

int main(int argc, char **argv)
{
	struct options options = {0};
	struct home *home = NULL;
	struct error error;

	process_prepare();
	bool served = read_options(argc, argv, &options, &error) &&
		      (!options.host || hook_prepare(options.host, &error)) &&
		      (home = home_open(options.home, true, &error)) &&
		      serve(&options, home, &error);
	if (!served)
		notice("%s", error.text);
	guardian_clients_await();
	remotes_await();
	children_await();
	home_free(home);
	strings_free(&options.servers);
	strings_free(&options.skipped);
	return served ? EXIT_SUCCESS : EXIT_BROKEN;
}

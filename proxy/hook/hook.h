/* One event from a host's hook: a call of its own tool, or the result of one. */
#ifndef PROXY_HOOK_HOOK_H
#define PROXY_HOOK_HOOK_H

#include "policy/gate.h"

struct hook_options {
	const char *host, *agent;
	const struct strings *skipped; /* the host's names for servers that agc wraps */
};

/* Call it first: from now on, whatever goes wrong blocks the host's call. */
MUST_CHECK bool hook_prepare(const char *host, struct error *error);
/* Reads the event from stdin, and answers on stdout. After false the caller must exit 2. */
MUST_CHECK bool hook_run(struct gate *gate, struct home *home, const struct hook_options *options,
			 struct error *error);

/* Lets hooks know, while this process lives, that they need not judge this server's calls. */
void hook_spare(struct home *home, const char *agent, const char *server);

#endif

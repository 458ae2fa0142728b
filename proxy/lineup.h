/* The servers that a sidecar runs: the one that it wraps, or those from agc.yaml. */
#ifndef PROXY_LINEUP_H
#define PROXY_LINEUP_H

#include "policy/live.h"
#include "proxy/options.h"

struct lineup {
	const struct server_config **servers;
	size_t count;
	struct server_config wrapped; /* borrows all but its name */
};

MUST_CHECK bool lineup_make(struct lineup *lineup, const struct options *options,
			    const struct live *live, struct error *error);
void lineup_free(struct lineup *lineup);

#endif

/* Where a URL leads, and whether a server may send agc or a browser there. */
#ifndef CONNECTORS_OAUTH_PLACE_H
#define CONNECTORS_OAUTH_PLACE_H

#include "lib/buf.h"

struct place {
	char *origin; /* in lower case, without a default port */
	char *host;
	char *path; /* without a slash at its end, so it may be empty */
	bool is_loopback;
	bool is_named; /* by a name that is not this machine's, rather than by an address */
};

#define AUTO_PLACE AUTO(place_free)
void place_free(struct place *place);

/* False unless url is https, or http to loopback, with no user and no fragment. */
MUST_CHECK bool place_parse(const char *url, struct place *place);
/*
 * For a URL, which may be NULL, that the server at home gave as what. A server elsewhere must not
 * reach through agc into this machine, or at the bare addresses of its network.
 */
MUST_CHECK bool place_check(const struct place *home, const char *url, const char *what,
			    struct error *error);
/* Whether inner has outer's origin, and its path or one below it. */
bool place_contains(const struct place *outer, const struct place *inner);

#endif

/* Servers as they were last seen, so that a call can be judged without starting anything. */
#ifndef AGCCTL_OFFLINE_H
#define AGCCTL_OFFLINE_H

#include "policy/gate.h"
#include "policy/server.h"

/* The gate's server of that name, added if need be. One that was never pinned has no tools. */
struct server *offline_server(struct gate *gate, struct home *home, const char *name,
			      struct error *error);
/* Whether agc knows its tools: it is built in, or was pinned. */
bool offline_is_known(const struct server *server);

#endif

/* The way in for a host that has launched agc. */
#ifndef PROXY_STDIO_H
#define PROXY_STDIO_H

#include "policy/gate.h"

/* Serves until the host is done or a signal comes. Frees the gate. */
bool stdio_serve(struct gate *gate, struct home *home, const char *agent,
		 const struct server_config *const *servers, size_t count, struct error *error);

#endif

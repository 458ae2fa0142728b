/* Servers as they were last seen, so that a call can be judged without starting anything. */
#ifndef AGCCTL_OFFLINE_H
#define AGCCTL_OFFLINE_H

#include "policy/gate.h"
#include "policy/server.h"

/* A tool to go by if the server has never been pinned. */
struct assumption {
	const char *tool;
	bool read_only, open_world;
	bool overrides; /* go by it even if there is a pin */
};

/* Adds the server to the gate. The assumption may be NULL. Sets assumed if it was used. */
struct server *offline_server(struct gate *gate, struct home *home, const char *name,
			      const struct assumption *assumption, bool *assumed,
			      struct error *error);

#endif

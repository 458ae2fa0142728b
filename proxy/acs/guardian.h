/* The way in for agents that run their own tools: a Guardian of the Agent Control Standard. */
#ifndef PROXY_ACS_GUARDIAN_H
#define PROXY_ACS_GUARDIAN_H

#include "lib/httpd.h"
#include "policy/gate.h"

/* Takes over the body's bytes, and replies to the visit at once or later. */
void guardian_take(struct gate *gate, struct home *home, struct visit *visit, struct buf *body);

#endif

/* Tells one listener of each credential that this process handles, to keep it from agents. */
#ifndef LIB_SECRET_H
#define LIB_SECRET_H

#include "lib/buf.h"

void secrets_observe(void (*on_secret)(void *context, struct span secret), void *context);
void secret_seen(struct span secret);

#endif

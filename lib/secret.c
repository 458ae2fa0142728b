#include "lib/secret.h"

static void (*listener)(void *context, struct span secret);
static void *listener_context;

void secrets_observe(void (*on_secret)(void *context, struct span secret), void *context)
{
	listener = on_secret;
	listener_context = context;
}

void secret_seen(struct span secret)
{
	if (listener)
		listener(listener_context, secret);
}

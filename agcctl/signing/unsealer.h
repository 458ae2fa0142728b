/* Opens sealed arguments for a command, and asks for the passphrase when that is first needed. */
#ifndef AGCCTL_SIGNING_UNSEALER_H
#define AGCCTL_SIGNING_UNSEALER_H

#include "agcctl/signing/signer.h"

/* Start it with only the invocation set. */
struct unsealer {
	struct invocation *invocation;
	enum status status; /* why it could not be unlocked */
	struct opener *openers;
	struct buf opened;
};

#define AUTO_UNSEALER AUTO(unsealer_free)
void unsealer_free(struct unsealer *unsealer);

MUST_CHECK bool unsealer_unlock(struct unsealer *unsealer);
/* Once unlocked: the JSON in a record's member "sealed", until the next call; or NO_SPAN. */
struct span unsealer_open(struct unsealer *unsealer, struct span sealed);
/* Both in one, for a struct history. */
bool unsealer_callback(void *unsealer, struct span sealed, struct span *opened);

#endif

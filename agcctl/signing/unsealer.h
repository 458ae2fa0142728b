/* Opens sealed arguments for a command, and asks for the passphrase when that is first needed. */
#ifndef AGCCTL_SIGNING_UNSEALER_H
#define AGCCTL_SIGNING_UNSEALER_H

#include "agcctl/signing/signer.h"

/* Start it with only the invocation set. */
struct keyhole {
	struct invocation *invocation;
	enum status status; /* why it could not be unlocked */
	struct opener *openers;
	struct buf opened;
};

#define AUTO_KEYHOLE AUTO(keyhole_free)
void keyhole_free(struct keyhole *keyhole);

MUST_CHECK bool keyhole_unlock(struct keyhole *keyhole);
/* Once unlocked: the JSON in a record's member "sealed", until the next call; or NO_SPAN. */
struct span keyhole_open(struct keyhole *keyhole, struct span sealed);
/* Both in one, for a struct history. */
bool keyhole_unseal(void *keyhole, struct span sealed, struct span *opened);

#endif

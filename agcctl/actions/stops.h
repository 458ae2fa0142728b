/* Stopping, resuming and taking labels off, for every command that does. */
#ifndef AGCCTL_ACTIONS_STOPS_H
#define AGCCTL_ACTIONS_STOPS_H

#include "agcctl/signing/signer.h"

/* The operand, or EVERYTHING if there is none; NULL if it is no name. */
const char *target_read(struct invocation *invocation);
const char *target_describe(const char *target);
MUST_CHECK bool target_stop(struct home *home, const char *person, const char *target,
			    struct error *error);
/* Gives STATUS_NO if there is no stop of that name. */
MUST_CHECK enum status target_resume(struct home *home, const struct signer *signer,
				     const char *target, struct error *error);
/* Takes off those that the operands AGENT and LABEL select, and adds their names to cleared. */
MUST_CHECK bool labels_take_off(struct invocation *invocation, const struct signer *signer,
				struct buf *cleared);

#endif

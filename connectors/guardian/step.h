/* What a call or a result looks like to a Guardian, and what its decision means. */
#ifndef CONNECTORS_GUARDIAN_STEP_H
#define CONNECTORS_GUARDIAN_STEP_H

#include "connectors/guardian/message.h"

const char *step_method(const struct consultation *consultation);
void step_add_payload(struct buf *out, const struct consultation *consultation);
/* Sets the counsel's kind, reason and terms, from the reply to the message with that id. */
void counsel_read(struct counsel *counsel, const struct guardian_reply *reply, const char *id);
/* Adds the arguments or the result, modified. Fails unless that has exactly one meaning. */
MUST_CHECK bool step_add_modified(struct buf *out, const struct consultation *consultation,
				  struct span modifications, struct error *error);

#endif

/* Issuing, listing and revoking agents' credentials, for every command that does. */
#ifndef AGCCTL_ACTIONS_TOKENS_H
#define AGCCTL_ACTIONS_TOKENS_H

#include "agcctl/signing/signer.h"
#include "policy/ledger/credentials.h"
#include "policy/live.h"

/* Scopes, between commas or spaces, and expires may be NULL. Fails on what could never work. */
MUST_CHECK bool token_draft(const struct live *live, const char *agent, const char *scopes,
			    const char *expires, struct credential *credential,
			    struct error *error);
MUST_CHECK bool token_issue(struct home *home, const struct signer *signer,
			    struct credential *credential, char token[TOKEN_SIZE],
			    struct error *error);
MUST_CHECK bool token_revoke(struct home *home, const char *person, const char *id,
			     struct error *error);
/* Adds its members to an open object. */
void credential_add_json(struct buf *out, const struct credential *credential);

#endif

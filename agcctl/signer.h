/* An approver's private key. It exists only here, in memory, after the passphrase was given. */
#ifndef AGCCTL_SIGNER_H
#define AGCCTL_SIGNER_H

#include "agcctl/agcctl.h"
#include "policy/ledger/people.h"

struct signer {
	char name[NAME_SIZE];
	enum role role;
	unsigned char *secret_key;
};

#define AUTO_SIGNER AUTO(signer_free)
void signer_free(struct signer *signer);

/* Picks the approver, asks for the passphrase, and records a wrong one. */
MUST_CHECK enum status signer_unlock(struct invocation *invocation, enum role least,
				     struct signer *signer);
/* Makes a key under a new passphrase, from the file if there is one, else asked for twice. */
MUST_CHECK bool signer_create(const char *name, const char *passphrase_file, struct signer *signer,
			      struct approver *approver, struct error *error);
struct signature signer_sign(const struct signer *signer, struct digest statement);

/* Signs text into the ledger as the policy for path, and returns what was signed. */
struct digest signer_apply(const struct signer *signer, struct txn *txn, const struct home *home,
			   const char *path, struct span text);

#endif

#include "agcctl/signing/unsealer.h"

#include "lib/jspan.h"
#include "policy/rules/spelling.h"

/*
 * An opener remembers one sender, and a new one costs a public-key operation. Sidecars write in
 * turns, so each gets an opener of its own, by the key that starts its envelopes.
 */
#define OPENERS 1024
#define SENDER_DIGITS 16

void keyhole_free(struct keyhole *keyhole)
{
	sodium_free(take(&keyhole->openers));
	buf_free(&keyhole->opened);
}

bool keyhole_unlock(struct keyhole *keyhole)
{
	AUTO_SIGNER struct signer signer = {0};
	AUTO(opener_wipe) struct opener opener = {0};

	if (keyhole->openers)
		return true;
	keyhole->status = signer_unlock(keyhole->invocation, ROLE_ADMIN, &signer);
	if (keyhole->status == STATUS_OK &&
	    !signer_opener(&signer, &opener, &keyhole->invocation->error))
		keyhole->status = STATUS_BROKEN;
	if (keyhole->status != STATUS_OK)
		return false;
	keyhole->openers = sodium_allocarray(OPENERS, sizeof(opener));
	if (!keyhole->openers)
		fatal("out of memory");
	for (size_t i = 0; i < OPENERS; i++)
		keyhole->openers[i] = opener;
	return true;
}

struct span keyhole_open(struct keyhole *keyhole, struct span sealed)
{
	AUTO_BUF struct buf scratch = {0};
	struct span base64 = jspan_text(sealed, &scratch);
	struct error error;

	if (!base64.len ||
	    !envelope_open(&keyhole->openers[memo_hash(span_head(base64, SENDER_DIGITS)) % OPENERS],
			   base64, &keyhole->opened))
		return NO_SPAN;
	return jspan_parse(buf_span(&keyhole->opened), &error);
}

bool keyhole_unseal(void *keyhole, struct span sealed, struct span *opened)
{
	if (!keyhole_unlock(keyhole))
		return false;
	*opened = keyhole_open(keyhole, sealed);
	return true;
}

/*
 * What a sign-in gave. It is stored under the server's name and its exact URL, so that no other
 * URL can be sent its tokens, and it names the endpoints that were checked at the sign-in, so that
 * a sidecar follows no URL from a server.
 */
#ifndef CONNECTORS_OAUTH_GRANT_H
#define CONNECTORS_OAUTH_GRANT_H

#include "lib/clock.h"
#include "lib/http.h"
#include "policy/connector.h"

#define OAUTH_PATIENCE (30 * SECOND)

/* Zeroed, there is none. One without an access token has died, and only recalls its scopes. */
struct grant {
	char *issuer, *token_endpoint, *revocation_endpoint, *resource;
	char *client_id, *client_secret, *client_authentication;
	char *scope, *access_token, *refresh_token;
	int64_t renew_at; /* by the wall clock; zero if no expiry is known */
};

#define AUTO_GRANT AUTO(grant_free)
void grant_free(struct grant *grant);
void grant_forget_tokens(struct grant *grant);

/* Its name in the vault. Whoever writes a grant holds the claim on this name. */
char *grant_name(const struct server_config *server);
MUST_CHECK bool grant_load(struct vault *vault, const char *name, struct grant *grant,
			   struct error *error);
/* NULL erases. */
MUST_CHECK bool grant_save(struct vault *vault, const char *name, const struct grant *grant,
			   struct error *error);

/* A POST of a form to one of the grant's endpoints, as its client. It must not move. */
struct grant_post {
	struct buf form, authorization;
	struct http_header headers[3];
};

#define AUTO_POST AUTO(grant_post_free)
void grant_post_free(struct grant_post *post);
/* Completes the form, and gives a request that borrows from post and lacks only callbacks. */
struct http_request grant_post_request(struct grant_post *post, const struct grant *grant,
				       const char *endpoint, const struct server_config *server);

enum grant_answer {
	GRANT_UNANSWERED, /* no verdict; a later try may work */
	GRANT_REFUSED,    /* for good */
	GRANT_GIVEN,
};

/* Takes the tokens from a token endpoint's reply. Otherwise error says why, and quotes no secret.
 */
enum grant_answer grant_take_reply(struct grant *grant, const struct http_response *response,
				   struct error *error);
/* Says why a reply of an authorization server is no success. */
void grant_explain(const struct http_response *response, struct error *error);

/* What a server demanded of a sidecar, kept for the next sign-in. */
struct demand {
	struct buf scopes;
	char *metadata_url; /* or NULL; as the server gave it, so not to be trusted */
};

void demand_free(struct demand *demand);
/* Adds what the challenge in these headers asks for. True if that is news. */
bool demand_add(struct demand *demand, struct span headers);
/* One that cannot be read is empty. */
void demand_load(struct vault *vault, const struct server_config *server, struct demand *demand);
/* NULL erases. A failure is reported on stderr. */
void demand_save(struct vault *vault, const struct server_config *server,
		 const struct demand *demand);

#endif

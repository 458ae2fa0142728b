#include "agcctl/web/account.h"

#include "connectors/oauth/grant.h"
#include "connectors/oauth/place.h"
#include "lib/jspan.h"
#include "policy/ledger/sealed.h"

const char *sign_in_state(struct home *home, const struct server_config *config)
{
	if (config->token_file || config->token_env || config->token_command.count)
		return "token";
	if (config->kind == SERVER_GITHUB)
		return "none";
	AUTO_FREE char *name = grant_name(config);
	AUTO_GRANT struct grant grant = {0};
	struct error error;

	if (!grant_load(home_vault(home), name, &grant, &error))
		return "unreadable";
	return grant.access_token      ? "signed_in"
	       : grant.issuer          ? "lapsed"
	       : config->headers.count ? "headers"
				       : "none";
}

void account_add_json(struct buf *out, struct home *home, const struct server_config *config)
{
	const char *url = config->url ?: config->api_url;
	AUTO_PLACE struct place place = {0};

	if (config->kind == SERVER_SETTINGS || config->kind == SERVER_COMMAND)
		return;
	if (url && place_parse(url, &place))
		jspan_add_text_member(out, "where", place.origin);
	jspan_add_text_member(out, "sign_in", sign_in_state(home, config));
}

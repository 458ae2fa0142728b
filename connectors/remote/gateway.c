/* A remote server that is itself agc serve. Its owner's token says so; the server's word would not
 * do. */
#include <strings.h>

#include "connectors/remote.h"
#include "connectors/remote/headers.h"

bool remote_is_gateway(const struct server_config *config)
{
	AUTO_HEADERS struct headers headers = {0};
	struct error error;

	if (!config->url || !headers_add_credentials(&headers, config, NO_SPAN, &error))
		return false;
	for (size_t i = 0; i < headers.count; i++)
		if (strcasecmp(headers.items[i].name, "Authorization") == 0 &&
		    span_starts(headers.items[i].value, SPAN("Bearer " TOKEN_PREFIX)))
			return true;
	return false;
}

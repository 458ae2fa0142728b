#include "connectors/oauth/place.h"

#include <ctype.h>
#include <event2/http.h>
#include <stdlib.h>

#include "lib/text.h"
#include "lib/url.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_."

void place_free(struct place *place)
{
	free(place->origin);
	free(place->host);
	free(place->path);
	*place = (struct place){0};
}

static char *lower_case(const char *text)
{
	char *copy = xstrdup(text ? text : "");

	for (char *at = copy; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return copy;
}

static char *without_last(const char *text, char unwanted)
{
	struct span whole = span_of(text ? text : "");

	return span_dup(
		span_head(whole, whole.len - (whole.len && whole.ptr[whole.len - 1] == unwanted)));
}

/* However an IPv4 address is spelt, its last part starts with a digit. */
static void classify(struct place *place)
{
	AUTO_FREE char *host = without_last(place->host, '.');
	const char *last = strrchr(host, '.') ? strrchr(host, '.') + 1 : host;
	place->is_loopback = url_host_is_loopback(place->host);
	place->is_named = !host[strspn(host, NAME_CHARACTERS)] && isalpha((unsigned char)*last) &&
			  strcmp(last, "localhost") != 0;
}

static bool describe(const struct evhttp_uri *uri, struct place *place)
{
	AUTO_FREE char *scheme = lower_case(evhttp_uri_get_scheme(uri));
	bool is_secure = strcmp(scheme, "https") == 0;
	int port = evhttp_uri_get_port(uri);

	place->host = lower_case(evhttp_uri_get_host(uri));
	place->path = without_last(evhttp_uri_get_path(uri), '/');
	place->origin = port < 0 || port == (is_secure ? 443 : 80)
				? xasprintf("%s://%s", scheme, place->host)
				: xasprintf("%s://%s:%d", scheme, place->host, port);
	classify(place);
	return place->host[0] && !evhttp_uri_get_userinfo(uri) && !evhttp_uri_get_fragment(uri) &&
	       (is_secure || (strcmp(scheme, "http") == 0 && place->is_loopback));
}

bool place_parse(const char *url, struct place *place)
{
	struct evhttp_uri *uri = url ? evhttp_uri_parse(url) : NULL;

	place_free(place);
	if (!uri)
		return false;
	bool is_sound = describe(uri, place);
	evhttp_uri_free(uri);
	return is_sound;
}

bool place_check(const struct place *home, const char *url, const char *what, struct error *error)
{
	AUTO_PLACE struct place place = {0};

	if (!url)
		return fail(error, "the server names no %s", what);
	if (!place_parse(url, &place))
		return fail(error, "the server's %s is not a plain https URL", what);
	if (place.is_named || strcmp(place.host, home->host) == 0 ||
	    (place.is_loopback && home->is_loopback))
		return true;
	return fail(error, "the server's %s is at %.200s, which is this machine or a bare address",
		    what, place.origin);
}

bool place_contains(const struct place *outer, const struct place *inner)
{
	size_t length = strlen(outer->path);

	return strcmp(outer->origin, inner->origin) == 0 &&
	       strncmp(outer->path, inner->path, length) == 0 &&
	       (inner->path[length] == '\0' || inner->path[length] == '/');
}

/* The servers that a policy can start. */
#include "policy/config/policy.h"

const struct server_config **policy_startable(const struct policy *policy, size_t *count)
{
	const struct server_config **servers = NULL;

	*count = 0;
	for (size_t i = 0; i < policy->server_count; i++)
		if (policy->servers[i].kind != SERVER_SETTINGS)
			*ARRAY_PUSH(servers, *count) = &policy->servers[i];
	return servers;
}

static void spell(struct buf *out, const char *text)
{
	buf_printf(out, "%zu:%s", text ? strlen(text) + 1 : 0, text ? text : "");
}

static void spell_list(struct buf *out, const struct strings *list)
{
	for (size_t i = 0; i < list->count; i++)
		spell(out, list->items[i]);
	buf_add_char(out, ';');
}

static void spell_settings(struct buf *out, const struct settings *settings)
{
	for (size_t i = 0; i < settings->count; i++) {
		spell(out, settings->items[i].name);
		spell(out, settings->items[i].value);
		spell(out, settings->items[i].file);
	}
	buf_add_char(out, ';');
}

/* All that a connector takes from its config when it is made, and not for each call. */
static void spell_servers(struct buf *out, const struct policy *policy)
{
	for (size_t i = 0; i < policy->server_count; i++) {
		const struct server_config *server = &policy->servers[i];
		const char *const texts[] = {server->name,      server->cwd,
					     server->url,       server->api_url,
					     server->proxy,     server->ca_file,
					     server->client_id, server->client_secret_file};
		const struct strings *const lists[] = {
			&server->command,      &server->pass,         &server->withhold,
			&server->oauth_scopes, &server->repositories, &server->files,
			&server->folders,      &server->sandbox.read, &server->sandbox.write};

		if (server->kind == SERVER_SETTINGS)
			continue;
		buf_add_char(out, (char)('a' + server->kind));
		buf_printf(out, "%d%d", server->sandbox_line != 0, server->sandbox.network);
		for (size_t j = 0; j < COUNT(texts); j++)
			spell(out, texts[j]);
		for (size_t j = 0; j < COUNT(lists); j++)
			spell_list(out, lists[j]);
		spell_settings(out, &server->env);
		spell_settings(out, &server->headers);
	}
}

bool policies_start_alike(const struct policy *a, const struct policy *b)
{
	AUTO_BUF struct buf first = {0}, second = {0};

	spell_servers(&first, a);
	spell_servers(&second, b);
	return span_equal(buf_span(&first), buf_span(&second));
}

#include "agcctl/offline.h"

#include <stdlib.h>

#include "connectors/connectors.h"
#include "lib/text.h"
#include "policy/ledger/sealed.h"

/* It has no way to send. */
struct remembered {
	struct connector base;
	struct catalog catalog;
};

static const struct catalog *catalog_of(struct connector *connector, UNUSED struct refusal *why)
{
	return &((struct remembered *)connector)->catalog;
}

static void release(struct connector *connector)
{
	catalog_clear(&((struct remembered *)connector)->catalog);
	free(connector);
}

/* The server's newest pin or, where it has since offered other tools, those. */
static void recall(struct txn *txn, const char *name, struct catalog *catalog, struct pin_key *key)
{
	AUTO(strings_free) struct strings keys = {0};
	int64_t newest = 0, time = 0;

	pin_keys(txn, name, &keys);
	for (size_t i = 0; i < keys.count; i++) {
		AUTO(catalog_clear) struct catalog pinned = {0};
		if (pin_load(txn, keys.items[i], PIN_TRUSTED, &pinned, &time) && time >= newest) {
			newest = time;
			SET_TEXT(key->text, keys.items[i]);
		}
	}
	if (keys.count && !pin_load(txn, key->text, PIN_UPDATE, catalog, NULL))
		pin_load(txn, key->text, PIN_TRUSTED, catalog, NULL);
}

struct server *offline_server(struct gate *gate, struct home *home, const char *name,
			      struct error *error)
{
	static const struct connector_ops ops = {.catalog = catalog_of, .free = release};
	const struct server_config *config = policy_server(gate_policy(gate)->policy, name);
	struct server *server = gate_find_server(gate, name);

	if (server)
		return server;
	if (config->kind == SERVER_GITHUB || config->kind == SERVER_DRIVE)
		return gate_add_server(gate, name,
				       connector_new(config, home_vault(home), NULL, NULL));
	struct remembered *remembered = xcalloc(1, sizeof(*remembered));
	AUTO_TXN struct txn txn = txn_read(home->ledger);

	remembered->base.ops = &ops;
	server = gate_add_server(gate, name, &remembered->base);
	recall(&txn, name, &remembered->catalog, &server->recalled_pin);
	return txn_end(&txn, error) ? server : NULL;
}

bool offline_is_known(const struct server *server)
{
	return server->connector->built_in || server->recalled_pin.text[0];
}

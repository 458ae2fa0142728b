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
			      const struct assumption *assumption, bool *assumed,
			      struct error *error)
{
	static const struct connector_ops ops = {.catalog = catalog_of, .free = release};
	const struct server_config *config = policy_server(gate_policy(gate)->policy, name);

	*assumed = false;
	if (config->kind == SERVER_GITHUB || config->kind == SERVER_DRIVE)
		return gate_add_server(gate, name,
				       connector_new(config, home_vault(home), NULL, NULL));
	struct remembered *remembered = xcalloc(1, sizeof(*remembered));
	struct catalog *catalog = &remembered->catalog;
	AUTO_TXN struct txn txn = txn_read(home->ledger);

	remembered->base.ops = &ops;
	struct server *server = gate_add_server(gate, name, &remembered->base);
	if (!assumption || !assumption->overrides)
		recall(&txn, name, catalog, &server->recalled_pin);
	*assumed = assumption && !server->recalled_pin.text[0];
	if (*assumed)
		*ARRAY_PUSH(catalog->tools, catalog->count) =
			(struct tool){.name = xstrdup(assumption->tool),
				      .definition = xstrdup("{}"),
				      .read_only = assumption->read_only,
				      .open_world = assumption->open_world};
	return txn_end(&txn, error) ? server : NULL;
}

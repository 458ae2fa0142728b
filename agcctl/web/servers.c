/* What is known of each server. Of a command or a URL, only the program or the origin is told. */
#include "agcctl/actions/account.h"
#include "agcctl/actions/online.h"
#include "agcctl/actions/updates.h"
#include "agcctl/analysis/offline.h"
#include "agcctl/web/routes.h"
#include "lib/clock.h"
#include "policy/audit/search.h"

#define LOOK_BACK (30 * DAY)
#define RECORDS_LOOKED_AT 20

static void add_config(struct buf *out, struct home *home, const struct server_config *config)
{
	static const char *const kinds[] = {[SERVER_SETTINGS] = "wrapped",
					    [SERVER_COMMAND] = "command",
					    [SERVER_URL] = "url",
					    [SERVER_GITHUB] = "github",
					    [SERVER_DRIVE] = "google-drive"};

	jspan_add_text_member(out, "kind", kinds[config->kind]);
	jspan_add_flag(out, "unpinned", config->unpinned);
	if (config->kind == SERVER_COMMAND) {
		const char *program = config->command.items[0], *slash = strrchr(program, '/');
		jspan_add_text_member(out, "where", slash ? slash + 1 : program);
	}
	account_add_json(out, home, config);
}

static void add_pins(struct buf *out, const struct pins *pins, const char *name)
{
	jspan_add_member(out, "pins", SPAN("["));
	for (const struct pin *pin = pins->items; pin && pin < pins->items + pins->count; pin++) {
		if (strcmp(pin->server, name) != 0)
			continue;
		jspan_open_element(out);
		jspan_add_count(out, "tools", pin->trusted.count);
		jspan_add_time(out, "time", pin->time);
		jspan_add_flag(out, "changed", pin->update_time);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

/* An outcome says more of a server than a verdict does. */
static bool keep_last(struct span record, void *context)
{
	struct buf *last = context;

	if (jspan_get(record, "outcome").ptr || !last->len ||
	    !jspan_get(buf_span(last), "outcome").ptr) {
		buf_reset(last);
		jspan_add_edited(last, record, &(struct jspan_edit){.name = "sealed"}, 1);
	}
	return true;
}

static bool add_last_seen(struct buf *out, struct home *home, const char *name, struct error *error)
{
	AUTO_FREE char *tools = xasprintf("%s.*", name);
	AUTO_BUF struct buf last = {0};
	struct search search = {
		.home = home,
		.query = {.tool = tools,
			  .since = clock_wall() - LOOK_BACK,
			  .latest = RECORDS_LOOKED_AT},
		.visit = keep_last,
		.context = &last,
	};

	if (!search_run(&search, error))
		return false;
	jspan_add_member(out, "last", last.len ? buf_span(&last) : NO_SPAN);
	return true;
}

enum status list_servers(struct form *form)
{
	AUTO(strings_free) struct strings names = {0};
	AUTO(live_free) struct live live = {0};
	AUTO_PINS struct pins pins = {0};
	struct invocation *call = &form->call;
	struct buf *out = &form->reply;

	if (!live_start(&live, call->home, call->config_path, POLICY_APPLIED, &call->error) ||
	    !pins_read(call->home, NULL, false, &pins, &call->error))
		return STATUS_BROKEN;
	for (size_t i = 0; i < live.policy->server_count; i++)
		strings_add(&names, xstrdup(live.policy->servers[i].name));
	for (size_t i = 0; i < pins.count; i++)
		strings_add(&names, xstrdup(pins.items[i].server));
	strings_sort(&names);
	jspan_add_member(out, "servers", SPAN("["));
	for (size_t i = 0; i < names.count; i++) {
		jspan_open_element(out);
		jspan_add_text_member(out, "id", names.items[i]);
		add_config(out, call->home, policy_server(live.policy, names.items[i]));
		add_pins(out, &pins, names.items[i]);
		if (!add_last_seen(out, call->home, names.items[i], &call->error))
			return STATUS_BROKEN;
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
	return STATUS_OK;
}

static void add_tools(struct buf *out, const struct toolset *set)
{
	static const char *const standings[] = {[STANDING_NEW] = "new",
						[STANDING_CHANGED] = "changed",
						[STANDING_TRUSTED] = "trusted"};

	jspan_add_member(out, "tools", SPAN("["));
	for (size_t i = 0; i < set->count; i++) {
		jspan_open_element(out);
		jspan_add_text_member(out, "name", set->tools[i].tool.name);
		jspan_add_text_member(out, "state", standings[set->tools[i].standing]);
		jspan_add_flag(out, "read_only", set->tools[i].tool.read_only);
		buf_add_char(out, '}');
	}
	buf_add_char(out, ']');
}

enum status probe_server(struct form *form)
{
	struct invocation *call = &form->call;
	struct gate *gate = gate_new(call->home, call->config_path, POLICY_IN_FORCE, &call->error);
	struct server *server =
		gate ? online_server_add(gate, field(form, "server"), true, &call->error) : NULL;
	struct refusal why = {0};
	const struct toolset *set = server ? online_server_await(server, &why) : NULL;

	if (set) {
		add_tools(&form->reply, set);
	} else if (server) {
		jspan_add_text_member(&form->reply, "code", code_name(why.code));
		jspan_add_text_member(&form->reply, "why", why.detail);
	}
	online_gate_free(gate);
	return status_of(server);
}

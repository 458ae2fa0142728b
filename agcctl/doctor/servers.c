/* Whether the policy's servers start, and whether each credential is to be had. */
#include <unistd.h>

#include "agcctl/actions/online.h"
#include "agcctl/cli/words.h"
#include "agcctl/doctor/exam.h"
#include "connectors/builtin/token.h"
#include "connectors/oauth/bearer.h"
#include "lib/file.h"
#include "lib/loop.h"
#include "policy/ledger/credentials.h"
#include "policy/ledger/sealed.h"
#include "policy/server.h"

static const char *mend_secret(struct exam *exam, const char *path)
{
	const char *word = shell_word(exam, path);
	struct stat status;

	if (lstat(path, &status) != 0)
		return lend(exam, xasprintf("(umask 077 && %s)", mend_by_editing(exam, path)));
	if (!S_ISREG(status.st_mode))
		return mend_policy(exam);
	if (status.st_uid != geteuid())
		return lend(exam, xasprintf("sudo chown %u %s", (unsigned)geteuid(), word));
	if (status.st_mode & (S_IRWXG | S_IRWXO))
		return lend(exam, xasprintf("chmod 600 %s", word));
	return mend_by_editing(exam, path);
}

static void examine_secret(struct exam *exam, const char *owner, const char *path)
{
	AUTO_BUF struct buf secret = {0};
	struct error error;

	if (path && !file_read_secret(path, &secret, &error))
		found(exam, HEALTH_PROBLEM, mend_secret(exam, path), "%s: %s", owner, error.text);
}

static bool has_its_files(struct exam *exam, const struct server_config *config)
{
	size_t before = exam->problems;

	exam->topic = "credential";
	for (size_t i = 0; i < config->env.count; i++)
		examine_secret(exam, config->name, config->env.items[i].file);
	for (size_t i = 0; i < config->headers.count; i++)
		examine_secret(exam, config->name, config->headers.items[i].file);
	examine_secret(exam, config->name, config->token_file);
	examine_secret(exam, config->name, config->client_secret_file);
	return exam->problems == before;
}

static const char *mend_credential(struct exam *exam, const struct server_config *config)
{
	if (config->kind != SERVER_COMMAND && bearer_applies(config))
		return mend_by_agcctl(exam, "login", config->name);
	return config->token_file ? mend_by_editing(exam, config->token_file) : mend_policy(exam);
}

static void on_token(void *trouble, struct span token, const struct error *error)
{
	if (!token.ptr)
		*(struct error *)trouble = *error;
	loop_stop();
}

/* A built-in connector has nothing to start. */
static void examine_token(struct exam *exam, const struct server_config *config)
{
	struct error trouble = {""};

	token_get(config, home_vault(exam->live->home), NO_SPAN, on_token, &trouble);
	loop_run();
	if (*trouble.text)
		found(exam, HEALTH_PROBLEM, mend_credential(exam, config), "%s: %s", config->name,
		      trouble.text);
	else
		found(exam, HEALTH_OK, NULL, "%s has a token", config->name);
}

static void examine_start(struct exam *exam, const struct server_config *config)
{
	struct error error;
	struct gate *gate = gate_new(exam->live->home, exam->live->path, POLICY_IN_FORCE, &error);
	struct server *server = gate ? online_server_add(gate, config->name, true, &error) : NULL;
	struct refusal why = {0};
	const struct toolset *set = server ? online_server_await(server, &why) : NULL;
	bool lacks_credential = why.code == CODE_CREDENTIAL_UNAVAILABLE;

	exam->topic = lacks_credential ? "credential" : "server";
	if (set)
		found(exam, HEALTH_OK, NULL, "%s starts, and lists %zu tool%s", config->name,
		      set->count, plural(set->count));
	else
		found(exam, HEALTH_PROBLEM,
		      lacks_credential ? mend_credential(exam, config) : mend_policy(exam),
		      "%s: %s", config->name, server ? why.detail : error.text);
	online_gate_free(gate);
}

void examine_servers(struct exam *exam)
{
	const struct policy *policy = exam->live->policy;

	for (size_t i = 0; i < policy->server_count; i++) {
		const struct server_config *config = &policy->servers[i];

		if (!has_its_files(exam, config) || config->kind == SERVER_SETTINGS)
			continue;
		if (config->kind == SERVER_GITHUB || config->kind == SERVER_DRIVE)
			examine_token(exam, config);
		else
			examine_start(exam, config);
	}
}

static void examine_issued(struct exam *exam, const struct credential *credential)
{
	const char *agent = credential->agent, *id = credential->id;
	struct refusal why;

	if (credential_has_expired(credential))
		found(exam, HEALTH_NOTE, mend_by_agcctl(exam, "token revoke", id),
		      "the token %s of %s has expired", id, agent);
	else if (!live_admit(exam->live, &(struct question){.agent = agent}, &why))
		found(exam, HEALTH_PROBLEM, mend_policy(exam),
		      "%s has the token %s, but is not listed under agents", agent, id);
	else
		found(exam, HEALTH_OK, NULL, "the token %s of %s is current", id, agent);
}

void examine_credentials(struct exam *exam)
{
	AUTO_TXN struct txn txn = txn_read(exam->live->home->ledger);
	struct credential credential;
	struct error error;

	exam->topic = "credential";
	examine_secret(exam, "the Guardian", exam->live->policy->guardian.key_file);
	LEDGER_EACH (row, &txn, TABLE_CREDENTIAL, "")
		if (credential_load(&txn, row.key, &credential))
			examine_issued(exam, &credential);
	if (!txn_end(&txn, &error))
		found(exam, HEALTH_PROBLEM, mend_by_agcctl(exam, "token list", NULL), "%s",
		      error.text);
}

/*
 * What the hosts start without agc, and what would fail behind it. Nothing of theirs is run: a
 * project's settings come from whoever wrote the project.
 */
#include "agcctl/actions/account.h"
#include "agcctl/doctor/exam.h"
#include "agcctl/wrap/survey.h"
#include "connectors/oauth/bearer.h"
#include "lib/desktop.h"

/* Only the host can fill a placeholder in, or say where a relative path starts. */
static bool is_missing(const char *program)
{
	if (!program || strpbrk(program, "${~") || (strchr(program, '/') && program[0] != '/'))
		return false;
	AUTO_FREE char *path = program_find(program);
	return !path;
}

static const char *mend_sign_in(struct exam *exam, const struct host_entry *entry)
{
	if (!exam->live || !entry->url || !entry->server)
		return NULL;
	struct server_config config = *policy_server(exam->live->policy, entry->server);

	config.kind = SERVER_URL;
	config.name = entry->server;
	config.url = entry->url;
	config.inherits_env = true;
	if (strcmp(sign_in_state(exam->live->home, &config), "lapsed") != 0)
		return NULL;
	return mend_by_agcctl(exam, lend(exam, sign_in_command(&config)) + strlen("agcctl "), NULL);
}

static void examine_sandbox(struct exam *exam, const char *server, const char *name)
{
	const struct server_config *config = policy_server(exam->live->policy, server);
	struct confinement confinement = {.ruleset = -1};
	struct error error;

	if (config->sandbox_line &&
	    !sandbox_prepare(&config->sandbox, exam->invocation->home->path, &confinement, &error))
		found(exam, HEALTH_PROBLEM, mend_policy(exam), "%s cannot start: %s", name,
		      error.text);
	close_pointee(&confinement.ruleset);
}

static void examine_wrapped(struct exam *exam, const struct host_config *config,
			    const struct host_entry *entry, const char *name)
{
	const char *agent = entry->agent ?: "default", *sign_in = mend_sign_in(exam, entry);
	const char *program = entry->command.count ? entry->command.items[0] : NULL;
	size_t before = exam->problems;
	struct refusal why;

	if (is_missing(entry->program))
		found(exam, HEALTH_PROBLEM,
		      lend(exam, xasprintf("%s && %s", mend_by_agcctl(exam, "unwrap", config->path),
					   mend_by_agcctl(exam, "wrap", config->path))),
		      "%s starts %s, which is not there", name, entry->program);
	if (is_missing(program))
		found(exam, HEALTH_PROBLEM, mend_by_editing(exam, config->path),
		      "%s starts %s, which is not installed", name, program);
	if (exam->live && !live_admit(exam->live, &(struct question){.agent = agent}, &why))
		found(exam, HEALTH_PROBLEM, mend_policy(exam),
		      "%s runs as the agent %s, which the policy does not list under agents", name,
		      agent);
	if (exam->live && entry->server)
		examine_sandbox(exam, entry->server, name);
	if (exam->live && entry->server && config->is_in_project && !entry->forgoes_secrets &&
	    policy_server(exam->live->policy, entry->server)->env.count)
		found(exam, HEALTH_NOTE, mend_by_editing(exam, config->path),
		      "%s is the project's, and without --project gets the policy's env for %s",
		      name, entry->server);
	if (sign_in)
		found(exam, HEALTH_PROBLEM, sign_in, "%s: its sign-in has ended", name);
	if (exam->problems == before)
		found(exam, HEALTH_OK, NULL, "%s is governed", name);
}

static void examine_entry(struct exam *exam, const struct host_config *config,
			  const struct host_entry *entry)
{
	const char *name = lend(exam, xasprintf("%s: %s", config->host, entry->name));

	if (entry->wrapped && exam->live && !entry_obeys(entry, exam->live->home, exam->live->path))
		found(exam, config->is_in_project ? HEALTH_PROBLEM : HEALTH_NOTE,
		      mend_by_editing(exam, config->path),
		      "%s is not governed here: it gives agc another home or policy", name);
	else if (entry->wrapped)
		examine_wrapped(exam, config, entry, name);
	else if (entry->obstacle)
		found(exam, HEALTH_PROBLEM, mend_by_editing(exam, config->path),
		      "%s is ungoverned, and cannot be wrapped as it stands: %s", name,
		      entry->obstacle);
	else
		found(exam, HEALTH_PROBLEM, mend_by_agcctl(exam, "wrap", config->host),
		      "%s is ungoverned, in %s", name, config->path);
}

/* One file with agc's hooks is enough for a host, which is told of once. */
static bool is_first_unhooked(const struct survey *survey, const struct host_config *config)
{
	bool takes_hooks = false;

	for (const struct host_config *other = survey->configs;
	     other < survey->configs + survey->count; other++) {
		if (strcmp(other->host, config->host) != 0)
			continue;
		if (other->hooked || other < config)
			return false;
		takes_hooks |= other->takes_hooks;
	}
	return takes_hooks;
}

static bool is_wrapped_as(const struct survey *survey, const char *server)
{
	for (size_t i = 0; i < survey->count; i++)
		for (size_t j = 0; j < survey->configs[i].count; j++)
			if (span_is(span_of(survey->configs[i].entries[j].server), server))
				return true;
	return false;
}

static void examine_idle_sandboxes(struct exam *exam, const struct survey *survey)
{
	for (size_t i = 0; exam->live && i < exam->live->policy->server_count; i++) {
		const struct server_config *server = &exam->live->policy->servers[i];

		if (server->kind == SERVER_SETTINGS && server->sandbox_line &&
		    !is_wrapped_as(survey, server->name))
			found(exam, HEALTH_NOTE, mend_policy(exam),
			      "no entry here has --name %s, so its sandbox may confine nothing",
			      server->name);
	}
}

void examine_hosts(struct exam *exam)
{
	AUTO(survey_free) struct survey survey = survey_hosts();

	exam->topic = "host";
	if (survey.count == 0)
		found(exam, HEALTH_NOTE, mend_by_agcctl(exam, "wrap FILE", NULL),
		      "no host has settings in the usual places");
	for (size_t i = 0; i < survey.count; i++) {
		const struct host_config *config = &survey.configs[i];

		if (config->problem)
			found(exam, HEALTH_PROBLEM, mend_by_editing(exam, config->path), "%s: %s",
			      config->host, config->problem);
		for (size_t j = 0; j < config->count; j++)
			if (!config->entries[j].disabled)
				examine_entry(exam, config, &config->entries[j]);
		if (is_first_unhooked(&survey, config))
			found(exam, HEALTH_NOTE, mend_by_agcctl(exam, "wrap --hooks", config->host),
			      "%s: its own shell and file tools are ungoverned", config->host);
	}
	examine_idle_sandboxes(exam, &survey);
}

/* Tells a person that something waits. The text names a call but holds none of its content. */
#include <ctype.h>

#include "lib/child.h"
#include "policy/gate/job.h"

/* A server chooses its tools' names, and notifiers read markup. */
static char *plain(char *text)
{
	for (char *at = text; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr(" .,:=()/_-", *at))
			*at = '_';
	return text;
}

void gate_notify(struct gate *gate, const char *text, const struct proposal *proposal)
{
	const struct strings *command = &gate->live.policy->approvals.notify;
	AUTO(strings_free) struct strings argv = {0}, env = {0};

	notice("%s", text);
	if (command->count == 0)
		return;
	for (size_t i = 0; i < command->count; i++)
		strings_add(&argv, xstrdup(command->items[i]));
	strings_add(&argv, plain(xstrdup(text)));
	if (proposal) {
		strings_add(&env, xasprintf("AGC_APPROVAL_ID=%s", proposal->id));
		strings_add(&env, xasprintf("AGC_AGENT=%s", proposal->agent));
		strings_add(&env,
			    plain(xasprintf("AGC_TOOL=%s.%s", proposal->server, proposal->tool)));
	}
	child_run_detached(&argv, &env);
}

#include "agcctl/live_call.h"
#include "agcctl/offline.h"
#include "agcctl/output.h"
#include "lib/jspan.h"
#include "policy/record.h"

static void print_json(const struct verdict *verdict, bool assumed)
{
	AUTO_BUF struct buf object = {0};

	buf_add_char(&object, '{');
	jspan_add_text_member(&object, "decision", verdict_word(verdict));
	jspan_add_text_member(&object, "code", code_name(verdict->why.code));
	jspan_add_key(&object, "rules");
	verdict_add_rules(&object, verdict);
	if (verdict->rule_count) {
		jspan_add_text_member(&object, "rule", verdict->rules[0].id);
		buf_printf(&object, ",\"line\":%u", verdict->rules[0].line);
	}
	jspan_add_text_member(&object, "why", verdict->why.detail);
	buf_printf(&object, ",\"hints_assumed\":%s}", assumed ? "true" : "false");
	say_json(buf_span(&object));
}

static void print_text(const struct invocation *invocation, const struct verdict *verdict)
{
	say("%s (%s)", verdict_word(verdict), code_name(verdict->why.code));
	for (size_t i = 0; i < verdict->rule_count; i++)
		say("  rule %s, line %u of %s", verdict->rules[i].id, verdict->rules[i].line,
		    invocation->config_path);
	if (*verdict->why.detail)
		say("  %s", verdict->why.detail);
}

static enum status check_call(struct invocation *invocation, struct gate *gate)
{
	AUTO(typed_call_free) struct typed_call typed = {0};
	struct premise premise = {.read_only = flag_value(invocation, "read-only"),
				  .open_world = flag_value(invocation, "open-world")};
	const char *folder = flag_value(invocation, "folder");
	AUTO_BUF struct buf looked_up = {0};

	if (!typed_call_read(invocation, &typed))
		return STATUS_BROKEN;
	struct server *server =
		offline_server(gate, invocation->home, typed.server, &invocation->error);
	if (!server)
		return STATUS_BROKEN;
	bool is_told = premise.read_only || premise.open_world;
	bool assumed = !is_told && !offline_is_known(server) && typed.call.kind == CALL_TOOL;
	premise.has_hints = is_told || assumed;
	if (folder) {
		jspan_add_built(&looked_up, json_pack("{ss}", "folder", folder) ?: json_object());
		premise.looked_up = buf_span(&looked_up);
	}
	typed.call.server = server;
	struct verdict verdict = gate_check(gate, &typed.call, &premise);
	if (invocation->json)
		print_json(&verdict, assumed);
	else
		print_text(invocation, &verdict);
	if (assumed && !invocation->json)
		say("  %s has not been called yet, so its hints are unknown; see --read-only.",
		    typed.server);
	if (!folder && !invocation->json &&
	    policy_server(gate_policy(gate)->policy, typed.server)->folders.count)
		say("  The folder is not looked up offline; see --folder.");
	return verdict.effect == EFFECT_ALLOW ? STATUS_OK : STATUS_NO;
}

static enum status check_file(struct invocation *invocation, const struct live *live)
{
	if (*live->problem.text)
		return give_up(invocation, STATUS_BROKEN, "%s", live->problem.text);
	if (invocation->json)
		say_json(live->edited ? SPAN("{\"valid\":true,\"awaits_apply\":true}")
				      : SPAN("{\"valid\":true,\"awaits_apply\":false}"));
	else
		say("%s is valid%s.", live->path, live->edited ? ", and awaits agcctl apply" : "");
	return STATUS_OK;
}

static enum status run(struct invocation *invocation)
{
	bool has_call = invocation->operands.count;
	enum policy_source source =
		flag_value(invocation, "draft") ? POLICY_DRAFT : POLICY_IN_FORCE;
	struct gate *gate =
		gate_new(invocation->home, invocation->config_path, source, &invocation->error);
	enum status status = !gate      ? STATUS_BROKEN
			     : has_call ? check_call(invocation, gate)
					: check_file(invocation, gate_policy(gate));

	gate_free(gate);
	return status;
}

const struct command check_command = {
	.name = "check",
	.operands = "[TOOL [ARGS_JSON]]",
	.most = 2,
	.summary = "Say what would become of a call, or whether the policy is valid",
	.details = "Nothing is started, sent or recorded. The exit status is 0 only for allow.",
	.flags =
		(const struct flag[]){
			AGENT_FLAG,
			{"read-only", NULL, "take the tool to declare readOnlyHint"},
			{"open-world", NULL, "take the tool to declare openWorldHint"},
			{"folder", "ID", "take a Drive file to be in this folder"},
			{"draft", NULL, "go by the file alone, as if it were applied"},
			{0},
		},
	.creates_home = true,
	.run = run,
};

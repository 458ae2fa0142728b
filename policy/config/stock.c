/* The policies that are built into the programs. */
#include "policy/config/reader.h"

const char starter_policy[] =
	"# What agents may do through agc. The manual is agc.yaml(5).\n"
	"# An edit that refuses more works as soon as you save. For any other, run: agcctl apply\n"
	"\n"
	"# A call that no rule covers waits for you in: agcctl review\n"
	"default: ask\n"
	"\n"
	"# Refuse the likes of rm -rf ~, and keep .env files and private keys out of reach.\n"
	"include: [destructive-shell, secret-files]\n"
	"\n"
	"# Order does not matter: deny beats ask, and ask beats allow.\n"
	"rules:\n"
	"  # Tools that only read just run, unless they bring in text from the outside world.\n"
	"  - id: reads\n"
	"    allow: \"*\"\n"
	"    read_only: true\n"
	"    open_world: false\n"
	"\n"
	"  # Tired of approving the same thing? Allow it:\n"
	"  # - allow: [\"*.write_file\", \"*.edit_file\"]\n"
	"  #   when: {path: {under: ~/work}}\n"
	"\n"
	"  # Or rule it out, and tell the agent what to do instead:\n"
	"  # - deny: host.shell\n"
	"  #   when: {command: {command: npm publish}}\n"
	"  #   reason: Releases go through CI. Open a pull request.\n";

const char *const pack_names[] = {"destructive-shell", "secret-files", NULL};
const char *const pack_texts[] = {"[]", "[]"};

#include "policy/rules/command.h"

struct command_pattern *command_pattern_new(const char *text, struct error *error UNUSED)
{
	return (struct command_pattern *)xstrdup(text);
}

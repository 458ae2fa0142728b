#ifndef POLICY_RULES_COMMAND_H
#define POLICY_RULES_COMMAND_H

#include "policy/rules/path.h"

struct command_pattern;

struct command_pattern *command_pattern_new(const char *text, struct error *error);

#endif

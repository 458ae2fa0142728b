libagc_a_SOURCES += \
	policy/config/agents.c \
	policy/config/cases.c \
	policy/config/condition.c \
	policy/config/node.c policy/config/node.h \
	policy/config/policy.c policy/config/policy.h \
	policy/config/reader.c policy/config/reader.h \
	policy/config/rule.c \
	policy/config/servers.c \
	policy/config/stock.c \
	policy/rules/command.c policy/rules/command.h \
	policy/rules/consequences.c \
	policy/rules/decide.c \
	policy/rules/files.c \
	policy/rules/guard.c \
	policy/rules/host.c policy/rules/host.h \
	policy/rules/lint.c \
	policy/rules/modify.c \
	policy/rules/number.c policy/rules/number.h \
	policy/rules/path.c policy/rules/path.h \
	policy/rules/regex.c policy/rules/regex.h \
	policy/rules/resolve.c \
	policy/rules/rules.h \
	policy/rules/ruleset.c policy/rules/ruleset.h \
	policy/rules/script.c policy/rules/script.h \
	policy/rules/select.c policy/rules/select.h \
	policy/rules/shell.c policy/rules/shell.h \
	policy/rules/spelling.c policy/rules/spelling.h \
	policy/rules/survey.c \
	policy/rules/trial.c policy/rules/trial.h \
	policy/rules/word.c \
	policy/rules/wrapper.c

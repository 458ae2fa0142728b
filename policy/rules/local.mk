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
	policy/rules/redirect.c \
	policy/rules/regex.c policy/rules/regex.h \
	policy/rules/resolve.c \
	policy/rules/rules.h \
	policy/rules/ruleset.c policy/rules/ruleset.h \
	policy/rules/script.c policy/rules/script.h \
	policy/rules/select.c policy/rules/select.h \
	policy/rules/shell.c policy/rules/shell.h \
	policy/rules/spelling.c policy/rules/spelling.h \
	policy/rules/survey.c \
	policy/rules/tally.c \
	policy/rules/trial.c policy/rules/trial.h \
	policy/rules/word.c \
	policy/rules/wrapper.c

dist_man_MANS += man/agc.yaml.5


if HAVE_CMOCKA
check_PROGRAMS += tests/unit/config tests/unit/rules tests/unit/spellings tests/unit/stock
judge_sources = tests/unit/judge.c tests/unit/judge.h
tests_unit_config_SOURCES = tests/unit/config.c $(judge_sources)
tests_unit_config_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_config_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_rules_SOURCES = tests/unit/rules.c $(judge_sources)
tests_unit_rules_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_rules_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_spellings_SOURCES = tests/unit/spellings.c $(judge_sources)
tests_unit_spellings_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_spellings_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_stock_SOURCES = tests/unit/stock.c $(judge_sources)
tests_unit_stock_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_stock_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

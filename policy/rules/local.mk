libagc_a_SOURCES += policy/config/policy.h policy/rules/rules.h

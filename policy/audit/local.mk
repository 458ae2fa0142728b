libagc_a_SOURCES += policy/audit/audit.h

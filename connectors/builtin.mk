libagc_a_SOURCES += connectors/builtin.h

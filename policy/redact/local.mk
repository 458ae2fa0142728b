libagc_a_SOURCES += \
	policy/redact/cursor.c policy/redact/cursor.h \
	policy/redact/formats.c policy/redact/formats.h \
	policy/redact/key.c \
	policy/redact/marker.c policy/redact/marker.h \
	policy/redact/patterns.c policy/redact/patterns.h \
	policy/redact/redact.c policy/redact/redact.h \
	policy/redact/search.c policy/redact/search.h \
	policy/redact/sieve.c policy/redact/sieve.h \
	policy/redact/token.c

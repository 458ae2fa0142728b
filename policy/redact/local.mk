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

dist_man_MANS += man/agc-redaction.7

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/redact tests/unit/redact_formats
secrets_sources = tests/unit/secrets.c tests/unit/secrets.h tests/unit/judge.c tests/unit/judge.h
tests_unit_redact_SOURCES = tests/unit/redact.c $(secrets_sources)
tests_unit_redact_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_redact_LDADD = $(LDADD) $(CMOCKA_LIBS)
tests_unit_redact_formats_SOURCES = tests/unit/redact_formats.c $(secrets_sources)
tests_unit_redact_formats_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_redact_formats_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

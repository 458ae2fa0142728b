libagc_a_SOURCES += \
	policy/audit/audit.c policy/audit/audit.h \
	policy/audit/checkpoint.c policy/audit/checkpoint.h \
	policy/audit/index.c policy/audit/index.h \
	policy/audit/record.c policy/audit/record.h \
	policy/audit/search.c policy/audit/search.h \
	policy/audit/segment.c policy/audit/segment.h \
	policy/audit/survey.c policy/audit/survey.h \
	policy/audit/syncer.c policy/audit/syncer.h \
	policy/audit/tail.c policy/audit/tail.h \
	policy/audit/verify.c policy/audit/verify.h

agcctl_agcctl_SOURCES += agcctl/audit.c agcctl/log.c
dist_man_MANS += man/agc-audit.5

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/audit
tests_unit_audit_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_audit_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=fdatasync
tests_unit_audit_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

include tests/bench/local.mk

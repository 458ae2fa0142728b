AM_CPPFLAGS = -D_GNU_SOURCE $(DEPS_CFLAGS) $(CURL_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(AGC_CFLAGS)
AM_LDFLAGS = $(AGC_LDFLAGS)
LDADD = libagc.a $(DEPS_LIBS)
ARFLAGS = cr

bin_PROGRAMS = agcctl/agcctl
noinst_LIBRARIES = libagc.a
check_PROGRAMS =
EXTRA_PROGRAMS =
EXTRA_DIST = bootstrap README.md
CLEANFILES = $(EXTRA_PROGRAMS)
dist_man_MANS =
TESTS = $(check_PROGRAMS)

libagc_a_SOURCES = \
	lib/base.c lib/base.h \
	lib/buf.c lib/buf.h \
	lib/clock.c lib/clock.h \
	lib/file.c lib/file.h \
	lib/jspan.c lib/jspan_write.c lib/jspan.h \
	lib/loop.c lib/loop.h \
	lib/process.c lib/process.h \
	lib/scan.c lib/scan.h \
	lib/text.c lib/text.h \
	policy/code.c policy/code.h \
	policy/connector.c policy/connector.h \
	policy/home.c policy/home.h \
	policy/ledger/ledger.c policy/ledger/row.c policy/ledger/ledger.h

agcctl_agcctl_SOURCES = \
	agcctl/agcctl.h agcctl/commands.h agcctl/main.c \
	agcctl/output.c agcctl/output.h

include connectors/builtin.mk
include policy/audit/local.mk
include policy/rules/local.mk

# Remote servers, and signing in.
libagc_a_SOURCES += \
	lib/launch.c lib/launch.h \
	lib/oauth.c lib/oauth.h \
	lib/sse.c lib/sse.h \
	connectors/remote.h \
	connectors/remote/flight.c connectors/remote/flight.h \
	connectors/remote/headers.c connectors/remote/headers.h \
	connectors/remote/mirror.c \
	connectors/remote/transport.c \
	connectors/remote/trouble.c \
	connectors/oauth/bearer.c connectors/oauth/bearer.h \
	connectors/oauth/grant.c connectors/oauth/grant.h

# Only agcctl signs in.
agcctl_agcctl_SOURCES += \
	agcctl/login.c \
	connectors/oauth/authority.c connectors/oauth/authority.h \
	connectors/oauth/fetch.c connectors/oauth/fetch.h \
	connectors/oauth/place.c connectors/oauth/place.h \
	connectors/oauth/redirect.c connectors/oauth/redirect.h \
	connectors/oauth/signin.c connectors/oauth/signin.h

dist_man_MANS += man/agc-remote.7

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/sse
tests_unit_sse_SOURCES = tests/unit/sse.c
tests_unit_sse_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_sse_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

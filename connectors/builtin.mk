libagc_a_SOURCES += \
	lib/http.c lib/http.h \
	lib/libcurl.c lib/libcurl.h \
	lib/url.c lib/url.h \
	connectors/builtin.h \
	connectors/builtin/job.c connectors/builtin/request.c connectors/builtin/job.h \
	connectors/builtin/result.c connectors/builtin/result.h \
	connectors/builtin/service.c connectors/builtin/service.h \
	connectors/builtin/token.c connectors/builtin/token.h \
	connectors/builtin/tool.c connectors/builtin/tool.h \
	connectors/drive/drive.c connectors/drive/drive.h \
	connectors/drive/find.c connectors/drive/place.c connectors/drive/read.c \
	connectors/github/github.c connectors/github/github.h \
	connectors/github/contents.c connectors/github/issues.c connectors/github/list.c \
	connectors/github/parameters.c connectors/github/pulls.c connectors/github/tree.c \
	connectors/github/update.c

dist_man_MANS += man/agc-connectors.7
EXTRA_DIST += docs/connectors.md

if HAVE_CMOCKA
check_PROGRAMS += tests/unit/http
tests_unit_http_SOURCES = tests/unit/http.c
tests_unit_http_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS)
tests_unit_http_LDADD = $(LDADD) $(CMOCKA_LIBS)
endif

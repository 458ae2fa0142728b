libagc_a_SOURCES += \
	lib/http.c lib/http.h \
	lib/libcurl.c lib/libcurl.h \
	lib/url.c lib/url.h \
	connectors/builtin.h

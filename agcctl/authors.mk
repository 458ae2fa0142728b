# Tools for authors of policy.
agcctl_agcctl_SOURCES += \
	agcctl/access.c \
	agcctl/cases.c agcctl/cases.h \
	agcctl/drafting.c agcctl/drafting.h \
	agcctl/history.c agcctl/history.h \
	agcctl/inventory.c agcctl/inventory.h \
	agcctl/keyhole.c agcctl/keyhole.h \
	agcctl/query.c agcctl/query.h \
	agcctl/quoting.c agcctl/quoting.h \
	agcctl/rehearing.c agcctl/rehearing.h \
	agcctl/replay.c \
	agcctl/rights.c agcctl/rights.h \
	agcctl/shape.c agcctl/shape.h \
	agcctl/shape_yaml.c \
	agcctl/suggest.c \
	agcctl/test.c \
	agcctl/widening.c agcctl/widening.h \
	agcctl/widening_access.c \
	agcctl/widening_servers.c \
	agcctl/words.c agcctl/words.h

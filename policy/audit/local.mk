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

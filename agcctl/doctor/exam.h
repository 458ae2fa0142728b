/* What the checks of agcctl doctor share: each tells what it found, and how to mend it. */
#ifndef AGCCTL_DOCTOR_EXAM_H
#define AGCCTL_DOCTOR_EXAM_H

#include "agcctl/agcctl.h"
#include "policy/live.h"

enum health {
	HEALTH_PROBLEM,
	HEALTH_NOTE, /* worth a look, but it may be meant */
	HEALTH_OK,
};

struct exam {
	struct invocation *invocation;
	const struct live *live; /* NULL if there is no policy to go by */
	const char *topic;       /* of the findings that follow */
	struct strings texts;    /* what the functions below have lent out */
	struct buf objects;
	size_t findings, problems;
};

void exam_free(struct exam *exam);
/* mend is a line for the shell; only HEALTH_OK has none. */
void found(struct exam *exam, enum health health, const char *mend, const char *format, ...)
	PRINTF(4);

/* Each of these gives a text that lasts as long as the exam. */
const char *lend(struct exam *exam, char *text);
const char *shell_word(struct exam *exam, const char *text);
/* agcctl with the --home and --config that doctor was given, a command, and an operand or NULL. */
const char *mend_by_agcctl(struct exam *exam, const char *command, const char *operand);
const char *mend_by_editing(struct exam *exam, const char *path);
/* Edits the policy, and applies it where that is needed. */
const char *mend_policy(struct exam *exam);

void examine_servers(struct exam *exam);
void examine_credentials(struct exam *exam);
void examine_hosts(struct exam *exam);

#endif

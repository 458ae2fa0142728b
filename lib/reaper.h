/* The process between this one and a child. For child.c only. */
#ifndef LIB_REAPER_H
#define LIB_REAPER_H

#include <sys/types.h>

struct fate {
	enum {
		FATE_ENDED,
		FATE_NO_PROGRAM,
		FATE_NO_DIRECTORY,
		FATE_NO_SANDBOX,
		FATE_PROGRAM_BARRED
	} kind;
	int value; /* a wait status, or else an errno */
};

void fate_report(int control, struct fate fate);

/* Leaves the host's process group, and adopts orphans. All signals must be blocked. */
void reaper_prepare(void);
/* Waits for the child to end or control to close, then ends every descendant. */
_Noreturn void reaper_run(pid_t child, int control);

#endif

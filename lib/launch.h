/* Programs that are the user's own, and may outlive agc: they run under no reaper. */
#ifndef LIB_LAUNCH_H
#define LIB_LAUNCH_H

#include <sys/types.h>

/*
 * Starts argv in a session of its own, with none of agc's descriptors but output, which becomes
 * its stdout unless it is negative. Returns zero, or a value of errno.
 */
int launch_apart(pid_t *child, char **argv, int output);

#endif

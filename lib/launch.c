#include "lib/launch.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#include "lib/base.h"

int launch_apart(pid_t *child, char **argv, int output)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all;

	sigfillset(&all);
	if (posix_spawn_file_actions_init(&actions) || posix_spawnattr_init(&attributes) ||
	    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDWR, 0) ||
	    posix_spawn_file_actions_adddup2(&actions, output < 0 ? STDIN_FILENO : output,
					     STDOUT_FILENO) ||
	    posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDERR_FILENO) ||
	    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ||
	    posix_spawnattr_setsigdefault(&attributes, &all) ||
	    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSID))
		fatal("out of memory");
	int problem = posix_spawnp(child, argv[0], &actions, &attributes, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return problem;
}

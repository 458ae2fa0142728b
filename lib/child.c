#include "lib/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/buf.h"
#include "lib/process.h"
#include "lib/reaper.h"

#define CONTROL_FD 3
#define RULESET_FD 4
#define OUTPUT_PIPE_BYTES (256 * 1024)
#define DETACHED_SECONDS 60

static struct {
	pid_t *pids;
	size_t count;
} ending;

static void collect(int options)
{
	for (size_t i = ending.count; i-- > 0;) {
		pid_t result;
		do
			result = waitpid(ending.pids[i], NULL, options);
		while (result < 0 && errno == EINTR);
		if (result != 0)
			ending.pids[i] = ending.pids[--ending.count];
	}
}

void children_await(void)
{
	collect(0);
}

static _Noreturn void become_child(const struct strings *argv, const struct strings *env,
				   const char *directory, const struct confinement *confinement)
{
	setpgid(0, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	process_restore_signals();
	if (env)
		environ = env->items;
	struct fate fate;
	if (directory && chdir(directory) != 0) {
		fate.kind = FATE_NO_DIRECTORY;
	} else if (confinement && !sandbox_enter(confinement)) {
		fate.kind = FATE_NO_SANDBOX;
	} else {
		execvp(argv->items[0], argv->items);
		fate.kind = confinement && errno == EACCES ? FATE_PROGRAM_BARRED : FATE_NO_PROGRAM;
	}
	fate.value = errno;
	fate_report(CONTROL_FD, fate);
	_exit(127);
}

/* Keeps none of this process's descriptors: they hold locks, and the host's pipes. */
static _Noreturn void become_reaper(const int ends[4], const struct strings *argv,
				    const struct strings *env, const char *directory,
				    const struct confinement *confinement)
{
	/* Out of the way first, since it may have one of the numbers that are given out below. */
	int ruleset = confinement ? fcntl(confinement->ruleset, F_DUPFD, RULESET_FD + 1) : -1;
	struct confinement kept = {.network = confinement && confinement->network};

	for (int fd = 0; fd <= CONTROL_FD; fd++)
		dup2(ends[fd], fd);
	fcntl(CONTROL_FD, F_SETFD, FD_CLOEXEC);
	kept.ruleset = confinement ? dup3(ruleset, RULESET_FD, O_CLOEXEC) : -1;
	closefrom(kept.ruleset < 0 ? RULESET_FD : RULESET_FD + 1);
	reaper_prepare();
	/* NOLINTNEXTLINE(*vfork): it spares copying this process, which has no other work */
	pid_t child = vfork();
	if (child == 0) /* NOLINTNEXTLINE(*Vfork): nothing that it changes is read here again */
		become_child(argv, env, directory, confinement ? &kept : NULL);
	if (child < 0)
		fate_report(CONTROL_FD, (struct fate){FATE_NO_PROGRAM, errno});
	for (int fd = 0; fd < CONTROL_FD; fd++)
		close(fd);
	reaper_run(child, CONTROL_FD);
}

static bool make_channels(int ours[4], int theirs[4])
{
	for (int i = 0; i <= CONTROL_FD; i++) {
		int pair[2];
		if ((i < CONTROL_FD
			     ? pipe2(pair, O_CLOEXEC)
			     : socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair)) != 0)
			return false;
		ours[i] = pair[i == STDIN_FILENO];
		theirs[i] = pair[i != STDIN_FILENO];
		fcntl(ours[i], F_SETFL, O_NONBLOCK);
	}
	/* A large result then takes fewer switches between the two processes. */
	fcntl(ours[STDOUT_FILENO], F_SETPIPE_SZ, OUTPUT_PIPE_BYTES);
	return true;
}

bool child_start(struct child *child, const struct strings *argv, const struct strings *env,
		 const char *directory, const struct confinement *confinement, struct error *error)
{
	int ours[] = {-1, -1, -1, -1}, theirs[] = {-1, -1, -1, -1};
	sigset_t all, before;

	collect(WNOHANG);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pid_t reaper = make_channels(ours, theirs) ? fork() : -1;
	if (reaper == 0)
		become_reaper(theirs, argv, env, directory, confinement);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	for (size_t i = 0; i < COUNT(ours); i++) {
		close_pointee(&theirs[i]);
		if (reaper < 0)
			close_pointee(&ours[i]);
	}
	if (reaper < 0)
		return fail_errno(error, "could not be started");
	*child = (struct child){ours[0], ours[1], ours[2], ours[3], reaper};
	return true;
}

static const char *search_path(const struct strings *env)
{
	for (size_t i = 0; env && i < env->count; i++)
		if (span_starts(span_of(env->items[i]), SPAN("PATH=")))
			return strchr(env->items[i], '=') + 1;
	return !env && getenv("PATH") ? getenv("PATH") : "/bin:/usr/bin";
}

bool child_fate(const struct child *child, const struct strings *argv, const struct strings *env,
		struct error *how)
{
	const char *program = argv->items[0];
	struct fate fate;

	if (read(child->control, &fate, sizeof(fate)) != sizeof(fate))
		return fail(how, "was killed");
	errno = fate.value;
	if (fate.kind == FATE_NO_DIRECTORY)
		return fail_errno(how, "could not be started in its working directory");
	if (fate.kind == FATE_NO_SANDBOX)
		return fail_errno(how,
				  "could not be started: the kernel cannot enforce its sandbox");
	if (fate.kind == FATE_PROGRAM_BARRED)
		return fail(how,
			    "could not be started: %s may not be run; list its folder, and its "
			    "interpreter's, under read in the sandbox",
			    program);
	if (fate.kind == FATE_NO_PROGRAM && errno == ENOENT && !strchr(program, '/'))
		return fail(how, "could not be started: %s was not found in PATH (%s)", program,
			    search_path(env));
	if (fate.kind == FATE_NO_PROGRAM)
		return fail_errno(how, "could not be started: %s", program);
	if (WIFSIGNALED(fate.value))
		return fail(how, "was killed by signal %d (%s)", WTERMSIG(fate.value),
			    strsignal(WTERMSIG(fate.value)));
	fail(how, "exited with status %d", WEXITSTATUS(fate.value));
	return WEXITSTATUS(fate.value) == 0;
}

void child_end(struct child *child)
{
	if (!child->reaper)
		return;
	close(child->input);
	close(child->output);
	close(child->errors);
	close(child->control);
	*ARRAY_PUSH(ending.pids, ending.count) = child->reaper;
	*child = (struct child){0};
}

static _Noreturn void become_detached(const struct strings *argv, const struct strings *more_env)
{
	int nothing = open("/dev/null", O_RDWR);

	setsid();
	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	/* Stderr is kept only to say that the program could not be run. */
	dup3(STDERR_FILENO, CONTROL_FD, O_CLOEXEC);
	dup2(STDOUT_FILENO, STDERR_FILENO);
	closefrom(CONTROL_FD + 1);
	for (size_t i = 0; i < more_env->count; i++)
		putenv(more_env->items[i]);
	process_restore_signals();
	alarm(DETACHED_SECONDS);
	execvp(argv->items[0], argv->items);
	const char *cause = strerror(errno);
	dup2(CONTROL_FD, STDERR_FILENO);
	notice("cannot run %s: %s", argv->items[0], cause);
	_exit(127);
}

/* The second fork leaves the program to init, so that nobody need wait for it. */
void child_run_detached(const struct strings *argv, const struct strings *more_env)
{
	pid_t middle = fork();

	if (middle == 0 && fork() == 0)
		become_detached(argv, more_env);
	if (middle == 0)
		_exit(0);
	if (middle < 0)
		notice("cannot run %s: %s", argv->items[0], strerror(errno));
	else
		waitpid(middle, NULL, 0);
}

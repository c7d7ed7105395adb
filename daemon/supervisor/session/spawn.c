/* SPDX-License-Identifier: MIT */
/* Starting a worker process. */
#include "daemon/supervisor/session/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/personality.h>

#include "base/cleanup.h"
#include "proto/link.h"

#define WORKER_NAME "verbsd-worker"
#define QUERY_PERSONALITY 0xffffffff

int spawn_find_worker(char path[PATH_MAX], struct reason *reason)
{
	_cleanup_(freep) char *self = realpath("/proc/self/exe", NULL);

	if (!self || snprintf(path, PATH_MAX, "%s/" WORKER_NAME, dirname(self)) >= PATH_MAX ||
	    access(path, F_OK) < 0)
		snprintf(path, PATH_MAX, "%s", PKGLIBEXECDIR "/" WORKER_NAME);

	if (access(path, X_OK) < 0)
		return explain(reason, errno,
			       "cannot run %s: %m; install it there, or beside verbsd", path);
	return 0;
}

/* These two return a positive errno, as posix_spawn() does. */
static int set_descriptors(posix_spawn_file_actions_t *actions, int link)
{
	int r = posix_spawn_file_actions_adddup2(actions, link, LINK_FD);

	if (r == 0)
		r = posix_spawn_file_actions_addclosefrom_np(actions, LINK_FD + 1);
	if (r == 0)
		r = posix_spawn_file_actions_addopen(actions, STDIN_FILENO, "/dev/null", O_RDONLY,
						     0);
	return r;
}

static int set_attributes(posix_spawnattr_t *attributes)
{
	sigset_t none, all;

	sigemptyset(&none);
	/* sigfillset() leaves out the C library's own signals, which would then be ignored. */
	memset(&all, 0xff, sizeof(all));
	posix_spawnattr_setsigmask(attributes, &none);
	posix_spawnattr_setsigdefault(attributes, &all);
	return posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
							    POSIX_SPAWN_SETPGROUP);
}

/* What the service manager says to us, and the socket through which we speak to it. */
static bool is_private(const char *variable)
{
	static const char *const prefixes[] = { "NOTIFY_SOCKET=", "LISTEN_", "WATCHDOG_" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static char **make_environment(void)
{
	size_t count = 0, kept = 0;
	char **environment;

	while (environ[count])
		count++;
	environment = calloc(count + 1, sizeof(*environment));
	for (size_t i = 0; environment && i < count; i++)
		if (!is_private(environ[i]))
			environment[kept++] = environ[i];
	return environment;
}

/*
 * A worker maps its client's heap and stack at the client's addresses. With the old layout its own
 * mappings lie where no client's do, and with a random one so do its heap and stack. Where the
 * kernel refuses this, sharing is refused more often. TSan runs only in the usual layout.
 */
static int spawn_apart(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
		       const posix_spawnattr_t *attributes, char *const *arguments,
		       char *const *environment)
{
	const unsigned int own = (unsigned int)personality(QUERY_PERSONALITY);
	int r;

#ifndef __SANITIZE_THREAD__
	(void)personality((own | ADDR_COMPAT_LAYOUT) & ~(unsigned int)ADDR_NO_RANDOMIZE);
#endif
	r = posix_spawn(pid, path, actions, attributes, arguments, environment);
	(void)personality(own);
	return r;
}

int spawn_worker(char *path, int link, pid_t *pid)
{
	_cleanup_(freep) char **environment = make_environment();
	char *const arguments[] = { path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	int r;

	if (!environment)
		return -ENOMEM;
	posix_spawn_file_actions_init(&actions);
	posix_spawnattr_init(&attributes);

	r = set_descriptors(&actions, link);
	if (r == 0)
		r = set_attributes(&attributes);
	if (r == 0)
		r = spawn_apart(pid, path, &actions, &attributes, arguments, environment);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&actions);
	return -r;
}

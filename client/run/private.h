/* SPDX-License-Identifier: MIT */
/*
 * A daemon with the soft device, for one program. A keeper process starts it, and removes it and
 * its directory when we hang up: so that happens even if we are killed.
 */
#pragma once

#include <limits.h>
#include <sys/types.h>

struct private_daemon {
	char socket[PATH_MAX];
	pid_t keeper;
	int line;
};

/* Returns an exit status. Without `config`, the daemon admits our user to soft0 alone. */
int private_daemon_start(struct private_daemon *daemon, const char *config);

/* Returns when it has gone. */
void private_daemon_stop(struct private_daemon *daemon);

/* SPDX-License-Identifier: MIT */
/* The process's session. It starts with the first verb that needs it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <verbsd/verbsd.h>

struct session {
	struct vb_session *inner;
	unsigned int references;
	unsigned int fork_depth;
	/* No earlier session of this process, or of its parents, had it. */
	int number;
	/* The inode of its socket. */
	ino_t socket;
	/*
	 * It has ended, and vb_disconnect() would call an allocator that may be gone, or close a
	 * descriptor that is now the program's.
	 */
	_Atomic bool abandoned;
};

#pragma GCC visibility push(hidden)

/* A reference to a live session, which may be a new one. NULL after a report. */
struct session *session_get(const char *verb);
void session_put(struct session *session);

/* That of the session in which the devices were last listed, or of a later one. */
int session_latest_number(void);

/* Gives vb_last_error() to the daemon. If there is no session, one lasts just for that. */
void session_report(const char *verb, int error);

/* Whether this process is a child of the one that connected. */
bool session_is_inherited(const struct session *session);

#pragma GCC visibility pop

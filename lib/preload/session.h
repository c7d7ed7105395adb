/* SPDX-License-Identifier: MIT */
/* The process's session. It starts with the first verb that needs it. */
#pragma once

#include <stdbool.h>
#include <verbsd/verbsd.h>

struct session {
	struct vb_session *inner;
	unsigned int references;
	unsigned int fork_depth;
	/* It has ended, and vb_disconnect() would call an allocator that the program has put away. */
	_Atomic bool abandoned;
};

#pragma GCC visibility push(hidden)

/* How many forks lie between the first process that connected and this one. */
extern unsigned int fork_depth;

/* A reference to a live session, which may be a new one. NULL after a report. */
struct session *session_get(const char *verb);
void session_put(struct session *session);

#pragma GCC visibility pop

/* A child of fork() has none of the session's rings. */
static inline bool session_is_inherited(const struct session *session)
{
	return session->fork_depth != fork_depth;
}

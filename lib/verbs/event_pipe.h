/* SPDX-License-Identifier: MIT */
/* The pipe through which the worker sends a context's events, or a completion channel's. */
#pragma once

#include "lib/core/object.h"

/*
 * Its owner is a stable block, to which each thread that waits has a reference. The pipe is closed
 * with the last, so its number cannot pass to another file while a reader is about to use it.
 */
struct event_pipe {
	struct object *owner;
	int fd;
	/* How many entries have been read. */
	atomic_uint taken;
	/* Odd while the worker is sifting, for which it empties the pipe for a moment. */
	atomic_uint sifts;
	/* The daemon is of release 1.0, or the pipe only says that events wait. Under `control`. */
	bool cannot_sift;
};

void event_pipe_init(struct event_pipe *pipe, struct object *owner);

/* Returns the end to send to the worker. */
int event_pipe_open(struct event_pipe *pipe);

/* Waits for one entry. Fails as event_pipe_fail_destroyed() once the owner has been destroyed. */
int event_pipe_read(struct event_pipe *pipe, void *entry, size_t size);
int event_pipe_fail_destroyed(void);

/* Has the worker take the events of destroyed objects out of the pipe, unless that is empty. */
void event_pipe_sift(struct event_pipe *pipe);

/* SPDX-License-Identifier: MIT */
/* The pipe through which the worker sends a context's events, or a completion channel's. */
#pragma once

#include "lib/object.h"

/*
 * Its owner has a reference, and so has each thread that reads. So the descriptor's number cannot
 * pass to another file while a reader is about to use it.
 */
struct event_pipe {
	int fd;
	atomic_uint references;
};

/* All that a wait needs, so that it outlasts an owner that another thread destroys. */
struct event_source {
	struct vb_session *session;
	uint32_t owner;
	/* Valid only while `owner` is in the session's table. */
	struct event_pipe *pipe;
};

/* Returns the end to send to the worker. */
int event_pipe_new(struct event_pipe **out);
/* Takes NULL. */
void event_pipe_put(struct event_pipe *pipe);

/* Waits for one record. -ECANCELED once the owner has been destroyed. */
int event_source_read(const struct event_source *source, void *record, size_t size);

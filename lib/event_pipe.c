/* SPDX-License-Identifier: MIT */
#include "lib/event_pipe.h"

#include <fcntl.h>

#include "base/lock.h"
#include "lib/descriptor.h"
#include "lib/session.h"

int event_pipe_new(struct event_pipe **out)
{
	_cleanup_(freep) struct event_pipe *pipe = malloc(sizeof(*pipe));
	int ends[2];

	if (!pipe)
		return fail_no_memory();
	if (pipe_new(ends) < 0)
		return fail_to_make("a pipe");
	(void)fcntl(ends[1], F_SETFL, O_NONBLOCK);
	*pipe = (struct event_pipe){ .fd = ends[0], .references = 1 };
	*out = TAKE_PTR(pipe);
	return ends[1];
}

void event_pipe_put(struct event_pipe *pipe)
{
	SHIELD();

	if (pipe && --pipe->references == 0) {
		close(pipe->fd);
		free(pipe);
	}
}

static int fail_destroyed(void)
{
	return fail(ECANCELED,
		    "another thread has destroyed what this one waited on; stop using it");
}

/* False if the owner has gone. */
static bool take_reference(const struct event_source *source)
{
	HOLD(&source->session->objects.lock);
	if (!object_find(&source->session->objects, source->owner))
		return false;
	source->pipe->references++;
	return true;
}

static void drop_reference(void *pipe)
{
	event_pipe_put(pipe);
}

/* Programs end their event threads with pthread_cancel(), which acts in this read(). */
static ssize_t read_and_put(struct event_pipe *pipe, void *record, size_t size)
{
	ssize_t got;

	pthread_cleanup_push(drop_reference, pipe);
	got = read(pipe->fd, record, size);
	if (got < 0)
		got = -errno;
	pthread_cleanup_pop(true);
	return got;
}

/* A thread that is destroying the owner has `control` until that is gone. */
static int fail_closed(const struct event_source *source)
{
	HOLD(&source->session->control);
	if (!object_find(&source->session->objects, source->owner))
		return fail_destroyed();
	return session_end(source->session, NULL);
}

int event_source_read(const struct event_source *source, void *record, size_t size)
{
	ssize_t got;

	if (session_is_inherited(source->session))
		return session_fail_ended(source->session);
	if (!take_reference(source))
		return fail_destroyed();

	got = read_and_put(source->pipe, record, size);
	if (got == -EAGAIN)
		return fail(EAGAIN, "no event is waiting; poll the descriptor first");
	if (got < 0) {
		errno = (int)-got;
		return fail(errno, "cannot read an event: %m");
	}
	if (got == 0)
		return fail_closed(source);
	if ((size_t)got != size)
		return session_end(source->session,
				   "the program read from an event descriptor itself");
	return 0;
}

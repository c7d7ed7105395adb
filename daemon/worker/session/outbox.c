/* SPDX-License-Identifier: MIT */
#include "daemon/worker/session/outbox.h"

#include <event2/event.h>
#include <search.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/lock.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/refusal.h"
#include "daemon/worker/session/pipe.h"

struct waiting {
	/* First, so that an entry passes for one in the tree. */
	struct event_record entry;
	uint64_t count;
	struct list in_backlog;
};

static int compare_handles(const void *a, const void *b)
{
	const struct event_record *first = a, *second = b;

	return (first->handle > second->handle) - (first->handle < second->handle);
}

static int compare_entries(const void *a, const void *b)
{
	const int order = compare_handles(a, b);

	return order ? order : memcmp(a, b, sizeof(struct event_record));
}

static bool write_entry(const struct outbox *outbox, const struct event_record *entry)
{
	if (outbox->format == OUTBOX_HANDLES)
		return pipe_put(outbox->pipe, &entry->handle, sizeof(entry->handle));
	return pipe_put(outbox->pipe, entry, sizeof(*entry));
}

static void backlog_push(struct outbox *outbox, const struct event_record *entry)
{
	struct waiting *const *found = tfind(entry, &outbox->backlog_tree, compare_entries);
	struct waiting *waiting;

	if (found) {
		(*found)->count++;
		return;
	}
	waiting = malloc(sizeof(*waiting));
	if (waiting)
		*waiting = (struct waiting){ *entry, .count = 1 };
	if (!waiting || !tsearch(waiting, &outbox->backlog_tree, compare_entries))
		give_up("there is no memory for events that the client has not read");
	list_append(&outbox->backlog, &waiting->in_backlog);
}

static void backlog_drop(struct outbox *outbox, struct waiting *waiting)
{
	tdelete(waiting, &outbox->backlog_tree, compare_entries);
	list_remove(&waiting->in_backlog);
	free(waiting);
}

/* Repeats take turns, so a port that has gone down and up many times ends in its true state. */
static void backlog_flush(struct outbox *outbox)
{
	while (!outbox->is_paused && !list_is_empty(&outbox->backlog)) {
		struct waiting *waiting =
			container_of(outbox->backlog.next, struct waiting, in_backlog);

		if (!write_entry(outbox, &waiting->entry))
			return;
		list_remove(&waiting->in_backlog);
		if (--waiting->count > 0)
			list_append(&outbox->backlog, &waiting->in_backlog);
		else
			backlog_drop(outbox, waiting);
	}
}

void outbox_post(struct outbox *outbox, const struct event_record *entry)
{
	SCOPED_LOCK(&outbox->lock);

	if (outbox->is_paused || !list_is_empty(&outbox->backlog) || !write_entry(outbox, entry))
		backlog_push(outbox, entry);
}

void outbox_init(struct outbox *outbox, enum outbox_format format)
{
	*outbox = (struct outbox){ format, PTHREAD_MUTEX_INITIALIZER, .pipe = -1 };
	list_init(&outbox->backlog);
}

static void on_room(_unused_ evutil_socket_t fd, _unused_ short what, void *argument)
{
	struct outbox *outbox = argument;

	SCOPED_LOCK(&outbox->lock);
	backlog_flush(outbox);
}

static void drop_pipe(struct outbox *outbox)
{
	if (outbox->has_room)
		event_free(TAKE_PTR(outbox->has_room));
	closep(&outbox->pipe);
}

int outbox_open(struct outbox *outbox, const struct session *session, int *fd)
{
	if (!pipe_is_writing_end(*fd))
		return refuse(
			EINVAL,
			"events need the writing end of a pipe; make one, and set O_NONBLOCK on it");

	/* Edge-triggered and always on, since the poller that finds the pipe full cannot add it. */
	outbox->has_room =
		event_new(session->events, *fd, EV_WRITE | EV_PERSIST | EV_ET, on_room, outbox);
	if (!outbox->has_room || event_add(outbox->has_room, NULL) < 0) {
		outbox_pause(outbox);
		return refuse(
			ENOMEM,
			"the daemon cannot watch the pipe; have the operator raise fs.epoll.max_user_watches");
	}

	SCOPED_LOCK(&outbox->lock);
	outbox->pipe = take_fd(fd);
	return 0;
}

void outbox_close(struct outbox *outbox)
{
	SCOPED_LOCK(&outbox->lock);

	drop_pipe(outbox);
	tdestroy(TAKE_PTR(outbox->backlog_tree), free);
	list_init(&outbox->backlog);
}

void outbox_pause(struct outbox *outbox)
{
	SCOPED_LOCK(&outbox->lock);

	drop_pipe(outbox);
	outbox->is_paused = true;
}

void outbox_resume(struct outbox *outbox)
{
	SCOPED_LOCK(&outbox->lock);

	outbox->is_paused = outbox->pipe < 0;
	backlog_flush(outbox);
}

void outbox_withdraw(struct outbox *outbox, uint32_t handle)
{
	const struct event_record any = { .handle = handle };
	struct waiting *const *found;

	SCOPED_LOCK(&outbox->lock);

	outbox->may_be_stale = true;
	while ((found = tfind(&any, &outbox->backlog_tree, compare_handles)))
		backlog_drop(outbox, *found);
}

/* Closes up the entries that name no object or a live one. Returns their size. */
static size_t keep_live(enum outbox_format format, const struct handle_table *handles,
			uint8_t *bytes, size_t size)
{
	const bool whole = format == OUTBOX_EVENTS;
	const size_t step = whole ? sizeof(struct event_record) : sizeof(uint32_t);
	const size_t offset = whole ? offsetof(struct event_record, handle) : 0;
	size_t kept = 0;

	for (size_t at = 0; at + step <= size; at += step) {
		uint32_t handle;

		memcpy(&handle, bytes + at + offset, sizeof(handle));
		if (handle == 0 || handle_find(handles, handle)) {
			memmove(bytes + kept, bytes + at, step);
			kept += step;
		}
	}
	return kept;
}

int outbox_sift(struct outbox *outbox, const struct session *session, int reading_end)
{
	_cleanup_(freep) uint8_t *bytes = malloc(MAX_PIPE_BYTES);
	ssize_t size;

	if (!bytes)
		return refuse_no_memory();
	if (!pipe_is_reading_end(reading_end))
		return refuse(EINVAL, "to sift events, pass the reading end of their pipe");

	SCOPED_LOCK(&outbox->lock);

	size = pipe_take(reading_end, bytes, MAX_PIPE_BYTES);
	if (size < 0 && errno != EAGAIN)
		return refuse(errno, "the daemon cannot read the pipe of events: %m");
	/* They fit where they came from. */
	if (size > 0)
		(void)pipe_put(outbox->pipe, bytes,
			       keep_live(outbox->format, &session->handles, bytes, (size_t)size));
	backlog_flush(outbox);
	outbox->may_be_stale = false;
	return 0;
}

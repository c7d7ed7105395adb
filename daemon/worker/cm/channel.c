/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/channel.h"

#include "base/cleanup.h"
#include "daemon/worker/session/pipe.h"

static void cm_channel_drop_pipe(struct object *object)
{
	struct cm_channel *channel = (struct cm_channel *)object;

	closep(&channel->reading_end);
	closep(&channel->writing_end);
}

static bool cm_channel_attach(_unused_ struct object *object, _unused_ struct call *call,
			      _unused_ Vb__Kept *kept)
{
	return true;
}

const struct object_type cm_channel_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_CM_CHANNEL,
	.size = sizeof(struct cm_channel),
	.rank = RANK_ON_CONTEXT,
	.resource = VB__RESOURCE__CHANNELS,
	.finish = cm_channel_drop_pipe,
	.describe = NULL,
	.lose = NULL,
	.review = NULL,
	.check_keep = NULL,
	.detach = cm_channel_drop_pipe,
	.attach = cm_channel_attach,
});

/* A full pipe is readable anyway. */
static void add_byte(const struct cm_channel *channel)
{
	if (channel->writing_end >= 0)
		(void)pipe_put(channel->writing_end, "", 1);
}

static void empty_pipe(const struct cm_channel *channel)
{
	uint8_t bytes[4 * KIB];

	if (channel->reading_end < 0)
		return;
	/* The bound is for a client that has kept a writing end. */
	for (size_t taken = 0; taken < MAX_PIPE_BYTES; taken += sizeof(bytes))
		if (pipe_take(channel->reading_end, bytes, sizeof(bytes)) < (ssize_t)sizeof(bytes))
			return;
}

/* A byte for each event wakes as many threads, and an edge-triggered epoll each time. */
void cm_channel_append(struct cm_channel *channel, struct waiting_event *waiting)
{
	list_append(&channel->events, &waiting->in_channel);
	add_byte(channel);
}

void cm_channel_settle(const struct cm_channel *channel)
{
	if (list_is_empty(&channel->events))
		empty_pipe(channel);
	else
		/* The client may have read the last byte. */
		add_byte(channel);
}

bool cm_channel_has_event(const struct session *session, uint32_t handle)
{
	const struct cm_channel *channel =
		object_as(handle_find(&session->handles, handle), VB__KIND__KIND_CM_CHANNEL);

	return channel && !list_is_empty(&channel->events);
}

static int take_pipe(struct cm_channel *channel, int *fds)
{
	if (!pipe_is_reading_end(fds[0]) || !pipe_is_writing_end(fds[1]))
		return refuse(
			EINVAL,
			"an event channel needs the reading end of a pipe, and then its writing end with O_NONBLOCK");
	channel->reading_end = take_fd(&fds[0]);
	channel->writing_end = take_fd(&fds[1]);
	if (!list_is_empty(&channel->events))
		add_byte(channel);
	return 0;
}

int cm_channel_new(struct session *session, int *fds, struct cm_channel **out)
{
	_cleanup_(object_freep) struct cm_channel *channel = NULL;
	int r = object_new(session, &cm_channel_type, NULL, NULL, &channel);

	if (r < 0)
		return r;
	channel->reading_end = channel->writing_end = -1;
	list_init(&channel->events);
	r = take_pipe(channel, fds);
	if (r >= 0)
		*out = TAKE_PTR(channel);
	return r;
}

int cm_channel_renew(const struct session *session, uint32_t handle, int *fds)
{
	struct cm_channel *channel;
	const int r = object_find(session, handle, VB__KIND__KIND_CM_CHANNEL, &channel);

	if (r < 0)
		return r;
	if (channel->reading_end >= 0)
		return refuse(
			EINVAL,
			"the event channel has a pipe of this client's already; renew only what an earlier client left, and once");
	return take_pipe(channel, fds);
}

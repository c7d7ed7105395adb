/* SPDX-License-Identifier: MIT */
/* Making and destroying event channels. */
#include "base/lock.h"
#include "base/stable.h"
#include "lib/cm/id.h"

static void channel_finish(void *channel)
{
	closep(&((struct vbi_cm_channel *)channel)->events.fd);
}

static struct stable_pool channels = { sizeof(struct vbi_cm_channel), channel_finish };

struct vbi_cm_channel *cm_channel_new(struct vb_session *session)
{
	struct vbi_cm_channel *channel = stable_new(&channels);

	if (!channel) {
		(void)fail_no_memory();
		return NULL;
	}
	object_init(&channel->object, &cm_channel_object_type, session, NULL,
		    &session->cm_channels);
	event_pipe_init(&channel->events, &channel->object);
	list_init(&channel->ids);
	return channel;
}

int vbi_cm_create_channel(struct vb_session *session, struct vbi_cm_channel **out)
{
	SCOPED_LOCK(&session->control);
	_cleanup_(object_releasep) struct vbi_cm_channel *channel = NULL;
	_cleanup_(closep) int writer = -1;
	Vb__CreateCmChannel create = VB__CREATE_CM_CHANNEL__INIT;
	int ends[2], r;
	CALL(.request = REQUEST(CREATE_CM_CHANNEL, create_cm_channel, &create), .fds = ends,
	     .n_fds = ARRAY_SIZE(ends), .answer = VB__REPLY__BODY_CREATED);

	if (!(session->features & VB__HELLO_FEATURE__HELLO_CM))
		return fail(
			ENODEV,
			"this session's worker is of an older verbsd, and has no connection manager; upgrade the daemon, and start a new session");
	channel = cm_channel_new(session);
	if (!channel)
		return -ENOMEM;
	writer = event_pipe_open(&channel->events);
	if (writer < 0)
		return writer;

	ends[0] = channel->events.fd;
	ends[1] = writer;
	r = session_call(session, &call);
	if (r == 0)
		r = object_adopt_new(&channel->object, call.reply->created->handle);
	if (r < 0)
		return r;
	*out = TAKE_PTR(channel);
	return 0;
}

int vbi_cm_destroy_channel(struct vbi_cm_channel *channel)
{
	return cm_object_destroy(&channel->object);
}

int vbi_cm_channel_fd(const struct vbi_cm_channel *channel)
{
	return channel->events.fd;
}

static int destroy_ids(struct object *object)
{
	const struct list *ids = &((struct vbi_cm_channel *)object)->ids;
	int r = 0;

	while (r == 0 && !list_is_empty(ids))
		r = object_destroy(container_of(ids->prev, struct object, in_owner));
	return r;
}

static void channel_release(struct object *object)
{
	object_release_all(&((struct vbi_cm_channel *)object)->ids);
	stable_put(object);
}

DEFINE_OBJECT_TYPE(cm_channel, CM_CHANNEL, destroy_ids, channel_release, object_is_never_kept,
		   object_has_no_events, object_handle);

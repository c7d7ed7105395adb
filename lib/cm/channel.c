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
	channel->events.cannot_sift = true;
	list_init(&channel->ids);
	return channel;
}

/* Makes a call that takes both ends of the channel's new pipe. */
static int call_with_pipe(struct vbi_cm_channel *channel, struct call *call)
{
	_cleanup_(closep) int writer = event_pipe_open(&channel->events);
	const int ends[] = { channel->events.fd, writer };
	int r;

	if (writer < 0)
		return writer;
	call->fds = ends;
	call->n_fds = ARRAY_SIZE(ends);
	r = session_call(channel->object.session, call);
	call->fds = NULL;
	return r;
}

int vbi_cm_create_channel(struct vb_session *session, struct vbi_cm_channel **out)
{
	SCOPED_LOCK(&session->control);
	_cleanup_(object_releasep) struct vbi_cm_channel *channel = NULL;
	Vb__CreateCmChannel create = VB__CREATE_CM_CHANNEL__INIT;
	CALL(.request = REQUEST(CREATE_CM_CHANNEL, create_cm_channel, &create),
	     .answer = VB__REPLY__BODY_CREATED);
	int r;

	if (!(session->features & VB__HELLO_FEATURE__HELLO_CM))
		return fail(
			ENODEV,
			"this session's worker is of an older verbsd, and has no connection manager; upgrade the daemon, and start a new session");
	channel = cm_channel_new(session);
	r = channel ? call_with_pipe(channel, &call) : -ENOMEM;
	if (r == 0)
		r = object_adopt_new(&channel->object, call.reply->created->handle);
	if (r < 0)
		return r;
	*out = TAKE_PTR(channel);
	return 0;
}

static int channel_restore(const struct kept *kept, void **out)
{
	Vb__CreateCmChannel renew = VB__CREATE_CM_CHANNEL__INIT;
	CALL(.request = REQUEST(CREATE_CM_CHANNEL, create_cm_channel, &renew));

	renew.has_kept = true;
	renew.kept = kept->wire->handle;
	*out = cm_channel_new(kept->session);
	return *out ? call_with_pipe(*out, &call) : -ENOMEM;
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

DEFINE_OBJECT_TYPE(cm_channel, CM_CHANNEL, destroy_ids, channel_release, channel_restore,
		   object_has_no_events, object_handle);

/* SPDX-License-Identifier: MIT */
/*
 * Taking events from a channel. They wait in the worker, and the channel's pipe only says whether
 * there are any. Each is taken and counted under `control`, so an identifier's count is exact when
 * another thread destroys it.
 */
#include <stdio.h>

#include "base/lock.h"
#include "base/stable.h"
#include "lib/cm/group.h"
#include "proto/convert.h"

static int fail_bad_event(const struct vbi_cm_channel *channel)
{
	return session_end(channel->object.session, "a reply had an event that cannot be");
}

static bool keep_steps(struct vbi_cm_id *id, const Vb__CmEvent *wire)
{
	memset(id->steps, 0, sizeof(id->steps));
	for (size_t i = 0; i < wire->n_steps; i++) {
		struct cm_step step = { .mask = (int)wire->steps[i]->mask };

		if (!qp_attr_from_wire(&step.attr, wire->steps[i]->attr))
			return false;
		if ((size_t)step.attr.qp_state < ARRAY_SIZE(id->steps))
			id->steps[step.attr.qp_state] = step;
	}
	return true;
}

/* If this fails, the request is rejected. */
static int adopt_request(struct vbi_cm_channel *channel, const struct vbi_cm_id *listener,
			 uint32_t handle, struct vbi_cm_id **out)
{
	_cleanup_(object_releasep) struct vbi_cm_id *id = cm_id_new(channel);
	int r;

	if (!id) {
		(void)handle_destroy(channel->object.session, VB__KIND__KIND_CM_ID, handle);
		return fail_no_memory();
	}
	id->is_datagram = listener->is_datagram;
	r = object_adopt_new(&id->object, handle);
	if (r == 0)
		*out = TAKE_PTR(id);
	return r;
}

/* `subject` is the identifier for which the event counts. */
static void hand_out(struct vbi_cm_id *subject, struct cm_group *group, struct vbi_cm_event *event)
{
	subject->events++;
	if (group)
		group->events++;
	event->tag = group ? group->tag : subject->tag;
	event->number = vbi_cm_id_number(event->id);
	event->is_datagram = subject->is_datagram;
}

static int decode(struct vbi_cm_channel *channel, const Vb__CmEvent *wire,
		  struct vbi_cm_event *event)
{
	const bool is_request = wire->type == VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST;
	struct vbi_cm_id *subject =
		object_lookup(channel->object.session, is_request ? wire->listener : wire->id,
			      &cm_id_object_type);
	struct cm_group *group =
		subject && wire->group ? cm_group_find(subject, wire->group) : NULL;
	int r = 0;

	*event = (struct vbi_cm_event){
		.type = (Vb__CmEventType)wire->type,
		.status = wire->status,
		.id = subject,
		.listener = is_request ? subject : NULL,
		.argument = wire->argument,
	};
	if (!subject || (wire->group && !group) ||
	    !cm_parameters_from_wire(&event->parameters, wire->parameters) ||
	    !ah_attr_from_wire(&event->ah_attr, wire->ah_attr))
		return fail_bad_event(channel);
	if (wire->reason)
		(void)snprintf(event->reason, sizeof(event->reason), "%s", wire->reason);

	if (is_request)
		r = adopt_request(channel, subject, wire->id, &event->id);
	if (r == 0 && wire->route)
		r = cm_id_keep_route(event->id, wire->route);
	if (r < 0)
		return r;
	if (!keep_steps(event->id, wire))
		return fail_bad_event(channel);
	cm_note_ready_qp(channel->object.session, wire->ready_qp);
	hand_out(subject, group, event);
	return 0;
}

int vbi_cm_take_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event)
{
	SCOPED_LOCK(&channel->object.session->control);
	Vb__TakeCmEvent take = VB__TAKE_CM_EVENT__INIT;
	CALL(.request = REQUEST(TAKE_CM_EVENT, take_cm_event, &take));
	int r;

	if (channel->object.is_gone)
		return event_pipe_fail_destroyed();
	take.channel = channel->object.handle;
	r = session_call(channel->object.session, &call);
	if (r < 0)
		return r;
	if (call.reply->body_case != VB__REPLY__BODY_CM_EVENT)
		return fail(EAGAIN, "no event is waiting; poll the descriptor first");
	return decode(channel, call.reply->cm_event, event);
}

/* The event that woke this thread may go to another, or be dropped with its identifier. */
static int wait_for_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event)
{
	for (;;) {
		char byte;
		int r = event_pipe_read(&channel->events, &byte, sizeof(byte));

		if (r < 0)
			return r;
		r = vbi_cm_take_event(channel, event);
		if (r != -EAGAIN)
			return r;
	}
}

int vbi_cm_get_event(struct vbi_cm_channel *channel, struct vbi_cm_event *event)
{
	int r;

	if (!stable_get(channel))
		return event_pipe_fail_destroyed();
	pthread_cleanup_push(stable_put, channel);
	r = wait_for_event(channel, event);
	pthread_cleanup_pop(true);
	return r;
}

bool vbi_cm_take_farewell(struct vbi_cm_channel *channel, struct vbi_cm_event *event)
{
	SCOPED_LOCK(&channel->object.session->control);

	/* Each goes to the back when it has had its turn. */
	while (!list_is_empty(&channel->ids)) {
		struct vbi_cm_id *id =
			container_of(channel->ids.next, struct vbi_cm_id, object.in_owner);

		if (id->has_had_farewell)
			break;
		id->has_had_farewell = true;
		list_remove(&id->object.in_owner);
		list_append(&channel->ids, &id->object.in_owner);
		if (!id->tag)
			continue;
		*event = (struct vbi_cm_event){ .type = VB__CM_EVENT_TYPE__CM_DEVICE_REMOVAL,
						.id = id };
		hand_out(id, NULL, event);
		return true;
	}
	return false;
}

int vbi_cm_post_event(struct vbi_cm_id *id, Vb__CmEventType type, int status, uint64_t argument)
{
	Vb__PostCmEvent post = VB__POST_CM_EVENT__INIT;
	CALL(.request = REQUEST(POST_CM_EVENT, post_cm_event, &post));

	post.id = id->object.handle;
	post.type = type;
	post.has_status = post.has_argument = true;
	post.status = status;
	post.argument = argument;
	return cm_id_call(id, &call);
}

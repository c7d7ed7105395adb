/* SPDX-License-Identifier: MIT */
#include "lib/verbs/cq.h"

#include <stdio.h>

#include "base/lock.h"
#include "base/stable.h"
#include "lib/core/session.h"
#include "lib/core/sized.h"
#include "lib/verbs/qp.h"
#include "proto/defaults.h"

static_assert(VB_CQ_TIMESTAMP == VB__TIMESTAMP__TIMESTAMP_RAW &&
		      VB_CQ_WALLCLOCK == VB__TIMESTAMP__TIMESTAMP_WALLCLOCK,
	      "the wire has the library's values");

static void cq_release(struct object *object)
{
	struct vb_cq *cq = (struct vb_cq *)object;

	mapping_clear(&cq->mapping);
	domain_free(cq->memory);
}

static int check_entries(const struct vb_context *context, uint32_t entries)
{
	if (entries == 0 || entries > (uint32_t)context->attr.max_cqe)
		return fail(EINVAL, "a CQ of %u entries was asked for; %s allows 1 to %d", entries,
			    context->device.name, context->attr.max_cqe);
	return 0;
}

static int read_attr(struct vb_context *context, const struct vb_cq_attr *given,
		     struct vb_cq_attr *attr)
{
	int r = sized_import(attr, sizeof(*attr), given,
			     SIZE_THROUGH(struct vb_cq_attr, cq_context), "VB_CQ_ATTR");

	if (r < 0)
		return r;
	if (attr->entries == 0)
		attr->entries = DEFAULT_CQ_ENTRIES;
	if (attr->flags & ~(uint64_t)ALL_TIMESTAMPS)
		return fail(EINVAL, "a CQ has no such flag; use VB_CQ_* values");
	if (attr->flags && !context->timestamp_mask)
		return fail(EOPNOTSUPP, "%s has no completion timestamps; ask for none",
			    context->device.name);

	r = check_entries(context, attr->entries);
	if (r == 0)
		r = context_check_owns(context, attr->channel, "the completion channel");
	return r < 0 ? r : context_check_owns(context, attr->domain, "the domain");
}

static int cq_open(struct vb_cq *cq, const struct vb_cq_attr *attr)
{
	_cleanup_(closep) int ring = mapping_new_ring(cq->object.session, &cq->mapping,
						      completion_ring_size(attr->entries));
	Vb__CreateCq create = VB__CREATE_CQ__INIT;
	CALL(.request = REQUEST(CREATE_CQ, create_cq, &create), .fds = &ring, .n_fds = 1,
	     .answer = VB__REPLY__BODY_CQ);
	int r;

	if (ring < 0)
		return ring;

	create.context = cq->object.context->object.handle;
	create.entries = attr->entries;
	create.has_comp_vector = create.has_channel = create.has_domain = true;
	create.comp_vector = attr->comp_vector;
	create.channel = object_handle(attr->channel);
	create.domain = object_handle(attr->domain);
	create.has_timestamps = attr->flags != 0;
	create.timestamps = (uint32_t)attr->flags;
	r = session_call(cq->object.session, &call);
	if (r < 0)
		return r;

	cq->entries = call.reply->cq->entries;
	cq->mask = completion_slot_count(attr->entries) - 1;
	cq->object.support = (enum vb_support)call.reply->cq->support;
	return object_adopt_new(&cq->object, call.reply->cq->handle);
}

static int cq_new(struct vb_context *context, const struct vb_cq_attr *attr, struct vb_cq **out)
{
	struct allocation memory;
	struct vb_cq *cq;
	const int r = domain_alloc(attr->domain, sizeof(*cq), VB_RESOURCE_CQ, &memory);

	if (r < 0)
		return r;
	cq = *out = memory.data;
	context_init_object(context, &cq->object, &cq_object_type);
	cq->memory = memory;
	cq->channel = attr->channel;
	cq->domain = attr->domain;
	cq->cq_context = attr->cq_context;
	list_init(&cq->senders);
	list_init(&cq->receivers);
	guard_init(&cq->own_guard, GUARD_LOCK);
	cq->guard = attr->domain && attr->domain->parent.td ? &domain_submitter(attr->domain)->guard
							    : &cq->own_guard;
	return 0;
}

int vb_create_cq(struct vb_context *context, const struct vb_cq_attr *given, struct vb_cq **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct vb_cq *cq = NULL;
	struct vb_cq_attr attr;
	int r;

	r = read_attr(context, given, &attr);
	if (r >= 0)
		r = cq_new(context, &attr, &cq);
	if (r >= 0)
		r = cq_open(cq, &attr);
	if (r < 0)
		return r;
	*out = TAKE_PTR(cq);
	return 0;
}

/* The new ring starts with the receives that completed and were not polled. */
static int cq_restore(const struct kept *kept, void **out)
{
	_cleanup_(closep) int ring = -1;
	Vb__RenewCq renew = VB__RENEW_CQ__INIT;
	CALL(.request = REQUEST(RENEW_CQ, renew_cq, &renew), .fds = &ring, .n_fds = 1);
	struct vb_cq *cq;
	int r;

	if (!kept->context || !kept->wire->cq)
		return fail_bad_kept(kept);
	r = cq_new(kept->context, &VB_CQ_ATTR(.domain = kept->pd), &cq);
	if (r < 0)
		return r;
	*out = cq;
	cq->entries = kept->wire->cq->entries;
	cq->mask = completion_slot_count(cq->entries) - 1;
	ring = mapping_new_ring(kept->session, &cq->mapping, completion_ring_size(cq->entries));
	renew.cq = kept->wire->handle;
	return ring < 0 ? ring : session_call(kept->session, &call);
}

/* An overrun is the only event that a CQ has. */
static void cq_explain_event(struct object *object, _unused_ const char *meaning,
			     struct vb_event *event)
{
	event->cq = (struct vb_cq *)object;
	(void)snprintf(event->reason, sizeof(event->reason), CQ_OVERRUN_FORMAT, event->cq->entries);
}

int vb_destroy_cq(struct vb_cq *cq)
{
	return object_destroy_with_events(&cq->object, cq->channel ? &cq->channel->events : NULL);
}

/* Takes `*fresh` as the ring, and leaves the old one there. Events are read under this lock. */
static void switch_ring(struct vb_cq *cq, struct mapping *fresh, uint32_t entries)
{
	const struct mapping old = cq->mapping;
	const struct completion_ring *from = old.data;
	struct completion_ring *to = fresh->data;

	SCOPED_LOCK(&cq->object.session->objects.lock);

	atomic_fetch_add(&to->unread_events, atomic_load(&from->unread_events));
	cq->mapping = *fresh;
	cq->entries = entries;
	cq->mask = completion_slot_count(entries) - 1;
	*fresh = old;
}

/* The CQ is not polled meanwhile. */
static int try_resize(struct vb_cq *cq, struct call *call, struct mapping *fresh)
{
	int r;

	guard_lock(cq->guard);
	r = session_try(cq->object.session, call);
	if (r >= 0)
		switch_ring(cq, fresh, call->reply->cq->entries);
	guard_unlock(cq->guard);
	return r;
}

int vb_resize_cq(struct vb_cq *cq, uint32_t entries)
{
	SHIELD();
	_cleanup_(mapping_clear) struct mapping fresh = {};
	_cleanup_(closep) int ring = -1;
	Vb__ResizeCq resize = VB__RESIZE_CQ__INIT;
	CALL(.request = REQUEST(RESIZE_CQ, resize_cq, &resize), .fds = &ring, .n_fds = 1,
	     .answer = VB__REPLY__BODY_CQ);
	int r;

	r = check_entries(cq->object.context, entries);
	if (r < 0)
		return r;
	ring = mapping_new_ring(cq->object.session, &fresh, completion_ring_size(entries));
	if (ring < 0)
		return ring;
	resize.cq = cq->object.handle;
	resize.entries = entries;

	r = try_resize(cq, &call, &fresh);
	if (r == -EDQUOT && session_make_room(cq->object.session))
		r = try_resize(cq, &call, &fresh);
	return r;
}

uint32_t vb_cq_entries(const struct vb_cq *cq)
{
	return cq->entries;
}

void *vb_cq_context(const struct vb_cq *cq)
{
	return cq->cq_context;
}

enum vb_support vb_cq_support(const struct vb_cq *cq)
{
	return cq->object.support;
}

void vb_set_cq_context(struct vb_cq *cq, void *cq_context)
{
	cq->cq_context = cq_context;
}

struct vb_pd *vb_pd_of_cq(const struct vb_cq *cq)
{
	return cq->domain;
}

struct vb_context *vb_context_of_cq(const struct vb_cq *cq)
{
	return cq->object.context;
}

/* Completion channels, and arming a CQ */

static void channel_finish(void *channel)
{
	closep(&((struct vb_channel *)channel)->events.fd);
}

static struct stable_pool channels = { sizeof(struct vb_channel), channel_finish };

static void channel_release(struct object *object)
{
	stable_put(object);
}

int vb_create_comp_channel(struct vb_context *context, struct vb_channel **out)
{
	SCOPED_LOCK(&context->object.session->control);
	_cleanup_(object_releasep) struct vb_channel *channel = NULL;
	_cleanup_(closep) int events = -1;
	Vb__CreateChannel create = VB__CREATE_CHANNEL__INIT;
	CALL(.request = REQUEST(CREATE_CHANNEL, create_channel, &create), .fds = &events,
	     .n_fds = 1, .answer = VB__REPLY__BODY_CREATED);
	int r;

	channel = stable_new(&channels);
	if (!channel)
		return fail_no_memory();
	context_init_object(context, &channel->object, &channel_object_type);
	event_pipe_init(&channel->events, &channel->object);
	events = event_pipe_open(&channel->events);
	if (events < 0)
		return events;

	create.context = context->object.handle;
	r = context_create(&channel->object, &call);
	if (r < 0)
		return r;

	*out = TAKE_PTR(channel);
	return 0;
}

int vb_destroy_comp_channel(struct vb_channel *channel)
{
	/* See fail_closed() in event_pipe.c. */
	SCOPED_LOCK(&channel->object.session->control);

	return object_destroy(&channel->object);
}

int vb_channel_fd(const struct vb_channel *channel)
{
	return channel->events.fd;
}

int vb_set_cq_channel(struct vb_cq *cq, struct vb_channel *channel)
{
	SCOPED_LOCK(&cq->object.session->control);
	struct vb_context *context = cq->object.context;
	Vb__SetCqChannel set = VB__SET_CQ_CHANNEL__INIT;
	CALL(.request = REQUEST(SET_CQ_CHANNEL, set_cq_channel, &set));
	int r;

	set.cq = cq->object.handle;
	set.channel = object_handle(channel);
	r = context_check_owns(context, channel, "the completion channel");
	if (r >= 0)
		r = session_call(cq->object.session, &call);
	if (r < 0)
		return r;

	cq->channel = channel;
	/* It must come before all that depends on it. */
	list_remove(&channel->object.in_owner);
	list_append(context->objects.next, &channel->object.in_owner);
	return 0;
}

void cq_ring_doorbell(const struct vb_cq *cq)
{
	/* One poller serves all of its QPs. */
	if (!list_is_empty(&cq->receivers))
		submitter_wake(
			container_of(cq->receivers.next, struct vb_qp, in_receivers)->submitter);
	else if (!list_is_empty(&cq->senders))
		submitter_wake(container_of(cq->senders.next, struct vb_qp, in_senders)->submitter);
}

/* Only the device can tell solicited receives from others, so this waits until that is armed. */
static int arm_solicited(const struct vb_cq *cq)
{
	Vb__ArmCq arm = VB__ARM_CQ__INIT;
	CALL(.request = REQUEST(ARM_CQ, arm_cq, &arm));

	arm.cq = cq->object.handle;
	return session_call(cq->object.session, &call);
}

int vb_req_notify_cq(struct vb_cq *cq, int solicited_only)
{
	struct completion_ring *ring;

	if (session_has_ended(cq->object.session))
		return session_fail_ended(cq->object.session);
	if (!cq->channel)
		return fail(
			EINVAL,
			"the CQ has no completion channel; give it one at its creation, or with vb_set_cq_channel()");

	if (solicited_only && (cq->object.session->features & VB__HELLO_FEATURE__HELLO_ARM_CQ))
		return arm_solicited(cq);

	/* Another thread may be resizing it. */
	guard_lock(cq->guard);
	ring = cq->mapping.data;
	atomic_fetch_or(&ring->armed, solicited_only ? ARMED_SOLICITED : ARMED_ANY);
	if (unlikely(atomic_load(&ring->needs_doorbell)))
		cq_ring_doorbell(cq);
	guard_unlock(cq->guard);
	/* Pairs with the fence in the worker's cq_notify(): it sees this, or we see its slot. */
	full_fence();
	return 0;
}

/* NULL if the CQ has been destroyed since. */
static struct vb_cq *claim_event(struct vb_session *session, uint32_t handle)
{
	struct vb_cq *cq;

	SCOPED_LOCK(&session->objects.lock);

	cq = object_lookup(session, handle, &cq_object_type);
	if (!cq)
		return NULL;
	atomic_fetch_sub(&((struct completion_ring *)cq->mapping.data)->unread_events, 1);
	return cq;
}

static int wait_for_cq(struct vb_channel *channel, struct vb_cq **out)
{
	struct vb_cq *cq = NULL;

	while (!cq) {
		uint32_t handle;
		const int r = event_pipe_read(&channel->events, &handle, sizeof(handle));

		if (r < 0)
			return r;
		cq = claim_event(channel->object.session, handle);
	}
	*out = cq;
	return 0;
}

int vb_get_cq_event(struct vb_channel *channel, struct vb_cq **out)
{
	int r;

	if (!stable_get(channel))
		return event_pipe_fail_destroyed();
	pthread_cleanup_push(stable_put, channel);
	r = wait_for_cq(channel, out);
	pthread_cleanup_pop(true);
	return r;
}

DEFINE_OBJECT_TYPE(channel, CHANNEL, object_hides_nothing, channel_release, object_is_never_kept,
		   object_has_no_events, object_handle);

DEFINE_OBJECT_TYPE(cq, CQ, object_hides_nothing, cq_release, cq_restore, cq_explain_event,
		   object_handle);

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/cq.h"

#include <sys/epoll.h>

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/retire.h"
#include "daemon/worker/datapath/solicited.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/domain.h"

/* Most devices give more anyway, since they round up to one less than a power of two. */
#define SPARE_ENTRIES 15
/* Where every unsignalled send takes one. */
#define MANY_SPARE_ENTRIES 1023

static void cq_finish(struct object *object)
{
	struct cq *cq = (struct cq *)object;

	if (cq->poller) {
		poller_pause(cq->poller);
		cq_unbind(cq);
	}
	if (cq->verbs)
		object_check_destroyed(
			object, COMMAND(object->context, ops_of(object)->destroy_cq(cq->verbs)));
	if (cq->verbs_channel)
		object_check_destroyed(object,
				       ops_of(object)->destroy_comp_channel(cq->verbs_channel));
	shared_unmap(&cq->ring);
	if (cq->channel)
		outbox_withdraw(&cq->channel->events, object->handle);
}

static void cq_describe(struct object *object, struct description *description)
{
	SET(&description->info, depth, ((struct cq *)object)->entries);
}

static void cq_lose(struct object *object, enum loss_step step)
{
	struct cq *cq = (struct cq *)object;

	if (step == LOSS_STOP && cq->poller)
		cq_drain(cq);
	if (step != LOSS_RELEASE)
		return;
	if (cq->poller)
		(void)epoll_ctl(cq->poller->epoll, EPOLL_CTL_DEL, cq->verbs_channel->fd, NULL);
	cq->timed = NULL;
	REPLACE_BY_STAND_IN(object, &cq->verbs, destroy_cq);
	REPLACE_BY_STAND_IN(object, &cq->verbs_channel, destroy_comp_channel);
	cq->verbs_channel->fd = -1;
}

static void cq_detach(struct object *object)
{
	cq_stop_following((struct cq *)object);
	object_stop_using(object, TAKE_PTR(((struct cq *)object)->channel));
}

static Vb__Cq *cq_to_wire(struct call *call, const struct cq *cq)
{
	Vb__Cq *answer = CALL_NEW(call, Cq, cq);

	answer->handle = cq->object.handle;
	answer->entries = cq->entries;
	answer->support = cq->object.support;
	return answer;
}

static bool cq_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	kept->cq = cq_to_wire(call, (struct cq *)object);
	return true;
}

static const struct object_type cq_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_CQ,
	.size = sizeof(struct cq),
	.rank = RANK_ON_DOMAIN,
	.resource = VB__RESOURCE__CQS,
	.finish = cq_finish,
	.describe = cq_describe,
	.lose = cq_lose,
	.review = NULL,
	.check_keep = object_keep_any,
	.detach = cq_detach,
	.attach = cq_attach,
});

/* Some completions are not the client's: see datapath/mute.h and device/disarm.h. */
static uint32_t spare_entries(const struct cq *cq)
{
	const struct device *device = &cq->object.context->device;

	if (device->signals_every_send)
		return MANY_SPARE_ENTRIES;
	return device->attr.max_mw > 0 ? SPARE_ENTRIES : cq->channel != NULL;
}

static uint32_t device_entries_for(const struct cq *cq, uint32_t entries)
{
	return MIN(entries + spare_entries(cq), (uint32_t)cq->object.context->device.attr.max_cqe);
}

static struct ibv_comp_channel *device_channel(const struct cq *cq)
{
	return cq->is_silent ? NULL : cq->verbs_channel;
}

/* `domain` is a native parent domain, or NULL. Returns whether the device has made the CQ. */
static bool create_extended(struct cq *cq, const struct pd *domain, uint32_t vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = device_entries_for(cq, cq->entries),
		.cq_context = cq,
		.channel = device_channel(cq),
		.comp_vector = vector,
		.wc_flags = IBV_WC_STANDARD_FLAGS,
	};
	struct ibv_cq_ex *made;

	if (domain) {
		attr.comp_mask |= IBV_CQ_INIT_ATTR_MASK_PD;
		attr.parent_domain = domain->verbs;
	}
	if (domain && domain->td) {
		attr.comp_mask |= IBV_CQ_INIT_ATTR_MASK_FLAGS;
		attr.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
	}
	if (cq->timestamps & VB__TIMESTAMP__TIMESTAMP_RAW)
		attr.wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	if (cq->timestamps & VB__TIMESTAMP__TIMESTAMP_WALLCLOCK)
		attr.wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;

	made = COMMAND(cq->object.context,
		       ibv_create_cq_ex(cq->object.context->device.verbs, &attr));
	cq->verbs = ibv_cq_ex_to_cq(made);
	cq->timed = cq->timestamps ? made : NULL;
	return made != NULL;
}

static int create_in_device(struct cq *cq, struct pd *domain, uint32_t vector)
{
	const struct context *context = cq->object.context;
	const struct device *device = &context->device;

	if (domain)
		cq->object.support = domain->object.support;
	if (domain && pd_is_native_parent(domain)) {
		if (create_extended(cq, domain, vector))
			return 0;
		if (errno != EOPNOTSUPP || allocator_has_refused())
			return pd_refuse(domain, "create a CQ");
		cq->object.support = VB__SUPPORT__EMULATED;
	}
	if (cq->timestamps)
		return create_extended(cq, NULL, vector)
			       ? 0
			       : context_refuse(context, verb_errno(),
						"create a CQ with these timestamps");

	cq->verbs =
		COMMAND(context, device->ops->create_cq(device->verbs,
							(int)device_entries_for(cq, cq->entries),
							cq, device_channel(cq), (int)vector));
	return cq->verbs ? 0 : context_refuse(context, verb_errno(), "create a CQ");
}

static int cq_open(struct cq *cq, struct pd *domain, uint32_t vector)
{
	const struct context *context = cq->object.context;
	const struct device *device = &context->device;
	int r;

	cq->verbs_channel = device->ops->create_comp_channel(device->verbs);
	if (!cq->verbs_channel)
		return context_refuse(context, verb_errno(), "create a completion channel");
	r = context_unblock(context, cq->verbs_channel->fd);
	if (r >= 0)
		r = create_in_device(cq, domain, vector);
	if (r != -EOPNOTSUPP)
		return r;

	/* Some models of EFA refuse a CQ with a channel. */
	cq->is_silent = true;
	cq_start_following(cq);
	return create_in_device(cq, domain, vector);
}

static int check_entries(const struct context *context, uint32_t entries)
{
	if (entries == 0 || entries > (uint32_t)context->offered.max_cqe)
		return refuse(EINVAL, "a CQ of %u entries was asked for; %s allows 1 to %d",
			      entries, context_name(context), context->offered.max_cqe);
	return 0;
}

/* How many a CQ holds, if it was asked to hold `entries`. */
static uint32_t capacity(const struct context *context, uint32_t entries)
{
	return MIN(completion_slot_count(entries), (uint32_t)context->offered.max_cqe);
}

/* The ring has room for `entries`, and the device's CQ for `device_entries`. */
static uint64_t memory_cost(const struct pd *domain, uint32_t entries, uint32_t device_entries)
{
	return shared_cost(completion_ring_size(entries)) +
	       pd_queue_cost(domain, device_entries, 0);
}

/* Most devices keep one entry free and then round up, which doubles a power of two. */
static bool device_gives_more(const struct cq *cq)
{
	return (uint32_t)cq->verbs->cqe > cq->mask + 1;
}

static int check_request(const struct context *context, const Vb__CreateCq *request)
{
	const int vectors = context->device.verbs->num_comp_vectors;

	if (request->comp_vector >= (uint32_t)MAX(vectors, 1))
		return refuse(EINVAL, "comp_vector is %u; %s has 0 to %d", request->comp_vector,
			      context_name(context), vectors - 1);
	if (request->timestamps & ~(uint32_t)ALL_TIMESTAMPS)
		return refuse(EINVAL, "0x%x are not all kinds of timestamp", request->timestamps);
	if (request->timestamps && !context->device.timestamp_mask)
		return refuse(EOPNOTSUPP, "%s has no completion timestamps; ask for none",
			      context_name(context));
	return check_entries(context, request->entries);
}

static int cq_new(struct context *context, const Vb__CreateCq *request, struct pd *domain,
		  const struct call *call, struct cq **out)
{
	const uint64_t memory = memory_cost(domain, request->entries, request->entries);
	_cleanup_(object_freep) struct cq *cq = NULL;
	int r;

	r = object_new(context->object.session, &cq_type, context,
		       AMOUNTS([VB__RESOURCE__MEMORY] = memory), &cq);
	if (r < 0)
		return r;
	object_use(&cq->object, domain);
	list_init(&cq->in_hot);
	list_init(&cq->in_turn);
	list_init(&cq->in_following);
	cq->domain = domain;
	cq->timestamps = request->timestamps;
	cq->entries = capacity(context, request->entries);
	cq->mask = completion_slot_count(request->entries) - 1;

	r = !call_has_client(call) ? cq_map_private_ring(cq)
				   : shared_map(&cq->ring, call->frame->fds[0],
						completion_ring_size(request->entries), 0);
	if (r < 0)
		return r;
	*out = TAKE_PTR(cq);
	return 0;
}

static void answer_cq(struct call *call, const struct cq *cq)
{
	call->reply.body_case = VB__REPLY__BODY_CQ;
	call->reply.cq = cq_to_wire(call, cq);
}

int on_create_cq(struct session *session, struct call *call)
{
	const Vb__CreateCq *request = call->request->create_cq;
	_cleanup_(object_freep) struct cq *cq = NULL;
	struct context *context;
	struct channel *channel;
	struct pd *domain;
	int r;

	r = object_get(session, request->context, VB__KIND__KIND_CONTEXT, &context);
	if (r >= 0)
		r = object_get_optional(context, request->channel, VB__KIND__KIND_CHANNEL,
					&channel);
	if (r >= 0)
		r = object_get_optional(context, request->domain, VB__KIND__KIND_PD, &domain);
	if (r >= 0)
		r = check_request(context, request);
	if (r >= 0)
		r = cq_new(context, request, domain, call, &cq);
	if (r < 0)
		return r;
	object_use(&cq->object, channel);
	cq->channel = channel;

	r = cq_open(cq, domain, request->comp_vector);
	if (r == 0 && domain && domain->td) {
		poller_pause(domain->td->poller);
		r = cq_bind(cq, domain->td->poller);
	}
	if (r < 0)
		return r;

	/* No traffic waits for this charge. */
	pollers_resume(session);
	r = receipt_raise(&cq->object.receipt, VB__RESOURCE__MEMORY,
			  memory_cost(domain, cq->entries, (uint32_t)cq->verbs->cqe));
	if (r < 0)
		return r;
	answer_cq(call, call_made(call, TAKE_PTR(cq)));
	return 0;
}

/* A provider locks the CQ for the whole command, and the poller would wait for that. */
static int resize_in_device(struct cq *cq, uint32_t entries)
{
	const struct context *context = cq->object.context;
	const int device_entries = (int)device_entries_for(cq, entries);

	/* Providers give their errors either sign. */
	errno = abs(COMMAND(context, context->device.ops->resize_cq(cq->verbs, device_entries)));
	if (errno == 0)
		return 0;
	return cq->domain ? pd_refuse(cq->domain, "resize a CQ")
			  : context_refuse(context, errno, "resize a CQ");
}

static int cq_resize(struct cq *cq, uint32_t entries, int ring)
{
	const uint32_t before = cq->entries, wanted = capacity(cq->object.context, entries);
	_cleanup_(shared_unmap) struct shared fresh = {};
	int r;

	r = shared_map(&fresh, ring, completion_ring_size(entries), 0);
	if (r < 0)
		return r;
	if (cq->poller) {
		poller_pause(cq->poller);
		cq_drain(cq);
	}

	cq->consumed = ((const struct completion_ring *)cq->ring.data)->consumed;
	if (cq->overrun)
		return refuse(EOVERFLOW, "the CQ has overrun; destroy it, and make a larger one");
	if (cq->produced - cq->consumed > entries)
		return refuse(
			EINVAL,
			"the CQ holds %u completions, and %u entries were asked for; poll it first",
			cq->produced - cq->consumed, entries);

	/* What the poller completes by itself meanwhile must fit in either ring. */
	cq->entries = MIN(before, wanted);
	cq_set_aside(cq);
	r = resize_in_device(cq, wanted);
	if (cq->poller)
		poller_pause(cq->poller);
	cq->entries = r < 0 ? before : wanted;
	if (r >= 0) {
		/* The poller may have read the client's position again, and that may be a lie. */
		cq->consumed = cq->produced - MIN(cq->produced - cq->consumed, wanted);
		cq_move_ring(cq, &fresh, completion_slot_count(entries) - 1);
	}
	cq_take_back(cq);
	return r;
}

int on_resize_cq(struct session *session, struct call *call)
{
	const Vb__ResizeCq *request = call->request->resize_cq;
	uint64_t before, after;
	struct cq *cq;
	int r;

	r = object_get(session, request->cq, VB__KIND__KIND_CQ, &cq);
	if (r >= 0)
		r = object_lock_write(&cq->object.lock);
	if (r >= 0)
		r = check_entries(cq->object.context, request->entries);
	if (r < 0)
		return r;

	/* Only growth is charged, so that a tenant at its quota can shrink a CQ. */
	before = cq->object.receipt.of[VB__RESOURCE__MEMORY];
	after = memory_cost(cq->domain, request->entries,
			    completion_slot_count(request->entries) +
				    MAX(spare_entries(cq), device_gives_more(cq)));
	r = receipt_raise(&cq->object.receipt, VB__RESOURCE__MEMORY, after);
	if (r < 0)
		return r;

	r = cq_resize(cq, request->entries, call->frame->fds[0]);
	receipt_reduce(&cq->object.receipt, VB__RESOURCE__MEMORY,
		       MAX(before, after) - (r < 0 ? before : after));
	if (r < 0)
		return r;
	answer_cq(call, cq);
	return 0;
}

bool cq_arming_is_earned(const struct session *session, const Vb__ArmCq *request)
{
	const struct cq *cq =
		object_as(handle_find(&session->handles, request->cq), VB__KIND__KIND_CQ);

	return cq && cq->channel && !cq->was_disarmed &&
	       atomic_load_explicit(&cq->has_fired, memory_order_relaxed);
}

static int check_solicited_events(const struct cq *cq)
{
	struct context *context = cq->object.context;
	int r;

	if (context->has_solicited_events || context->is_lost)
		return 0;
	r = COMMAND(context, probe_solicited_events(&context->device, cq->verbs_channel));
	if (r == -EOPNOTSUPP)
		return refuse(
			EOPNOTSUPP,
			"%s has no events for solicited completions only; arm the CQ for any completion",
			context_name(context));
	if (r < 0)
		return context_refuse(context, r, "create a CQ to try solicited events on");
	context->has_solicited_events = true;
	return 0;
}

int on_arm_cq(struct session *session, struct call *call)
{
	struct cq *cq;
	int r = object_find(session, call->request->arm_cq->cq, VB__KIND__KIND_CQ, &cq);

	if (r < 0)
		return r;
	if (!cq->channel)
		return refuse(EINVAL, "the CQ has no completion channel; give it one first");
	r = check_solicited_events(cq);
	if (r < 0)
		return r;
	if (cq->poller)
		poller_pause(cq->poller);
	return cq_arm_solicited(cq);
}

static void channel_finish(struct object *object)
{
	outbox_close(&((struct channel *)object)->events);
}

static const struct object_type channel_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_CHANNEL,
	.size = sizeof(struct channel),
	.rank = RANK_ON_CONTEXT,
	.resource = VB__RESOURCE__CHANNELS,
	.finish = channel_finish,
	.describe = NULL,
	.lose = NULL,
	.review = NULL,
	.check_keep = NULL,
	.detach = NULL,
	.attach = NULL,
});

int on_create_channel(struct session *session, struct call *call)
{
	_cleanup_(object_freep) struct channel *channel = NULL;
	struct context *context;
	int r;

	r = object_get(session, call->request->create_channel->context, VB__KIND__KIND_CONTEXT,
		       &context);
	if (r >= 0)
		r = object_new(session, &channel_type, context, NULL, &channel);
	if (r < 0)
		return r;
	outbox_init(&channel->events, OUTBOX_HANDLES);

	r = outbox_open(&channel->events, session, &call->frame->fds[0]);
	if (r < 0)
		return r;
	call_answer_created(call, &TAKE_PTR(channel)->object);
	return 0;
}

int on_set_cq_channel(struct session *session, struct call *call)
{
	const Vb__SetCqChannel *request = call->request->set_cq_channel;
	struct channel *channel;
	struct cq *cq;
	int r;

	r = object_get(session, request->cq, VB__KIND__KIND_CQ, &cq);
	if (r >= 0)
		r = object_get_optional(cq->object.context, request->channel,
					VB__KIND__KIND_CHANNEL, &channel);
	if (r < 0)
		return r;
	if (!channel)
		return refuse(EINVAL,
			      "no completion channel was given; make one on the CQ's context");
	if (cq->channel)
		return refuse(EBUSY, "the CQ has a completion channel already; use that one");

	if (cq->poller)
		poller_pause(cq->poller);
	object_use(&cq->object, channel);
	cq->channel = channel;
	return 0;
}

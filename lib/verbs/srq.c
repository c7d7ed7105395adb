/* SPDX-License-Identifier: MIT */
#include "lib/verbs/srq.h"

#include <stdio.h>

#include "base/lock.h"
#include "lib/core/session.h"
#include "lib/core/sized.h"
#include "proto/convert.h"
#include "proto/defaults.h"
#include "proto/transport.h"

static void srq_release(struct object *object)
{
	struct vb_srq *srq = (struct vb_srq *)object;

	recv_queue_clear(&srq->queue);
	domain_free(srq->memory);
}

static int read_attr(const struct vb_context *context, const struct vb_srq_attr *given,
		     struct vb_srq_attr *attr)
{
	const struct ibv_device_attr *device = &context->attr;
	const int r = sized_import(attr, sizeof(*attr), given,
				   SIZE_THROUGH(struct vb_srq_attr, srq_context), "VB_SRQ_ATTR");

	if (r < 0)
		return r;
	if (attr->flags & ~(uint64_t)VB_SRQ_NO_RECV_WAIT)
		return fail(EINVAL, "an SRQ has no such flag; the only one is VB_SRQ_NO_RECV_WAIT");
	if (device->max_srq_wr == 0)
		return fail(EOPNOTSUPP, "%s has no SRQs; give each QP its own receives",
			    context->device.name);

	if (attr->max_wr == 0)
		attr->max_wr = MIN(DEFAULT_DEPTH, (uint32_t)device->max_srq_wr);
	if (attr->max_sge == 0)
		attr->max_sge = MIN(DEFAULT_SGE, (uint32_t)device->max_srq_sge);
	if (attr->max_wr > (uint32_t)device->max_srq_wr)
		return fail(EINVAL, "max_wr is %u; %s allows %d", attr->max_wr,
			    context->device.name, device->max_srq_wr);
	return 0;
}

/* Any type of QP may come to use the SRQ. */
static bool may_page(const struct vb_context *context)
{
	for (uint32_t type = 0; type < QP_TYPE_LIMIT; type++)
		if (qp_type_exists(type) &&
		    !(qp_type_odp_caps(type, &context->native_odp) & IBV_ODP_SUPPORT_SRQ_RECV))
			return false;
	return true;
}

static int srq_open(struct vb_srq *srq, const struct vb_pd *pd)
{
	Vb__CreateSrq create = VB__CREATE_SRQ__INIT;
	CALL(.request = REQUEST(CREATE_SRQ, create_srq, &create),
	     .answer = VB__REPLY__BODY_CREATED);
	Vb__Habits habits = VB__HABITS__INIT;
	Vb__SrqAttr attr;

	srq_attr_to_wire(&attr, &(struct ibv_srq_attr){ .max_wr = srq->queue.depth,
							.max_sge = srq->queue.max_sge });
	create.pd = pd->object.handle;
	create.attr = &attr;
	create.habits = &habits;
	habits.has_no_recv_wait = habits.no_recv_wait = srq->queue.no_wait;
	return context_create(&srq->object, &call);
}

/* The caller releases `*out` in any case. */
static int srq_new(struct vb_pd *pd, const struct vb_srq_attr *attr, struct vb_srq **out)
{
	struct allocation memory;
	struct vb_srq *srq;
	const int r = domain_alloc(pd, sizeof(*srq), VB_RESOURCE_SRQ, &memory);

	if (r < 0)
		return r;
	srq = *out = memory.data;
	context_init_object(pd->object.context, &srq->object, &srq_object_type);
	srq->memory = memory;
	srq->pd = pd;
	srq->srq_context = attr->srq_context;
	srq->queue = (struct recv_queue){
		.parts = srq->parts,
		.owner = &srq->object,
		.kind = SUBMIT_SRQ_RECV,
		.submitter = domain_submitter(pd),
		.may_page = may_page(pd->object.context),
		.no_wait = attr->flags & VB_SRQ_NO_RECV_WAIT,
	};
	return recv_queue_init(&srq->queue, pd, attr->max_wr, attr->max_sge);
}

int vb_create_srq(struct vb_pd *pd, const struct vb_srq_attr *given, struct vb_srq **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct vb_srq *srq = NULL;
	struct vb_srq_attr attr;
	int r;

	r = read_attr(pd->object.context, given, &attr);
	if (r >= 0)
		r = srq_new(pd, &attr, &srq);
	if (r >= 0)
		r = srq_open(srq, pd);
	if (r < 0)
		return r;
	*out = TAKE_PTR(srq);
	return 0;
}

static int srq_restore(const struct kept *kept, void **out)
{
	const Vb__Kept *from = kept->wire;
	struct vb_srq *srq = NULL;
	int r;

	if (!kept->pd || !from->srq || !from->habits)
		return fail_bad_kept(kept);
	r = srq_new(kept->pd,
		    &VB_SRQ_ATTR(.max_wr = from->srq->max_wr, .max_sge = from->srq->max_sge,
				 .flags = from->habits->no_recv_wait ? VB_SRQ_NO_RECV_WAIT : 0),
		    &srq);
	*out = srq;
	return r < 0 ? r : recv_queue_restore(&srq->queue, kept);
}

static void srq_explain_event(struct object *object, const char *meaning, struct vb_event *event)
{
	event->srq = (struct vb_srq *)object;
	(void)snprintf(event->reason, sizeof(event->reason), "the SRQ %s", meaning);
}

int vb_destroy_srq(struct vb_srq *srq)
{
	return object_destroy_with_events(&srq->object, NULL);
}

/* Receives keep their tags, so it may have to stay deeper than `wanted`. */
static int choose_depth(const struct recv_queue *queue, uint32_t wanted)
{
	uint32_t depth = wanted, outstanding = 0;

	for (uint32_t tag = 0; tag < queue->depth; tag++) {
		if (recv_work(queue, tag)->busy) {
			outstanding++;
			depth = MAX(depth, tag + 1);
		}
	}
	if (outstanding > wanted)
		return fail(
			EINVAL,
			"the SRQ has %u receives outstanding, and max_wr is %u; poll some first",
			outstanding, wanted);
	return (int)depth;
}

/* Under the guard of those who post. */
static int resize_guarded(struct vb_srq *srq, const struct ibv_srq_attr *attr, bool sets_limit)
{
	Vb__ResizeSrq resize = VB__RESIZE_SRQ__INIT;
	CALL(.request = REQUEST(RESIZE_SRQ, resize_srq, &resize));
	int r = choose_depth(&srq->queue, attr->max_wr);

	if (r < 0)
		return r;
	resize.srq = srq->object.handle;
	resize.max_wr = (uint32_t)r;
	resize.has_limit = sets_limit;
	resize.limit = attr->srq_limit;
	r = recv_queue_reserve(&srq->queue, srq->pd, resize.max_wr);
	if (r >= 0)
		r = session_call(srq->object.session, &call);
	if (r < 0)
		return r;

	srq->queue.depth = resize.max_wr;
	if (srq->queue.next_tag >= resize.max_wr)
		srq->queue.next_tag = 0;
	return 0;
}

static int srq_resize(struct vb_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	const struct vb_context *context = srq->object.context;
	struct guard *guard = &srq->queue.submitter->guard;
	int r;

	if (!(context->attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE))
		return fail(EOPNOTSUPP,
			    "%s cannot resize an SRQ; create it as deep as it will need to be",
			    context->device.name);
	if (mask & ~(IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT))
		return fail(EINVAL, "the mask is 0x%x; pass IBV_SRQ_MAX_WR or IBV_SRQ_LIMIT", mask);
	if (attr->max_wr == 0 || attr->max_wr > (uint32_t)context->attr.max_srq_wr)
		return fail(EINVAL, "max_wr is %u; %s allows 1 to %d", attr->max_wr,
			    context->device.name, context->attr.max_srq_wr);

	r = guard_enter(guard, &srq->object);
	if (r < 0)
		return r;
	r = resize_guarded(srq, attr, mask & IBV_SRQ_LIMIT);
	guard_leave(guard);
	return r;
}

int vb_modify_srq(struct vb_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	Vb__ModifySrq modify = VB__MODIFY_SRQ__INIT;
	CALL(.request = REQUEST(MODIFY_SRQ, modify_srq, &modify));
	Vb__SrqAttr wire;

	if (mask & IBV_SRQ_MAX_WR)
		return srq_resize(srq, attr, mask);
	srq_attr_to_wire(&wire, attr);
	modify.srq = srq->object.handle;
	modify.attr = &wire;
	modify.mask = (uint32_t)mask;
	return session_call(srq->object.session, &call);
}

int vb_query_srq(struct vb_srq *srq, struct ibv_srq_attr *out, size_t size)
{
	Vb__QuerySrq query = VB__QUERY_SRQ__INIT;
	CALL(.request = REQUEST(QUERY_SRQ, query_srq, &query), .answer = VB__REPLY__BODY_SRQ_ATTR);
	struct ibv_srq_attr attr;
	int r;

	query.srq = srq->object.handle;
	r = session_call(srq->object.session, &call);
	if (r < 0)
		return r;
	srq_attr_from_wire(&attr, call.reply->srq_attr);
	return sized_copy(out, size, &attr, sizeof(attr));
}

void *vb_srq_context(const struct vb_srq *srq)
{
	return srq->srq_context;
}

enum vb_support vb_srq_support(const struct vb_srq *srq)
{
	return srq->object.support;
}

void vb_set_srq_context(struct vb_srq *srq, void *srq_context)
{
	srq->srq_context = srq_context;
}

struct vb_pd *vb_pd_of_srq(const struct vb_srq *srq)
{
	return srq->pd;
}

DEFINE_OBJECT_TYPE(srq, SRQ, object_hides_nothing, srq_release, srq_restore, srq_explain_event,
		   object_handle);

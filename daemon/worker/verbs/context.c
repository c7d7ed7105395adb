/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/context.h"

#include <event2/event.h>
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/poller.h"
#include "daemon/worker/verbs/catalog.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/event.h"
#include "proto/convert.h"

/* The others have fields of their own, or stand for verbs that verbsd lacks. */
#define OFFERED_CAP_FLAGS                                                                          \
	(IBV_DEVICE_BAD_PKEY_CNTR | IBV_DEVICE_BAD_QKEY_CNTR | IBV_DEVICE_AUTO_PATH_MIG |          \
	 IBV_DEVICE_CHANGE_PHY_PORT | IBV_DEVICE_UD_AV_PORT_ENFORCE |                              \
	 IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID | \
	 IBV_DEVICE_RC_RNR_NAK_GEN)

static void cap(int *value, uint64_t limit)
{
	*value = (int)MIN((uint64_t)MAX(*value, 0), limit);
}

static void decide_offer(struct context *context)
{
	const uint64_t *limits = policy_of(context)->limits.of;
	struct ibv_device_attr *attr = &context->offered;

	*attr = context->device.attr;
	attr->phys_port_cnt = context->ports.count;
	attr->device_cap_flags &= OFFERED_CAP_FLAGS;
	attr->max_mr_size = MIN(attr->max_mr_size, limits[VB__RESOURCE__MEMORY]);
	cap(&attr->max_qp_wr, RING_MAX_DEPTH);
	cap(&attr->max_srq_wr, attr->max_srq > 0 ? RING_MAX_DEPTH : 0);
	cap(&attr->max_sge, RING_MAX_SGE);
	cap(&attr->max_sge_rd, RING_MAX_SGE);
	cap(&attr->max_srq_sge, RING_MAX_SGE);
	cap(&attr->max_cqe, RING_MAX_CQ_ENTRIES);
	cap(&attr->max_pd, limits[VB__RESOURCE__PDS]);
	cap(&attr->max_mr, limits[VB__RESOURCE__MRS]);
	cap(&attr->max_mw, limits[VB__RESOURCE__MWS]);
	cap(&attr->max_cq, limits[VB__RESOURCE__CQS]);
	cap(&attr->max_qp, limits[VB__RESOURCE__QPS]);
	cap(&attr->max_srq, limits[VB__RESOURCE__SRQS]);
	cap(&attr->max_ah, limits[VB__RESOURCE__AHS]);
	cap(&attr->max_mcast_grp, limits[VB__RESOURCE__MEMBERSHIPS]);
	cap(&attr->max_mcast_qp_attach, limits[VB__RESOURCE__MEMBERSHIPS]);
	cap(&attr->max_total_mcast_qp_attach, limits[VB__RESOURCE__MEMBERSHIPS]);
}

static void context_finish(struct object *object)
{
	struct context *context = (struct context *)object;

	if (context->poller)
		poller_free(context->poller);
	if (context->device_events)
		event_free(context->device_events);
	outbox_close(&context->events);
	keys_clear(&context->keys);
	device_close(&context->device);
	if (context->is_lost)
		contexts_report_losses(object->session);
}

static void context_describe(struct object *object, struct description *description)
{
	description->info.device = (char *)context_name(object->context);
}

/* Its events wait for the next client. */
static void context_detach(struct object *object)
{
	outbox_pause(&object->context->events);
}

/* It first brings `offered` in line with the tenant's limits, which a held context outlasts. */
static Vb__Context *context_to_wire(struct call *call, struct context *context)
{
	Vb__Context *answer = CALL_NEW(call, Context, context);

	decide_offer(context);
	answer->handle = context->object.handle;
	answer->device = device_to_wire(call, &context->device.identity);
	answer->attr = call_alloc(call, sizeof(*answer->attr));
	device_attr_to_wire(answer->attr, &context->offered);
	answer->native_odp = call_alloc(call, sizeof(*answer->native_odp));
	odp_caps_to_wire(answer->native_odp, &context->device.odp);
	answer->num_comp_vectors = (uint32_t)context->device.verbs->num_comp_vectors;
	if (context->device.attr.max_mw > 0)
		SET(answer, window_cap_flags,
		    context->device.attr.device_cap_flags & WINDOW_CAP_FLAGS);
	if (context->device.attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE)
		SET(answer, resizes_srqs, true);
	if (context->device.timestamp_mask) {
		SET(answer, timestamp_mask, context->device.timestamp_mask);
		SET(answer, clock_khz, context->device.clock_khz);
	}
	return answer;
}

static bool context_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	kept->opened = context_to_wire(call, object->context);
	return true;
}

/* context_lose() and withdraw_by_policy() deal with the context itself, around its objects. */
static const struct object_type context_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_CONTEXT,
	.size = sizeof(struct context),
	.rank = RANK_CONTEXT,
	.resource = VB__RESOURCE__CONTEXTS,
	.finish = context_finish,
	.describe = context_describe,
	.lose = NULL,
	.review = NULL,
	.check_keep = NULL,
	.detach = context_detach,
	.attach = context_attach,
});

int context_meet_client(struct context *context, int *fds)
{
	int r = outbox_open(&context->events, context->object.session, &fds[2]);

	if (r < 0)
		return r;
	r = poller_take_ring(context->poller, fds[0], &fds[1]);
	if (r < 0) {
		outbox_pause(&context->events);
		return r;
	}
	if (context->is_lost) {
		/* Each client is told once. What its ports did before no longer matters. */
		outbox_withdraw(&context->events, 0);
		context_post_event(context, IBV_EVENT_DEVICE_FATAL, 0, 0);
	}
	return 0;
}

int on_open_device(struct session *session, struct call *call)
{
	_cleanup_(object_freep) struct context *context = NULL;
	int r;

	r = object_new(
		session, &context_type, NULL,
		AMOUNTS([VB__RESOURCE__THREADS] = 1, [VB__RESOURCE__MEMORY] = poller_memory_cost()),
		&context);
	if (r < 0)
		return r;
	context->object.context = context;
	list_init(&context->window_works);
	outbox_init(&context->events, OUTBOX_EVENTS);
	if (!call_has_client(call))
		outbox_pause(&context->events);

	r = catalog_open(session, call->request->open_device->name, &context->device,
			 &context->ports);
	if (r < 0)
		return r;

	r = events_start(context);
	if (r >= 0)
		r = poller_new(context, &context->poller);
	if (r >= 0 && call_has_client(call))
		r = context_meet_client(context, call->frame->fds);
	if (r < 0)
		return r;

	call->reply.body_case = VB__REPLY__BODY_CONTEXT;
	call->reply.context = context_to_wire(call, call_made(call, TAKE_PTR(context)));
	return 0;
}

static Vb__Support native_or(bool native, Vb__Support otherwise)
{
	return native ? VB__SUPPORT__NATIVE : otherwise;
}

static void list_features(const struct context *context, Vb__Support *support)
{
	const Vb__Support emulated = VB__SUPPORT__EMULATED, absent = VB__SUPPORT__ABSENT;
	const struct device *device = &context->device;
	const struct probed *probed = &context->probed;

	support[VB__FEATURE__FEATURE_THREAD_DOMAIN] = native_or(probed->thread_domain, emulated);
	support[VB__FEATURE__FEATURE_PARENT_DOMAIN] = native_or(probed->parent_domain, emulated);
	support[VB__FEATURE__FEATURE_ODP] = native_or(!device->no_odp, emulated);
	support[VB__FEATURE__FEATURE_IMPLICIT_ODP] =
		native_or(device->odp.general_caps & IBV_ODP_SUPPORT_IMPLICIT, emulated);
	support[VB__FEATURE__FEATURE_PREFETCH] = native_or(probed->prefetch, emulated);
	support[VB__FEATURE__FEATURE_DATA_IN_ORDER] = native_or(probed->data_in_order, absent);
	support[VB__FEATURE__FEATURE_ATOMICS] =
		native_or(device->attr.atomic_cap != IBV_ATOMIC_NONE, absent);
	support[VB__FEATURE__FEATURE_SRQ] = native_or(device->attr.max_srq > 0, absent);
}

static int probe(struct context *context)
{
	struct probed probed = {};
	const int r = COMMAND(context, probe_device(&context->device, &probed));

	if (r < 0)
		return context_refuse(context, r, "allocate a PD to try its features on");
	context->probed = probed;
	context->is_probed = true;
	return 0;
}

int on_query_features(struct session *session, struct call *call)
{
	struct context *context;
	Vb__FeatureList *answer;
	int r;

	r = object_get(session, call->request->query_features->context, VB__KIND__KIND_CONTEXT,
		       &context);
	if (r < 0)
		return r;
	r = context->is_probed ? 0 : probe(context);
	if (r < 0)
		return r;

	answer = ANSWER(call, FEATURES, features, feature_list);
	answer->n_support = FEATURE_COUNT;
	answer->support = call_alloc(call, FEATURE_COUNT * sizeof(*answer->support));
	list_features(context, answer->support);
	return 0;
}

int on_query_clock(struct session *session, struct call *call)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct context *context;
	Vb__Clock *answer;
	int r;

	r = object_get(session, call->request->query_clock->context, VB__KIND__KIND_CONTEXT,
		       &context);
	if (r < 0)
		return r;
	r = abs(ibv_query_rt_values_ex(context->device.verbs, &values));
	if (r == EOPNOTSUPP)
		return refuse(r, "%s has no clock that can be read; use the host's",
			      context_name(context));
	if (r != 0)
		return context_refuse(context, r, "read its clock");

	answer = ANSWER(call, CLOCK, clock, clock);
	answer->seconds = (uint64_t)values.raw_clock.tv_sec;
	answer->nanoseconds = (uint64_t)values.raw_clock.tv_nsec;
	return 0;
}

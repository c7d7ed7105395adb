/* SPDX-License-Identifier: MIT */
#include "daemon/worker/requests.h"

#include <inttypes.h>
#include <string.h>

#include "base/namespace.h"
#include "daemon/worker/cm/connection.h"
#include "daemon/worker/cm/delivery.h"
#include "daemon/worker/cm/group.h"
#include "daemon/worker/cm/setup.h"
#include "daemon/worker/core/baton.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/held/attach.h"
#include "daemon/worker/held/name.h"
#include "daemon/worker/held/queues.h"
#include "daemon/worker/memory/buffer.h"
#include "daemon/worker/memory/freed_buffer.h"
#include "daemon/worker/session/report.h"
#include "daemon/worker/verbs/ah.h"
#include "daemon/worker/verbs/catalog.h"
#include "daemon/worker/verbs/context.h"
#include "daemon/worker/verbs/cq.h"
#include "daemon/worker/verbs/dmabuf.h"
#include "daemon/worker/verbs/ece.h"
#include "daemon/worker/verbs/event.h"
#include "daemon/worker/verbs/host.h"
#include "daemon/worker/verbs/mr.h"
#include "daemon/worker/verbs/mr_change.h"
#include "daemon/worker/verbs/multicast.h"
#include "daemon/worker/verbs/mw.h"
#include "daemon/worker/verbs/odp.h"
#include "daemon/worker/verbs/port.h"
#include "daemon/worker/verbs/qp.h"
#include "daemon/worker/verbs/qp_modify.h"
#include "daemon/worker/verbs/srq.h"
#include "daemon/worker/verbs/sysfs.h"
#include "proto/convert.h"
#include "proto/names.h"

static bool stops_a_qp(const struct session *session, const Vb__ModifyQp *request)
{
	const struct qp *qp =
		object_as(handle_find(&session->handles, request->qp), VB__KIND__KIND_QP);
	enum ibv_qp_state from, to;
	struct ibv_qp_attr attr;

	if (!qp || qp->object.context->is_lost || request->n_steps != 1 ||
	    request->steps[0]->mask != IBV_QP_STATE ||
	    !qp_attr_from_wire(&attr, request->steps[0]->attr))
		return false;
	from = qp->requested_state;
	to = attr.qp_state;
	return from != IBV_QPS_RESET && from != to && (to == IBV_QPS_ERR || to == IBV_QPS_RESET);
}

static bool follows_a_destruction(const struct session *session, const Vb__SiftEvents *request)
{
	const struct outbox *outbox = events_find_outbox(session, request->owner);

	return outbox && outbox->may_be_stale;
}

/* Only what will succeed is free, and each undoes something that was paid for. */
static bool tears_down(const struct session *session, const Vb__Request *request)
{
	const struct object *object;

	if (request->body_case == VB__REQUEST__BODY_MODIFY_QP)
		return stops_a_qp(session, request->modify_qp);
	if (request->body_case == VB__REQUEST__BODY_SIFT_EVENTS)
		return follows_a_destruction(session, request->sift_events);
	if (request->body_case == VB__REQUEST__BODY_DISCONNECT_CM_ID)
		return cm_id_is_connected(session, request->disconnect_cm_id->id);
	/* Its client has taken a byte from the pipe, which a refusal would not put back. */
	if (request->body_case == VB__REQUEST__BODY_TAKE_CM_EVENT)
		return cm_channel_has_event(session, request->take_cm_event->channel);
	if (request->body_case == VB__REQUEST__BODY_LEAVE_CM_GROUP)
		return cm_group_would_leave(session, request->leave_cm_group);
	if (request->body_case == VB__REQUEST__BODY_DETACH_MCAST)
		return multicast_would_detach(session, request->detach_mcast);
	if (request->body_case != VB__REQUEST__BODY_DESTROY)
		return false;
	object = handle_find(&session->handles, request->destroy->handle);
	return object && object->type->kind == request->destroy->kind && object->users == 0 &&
	       !object->is_declared && !mws_may_keep(object) && !multicast_keeps(object);
}

int64_t request_rate_book(const struct session *session, const Vb__Request *request)
{
	const uint64_t now = clock_now();

	if (!session->greeted || tears_down(session, request))
		return 0;
	/* A program that waits for solicited events makes one of these for each message. */
	if (request->body_case == VB__REQUEST__BODY_ARM_CQ &&
	    cq_arming_is_earned(session, request->arm_cq))
		return 0;
	if (rate_is_booked_beyond(&session->policy.rates, VB__RATE__REQUEST_RATE,
				  now + RATE_LONGEST_WAIT_NS))
		return -1;
	return (int64_t)(rate_book(&session->policy.rates, VB__RATE__REQUEST_RATE, 1, now) - now);
}

int request_rate_refuse(const struct session *session)
{
	const struct allowance *spent =
		rate_bottleneck(&session->policy.rates, VB__RATE__REQUEST_RATE);

	return refuse_by_key(
		"max_request_rate", EAGAIN,
		"tenant %s has over a second of requests waiting at its max_request_rate of %" PRIu64
		"/s; try again later, or ask the operator to raise it",
		spent->tenant, spent->per_second[VB__RATE__REQUEST_RATE]);
}

static bool uses(const struct object *object, const struct object *parent)
{
	for (size_t i = 0; i < OBJECT_MAX_PARENTS; i++)
		if (object->parents[i] == parent)
			return true;
	return false;
}

static int refuse_busy(const struct object *object)
{
	const struct object *other;
	/* An MR uses its buffers by their addresses. */
	const char *user = "MR";

	handles_for_each(other, &object->session->handles)
		if (uses(other, object))
			user = other->type->rank == RANK_PARENT_DOMAIN
				       ? "parent domain"
				       : kind_name(other->type->kind);
	return refuse(EBUSY, "the %s is still in use; first destroy each %s that uses it",
		      kind_name(object->type->kind), user);
}

static int lock_for_destruction(struct object *object)
{
	struct qp *qp = object_as(object, VB__KIND__KIND_QP);
	const int r = object_lock_write(&object->lock);

	return r < 0 || !qp ? r : qp_lock_cqs(qp);
}

static int on_destroy(struct session *session, struct call *call)
{
	const Vb__Destroy *request = call->request->destroy;
	struct object *object;
	int r = object_find(session, request->handle, request->kind, &object);

	if (r < 0)
		return r;
	if (object->is_declared)
		return refuse_declared(object);
	if (object->users > 0)
		return refuse_busy(object);
	if (multicast_keeps(object))
		return multicast_refuse_busy(object);
	r = lock_for_destruction(object);
	if (r >= 0)
		r = mws_let_go(object);
	if (r < 0)
		return r;
	if (request->kind == VB__KIND__KIND_CM_ID)
		call_answer_value(call, ((struct cm_id *)object)->events_taken);
	object_free(object);
	return 0;
}

static uint64_t *copy_list(struct call *call, const uint64_t *list, size_t count)
{
	return memcpy(call_alloc(call, count * sizeof(*list)), list, count * sizeof(*list));
}

static int on_query_tenant(struct session *session, struct call *call)
{
	const struct amounts used = receipts_tenant_use();
	Vb__Tenant *answer = ANSWER(call, TENANT, tenant, tenant);

	answer->name = (char *)session->policy.tenant;
	answer->limits = session->policy.limits.of;
	answer->n_limits = answer->n_used = RESOURCE_COUNT;
	answer->used = copy_list(call, used.of, RESOURCE_COUNT);
	answer->rates = session->policy.rates.own.per_second;
	answer->n_rates = RATE_COUNT;
	return 0;
}

static int on_hello(struct session *session, struct call *call)
{
	const Vb__Hello *hello = call->request->hello;
	Vb__Hello *answer;

	if (hello->version == 0)
		return violation("its hello has version 0, and the first is 1");
	answer = ANSWER(call, HELLO, hello, hello);
	answer->version = MIN(hello->version, PROTOCOL_VERSION);
	answer->has_features = hello->has_features;
	answer->features = hello->features & HELLO_FEATURES;
	SET(answer, network_namespace, network_namespace());
	session->greeted = true;
	session->reports.full_at = 0;
	return 0;
}

/* All that a client may ask. */
static const struct request_type {
	handler_fn *handler;
	uint8_t n_fds;
	/* It comes first, and once. All others come after it. */
	bool greets;
	/* After it, work may have retired that kept a freed buffer mapped. */
	bool reaps;
	bool needs_held;
	/* Its handler lets other requests run during its commands: see datapath/command.h. */
	bool overlaps;
} request_types[] = {
	[VB__REQUEST__BODY_HELLO] = { on_hello, .greets = true },
	[VB__REQUEST__BODY_DESTROY] = { on_destroy, .reaps = true, .overlaps = true },
	[VB__REQUEST__BODY_LIST_DEVICES] = { on_list_devices },
	[VB__REQUEST__BODY_OPEN_DEVICE] = { on_open_device, .n_fds = 3 },
	[VB__REQUEST__BODY_QUERY_FEATURES] = { on_query_features, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_PORT] = { on_query_port, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_PKEY] = { on_query_pkey },
	[VB__REQUEST__BODY_LIST_HOSTS] = { on_list_hosts },
	[VB__REQUEST__BODY_LOOK_UP] = { on_look_up },
	[VB__REQUEST__BODY_QUERY_CLOCK] = { on_query_clock },
	[VB__REQUEST__BODY_ALLOC_PD] = { on_alloc_pd, .overlaps = true },
	[VB__REQUEST__BODY_ALLOC_TD] = { on_alloc_td, .n_fds = 2 },
	[VB__REQUEST__BODY_ALLOC_PARENT_DOMAIN] = { on_alloc_parent_domain, .overlaps = true },
	[VB__REQUEST__BODY_SIZE_MEMFD] = { on_size_memfd, .n_fds = 1 },
	[VB__REQUEST__BODY_MAP_BUFFER] = { on_map_buffer, .n_fds = 1 },
	[VB__REQUEST__BODY_OPEN_BUFFER] = { on_open_buffer, .n_fds = 1 },
	[VB__REQUEST__BODY_REG_MR] = { on_reg_mr, .overlaps = true },
	[VB__REQUEST__BODY_REREG_MR] = { on_rereg_mr, .overlaps = true },
	[VB__REQUEST__BODY_REG_DMABUF_MR] = { on_reg_dmabuf_mr, .n_fds = 1, .overlaps = true },
	[VB__REQUEST__BODY_PROBE_DMABUF] = { on_probe_dmabuf },
	[VB__REQUEST__BODY_ADVISE_MR] = { on_advise_mr, .overlaps = true },
	[VB__REQUEST__BODY_ALLOC_MW] = { on_alloc_mw, .overlaps = true },
	[VB__REQUEST__BODY_CREATE_CHANNEL] = { on_create_channel, .n_fds = 1 },
	[VB__REQUEST__BODY_CREATE_CQ] = { on_create_cq, .n_fds = 1, .overlaps = true },
	[VB__REQUEST__BODY_RESIZE_CQ] = { on_resize_cq, .n_fds = 1, .overlaps = true },
	[VB__REQUEST__BODY_ARM_CQ] = { on_arm_cq, .overlaps = true },
	[VB__REQUEST__BODY_CREATE_SRQ] = { on_create_srq, .overlaps = true },
	[VB__REQUEST__BODY_MODIFY_SRQ] = { on_modify_srq, .overlaps = true },
	[VB__REQUEST__BODY_RESIZE_SRQ] = { on_resize_srq },
	[VB__REQUEST__BODY_QUERY_SRQ] = { on_query_srq, .overlaps = true },
	[VB__REQUEST__BODY_CREATE_QP] = { on_create_qp, .overlaps = true },
	[VB__REQUEST__BODY_MODIFY_QP] = { on_modify_qp, .reaps = true, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_QP] = { on_query_qp, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_DATA_IN_ORDER] = { on_query_data_in_order, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_ECE] = { on_query_ece, .overlaps = true },
	[VB__REQUEST__BODY_SET_ECE] = { on_set_ece, .overlaps = true },
	[VB__REQUEST__BODY_ATTACH_MCAST] = { on_attach_mcast, .overlaps = true },
	[VB__REQUEST__BODY_DETACH_MCAST] = { on_detach_mcast, .overlaps = true },
	[VB__REQUEST__BODY_CREATE_AH] = { on_create_ah, .overlaps = true },
	[VB__REQUEST__BODY_QUERY_TENANT] = { on_query_tenant },
	[VB__REQUEST__BODY_SET_CQ_CHANNEL] = { on_set_cq_channel },
	[VB__REQUEST__BODY_SIFT_EVENTS] = { on_sift_events, .n_fds = 1 },
	[VB__REQUEST__BODY_REPORT] = { on_report },
	[VB__REQUEST__BODY_CREATE_CM_CHANNEL] = { on_create_cm_channel, .n_fds = 2 },
	[VB__REQUEST__BODY_CREATE_CM_ID] = { on_create_cm_id },
	[VB__REQUEST__BODY_BIND_CM_ID] = { on_bind_cm_id },
	[VB__REQUEST__BODY_RESOLVE_CM_ADDRESS] = { on_resolve_cm_address },
	[VB__REQUEST__BODY_RESOLVE_CM_ROUTE] = { on_resolve_cm_route },
	[VB__REQUEST__BODY_QUERY_CM_ROUTE] = { on_query_cm_route },
	[VB__REQUEST__BODY_LISTEN_CM_ID] = { on_listen_cm_id },
	[VB__REQUEST__BODY_CONNECT_CM_ID] = { on_connect_cm_id },
	[VB__REQUEST__BODY_ACCEPT_CM_ID] = { on_accept_cm_id },
	[VB__REQUEST__BODY_REJECT_CM_ID] = { on_reject_cm_id },
	[VB__REQUEST__BODY_DISCONNECT_CM_ID] = { on_disconnect_cm_id },
	[VB__REQUEST__BODY_QUERY_CM_QP_STEP] = { on_query_cm_qp_step },
	[VB__REQUEST__BODY_NOTIFY_CM_ID] = { on_notify_cm_id },
	[VB__REQUEST__BODY_SET_CM_OPTION] = { on_set_cm_option },
	[VB__REQUEST__BODY_MIGRATE_CM_ID] = { on_migrate_cm_id },
	[VB__REQUEST__BODY_JOIN_CM_GROUP] = { on_join_cm_group },
	[VB__REQUEST__BODY_LEAVE_CM_GROUP] = { on_leave_cm_group },
	[VB__REQUEST__BODY_POST_CM_EVENT] = { on_post_cm_event },
	[VB__REQUEST__BODY_TAKE_CM_EVENT] = { on_take_cm_event },
	[VB__REQUEST__BODY_NAME_OBJECT] = { on_name_object, .needs_held = true },
	[VB__REQUEST__BODY_DESCRIBE_KEPT] = { on_describe_kept, .needs_held = true },
	[VB__REQUEST__BODY_RENEW_CONTEXT] = { on_renew_context, .n_fds = 3, .needs_held = true },
	[VB__REQUEST__BODY_RENEW_TD] = { on_renew_td, .n_fds = 2, .needs_held = true },
	[VB__REQUEST__BODY_RENEW_CQ] = { on_renew_cq, .n_fds = 1, .needs_held = true },
	[VB__REQUEST__BODY_LIST_RECEIVES] = { on_list_receives, .needs_held = true },
	[VB__REQUEST__BODY_FINISH_ATTACH] = { on_finish_attach, .needs_held = true },
};

static int run(struct session *session, struct call *call)
{
	const size_t index = call->request->body_case;
	const struct request_type *type =
		&request_types[index < ARRAY_SIZE(request_types) ? index : 0];
	int r;

	if (type->greets == session->greeted)
		return violation("%s", session->greeted ? "it said hello twice"
							: "it did not start with hello");
	if (!type->handler)
		return refuse(EOPNOTSUPP, "verbsd " PACKAGE_VERSION
					  " does not know this request; upgrade the daemon");
	if (call->frame->n_fds != type->n_fds)
		return violation("request %zu came with %zu descriptors, and takes %u", index,
				 call->frame->n_fds, type->n_fds);
	if (type->needs_held && !session->held)
		return refuse(
			EOPNOTSUPP,
			"this session ends with its client, and keeps nothing; use vb_attach() on a provision's socket");

	/* Some of them go through all the objects. */
	if (type->needs_held && baton_has_rivals())
		return refuse_for_now();

	object_locks_begin(type->overlaps && call->request->has_id);
	r = type->handler(session, call);
	object_locks_end();
	if (type->reaps)
		freed_buffers_reap(session);
	return r;
}

bool request_dispatch(struct session *session, struct call *call)
{
	const int r = run(session, call);

	pollers_resume(session);
	receipts_settle();

	if (r >= 0 || client_is_sent_away())
		return true;
	if (last_refusal.is_for_now)
		return false;
	call_refuse(call, r);
	return true;
}

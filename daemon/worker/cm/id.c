/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/id.h"

#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/cm/group.h"
#include "daemon/worker/cm/keep.h"
#include "daemon/worker/cm/screen.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/verbs/aim.h"

struct qp *cm_id_qp(const struct cm_id *id)
{
	struct qp *qp =
		object_as(handle_find(&id->object.session->handles, id->qp), VB__KIND__KIND_QP);

	return qp && qp->cm_id == id->object.handle ? qp : NULL;
}

static bool has_peer(enum cm_state state)
{
	return state == CM_CONNECTING || state == CM_CONNECTED;
}

void cm_id_set_state(struct cm_id *id, enum cm_state state)
{
	const struct qp *qp = cm_id_qp(id);

	if (qp && has_peer(id->state) && !has_peer(state))
		aim_note_disconnected(qp);
	if (id->state == CM_REQUESTED && state != CM_REQUESTED)
		cm_quota_remove_request();
	cm_quota_count_listener((state == CM_LISTENING) - (id->state == CM_LISTENING));
	cm_quota_count_connection((state == CM_CONNECTED) - (id->state == CM_CONNECTED));
	id->state = state;
}

static enum direction direction_of(const struct cm_id *id)
{
	return id->is_passive ? INBOUND : OUTBOUND;
}

struct waiting_event *cm_id_post(struct cm_id *id, const struct cm_event *event,
				 const struct cm_route *route, const char *reason)
{
	struct waiting_event *waiting = malloc(sizeof(*waiting));

	if (waiting)
		*waiting = (struct waiting_event){ .id = id,
						   .event = *event,
						   .route = route ? malloc(sizeof(*route)) : NULL,
						   .reason = reason ? strdup(reason) : NULL };
	if (!waiting || (route && !waiting->route) || (reason && !waiting->reason))
		give_up("there is no memory for events that the client has not read");

	if (route) {
		*waiting->route = *route;
		id->waiting_requests++;
	}
	cm_quota_add_event();
	list_append(&id->events, &waiting->in_id);
	cm_channel_append(id->channel, waiting);
	return waiting;
}

void cm_id_remove_event(struct waiting_event *waiting)
{
	if (waiting->route)
		waiting->id->waiting_requests--;
	cm_quota_remove_event();
	list_remove(&waiting->in_id);
	list_remove(&waiting->in_channel);
	free(waiting->route);
	free(waiting->reason);
	free(waiting);
}

/* An identifier that the manager does not let go of can only be released by the process's exit. */
static void destroy_in(struct cm *cm, uint32_t number)
{
	const int r = cm->ops->destroy_id(cm, number);

	if (r < 0)
		give_up("the connection manager would not destroy an identifier: %s", strerror(-r));
}

void cm_turn_away(const struct session *session, uint32_t number)
{
	destroy_in(session->cm.manager, number);
}

static void drop_request(struct waiting_event *waiting)
{
	cm_turn_away(waiting->id->object.session, waiting->event.id);
	cm_quota_yield_id();
	cm_quota_remove_request();
	cm_id_remove_event(waiting);
}

static void drop_events(struct cm_id *id, bool only_requests)
{
	struct waiting_event *waiting;

	if (list_is_empty(&id->events))
		return;
	list_for_each(waiting, &id->events, in_id) {
		if (waiting->route)
			drop_request(waiting);
		else if (!only_requests)
			cm_id_remove_event(waiting);
	}
	cm_channel_settle(id->channel);
}

void cm_id_release(struct cm_id *id)
{
	if (id->cm)
		destroy_in(TAKE_PTR(id->cm), id->number);
	cm_id_set_state(id, CM_STOPPED);
	cm_groups_lose(id, NULL);
	drop_events(id, true);
	ports_release(&id->object.session->policy, &id->claim);
}

/* Each is one that a program in that state is ready for. */
static struct cm_event last_event_of(enum cm_state state)
{
	switch (state) {
	case CM_CONNECTED:
	case CM_DISCONNECTING:
		return (struct cm_event){ VB__CM_EVENT_TYPE__CM_DISCONNECTED };
	case CM_CONNECTING:
		return (struct cm_event){ VB__CM_EVENT_TYPE__CM_CONNECT_ERROR, -EPERM };
	default:
		return (struct cm_event){ VB__CM_EVENT_TYPE__CM_DEVICE_REMOVAL };
	}
}

void cm_id_stop(struct cm_id *id, const char *reason)
{
	const struct cm_event event = last_event_of(id->state);
	/* A request that has not been accepted gets no events, and its accept will be refused. */
	const bool is_told =
		id->state != CM_REQUESTED && id->state != CM_ENDED && id->state != CM_STOPPED;

	cm_id_release(id);
	if (is_told)
		cm_id_post(id, &event, NULL, reason);
}

int cm_id_update_route(struct cm_id *id)
{
	struct cm_route route;
	const int r = screen_query_route(id->object.session, id->number, direction_of(id), &route);

	if (r >= 0)
		id->route = route;
	return r;
}

static int make_again(struct cm_id *id, struct cm *cm)
{
	int r = cm->ops->create_id(cm, id->space, id->qp_type, id->object.handle, &id->number);

	if (r < 0)
		return r;
	id->cm = cm;
	for (unsigned int option = 0; r >= 0 && option < ARRAY_SIZE(id->options); option++)
		if (id->options_set & 1U << option)
			r = cm->ops->set_option(cm, id->number, option, id->options[option]);
	if (r < 0 || id->bound.any.sa_family == AF_UNSPEC)
		return r;

	r = cm->ops->bind(cm, id->number, &id->bound);
	cm_id_set_state(id, CM_BOUND);
	return r < 0 ? r : cm_id_update_route(id);
}

void cm_id_start_over(struct cm_id *id)
{
	const struct refusal refusal = last_refusal;
	struct cm *cm = TAKE_PTR(id->cm);

	destroy_in(cm, id->number);
	cm_groups_lose(id, refusal.reason);
	cm_id_set_state(id, CM_IDLE);
	id->has_resolved_route = false;
	id->route = (struct cm_route){};
	if (make_again(id, cm) < 0)
		cm_id_stop(id, refusal.reason);
	last_refusal = refusal;
}

static void cm_id_finish(struct object *object)
{
	struct cm_id *id = (struct cm_id *)object;

	cm_id_release(id);
	drop_events(id, false);
	cm_groups_free(id);
	cm_quota_review();
}

static void cm_id_describe(struct object *object, struct description *description)
{
	static const Vb__CmState states[] = {
		[CM_IDLE] = VB__CM_STATE__CM_STATE_IDLE,
		[CM_BOUND] = VB__CM_STATE__CM_STATE_BOUND,
		[CM_LISTENING] = VB__CM_STATE__CM_STATE_LISTENING,
		[CM_RESOLVING] = VB__CM_STATE__CM_STATE_RESOLVING,
		[CM_REQUESTED] = VB__CM_STATE__CM_STATE_REQUESTED,
		[CM_CONNECTING] = VB__CM_STATE__CM_STATE_CONNECTING,
		[CM_CONNECTED] = VB__CM_STATE__CM_STATE_CONNECTED,
		[CM_DISCONNECTING] = VB__CM_STATE__CM_STATE_ENDED,
		[CM_ENDED] = VB__CM_STATE__CM_STATE_ENDED,
		[CM_STOPPED] = VB__CM_STATE__CM_STATE_STOPPED,
	};
	struct cm_id *id = (struct cm_id *)object;
	struct cm_route *route = &id->route;
	Vb__ObjectInfo *info = &description->info;

	SET(info, cm_state, states[id->state]);
	SET(info, qp_type, id->qp_type);
	SET(info, qp, id->qp);
	SET(info, waiting_requests, id->waiting_requests);
	if (route->device[0]) {
		info->device = route->device;
		SET(info, port, route->port);
	}
	if (cm_address_port(&route->source)) {
		description->local_gid = cm_address_gid(&route->source);
		SET(info, local_address,
		    ((ProtobufCBinaryData){ sizeof(union ibv_gid), description->local_gid.raw }));
		SET(info, local_port, cm_address_port(&route->source));
	}
	if (!cm_address_is_wildcard(&route->destination)) {
		description->peer_gid = cm_address_gid(&route->destination);
		SET(info, peer_address,
		    ((ProtobufCBinaryData){ sizeof(union ibv_gid), description->peer_gid.raw }));
		SET(info, peer_port, cm_address_port(&route->destination));
	}
}

/* The end of an identifier moves no QP, and two programs that agree could go on sending. */
static void break_qp(const struct cm_id *id)
{
	struct qp *qp = cm_id_qp(id);

	if (!qp || qp->object.context->is_lost || id->qp_type == IBV_QPT_UD || !has_peer(id->state))
		return;
	poller_pause(qp->poller);
	if (!qp->stopped && qp->requested_state != IBV_QPS_RESET)
		qp_break(qp);
}

static int check_policy(struct cm_id *id)
{
	const struct policy *policy = &id->object.session->policy;
	const int r = id->is_passive
			      ? ports_review_accepted(policy, cm_address_port(&id->route.source))
			      : ports_review(policy, &id->claim);

	return r < 0 ? r : screen_route(id->object.session, &id->route, direction_of(id));
}

static void review_requests(struct cm_id *listener)
{
	struct session *session = listener->object.session;
	struct waiting_event *waiting;

	list_for_each(waiting, &listener->events, in_id) {
		if (!waiting->route || screen_route(session, waiting->route, INBOUND) >= 0)
			continue;
		cm_quota_note_rejection();
		drop_request(waiting);
	}
	cm_channel_settle(listener->channel);
}

static void cm_id_review(struct object *object, _unused_ struct sweep *sweep)
{
	struct cm_id *id = (struct cm_id *)object;
	struct session *session = object->session;

	if (id->waiting_requests > 0)
		review_requests(id);
	cm_groups_review(id);
	if (!id->cm || check_policy(id) >= 0)
		return;
	if (ration_take(&session->cm.reports))
		link_report_loss(
			last_refusal.limit,
			"the operator narrowed the tenant, which stopped an identifier: %s",
			last_refusal.reason);
	break_qp(id);
	cm_id_stop(id, last_refusal.reason);
}

const struct object_type cm_id_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_CM_ID,
	.size = sizeof(struct cm_id),
	/* After the QP that it connects. */
	.rank = RANK_WINDOW,
	.resource = VB__RESOURCE__CM_IDS,
	.finish = cm_id_finish,
	.describe = cm_id_describe,
	.lose = NULL,
	.review = cm_id_review,
	.check_keep = cm_id_check_keep,
	.detach = cm_id_detach,
	.attach = cm_id_attach,
});

int cm_id_new(struct cm_channel *channel, enum cm_port_space space, enum ibv_qp_type qp_type,
	      struct cm_id **out)
{
	struct cm_id *id;
	const int r = object_new(channel->object.session, &cm_id_type, channel, NULL, &id);

	if (r < 0)
		return r;
	id->channel = channel;
	id->claim.handle = id->object.handle;
	id->space = space;
	id->qp_type = qp_type;
	list_init(&id->events);
	list_init(&id->memberships);
	*out = id;
	return 0;
}

int cm_id_get(const struct session *session, uint32_t handle, struct cm_id **id)
{
	const int r = object_find(session, handle, VB__KIND__KIND_CM_ID, id);

	if (r >= 0 && (*id)->state == CM_STOPPED)
		return refuse(
			EIO,
			"the identifier's device has gone, or the operator has taken away what it used; destroy it, and make another");
	return r;
}

static const char *state_name(enum cm_state state)
{
	static const char *const names[] = {
		[CM_IDLE] = "not bound",
		[CM_BOUND] = "bound",
		[CM_LISTENING] = "listening",
		[CM_RESOLVING] = "resolving, or has resolved, its peer",
		[CM_REQUESTED] = "a request that has not been answered",
		[CM_CONNECTING] = "connecting",
		[CM_CONNECTED] = "connected",
		[CM_DISCONNECTING] = "disconnecting",
		[CM_ENDED] = "at the end of its connection",
		[CM_STOPPED] = "stopped",
	};

	return names[state];
}

static const char *cure_for(int error)
{
	switch (error) {
	case EADDRINUSE:
		return "choose another port, or end the program that has this one";
	case EADDRNOTAVAIL:
		return "use an address that \"verbsctl addresses\" shows, and a port that no other program has";
	case ENODEV:
		return "use an address of an RDMA device, as \"verbsctl addresses\" shows them";
	case EACCES:
		return "a port below 1024 needs a privilege that the daemon lacks, so choose another";
	case ENETUNREACH:
	case EHOSTUNREACH:
		return "check the peer's address, and the host's route to it";
	case ENOSPC:
		return "the tenant has as many ports on soft devices as it may, so destroy some identifiers";
	case ENOBUFS:
		return "too many identifiers share the port, so choose another";
	case ENOMEM:
		return "have the operator raise the daemon's limits on memory";
	default:
		return "check the arguments, and the order of the calls";
	}
}

int cm_id_refuse(const struct cm_id *id, int error, const char *what)
{
	error = abs(error);
	return refuse(error, "an identifier that is %s could not %s: %s; %s", state_name(id->state),
		      what, strerror(error), cure_for(error));
}

int on_migrate_cm_id(struct session *session, struct call *call)
{
	const Vb__MigrateCmId *request = call->request->migrate_cm_id;
	struct waiting_event *waiting;
	struct cm_channel *from, *to;
	struct cm_id *id;
	int r;

	r = object_find(session, request->id, VB__KIND__KIND_CM_ID, &id);
	if (r >= 0)
		r = object_find(session, request->channel, VB__KIND__KIND_CM_CHANNEL, &to);
	if (r < 0)
		return r;
	call_answer_value(call, id->events_taken);
	from = id->channel;
	if (from == to)
		return 0;

	object_stop_using(&id->object, from);
	object_use(&id->object, to);
	id->channel = to;
	list_for_each(waiting, &id->events, in_id) {
		list_remove(&waiting->in_channel);
		cm_channel_append(to, waiting);
	}
	cm_channel_settle(from);
	return 0;
}

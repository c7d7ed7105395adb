/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/delivery.h"

#include <string.h>

#include "daemon/worker/cm/connection.h"
#include "daemon/worker/cm/group.h"
#include "daemon/worker/cm/screen.h"
#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/verbs/event.h"
#include "proto/convert.h"

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

static void *keep_for_reply(struct call *call, const void *bytes, size_t size)
{
	return memcpy(call_alloc(call, size), bytes, size);
}

/* Gives a connection request its identifier, or else rejects it. The policy may have changed. */
static struct cm_id *adopt_request(const struct waiting_event *waiting)
{
	const struct cm_id *listener = waiting->id;
	struct session *session = listener->object.session;
	const int r = screen_route(session, waiting->route, INBOUND);
	struct cm_id *id = NULL;

	cm_quota_yield_id();
	if (r < 0 || cm_id_new(listener->channel, listener->space, listener->qp_type, &id) < 0) {
		cm_quota_note_rejection();
		cm_quota_remove_request();
		cm_turn_away(session, waiting->event.id);
		return NULL;
	}
	id->cm = session->cm.manager;
	id->number = waiting->event.id;
	id->route = *waiting->route;
	id->is_passive = true;
	cm_id_set_state(id, CM_REQUESTED);
	return id;
}

/* The last of the states from INIT on that librdmacm asks about next, or RESET for none. */
static enum ibv_qp_state last_step_after(const struct cm_id *id, Vb__CmEventType type)
{
	/* To ask would settle its Q_Key. */
	if (id->qp_type == IBV_QPT_UD || !id->cm)
		return IBV_QPS_RESET;
	if (type == EVENT(CONNECT_REQUEST) || type == EVENT(CONNECT_RESPONSE))
		return IBV_QPS_RTS;
	return type == EVENT(ADDR_RESOLVED) || type == EVENT(ROUTE_RESOLVED) ? IBV_QPS_INIT
									     : IBV_QPS_RESET;
}

/* A step that is refused is left out, so the client asks for it and hears why. */
static void add_steps(const struct cm_id *id, struct call *call, Vb__CmEvent *answer)
{
	const enum ibv_qp_state last = last_step_after(id, answer->type);

	answer->steps = call_alloc(call, IBV_QPS_RTS * sizeof(Vb__CmQpStep *));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++)
		if (cm_qp_step(id, call, state, &answer->steps[answer->n_steps]) >= 0)
			answer->n_steps++;
}

static int add_path(const struct cm_id *id, struct call *call, struct ibv_ah_attr *path,
		    Vb__CmEvent *answer)
{
	const int r = screen_show_path(id->object.session, &id->route, path);

	if (r < 0)
		return r;
	answer->ah_attr = call_alloc(call, sizeof(*answer->ah_attr));
	ah_attr_to_wire(answer->ah_attr, path);
	return 0;
}

static Vb__CmEventType error_for(Vb__CmEventType type)
{
	switch (type) {
	case EVENT(ADDR_RESOLVED):
		return EVENT(ADDR_ERROR);
	case EVENT(ROUTE_RESOLVED):
		return EVENT(ROUTE_ERROR);
	case EVENT(MULTICAST_JOIN):
		return EVENT(MULTICAST_ERROR);
	default:
		return EVENT(CONNECT_ERROR);
	}
}

static bool carries_route(Vb__CmEventType type)
{
	return type == EVENT(ADDR_RESOLVED) || type == EVENT(ROUTE_RESOLVED) ||
	       type == EVENT(CONNECT_REQUEST) || type == EVENT(ESTABLISHED);
}

/* A program that hears of a disconnect may poll once more, and take what it finds for all. */
static void pass_on_completions(const struct cm_id *id)
{
	const struct qp *qp =
		object_as(handle_find(&id->object.session->handles, id->qp), VB__KIND__KIND_QP);

	if (qp && !qp->is_leaving && !qp->object.context->is_lost)
		events_drain_qp(qp);
}

/* `id` is the event's own, or the one that a connection request has brought. */
static void answer_event(struct call *call, const struct waiting_event *waiting,
			 const struct cm_id *id)
{
	struct cm_event *event = keep_for_reply(call, &waiting->event, sizeof(*event));
	Vb__CmEvent *answer = ANSWER(call, CM_EVENT, cm_event, cm_event);
	const char *reason = waiting->reason;
	int r = 0;

	answer->type = event->type;
	answer->id = id->object.handle;
	SET(answer, status, event->status);
	cm_group_hand_out(waiting->id, event, answer);
	if (id != waiting->id)
		SET(answer, listener, waiting->id->object.handle);
	if (waiting->argument)
		SET(answer, argument, waiting->argument);
	answer->parameters = call_alloc(call, sizeof(*answer->parameters));
	cm_parameters_to_wire(answer->parameters, &event->parameters);

	if (event->type == EVENT(ESTABLISHED) && cm_follow_qp(id))
		SET(answer, ready_qp, id->qp);
	if (event->type == EVENT(DISCONNECTED))
		pass_on_completions(id);
	if (carries_route(event->type))
		r = screen_show_route(id->object.session, call, &id->route, &answer->route);
	if (r >= 0 && event->ah_attr.port_num)
		r = add_path(id, call, &event->ah_attr, answer);
	/* A request must reach the client, who has to destroy its identifier. */
	if (r < 0 && event->type != EVENT(CONNECT_REQUEST)) {
		answer->type = error_for(event->type);
		answer->status = r;
		reason = last_refusal.reason;
	}
	if (reason)
		answer->reason = keep_for_reply(call, reason, strlen(reason) + 1);
	add_steps(id, call, answer);
}

int on_take_cm_event(struct session *session, struct call *call)
{
	struct waiting_event *waiting;
	struct cm_channel *channel;
	const int r = object_find(session, call->request->take_cm_event->channel,
				  VB__KIND__KIND_CM_CHANNEL, &channel);

	if (r < 0)
		return r;
	list_for_each(waiting, &channel->events, in_channel) {
		const struct cm_id *id = waiting->route ? adopt_request(waiting) : waiting->id;

		if (id) {
			answer_event(call, waiting, id);
			waiting->id->events_taken++;
		}
		cm_id_remove_event(waiting);
		if (id)
			break;
	}
	cm_channel_settle(channel);
	return 0;
}

int on_post_cm_event(struct session *session, struct call *call)
{
	const Vb__PostCmEvent *request = call->request->post_cm_event;
	const struct cm_event event = { request->type, request->status };
	struct cm_id *id;
	int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	if (request->type != EVENT(USER) && request->type != EVENT(INTERNAL))
		return refuse(EINVAL,
			      "a program cannot post an event of type %u; post RDMA_CM_EVENT_USER",
			      request->type);
	r = cm_quota_check_events();
	if (r >= 0)
		cm_id_post(id, &event, NULL, NULL)->argument = request->argument;
	return r;
}

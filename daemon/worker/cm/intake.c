/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/intake.h"

#include <event2/event.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/cm.h"
#include "daemon/worker/cm/keep.h"
#include "daemon/worker/cm/screen.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/poller.h"
#include "daemon/worker/policy/cm_quota.h"
#include "proto/node.h"

/* The client's requests get a turn after so many, however fast the network sends. */
#define EVENTS_PER_TURN 8

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

static void receive_request(struct cm_id *listener, const struct cm_event *event)
{
	struct cm_route route;

	if (screen_query_route(listener->object.session, event->id, INBOUND, &route) >= 0 &&
	    cm_quota_add_request() >= 0) {
		cm_id_post(listener, event, &route, NULL);
		return;
	}
	cm_quota_note_rejection();
	cm_turn_away(listener->object.session, event->id);
}

void cm_intake_post_refusal(struct cm_id *id, Vb__CmEventType type, int error)
{
	if (ration_take(&id->object.session->cm.reports))
		link_report_refusal(
			&(Vb__Refusal){ PROTOBUF_C_MESSAGE_INIT(&vb__refusal__descriptor),
					(uint32_t)-error, last_refusal.reason },
			last_refusal.limit);
	cm_id_post(id, &(struct cm_event){ type, error }, NULL, last_refusal.reason);
}

/* What the tenant may not use becomes an error, after which the identifier can resolve again. */
static void receive_resolution(struct cm_id *id, const struct cm_event *event)
{
	const int r = cm_id_update_route(id);

	if (r >= 0) {
		id->has_resolved_route = event->type == EVENT(ROUTE_RESOLVED);
		cm_id_post(id, event, NULL, NULL);
		return;
	}
	cm_intake_post_refusal(
		id, event->type == EVENT(ADDR_RESOLVED) ? EVENT(ADDR_ERROR) : EVENT(ROUTE_ERROR),
		r);
	cm_id_start_over(id);
}

/* The one event that can come any number of times. */
static bool repeats_address_change(const struct cm_id *id, const struct cm_event *event)
{
	return event->type == EVENT(ADDR_CHANGE) && !list_is_empty(&id->events) &&
	       container_of(id->events.prev, struct waiting_event, in_id)->event.type ==
		       event->type;
}

static void follow(struct cm_id *id, Vb__CmEventType type)
{
	switch (type) {
	case EVENT(ADDR_ERROR):
		cm_id_set_state(id, CM_BOUND);
		break;
	case EVENT(ESTABLISHED):
		/* On iWARP, which has no paths, connecting rewrites the addresses. */
		if (!id->is_passive && id->route.n_paths == 0)
			(void)cm_id_update_route(id);
		cm_id_set_state(id, CM_CONNECTED);
		break;
	case EVENT(CONNECT_ERROR):
	case EVENT(UNREACHABLE):
	case EVENT(REJECTED):
	case EVENT(DISCONNECTED):
		cm_id_set_state(id, CM_ENDED);
		break;
	case EVENT(DEVICE_REMOVAL):
		cm_id_release(id);
		break;
	default:
		break;
	}
}

static void receive(struct session *session, const struct cm_event *event)
{
	struct cm_id *id = object_as(handle_find(&session->handles, (uint32_t)event->owner),
				     VB__KIND__KIND_CM_ID);

	if (!id || !id->cm) {
		if (event->type == EVENT(CONNECT_REQUEST))
			cm_turn_away(session, event->id);
	} else if (event->type == EVENT(CONNECT_REQUEST)) {
		receive_request(id, event);
	} else if (event->type == EVENT(ADDR_RESOLVED) || event->type == EVENT(ROUTE_RESOLVED)) {
		receive_resolution(id, event);
	} else if (!repeats_address_change(id, event)) {
		follow(id, event->type);
		if (event->type == EVENT(DISCONNECTED) && session->client < 0)
			cm_id_answer_disconnect(id);
		cm_id_post(id, event, NULL, NULL);
	}
}

static void on_events(_unused_ evutil_socket_t fd, _unused_ short what, void *argument)
{
	struct session *session = argument;
	struct cm *cm = session->cm.manager;
	struct cm_event event;

	for (int i = 0; i < EVENTS_PER_TURN; i++) {
		const int r = cm->ops->take_event(cm, &event);

		if (r == -EAGAIN)
			break;
		if (r < 0)
			give_up("the connection manager's events cannot be read: %s", strerror(-r));
		receive(session, &event);
		pollers_resume(session);
	}
	receipts_settle();
}

static int refuse_open(int error)
{
	switch (error) {
	case ENOENT:
	case ENODEV:
	case ENXIO:
		return refuse(
			ENODEV,
			"the daemon has no " NODE_CM_PATH
			"; have the operator run \"modprobe rdma_ucm\" and restart verbsd, and then run the program again");
	case EACCES:
	case EPERM:
	case ENOSYS:
		return refuse(
			EACCES,
			"the session's worker may not open " NODE_CM_PATH
			"; if that is newer than the session, run the program again, and otherwise have the operator run \"verbsctl doctor\"");
	default:
		return refuse(
			error,
			"the daemon cannot open its connection manager: %s; have the operator raise its limits on descriptors and memory",
			strerror(error));
	}
}

int cm_intake_start(struct session *session)
{
	struct event *readable;
	struct cm *cm;
	int r;

	if (session->cm.manager)
		return 0;
	r = cm_open(session->policy.settings, &cm);
	if (r < 0)
		return refuse_open(-r);

	/* Both last as long as the process. */
	readable = event_new(session->events, cm->fd, EV_READ | EV_PERSIST, on_events, session);
	if (!readable || event_add(readable, NULL) < 0) {
		if (readable)
			event_free(readable);
		cm->ops->close(cm);
		return refuse_no_memory();
	}
	session->cm.manager = cm;
	return 0;
}

void cm_intake_hang_up(struct session *session)
{
	struct cm *cm = TAKE_PTR(session->cm.manager);

	if (cm)
		cm->ops->close(cm);
}

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/keep.h"

#include "base/cleanup.h"
#include "daemon/worker/datapath/qp.h"

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

static bool has_named_qp(const struct cm_id *id)
{
	const struct qp *qp = cm_id_qp(id);

	return qp && qp->object.name;
}

int cm_id_check_keep(const struct object *object)
{
	const struct cm_id *id = (const struct cm_id *)object;

	/* Whatever has happened to it since, its name can change or go. */
	if (object->name)
		return 0;
	if (id->qp_type != IBV_QPT_RC || (id->state != CM_LISTENING && id->state != CM_CONNECTED))
		return refuse(
			EINVAL,
			"it is not connected and not listening; name an RC listener, or a connection that has been made");
	if (id->state == CM_CONNECTED && !has_named_qp(id))
		return refuse(EINVAL, "the connection would outlive its QP; name its QP first");
	return 0;
}

static bool has_last_event(const struct cm_id *id)
{
	const struct waiting_event *waiting;

	list_for_each(waiting, &id->events, in_id)
		if (waiting->event.type == EVENT(DISCONNECTED) ||
		    waiting->event.type == EVENT(DEVICE_REMOVAL))
			return true;
	return false;
}

void cm_id_answer_disconnect(const struct cm_id *id)
{
	/* If this fails, the peer is waiting for nothing. */
	if (id->cm)
		(void)id->cm->ops->disconnect(id->cm, id->number);
}

void cm_id_detach(struct object *object)
{
	struct cm_id *id = (struct cm_id *)object;

	/* Only a listener has never had a QP. */
	if (id->qp && !has_named_qp(id))
		free(TAKE_PTR(object->name));
	if (!object->name || id->state < CM_DISCONNECTING)
		return;

	cm_id_answer_disconnect(id);
	/* The client may have taken the event, and died before it acted on it. */
	if (!has_last_event(id))
		cm_id_post(
			id,
			&(struct cm_event){ id->qp ? EVENT(DISCONNECTED) : EVENT(DEVICE_REMOVAL) },
			NULL, NULL);
}

bool cm_id_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	const struct cm_id *id = (const struct cm_id *)object;
	struct cm_route *route = call_alloc(call, sizeof(*route));
	struct wire_cm_route *wire = call_alloc(call, sizeof(*wire));

	if (!object->name)
		return false;
	/* No QP is moved along it any more. So it needs no port, whose device may have gone. */
	*route = (struct cm_route){ id->route.source, id->route.destination };
	memcpy(route->device, id->route.device, sizeof(route->device));
	cm_route_to_wire(wire, route);

	kept->cm_id = CALL_NEW(call, KeptCmId, kept_cm_id);
	kept->cm_id->channel = id->channel->object.handle;
	kept->cm_id->route = &wire->route;
	SET(kept->cm_id, qp, id->qp);
	return true;
}

/* SPDX-License-Identifier: MIT */
/* Making, answering and ending connections. */
#include "base/lock.h"
#include "lib/cm/id.h"
#include "proto/convert.h"

int vbi_cm_init_qp_attr(struct vbi_cm_id *id, enum ibv_qp_state state, struct ibv_qp_attr *attr,
			int *mask)
{
	SCOPED_LOCK(&id->object.session->control);
	Vb__QueryCmQpStep query = VB__QUERY_CM_QP_STEP__INIT;
	CALL(.request = REQUEST(QUERY_CM_QP_STEP, query_cm_qp_step, &query),
	     .answer = VB__REPLY__BODY_CM_QP_STEP);
	int r;

	if ((size_t)state < ARRAY_SIZE(id->steps) && id->steps[state].mask) {
		*attr = id->steps[state].attr;
		*mask = id->steps[state].mask;
		return 0;
	}
	query.id = id->object.handle;
	query.state = state;
	r = cm_id_call(id, &call);
	if (r < 0)
		return r;
	if (!qp_attr_from_wire(attr, call.reply->cm_qp_step->attr))
		return session_end(id->object.session, "a reply had an attribute that cannot be");
	*mask = (int)call.reply->cm_qp_step->mask;
	return 0;
}

int vbi_cm_connect(struct vbi_cm_id *id, const struct cm_parameters *parameters)
{
	Vb__ConnectCmId connect = VB__CONNECT_CM_ID__INIT;
	CALL(.request = REQUEST(CONNECT_CM_ID, connect_cm_id, &connect));
	Vb__CmParameters wire;

	cm_parameters_to_wire(&wire, parameters);
	connect.id = id->object.handle;
	connect.parameters = &wire;
	return cm_id_call(id, &call);
}

int vbi_cm_accept(struct vbi_cm_id *id, const struct cm_parameters *parameters)
{
	SCOPED_LOCK(&id->object.session->control);
	Vb__AcceptCmId accept = VB__ACCEPT_CM_ID__INIT;
	CALL(.request = REQUEST(ACCEPT_CM_ID, accept_cm_id, &accept));
	Vb__CmParameters wire;
	int r;

	accept.id = id->object.handle;
	if (parameters) {
		cm_parameters_to_wire(&wire, parameters);
		accept.parameters = &wire;
	}
	r = cm_id_call(id, &call);
	if (r == 0 && call.reply->body_case == VB__REPLY__BODY_VALUE)
		cm_note_ready_qp(id->object.session, call.reply->value);
	return r;
}

int vbi_cm_reject(struct vbi_cm_id *id, const void *private_data, uint8_t length, uint8_t reason)
{
	Vb__RejectCmId reject = VB__REJECT_CM_ID__INIT;
	CALL(.request = REQUEST(REJECT_CM_ID, reject_cm_id, &reject));

	reject.id = id->object.handle;
	reject.has_private_data = length > 0;
	reject.private_data = (ProtobufCBinaryData){ length, (uint8_t *)private_data };
	reject.has_reason = true;
	reject.reason = reason;
	return cm_id_call(id, &call);
}

int vbi_cm_notify(struct vbi_cm_id *id, enum ibv_event_type event)
{
	Vb__NotifyCmId notify = VB__NOTIFY_CM_ID__INIT;
	CALL(.request = REQUEST(NOTIFY_CM_ID, notify_cm_id, &notify));

	notify.id = id->object.handle;
	notify.event = event;
	return cm_id_call(id, &call);
}

int vbi_cm_disconnect(struct vbi_cm_id *id)
{
	Vb__DisconnectCmId disconnect = VB__DISCONNECT_CM_ID__INIT;
	CALL(.request = REQUEST(DISCONNECT_CM_ID, disconnect_cm_id, &disconnect));

	disconnect.id = id->object.handle;
	return cm_id_call(id, &call);
}

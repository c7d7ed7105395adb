/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/connection.h"

#include "daemon/worker/cm/screen.h"
#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/verbs/qp_modify.h"
#include "proto/convert.h"

int cm_qp_step(const struct cm_id *id, struct call *call, enum ibv_qp_state state,
	       Vb__CmQpStep **step)
{
	struct ibv_qp_attr *attr = call_alloc(call, sizeof(*attr));
	struct wire_qp_attr *wire = call_alloc(call, sizeof(*wire));
	int r, mask = 0;

	*attr = (struct ibv_qp_attr){ .qp_state = state };
	r = id->route.device[0] ? id->cm->ops->init_qp_attr(id->cm, id->number, attr, &mask)
				: -EINVAL;
	if (r < 0)
		return cm_id_refuse(id, r, "give a QP's attributes for that state");
	r = screen_show_qp_attr(id->object.session, &id->route, attr, mask);
	if (r < 0)
		return r;
	/* The kernel adds the rights for operations that verbsd lacks, such as FLUSH. */
	attr->qp_access_flags &= QP_ACCESS;

	qp_attr_to_wire(wire, attr);
	*step = CALL_NEW(call, CmQpStep, cm_qp_step);
	(*step)->attr = &wire->attr;
	(*step)->mask = (uint32_t)mask;
	return 0;
}

int on_query_cm_qp_step(struct session *session, struct call *call)
{
	const Vb__QueryCmQpStep *request = call->request->query_cm_qp_step;
	struct cm_id *id;
	int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	if (request->state > IBV_QPS_ERR)
		return refuse(EINVAL, "there is no QP state %u; ask for INIT, RTR or RTS",
			      request->state);
	r = cm_qp_step(id, call, request->state, &call->reply.cm_qp_step);
	if (r >= 0)
		call->reply.body_case = VB__REPLY__BODY_CM_QP_STEP;
	return r;
}

static int refuse_private_data(size_t length)
{
	return refuse(EINVAL,
		      "there are %zu bytes of private data, and no transport carries over %d",
		      length, CM_MAX_PRIVATE_DATA);
}

static int take_parameters(struct cm_parameters *parameters, const Vb__CmParameters *wire)
{
	if (wire->private_data.len > CM_MAX_PRIVATE_DATA)
		return refuse_private_data(wire->private_data.len);
	if (!cm_parameters_from_wire(parameters, wire))
		return refuse(EINVAL,
			      "a parameter does not fit its field of struct rdma_conn_param");
	if (parameters->qkey & QKEY_PRIVILEGED)
		return refuse(EPERM,
			      "qkey 0x%x has bit 31 set, which is for privileged use; clear it",
			      parameters->qkey);
	return 0;
}

/*
 * The peer sends to this number, and on iWARP the kernel takes over the QP that has it. Its type
 * does not matter: UCX names a UD QP that it never uses.
 */
static int find_own_qp(const struct cm_id *id, uint32_t number, uint32_t *handle)
{
	const struct qp *qp = qp_find_by_number(id->object.session, id->route.device, number);

	if (!qp)
		return refuse(
			EPERM,
			"this session has no QP %u on %s; connect a QP that it has made on the identifier's device",
			number, id->route.device);
	*handle = qp->object.handle;
	return 0;
}

static void set_qp(struct cm_id *id, uint32_t handle)
{
	struct qp *qp =
		object_as(handle_find(&id->object.session->handles, handle), VB__KIND__KIND_QP);

	id->qp = handle;
	if (qp)
		qp->cm_id = id->object.handle;
}

uint32_t cm_follow_qp(const struct cm_id *id)
{
	struct qp *qp = cm_id_qp(id);

	if (!qp || qp->object.context->is_lost || !device_is_iwarp(&qp->object.context->device))
		return 0;
	poller_pause(qp->poller);
	/* The client may have stopped it since. */
	if (qp->state == IBV_QPS_INIT || qp->state == IBV_QPS_RTR)
		qp->state = qp->requested_state = IBV_QPS_RTS;
	return qp->state == IBV_QPS_RTS ? id->qp : 0;
}

static int refuse_exchange(const struct cm_id *id, int error, const char *what,
			   const struct cm_parameters *parameters)
{
	if (error != -EINVAL || parameters->private_data_len == 0)
		return cm_id_refuse(id, error, what);
	return refuse(
		EINVAL,
		"an identifier could not %s with %u bytes of private data; over IP, RC takes 56 to connect and 196 to accept, and UD 180 and 136; also check the order of the calls",
		what, parameters->private_data_len);
}

int on_connect_cm_id(struct session *session, struct call *call)
{
	const Vb__ConnectCmId *request = call->request->connect_cm_id;
	struct cm_parameters parameters;
	uint32_t qp = 0;
	struct cm_id *id;
	int r;

	r = cm_id_get(session, request->id, &id);
	if (r >= 0)
		r = take_parameters(&parameters, request->parameters);
	if (r < 0)
		return r;
	if (id->state != CM_RESOLVING || !id->has_resolved_route)
		return cm_id_refuse(id, EINVAL, "connect");
	/* A UD identifier only asks for its peer's QP, and needs none of its own. */
	if (id->qp_type != IBV_QPT_UD || parameters.qp_num != 0)
		r = find_own_qp(id, parameters.qp_num, &qp);
	if (r >= 0)
		r = cm_quota_check_events();
	if (r < 0)
		return r;

	r = id->cm->ops->connect(id->cm, id->number, &parameters);
	if (r < 0)
		return refuse_exchange(id, r, "connect", &parameters);
	set_qp(id, qp);
	cm_id_set_state(id, CM_CONNECTING);
	return 0;
}

static int accept_request(struct cm_id *id, struct call *call)
{
	const Vb__AcceptCmId *request = call->request->accept_cm_id;
	struct cm_parameters parameters;
	uint32_t qp = 0;
	int r = take_parameters(&parameters, request->parameters);

	if (r < 0)
		return r;
	if (id->state != CM_REQUESTED)
		return cm_id_refuse(id, EINVAL, "accept");
	r = find_own_qp(id, parameters.qp_num, &qp);
	if (r >= 0)
		r = cm_quota_check_events();
	if (r < 0)
		return r;

	r = id->cm->ops->accept(id->cm, id->number, &parameters, id->object.handle);
	if (r < 0)
		return refuse_exchange(id, r, "accept", &parameters);
	set_qp(id, qp);
	/* For UD the answer is all that there is to do. */
	cm_id_set_state(id, id->qp_type == IBV_QPT_UD ? CM_ENDED : CM_CONNECTING);
	if (cm_follow_qp(id))
		call_answer_value(call, qp);
	return 0;
}

/* The kernel would take this for an answer to a request too, and name QP 0 or reject it. */
static int confirm_response(struct cm_id *id)
{
	const int r = id->state == CM_CONNECTING && !id->is_passive
			      ? id->cm->ops->accept(id->cm, id->number, NULL, 0)
			      : -EINVAL;

	if (r < 0)
		return cm_id_refuse(id, r, "confirm its connection");
	cm_id_set_state(id, CM_CONNECTED);
	return 0;
}

int on_accept_cm_id(struct session *session, struct call *call)
{
	const Vb__AcceptCmId *request = call->request->accept_cm_id;
	struct cm_id *id;
	const int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	return request->parameters ? accept_request(id, call) : confirm_response(id);
}

int on_reject_cm_id(struct session *session, struct call *call)
{
	const Vb__RejectCmId *request = call->request->reject_cm_id;
	const uint32_t reason = request->reason ?: CM_REJECT_BY_PROGRAM;
	struct cm_id *id;
	int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	if (reason != CM_REJECT_BY_PROGRAM && reason != CM_REJECT_ECE)
		return refuse(EINVAL, "a program cannot reject with reason %u; give %d or %d",
			      reason, CM_REJECT_BY_PROGRAM, CM_REJECT_ECE);
	if (request->private_data.len > CM_MAX_PRIVATE_DATA)
		return refuse_private_data(request->private_data.len);

	r = id->state == CM_REQUESTED || id->state == CM_CONNECTING
		    ? id->cm->ops->reject(id->cm, id->number, reason, request->private_data.data,
					  (uint8_t)request->private_data.len)
		    : -EINVAL;
	if (r < 0)
		return cm_id_refuse(id, r, "reject");
	cm_id_set_state(id, CM_ENDED);
	return 0;
}

bool cm_id_is_connected(const struct session *session, uint32_t handle)
{
	const struct cm_id *id =
		object_as(handle_find(&session->handles, handle), VB__KIND__KIND_CM_ID);

	return id && id->state == CM_CONNECTED;
}

int on_disconnect_cm_id(struct session *session, struct call *call)
{
	struct cm_id *id;
	int r = object_find(session, call->request->disconnect_cm_id->id, VB__KIND__KIND_CM_ID,
			    &id);

	/* Programs answer DISCONNECTED with this, and one that was stopped has had that event. */
	if (r < 0 || id->state == CM_STOPPED)
		return r;
	r = id->cm->ops->disconnect(id->cm, id->number);
	if (r < 0)
		return cm_id_refuse(id, r, "disconnect");
	/* The kernel ends a UD identifier's exchange with ESTABLISHED, and sends nothing later. */
	if (id->state == CM_CONNECTED)
		cm_id_set_state(id, id->qp_type == IBV_QPT_UD ? CM_ENDED : CM_DISCONNECTING);
	return 0;
}

int on_notify_cm_id(struct session *session, struct call *call)
{
	const Vb__NotifyCmId *request = call->request->notify_cm_id;
	struct cm_id *id;
	int r = cm_id_get(session, request->id, &id);

	if (r < 0)
		return r;
	if (request->event != IBV_EVENT_COMM_EST && request->event != IBV_EVENT_PATH_MIG)
		return refuse(
			EINVAL,
			"the connection manager takes no event %u; give it only IBV_EVENT_COMM_EST",
			request->event);
	r = id->cm->ops->notify(id->cm, id->number, request->event);
	if (r >= 0)
		return 0;
	r = cm_id_refuse(id, r, "take the event");
	/* The peer's confirmation has won a race, and programs are told to ignore that. */
	last_refusal.unremarkable = r == -EISCONN;
	return r;
}

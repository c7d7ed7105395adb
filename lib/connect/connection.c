/* SPDX-License-Identifier: MIT */
#include "lib/connect/connection.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/lock.h"
#include "lib/connect/address.h"
#include "lib/core/sized.h"
#include "lib/verbs/qp.h"
#include "proto/names.h"

#define CONNECTION_ATTR_LEAST SIZE_THROUGH(struct vb_connection_attr, flags)

void connection_note_route(struct vb_connection *connection)
{
	struct cm_route route;

	vbi_cm_get_route(connection->outlet.id, &route);
	(void)snprintf(connection->device, sizeof(connection->device), "%s", route.device);
	address_format(connection->local_address, &route.source);
	address_format(connection->peer_address, &route.destination);
}

const char *vb_connection_device(const struct vb_connection *connection)
{
	return connection->device;
}

const char *vb_connection_local_address(const struct vb_connection *connection)
{
	return connection->local_address;
}

const char *vb_connection_peer_address(const struct vb_connection *connection)
{
	return connection->peer_address;
}

const void *vb_connection_private_data(const struct vb_connection *connection, size_t *length)
{
	if (length)
		*length = connection->peer.private_data_len;
	return connection->peer.private_data;
}

int vb_connection_fd(const struct vb_connection *connection)
{
	return vbi_cm_channel_fd(connection->outlet.channel);
}

void connection_set_qp(struct vb_connection *connection, struct vb_qp *qp)
{
	connection->qp = qp->object.handle;
	qp->connection = connection;
}

/* Call it with the session's table locked. */
static struct vb_qp *find_qp(const struct vb_connection *connection)
{
	struct vb_qp *qp =
		object_lookup(connection->outlet.session, connection->qp, &qp_object_type);

	return qp && qp->connection == connection ? qp : NULL;
}

struct vb_qp *vb_qp_of_connection(const struct vb_connection *connection)
{
	SCOPED_LOCK(&connection->outlet.session->objects.lock);

	return find_qp(connection);
}

/* Failures */

static int fail_nobody_listens(const struct vb_connection *connection)
{
	return fail(ECONNREFUSED,
		    "nobody listens at %s; check the port, and that the server has started",
		    connection->peer_address);
}

static int fail_given_up(const struct vb_connection *connection)
{
	return fail(ECONNABORTED, "%s has given up its request; close this connection",
		    connection->peer_address);
}

/* iWARP has negative errnos in the place of InfiniBand's reasons. */
static int fail_rejected(const struct vb_connection *connection, int status)
{
	if (connection->state != CONNECTION_DIALLING)
		return fail_given_up(connection);
	if (status == CM_REJECT_NO_LISTENER || status == -ECONNREFUSED)
		return fail_nobody_listens(connection);
	if (status == CM_REJECT_BY_PROGRAM || status < 0)
		return fail(
			ECONNABORTED,
			"%s rejected the request; see the private data or the server's log, and check that it listens on that address and is not too busy",
			connection->peer_address);
	return fail(status == CM_REJECT_TIMEOUT ? ETIMEDOUT : ECONNABORTED,
		    "the connection manager at %s rejected the request, for InfiniBand's reason %d",
		    connection->peer_address, status);
}

static int error_of(const struct vbi_cm_event *event)
{
	if (event->type == VB__CM_EVENT_TYPE__CM_DISCONNECTED)
		return ENOTCONN;
	if (event->type == VB__CM_EVENT_TYPE__CM_DEVICE_REMOVAL)
		return ENODEV;
	return event->status < 0 ? -event->status : ECONNABORTED;
}

int connection_fail_by_event(const struct vb_connection *connection,
			     const struct vbi_cm_event *event)
{
	const int error = error_of(event);
	const char *peer = connection->peer_address;

	if (event->reason[0])
		return fail(error, "%s", event->reason);

	switch (event->type) {
	case VB__CM_EVENT_TYPE__CM_REJECTED:
		return fail_rejected(connection, event->status);
	case VB__CM_EVENT_TYPE__CM_DISCONNECTED:
		return fail(ENOTCONN, "%s has disconnected", peer);
	case VB__CM_EVENT_TYPE__CM_DEVICE_REMOVAL:
		return fail(ENODEV, "the device that leads to %s has gone; connect again later",
			    peer);
	case VB__CM_EVENT_TYPE__CM_UNREACHABLE:
		return fail(
			ETIMEDOUT,
			"%s does not answer; check that the host has an RDMA device, and that the network carries its traffic",
			peer);
	default:
		return fail(error, "the connection with %s failed: %s", peer, strerror(error));
	}
}

/* The QP */

static int move_qp(const struct vb_connection *connection, struct vb_qp *qp, enum ibv_qp_state last,
		   const struct cm_parameters *accepted)
{
	/* INIT comes again, since only now are the remote rights known. */
	struct qp_step steps[3] = {};
	size_t count = 0;

	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= last; state++, count++) {
		const int r = vbi_cm_init_qp_attr(connection->outlet.id, state, &steps[count].attr,
						  &steps[count].mask);

		if (r < 0)
			return r == -EINVAL && connection->state == CONNECTION_REQUESTED
				       ? fail_given_up(connection)
				       : r;
	}
	if (accepted) {
		steps[1].attr.max_dest_rd_atomic = accepted->responder_resources;
		steps[2].attr.max_rd_atomic = accepted->initiator_depth;
	}

	SCOPED_GUARD(&qp->changing);
	return qp_modify_steps(qp, steps, count);
}

static bool qp_has_peer(const struct vb_connection *connection)
{
	SCOPED_LOCK(&connection->outlet.session->objects.lock);
	const struct vb_qp *qp = find_qp(connection);

	return qp && qp->state > IBV_QPS_INIT && qp->state != IBV_QPS_ERR;
}

/* Flushes the work of a QP that has got as far as its peer. It keeps vb_last_error(). */
static void stop_qp(const struct vb_connection *connection)
{
	const struct last_error before = last_error;

	if (qp_has_peer(connection))
		qp_move_to_error(connection->outlet.session, connection->qp);
	last_error = before;
}

static int check_qp(const struct vb_connection *connection, const struct vb_qp *qp)
{
	const char *device = qp ? qp->object.context->device.name : NULL;

	if (!qp || qp->object.session != connection->outlet.session)
		return fail(EINVAL, "a connection needs a QP of its own session; make one on %s",
			    connection->device);
	if (strcmp(device, connection->device) != 0)
		return fail(
			EINVAL,
			"QP %u is on %s, and %s is reached through %s; make the QP on the device that vb_connection_device() names",
			qp->number, device, connection->peer_address, connection->device);
	if (qp->attr.type != IBV_QPT_RC)
		return fail(EINVAL, "QP %u is %s; connect an RC QP by address", qp->number,
			    qp_type_name(qp->attr.type));
	if (qp->state > IBV_QPS_INIT)
		return fail(EINVAL, "QP %u is in %s; move it to RESET before connecting it again",
			    qp->number, qp_state_name(qp->state));
	return 0;
}

static int check_state(const struct vb_connection *connection, enum connection_state wanted)
{
	if (connection->outlet.error)
		return outlet_fail_ended(&connection->outlet);
	if (connection->state == wanted)
		return 0;
	if (connection->state == CONNECTION_RESOLVED)
		return fail(EINVAL, "this connection is from vb_resolve(); use vb_dial()");
	if (connection->state == CONNECTION_REQUESTED)
		return fail(EINVAL, "this connection is a request; use vb_accept() or vb_reject()");
	return fail(EINVAL, "the connection with %s has its QP already; make another connection",
		    connection->peer_address);
}

int vb_prepare_qp(struct vb_connection *connection, struct vb_qp *qp)
{
	SCOPED_LOCK(&connection->outlet.lock);
	int r = check_state(connection, MIN(connection->state, CONNECTION_REQUESTED));

	if (r == 0)
		r = check_qp(connection, qp);
	return r < 0 ? r : move_qp(connection, qp, IBV_QPS_INIT, NULL);
}

/* Events */

static int confirm(struct vb_connection *connection)
{
	struct vb_qp *qp = vb_qp_of_connection(connection);
	int r;

	if (!qp)
		return fail(
			EINVAL,
			"the QP for %s was destroyed, reset or dialled again before the peer had answered",
			connection->peer_address);
	r = move_qp(connection, qp, IBV_QPS_RTS, NULL);
	return r < 0 ? r : vbi_cm_accept(connection->outlet.id, NULL);
}

static int handle(struct vb_connection *connection, const struct vbi_cm_event *event)
{
	int r = 0;

	if (connection->state == CONNECTION_DIALLING &&
	    (event->type == VB__CM_EVENT_TYPE__CM_CONNECT_RESPONSE ||
	     event->type == VB__CM_EVENT_TYPE__CM_ESTABLISHED ||
	     event->type == VB__CM_EVENT_TYPE__CM_REJECTED))
		connection->peer = event->parameters;

	switch (event->type) {
	case VB__CM_EVENT_TYPE__CM_CONNECT_RESPONSE:
		r = confirm(connection);
		break;
	case VB__CM_EVENT_TYPE__CM_ESTABLISHED:
		break;
	case VB__CM_EVENT_TYPE__CM_ADDR_CHANGE:
	case VB__CM_EVENT_TYPE__CM_TIMEWAIT_EXIT:
		return 0;
	case VB__CM_EVENT_TYPE__CM_DISCONNECTED:
		/* The peer waits for an answer. It may be gone, so that may fail. */
		(void)vbi_cm_disconnect(connection->outlet.id);
		return connection_fail_by_event(connection, event);
	default:
		return connection_fail_by_event(connection, event);
	}
	if (r == 0)
		connection->state = CONNECTION_ESTABLISHED;
	return r;
}

/* A peer that still waits for this end learns that it need not. */
static int end(struct vb_connection *connection, int error)
{
	outlet_end(&connection->outlet, error);
	stop_qp(connection);
	if (connection->state != CONNECTION_ESTABLISHED) {
		outlet_set_id(&connection->outlet, NULL);
		/* A QP that is still in INIT is free for another connection. */
		connection->qp = 0;
	}
	return error;
}

/* Returns 1 if there was an event, and 0 if not. */
static int take_event(struct vb_connection *connection)
{
	struct vbi_cm_event event;
	int r = outlet_take_event(&connection->outlet, &event);

	if (r <= 0)
		return r;
	r = connection->outlet.error ? 0 : handle(connection, &event);
	if (r < 0)
		end(connection, r);
	return 1;
}

static int fail_in_progress(const struct vb_connection *connection)
{
	return fail_routinely(EINPROGRESS, "the connection with %s is not made yet",
			      connection->peer_address);
}

static int verdict(const struct vb_connection *connection)
{
	if (connection->outlet.error)
		return outlet_fail_ended(&connection->outlet);
	return connection->state == CONNECTION_ESTABLISHED ? 0 : fail_in_progress(connection);
}

int vb_check_connection(struct vb_connection *connection)
{
	SCOPED_LOCK(&connection->outlet.lock);
	int r = !connection->is_awaited;

	while (r > 0)
		r = take_event(connection);
	return r < 0 ? r : verdict(connection);
}

/* One event at a time: a peer that leaves at once was connected all the same. */
static int step_while_waiting(struct vb_connection *connection, bool is_late, uint32_t timeout_ms)
{
	SCOPED_LOCK(&connection->outlet.lock);
	int r = take_event(connection);

	if (r == 0 && is_late)
		end(connection,
		    fail(ETIMEDOUT,
			 "%s did not answer within %u ms; check that its program is running, or wait longer",
			 connection->peer_address, timeout_ms));
	if (r >= 0 && !connection->outlet.error && connection->state != CONNECTION_ESTABLISHED)
		return -EINPROGRESS;
	connection->is_awaited = false;
	return r < 0 ? r : verdict(connection);
}

/* A thread that was cancelled here would leave `is_awaited` set, and the connection stuck. */
static int await_peer(struct vb_connection *connection, const struct vb_connection_attr *attr)
{
	SHIELD();
	const uint64_t deadline =
		attr->timeout_ms ? clock_now() + attr->timeout_ms * NSEC_PER_MSEC : NO_DEADLINE;
	int r;

	if (attr->flags & VB_CONNECTION_NO_WAIT)
		return fail_in_progress(connection);
	do {
		const bool is_late = outlet_wait(&connection->outlet, deadline) == -EAGAIN;

		r = step_while_waiting(connection, is_late, attr->timeout_ms);
	} while (r == -EINPROGRESS);
	return r;
}

/* Dialling and answering */

static int check_data(const void *data, size_t length, size_t most)
{
	if (length > most)
		return fail(EMSGSIZE,
			    "%zu bytes of private data were given, and this message carries %zu",
			    length, most);
	if (length > 0 && !data)
		return fail(EINVAL, "the private data has a length, and is NULL");
	return 0;
}

static int read_attr(const struct vb_connection_attr *given, size_t most_data,
		     struct vb_connection_attr *attr)
{
	const int r = sized_import(attr, sizeof(*attr), given, CONNECTION_ATTR_LEAST,
				   "VB_CONNECTION_ATTR");

	if (r < 0)
		return r;
	if (attr->flags & ~VB_CONNECTION_NO_WAIT)
		return fail(EINVAL,
			    "0x%x are not flags of a connection; use VB_CONNECTION_* values",
			    attr->flags & ~VB_CONNECTION_NO_WAIT);
	if (attr->flags && attr->timeout_ms)
		return fail(
			EINVAL,
			"a call that does not wait has no timeout; close the connection when you have waited enough");
	return check_data(attr->private_data, attr->private_data_length, most_data);
}

static struct cm_parameters parameters_of(const struct vb_qp *qp,
					  const struct vb_connection_attr *attr)
{
	const struct ibv_device_attr *device = &qp->object.context->attr;
	struct cm_parameters parameters = {
		.qp_num = qp->number,
		.srq = qp->attr.srq != NULL,
		.responder_resources = (uint8_t)MIN(device->max_qp_rd_atom, QP_MAX_RD_ATOMIC),
		.initiator_depth = (uint8_t)MIN(device->max_qp_init_rd_atom, QP_MAX_RD_ATOMIC),
		.retry_count = QP_RETRIES,
		.rnr_retry_count = QP_RNR_RETRY_FOR_EVER,
		.private_data_len = (uint8_t)attr->private_data_length,
	};

	if (attr->private_data_length > 0)
		memcpy(parameters.private_data, attr->private_data, attr->private_data_length);
	return parameters;
}

static int send_request(struct vb_connection *connection, struct vb_qp *qp,
			const struct cm_parameters *parameters)
{
	int r = move_qp(connection, qp, IBV_QPS_INIT, NULL);

	if (r == 0)
		r = vbi_cm_connect(connection->outlet.id, parameters);
	return r == -ECONNREFUSED ? fail_nobody_listens(connection) : r;
}

static int send_acceptance(struct vb_connection *connection, struct vb_qp *qp,
			   struct cm_parameters *parameters)
{
	int r;

	/* The request has them as this end sees them. */
	parameters->responder_resources =
		MIN(parameters->responder_resources, connection->peer.responder_resources);
	parameters->initiator_depth =
		MIN(parameters->initiator_depth, connection->peer.initiator_depth);
	r = move_qp(connection, qp, IBV_QPS_RTS, parameters);
	if (r < 0)
		return r;
	r = vbi_cm_accept(connection->outlet.id, parameters);
	return r == -EINVAL ? fail_given_up(connection) : r;
}

static int begin(struct vb_connection *connection, enum connection_state from, struct vb_qp *qp,
		 const struct vb_connection_attr *attr)
{
	SCOPED_LOCK(&connection->outlet.lock);
	struct cm_parameters parameters;
	int r = check_state(connection, from);

	if (r == 0)
		r = check_qp(connection, qp);
	if (r < 0)
		return r;

	parameters = parameters_of(qp, attr);
	connection_set_qp(connection, qp);
	r = from == CONNECTION_RESOLVED ? send_request(connection, qp, &parameters)
					: send_acceptance(connection, qp, &parameters);
	if (r < 0)
		return end(connection, r);
	connection->state =
		from == CONNECTION_RESOLVED ? CONNECTION_DIALLING : CONNECTION_ACCEPTING;
	connection->is_awaited = !(attr->flags & VB_CONNECTION_NO_WAIT);
	return 0;
}

int vb_dial(struct vb_connection *connection, struct vb_qp *qp,
	    const struct vb_connection_attr *given)
{
	struct vb_connection_attr attr;
	int r = read_attr(given, VB_MAX_DIAL_DATA, &attr);

	if (r == 0)
		r = begin(connection, CONNECTION_RESOLVED, qp, &attr);
	return r < 0 ? r : await_peer(connection, &attr);
}

int vb_accept(struct vb_connection *connection, struct vb_qp *qp,
	      const struct vb_connection_attr *given)
{
	struct vb_connection_attr attr;
	int r = read_attr(given, VB_MAX_ACCEPT_DATA, &attr);

	if (r == 0)
		r = begin(connection, CONNECTION_REQUESTED, qp, &attr);
	return r < 0 ? r : await_peer(connection, &attr);
}

int vb_reject(struct vb_connection *connection, const void *private_data, size_t length)
{
	SCOPED_LOCK(&connection->outlet.lock);
	int r = check_data(private_data, length, VB_MAX_REJECT_DATA);

	if (r == 0)
		r = check_state(connection, CONNECTION_REQUESTED);
	if (r < 0)
		return r;
	r = vbi_cm_reject(connection->outlet.id, private_data, (uint8_t)length, 0);
	/* That is a peer that has given up, which has the same effect. */
	if (r < 0 && r != -EINVAL)
		return r;

	connection->outlet.error = -ECONNABORTED;
	(void)snprintf(connection->outlet.reason, sizeof(connection->outlet.reason),
		       "the request of %s has been rejected; close this connection",
		       connection->peer_address);
	return 0;
}

int vb_close_connection(struct vb_connection *connection)
{
	stop_qp(connection);
	return outlet_close(&connection->outlet);
}

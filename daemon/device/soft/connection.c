/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/connection.h"

#include "base/clock.h"
#include "base/gid.h"
#include "base/random.h"
#include "daemon/device/soft/binding.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/circuit.h"
#include "daemon/device/soft/cm_route.h"
#include "daemon/device/soft/injection.h"

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

#define MAX_RETRIES 7
#define IP_VERSION_SHIFT 4

/* The status of UNREACHABLE, when the request of a UD identifier is rejected. */
enum {
	UD_NO_LISTENER = 1,
	UD_REJECTED = 2,
};

/* Waiting */

/* Identifiers that wait equally long, and so in the order of their deadlines. One timer serves all.
 */
struct wait {
	uint64_t nanoseconds;
	struct list ids;
	struct soft_timer timer;
};

static void on_deadline(struct soft_timer *timer);

#define DEFINE_WAIT(name, milliseconds)                                                       \
	static struct wait name = {                                                           \
		.nanoseconds = (milliseconds)*NSEC_PER_MSEC,                                  \
		.ids = { &(name).ids, &(name).ids },                                          \
		.timer = { .in_timers = { &(name).timer.in_timers, &(name).timer.in_timers }, \
			   .expire = on_deadline },                                           \
	}

/* About as long as the kernel's 16 tries take. */
DEFINE_WAIT(for_answer, 70000);
DEFINE_WAIT(for_lost_request, 1000);
DEFINE_WAIT(for_backlog, 100);
DEFINE_WAIT(for_stray_packets, 500);

static void start_waiting(struct soft_id *id, struct wait *wait)
{
	id->deadline = clock_now() + wait->nanoseconds;
	list_remove(&id->in_wait);
	list_append(&wait->ids, &id->in_wait);
	if (!soft_timer_runs(&wait->timer))
		soft_timer_start(&wait->timer, wait->nanoseconds);
}

static void enter(struct soft_id *id, enum soft_id_state state)
{
	id->state = state;
	if (state == SOFT_ID_REQUEST_SENT || state == SOFT_ID_RESPONSE_SENT ||
	    state == SOFT_ID_DISCONNECT_SENT)
		start_waiting(id, &for_answer);
	else if (state == SOFT_ID_TIMEWAIT)
		start_waiting(id, &for_stray_packets);
	else
		list_remove(&id->in_wait);
}

/* Sending */

static bool join_line(struct soft_id *id, struct soft_line *line, uint32_t connection)
{
	id->connection = connection;
	if (!numbers_insert(&line->users_by_connection, &id->connection))
		return false;
	id->line = line;
	list_append(&line->users, &id->in_users);
	return true;
}

static void leave_line(struct soft_id *id)
{
	if (id->line)
		numbers_remove(&TAKE_PTR(id->line)->users_by_connection, &id->connection);
	list_remove(&id->in_users);
}

static struct soft_id *find_user(const struct soft_line *line, uint32_t connection)
{
	uint32_t *found = numbers_find(&line->users_by_connection, connection);

	return found ? container_of(found, struct soft_id, connection) : NULL;
}

static void send_packet(const struct soft_id *id, struct soft_cm_packet *packet)
{
	packet->device = id->route.guid;
	packet->connection = id->connection;
	if (id->line)
		soft_line_send(id->line, packet);
}

static void send_step(const struct soft_id *id, enum soft_cm_step step)
{
	send_packet(id, &(struct soft_cm_packet){ .step = step });
}

static void send_rejection(const struct soft_id *id, enum cm_reject_reason reason)
{
	send_packet(id, &(struct soft_cm_packet){ .step = SOFT_CM_REJECT, .reason = reason });
}

/* For a packet that has found no identifier. */
static void answer(struct soft_line *line, const struct soft_cm_packet *packet,
		   enum soft_cm_step step, uint8_t reason)
{
	soft_line_send(line, &(struct soft_cm_packet){ .device = packet->device,
						       .connection = packet->connection,
						       .step = step,
						       .reason = reason });
}

/* Ending */

static bool is_being_made(const struct soft_id *id)
{
	return id->state >= SOFT_ID_REQUEST_SENT && id->state < SOFT_ID_ESTABLISHED;
}

static void end_rejected(struct soft_id *id, int reason)
{
	enter(id, SOFT_ID_CLOSED);
	if (!soft_id_is_datagram(id))
		soft_id_raise(id, SOFT_ON_END, EVENT(REJECTED), reason);
	else
		soft_id_raise(id, SOFT_ON_END, EVENT(UNREACHABLE),
			      reason == CM_REJECT_NO_LISTENER ? UD_NO_LISTENER : UD_REJECTED);
}

static void end_disconnected(struct soft_id *id, enum soft_id_state state, int status)
{
	enter(id, state);
	soft_id_raise(id, SOFT_ON_END, EVENT(DISCONNECTED), status);
}

/* Why the kernel rejects a connection whose identifier is destroyed in this state. */
static enum cm_reject_reason reason_to_abort(enum soft_id_state state)
{
	return state == SOFT_ID_REQUEST_SENT ? CM_REJECT_TIMEOUT : CM_REJECT_BY_PROGRAM;
}

static void say_goodbye(struct soft_id *id)
{
	if (is_being_made(id))
		send_rejection(id, reason_to_abort(id->state));
	else if (id->state == SOFT_ID_ESTABLISHED)
		send_step(id, SOFT_CM_DISCONNECT);
	else if (id->state == SOFT_ID_DISCONNECT_RECEIVED)
		send_step(id, SOFT_CM_DISCONNECTED);
}

void soft_connection_abort(struct soft_id *id)
{
	say_goodbye(id);
	leave_line(id);
	list_remove(&id->in_wait);
}

/* What the peer's kernel would have sent for a program that was killed. */
static void lose_peer(struct soft_id *id)
{
	const bool was_reached = id->line->watch.fd >= 0;

	leave_line(id);
	if (id->state == SOFT_ID_REQUEST_SENT && !was_reached)
		end_rejected(id, CM_REJECT_NO_LISTENER);
	else if (id->state == SOFT_ID_REQUEST_RECEIVED)
		end_rejected(id, CM_REJECT_TIMEOUT);
	else if (is_being_made(id))
		end_rejected(id, CM_REJECT_BY_PROGRAM);
	else if (id->state == SOFT_ID_ESTABLISHED)
		end_disconnected(id, SOFT_ID_DISCONNECT_RECEIVED, 0);
	else if (id->state == SOFT_ID_DISCONNECT_SENT)
		end_disconnected(id, SOFT_ID_TIMEWAIT, 0);
}

/* NULL if it has been destroyed. */
static struct soft_qp *qp_of(const struct soft_id *id)
{
	const struct soft_block *block = soft_block_of(id->ours.qp_num);
	struct soft_qp *qp = block ? soft_block_qp(block, id->ours.qp_num) : NULL;

	return qp && qp->attr.dest_qp_num == id->theirs.qp_num ? qp : NULL;
}

/* On a wire, the peer's acknowledgements of earlier work would come before its disconnect. */
static void catch_up(const struct soft_id *id)
{
	const struct soft_qp *qp = qp_of(id);

	if (qp)
		soft_circuit_catch_up(qp);
}

void soft_connection_sever(struct soft_id *id)
{
	struct soft_qp *qp = qp_of(id);

	if (!id->line)
		return;
	if (qp && id->state == SOFT_ID_ESTABLISHED)
		qp->path.reachable = false;
	say_goodbye(id);
	lose_peer(id);
}

void soft_connections_lose_line(struct soft_line *line)
{
	struct soft_id *id;

	list_for_each(id, &line->users, in_users) {
		catch_up(id);
		lose_peer(id);
	}
}

static void time_out(struct soft_id *id)
{
	if (id->state == SOFT_ID_TIMEWAIT) {
		enter(id, SOFT_ID_CLOSED);
		soft_id_raise(id, SOFT_ON_TIMEWAIT, EVENT(TIMEWAIT_EXIT), 0);
	} else if (id->state == SOFT_ID_DISCONNECT_SENT) {
		end_disconnected(id, SOFT_ID_TIMEWAIT, -ETIMEDOUT);
	} else {
		send_rejection(id, CM_REJECT_TIMEOUT);
		enter(id, SOFT_ID_CLOSED);
		soft_id_raise(id, SOFT_ON_END, EVENT(UNREACHABLE), -ETIMEDOUT);
	}
}

static void on_deadline(struct soft_timer *timer)
{
	struct wait *wait = container_of(timer, struct wait, timer);
	const uint64_t now = clock_now();

	while (!list_is_empty(&wait->ids)) {
		struct soft_id *id = container_of(wait->ids.next, struct soft_id, in_wait);

		if (id->deadline > now) {
			soft_timer_start(timer, id->deadline - now);
			return;
		}
		if (wait == &for_backlog && now < id->give_up_at) {
			enter(id, SOFT_ID_REQUEST_SENT);
			send_packet(id, &id->ours);
		} else {
			time_out(id);
		}
	}
}

/* Parameters */

static size_t header_bytes(const struct soft_id *id)
{
	return id->route.source.any.sa_family == AF_IB ? 0 : sizeof(struct soft_cm_ip_header);
}

static size_t request_bytes(const struct soft_id *id)
{
	return soft_id_is_datagram(id) ? SOFT_CM_UD_REQUEST_BYTES : SOFT_CM_REQUEST_BYTES;
}

static size_t response_bytes(const struct soft_id *id)
{
	return soft_id_is_datagram(id) ? SOFT_CM_UD_RESPONSE_BYTES : SOFT_CM_RESPONSE_BYTES;
}

/* Makes our request or response. Its private data goes at `offset`, where it fits. */
static void make_offer(struct soft_id *id, enum soft_cm_step step,
		       const struct cm_parameters *parameters, size_t offset)
{
	id->responder_resources = parameters->responder_resources;
	id->initiator_depth = parameters->initiator_depth;
	id->ours = (struct soft_cm_packet){
		.step = step,
		.responder_resources = parameters->responder_resources,
		.initiator_depth = parameters->initiator_depth,
		.flow_control = parameters->flow_control,
		.retry_count = step == SOFT_CM_REQUEST ? parameters->retry_count : 0,
		.rnr_retry_count = parameters->rnr_retry_count,
		.srq = parameters->srq,
		.qp_num = parameters->qp_num & MAX_24_BITS,
		.qkey = id->qkey,
		.ece_vendor_id = parameters->ece_vendor_id,
		.ece_options = parameters->ece_options,
		.psn = id->receive_psn,
	};
	memcpy(id->ours.private_data + offset, parameters->private_data,
	       parameters->private_data_len);
}

/* The peer's request or response has its private data from `start` to `end`. */
static void take_offer(struct soft_id *id, const struct soft_cm_packet *packet, size_t start,
		       size_t end)
{
	struct cm_parameters *theirs = &id->theirs;

	theirs->private_data_len = (uint8_t)(end - start);
	memcpy(theirs->private_data, packet->private_data + start, end - start);
	if (soft_id_is_datagram(id))
		return;

	/* What the peer can answer is what this end can ask, and the other way round. */
	id->initiator_depth = theirs->initiator_depth = packet->responder_resources;
	id->responder_resources = theirs->responder_resources = packet->initiator_depth;
	id->rnr_retry_count = theirs->rnr_retry_count = MIN(packet->rnr_retry_count, MAX_RETRIES);
	theirs->flow_control = packet->flow_control & 1;
	theirs->srq = packet->srq != 0;
	theirs->qp_num = packet->qp_num & MAX_24_BITS;
	theirs->ece_vendor_id = packet->ece_vendor_id & MAX_24_BITS;
	theirs->ece_options = packet->ece_options;
	id->send_psn = packet->psn & MAX_24_BITS;
}

/* The requesting end */

static void write_header(const struct soft_id *id, struct soft_cm_packet *request)
{
	const union ibv_gid source = cm_address_gid(&id->route.source);
	const union ibv_gid destination = cm_address_gid(&id->route.destination);
	const bool is_ipv4 = id->route.source.any.sa_family == AF_INET;
	const size_t start = is_ipv4 ? GID_IPV4_OFFSET : 0;
	struct soft_cm_ip_header header = {
		.ip_version = (is_ipv4 ? 4 : 6) << IP_VERSION_SHIFT,
		.port = htobe16(cm_address_port(&id->route.source)),
	};

	memcpy(header.source + start, source.raw + start, sizeof(source) - start);
	memcpy(header.destination + start, destination.raw + start, sizeof(destination) - start);
	memcpy(request->private_data, &header, header_bytes(id));
}

/* What a fault makes of a request, at either end: REJECT with a reason, LOST, or else REQUEST. */
static enum soft_cm_step spoil_request(__be64 device, uint8_t *reason)
{
	if (!soft_is_faulty)
		return SOFT_CM_REQUEST;
	*reason = CM_REJECT_NO_LISTENER;
	if (soft_has_fault(VB__FAULT__KIND__PEER_VANISH, device))
		return SOFT_CM_REJECT;
	*reason = CM_REJECT_BY_PROGRAM;
	if (soft_spoil(VB__FAULT__KIND__REJECT_CONNECTIONS, device))
		return SOFT_CM_REJECT;
	return soft_spoil(VB__FAULT__KIND__TIMEOUT_CONNECTIONS, device) ? SOFT_CM_LOST
									: SOFT_CM_REQUEST;
}

int soft_connection_connect(struct soft_id *id, const struct cm_parameters *parameters)
{
	enum soft_cm_step fate;
	struct soft_line *line;
	uint8_t reason = 0;
	uint32_t listener;
	uint64_t session;
	int r;

	if (id->state != SOFT_ID_ROUTE_RESOLVED ||
	    header_bytes(id) + parameters->private_data_len > request_bytes(id))
		return -EINVAL;
	r = soft_binding_locate(id, &session, &listener);
	if (r < 0 && r != -ECONNREFUSED)
		return r;

	fate = spoil_request(id->route.guid, &reason);
	if (r == 0 && fate == SOFT_CM_REQUEST) {
		line = soft_line_to(session);
		if (!line || !join_line(id, line, id->number))
			return -ENOMEM;
	}
	id->receive_psn = random_below(MAX_24_BITS + 1);
	make_offer(id, SOFT_CM_REQUEST, parameters, header_bytes(id));
	write_header(id, &id->ours);
	soft_route_write(id, &id->ours);
	id->ours.qp_type = (uint8_t)id->qp_type;
	id->retry_count = MIN(parameters->retry_count, MAX_RETRIES);
	enter(id, SOFT_ID_REQUEST_SENT);
	id->give_up_at = id->deadline;

	if (id->line) {
		id->ours.listener = listener;
		send_packet(id, &id->ours);
	} else if (fate == SOFT_CM_LOST) {
		start_waiting(id, &for_lost_request);
	} else if (fate == SOFT_CM_REJECT) {
		end_rejected(id, reason);
	} else if (!soft_device_is_cut_off(id->route.guid)) {
		end_rejected(id, CM_REJECT_NO_LISTENER);
	}
	return 0;
}

static void hear_response(struct soft_id *id, const struct soft_cm_packet *packet)
{
	take_offer(id, packet, 0, response_bytes(id));
	if (!soft_id_is_datagram(id)) {
		enter(id, SOFT_ID_RESPONSE_RECEIVED);
		soft_id_raise(id, SOFT_ON_OFFER, EVENT(CONNECT_RESPONSE), 0);
		return;
	}
	id->theirs.qp_num = packet->qp_num & MAX_24_BITS;
	id->theirs.qkey = packet->qkey;
	enter(id, SOFT_ID_CLOSED);
	/* The requester's QP may have its Q_Key already. */
	if (id->qkey && id->qkey != packet->qkey) {
		soft_id_raise(id, SOFT_ON_END, EVENT(ADDR_ERROR), -EINVAL);
		return;
	}
	id->qkey = packet->qkey;
	soft_id_raise(id, SOFT_ON_OFFER, EVENT(ESTABLISHED), 0);
}

/* The listening end */

/* Sets an address from a header's. False unless it is one of the device's. */
static bool read_address(const struct soft_id *id, union cm_address *address, sa_family_t family,
			 const uint8_t *bytes)
{
	union ibv_gid gid;

	memcpy(gid.raw, bytes, sizeof(gid));
	address->any.sa_family = family;
	soft_address_set_host(address, &gid);
	gid = cm_address_gid(address);
	return soft_address_check(id->route.guid, &gid) == 0;
}

static bool read_ip_addresses(struct soft_id *id, const struct soft_cm_packet *request)
{
	struct soft_cm_ip_header header;
	struct cm_route *route = &id->route;
	sa_family_t family;
	int version;

	memcpy(&header, request->private_data, sizeof(header));
	version = header.ip_version >> IP_VERSION_SHIFT;
	family = version == 4 ? AF_INET : AF_INET6;
	if (header.version != 0 || (version != 4 && version != 6) ||
	    !read_address(id, &route->source, family, header.destination) ||
	    !read_address(id, &route->destination, family, header.source))
		return false;
	soft_address_set_port(&route->source, (uint16_t)request->service_id);
	soft_address_set_port(&route->destination, be16toh(header.port));
	return true;
}

/* Gives a new identifier the addresses of a request. False if the listener does not hear them. */
static bool read_addresses(struct soft_id *id, const struct soft_id *listener,
			   const struct soft_cm_packet *request)
{
	const union cm_address *bound = &listener->route.source;
	const union ibv_gid bound_gid = cm_address_gid(bound);
	union ibv_gid gid;

	if (bound->any.sa_family == AF_IB) {
		id->route.source = *bound;
		soft_address_set_host(&id->route.source, &id->route.source_gid);
		id->route.destination = id->route.source;
		id->route.destination.ib.service_id = id->route.destination.ib.service_id_mask = 0;
		return true;
	}
	if (!read_ip_addresses(id, request))
		return false;
	gid = cm_address_gid(&id->route.source);
	if (soft_gid_index_for(&gid) != id->gid_index)
		return false;
	if (!gid_is_wildcard(bound_gid.raw))
		return memcmp(&gid, &bound_gid, sizeof(gid)) == 0;
	return !listener->is_single_family || gid_is_ipv4(gid.raw) == gid_is_ipv4(bound_gid.raw);
}

static struct soft_id *find_listener(const struct soft_cm_packet *request)
{
	struct soft_id *id = soft_id_find(request->listener);

	if (!id || id->state != SOFT_ID_LISTENING ||
	    soft_service_id(id, &id->route.source) != request->service_id ||
	    (id->route.guid && id->route.guid != request->device))
		return NULL;
	return soft_device_of_guid(request->device) ? id : NULL;
}

/* False if the request is to be rejected. */
static bool take_request(struct soft_line *line, struct soft_id *listener,
			 const struct soft_cm_packet *request)
{
	struct soft_id *id;

	if (request->qp_type != listener->qp_type ||
	    (request->gid_index != SOFT_GID_V2 && request->gid_index != SOFT_GID_IPV4))
		return false;
	id = soft_id_new(listener->space, listener->qp_type, 0);
	if (!id)
		return false;
	soft_route_attach(id, soft_device_of_guid(request->device), request->gid_index);
	if (!read_addresses(id, listener, request) || !soft_route_read(id, request) ||
	    !join_line(id, line, request->connection)) {
		soft_id_free(id);
		return false;
	}

	id->receive_psn = random_below(MAX_24_BITS + 1);
	take_offer(id, request, header_bytes(id), request_bytes(id));
	if (!soft_id_is_datagram(id))
		id->retry_count = id->theirs.retry_count = MIN(request->retry_count, MAX_RETRIES);
	soft_id_join_listener(id, listener);
	enter(id, SOFT_ID_REQUEST_RECEIVED);
	soft_id_raise(id, SOFT_ON_OFFER, EVENT(CONNECT_REQUEST), 0);
	return true;
}

static void hear_request(struct soft_line *line, const struct soft_cm_packet *request)
{
	struct soft_id *listener = find_listener(request);
	uint8_t reason = CM_REJECT_NO_LISTENER;
	enum soft_cm_step fate = SOFT_CM_REJECT;

	if (listener && listener->n_requests >= listener->backlog)
		fate = SOFT_CM_BUSY;
	else if (listener)
		fate = spoil_request(request->device, &reason);

	if (fate != SOFT_CM_REQUEST)
		answer(line, request, fate, reason);
	else if (!take_request(line, listener, request))
		answer(line, request, SOFT_CM_REJECT, CM_REJECT_BY_PROGRAM);
}

static int respond(struct soft_id *id, const struct cm_parameters *parameters)
{
	if (id->state != SOFT_ID_REQUEST_RECEIVED ||
	    parameters->private_data_len > response_bytes(id))
		return -EINVAL;
	if (soft_id_is_datagram(id)) {
		if (id->qkey && parameters->qkey && id->qkey != parameters->qkey)
			return -EINVAL;
		id->qkey = parameters->qkey ?: soft_id_qkey(id);
	}
	make_offer(id, SOFT_CM_RESPONSE, parameters, 0);
	send_packet(id, &id->ours);
	enter(id, soft_id_is_datagram(id) ? SOFT_ID_CLOSED : SOFT_ID_RESPONSE_SENT);
	return 0;
}

/* Both ends */

static int confirm(struct soft_id *id)
{
	if (id->state != SOFT_ID_RESPONSE_RECEIVED)
		return -EINVAL;
	send_step(id, SOFT_CM_READY);
	enter(id, SOFT_ID_ESTABLISHED);
	return 0;
}

int soft_connection_accept(struct soft_id *id, const struct cm_parameters *parameters,
			   uint64_t owner)
{
	const int r = parameters ? respond(id, parameters) : confirm(id);

	/* The kernel gives up a connection that cannot be accepted. */
	if (r < 0)
		(void)soft_connection_reject(id, CM_REJECT_BY_PROGRAM, NULL, 0);
	else if (parameters)
		id->owner = owner;
	return r;
}

int soft_connection_reject(struct soft_id *id, enum cm_reject_reason reason, const uint8_t *data,
			   uint8_t length)
{
	struct soft_cm_packet packet = { .step = SOFT_CM_REJECT, .reason = reason };

	if (!is_being_made(id) || length > MIN(response_bytes(id), SOFT_CM_REJECT_BYTES) ||
	    (soft_id_is_datagram(id) && id->state != SOFT_ID_REQUEST_RECEIVED))
		return -EINVAL;
	if (length > 0)
		memcpy(packet.private_data, data, length);
	send_packet(id, &packet);
	enter(id, SOFT_ID_CLOSED);
	return 0;
}

int soft_connection_disconnect(struct soft_id *id)
{
	if (id->state < SOFT_ID_REQUEST_SENT && id->state != SOFT_ID_LISTENING)
		return -EINVAL;
	if (id->state == SOFT_ID_ESTABLISHED) {
		send_step(id, SOFT_CM_DISCONNECT);
		enter(id, SOFT_ID_DISCONNECT_SENT);
	} else if (id->state == SOFT_ID_DISCONNECT_RECEIVED) {
		send_step(id, SOFT_CM_DISCONNECTED);
		enter(id, SOFT_ID_TIMEWAIT);
	}
	return 0;
}

static void establish(struct soft_id *id)
{
	enter(id, SOFT_ID_ESTABLISHED);
	soft_id_raise(id, SOFT_ON_READY, EVENT(ESTABLISHED), 0);
}

int soft_connection_notify(struct soft_id *id, enum ibv_event_type event)
{
	if (event != IBV_EVENT_COMM_EST)
		return -EINVAL;
	if (id->state != SOFT_ID_RESPONSE_SENT)
		return id->state == SOFT_ID_ESTABLISHED ? -EISCONN : -EINVAL;
	establish(id);
	return 0;
}

static void hear_rejection(struct soft_id *id, const struct soft_cm_packet *packet)
{
	if (!is_being_made(id) && id->state != SOFT_ID_ESTABLISHED &&
	    id->state != SOFT_ID_DISCONNECT_SENT)
		return;
	memcpy(id->rejection, packet->private_data, sizeof(id->rejection));
	end_rejected(id, packet->reason);
}

static void hear_disconnect(struct soft_id *id)
{
	catch_up(id);
	if (id->state >= SOFT_ID_RESPONSE_SENT && id->state <= SOFT_ID_DISCONNECT_SENT)
		end_disconnected(id, SOFT_ID_DISCONNECT_RECEIVED, 0);
	else if (id->state != SOFT_ID_DISCONNECT_RECEIVED)
		send_step(id, SOFT_CM_DISCONNECTED);
}

/* A packet that does not suit the state may have crossed one of ours, so it is ignored. */
static void hear_step(struct soft_id *id, const struct soft_cm_packet *packet)
{
	const bool awaits_response = id->state == SOFT_ID_REQUEST_SENT;

	switch (packet->step) {
	case SOFT_CM_RESPONSE:
		if (awaits_response)
			hear_response(id, packet);
		break;
	case SOFT_CM_BUSY:
	case SOFT_CM_LOST:
		if (awaits_response)
			start_waiting(id, packet->step == SOFT_CM_BUSY ? &for_backlog
								       : &for_lost_request);
		break;
	case SOFT_CM_READY:
		if (id->state == SOFT_ID_RESPONSE_SENT)
			establish(id);
		break;
	case SOFT_CM_REJECT:
		hear_rejection(id, packet);
		break;
	case SOFT_CM_DISCONNECT:
		hear_disconnect(id);
		break;
	default:
		if (id->state == SOFT_ID_DISCONNECT_SENT)
			end_disconnected(id, SOFT_ID_TIMEWAIT, 0);
		else if (id->state == SOFT_ID_DISCONNECT_RECEIVED)
			enter(id, SOFT_ID_TIMEWAIT);
		break;
	}
}

bool soft_connection_hear(struct soft_line *line, const struct soft_cm_packet *packet)
{
	struct soft_id *id = find_user(line, packet->connection);

	if (packet->step > SOFT_CM_DISCONNECTED)
		return false;
	if (packet->step == SOFT_CM_REQUEST) {
		if (id || !line->is_incoming)
			return false;
		hear_request(line, packet);
	} else if (id) {
		hear_step(id, packet);
	} else if (packet->step == SOFT_CM_DISCONNECT) {
		answer(line, packet, SOFT_CM_DISCONNECTED, 0);
	}
	return true;
}

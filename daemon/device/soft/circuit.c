/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/circuit.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "daemon/device/soft/block.h"
#include "daemon/device/soft/group.h"
#include "daemon/device/soft/requester.h"
#include "daemon/device/soft/responder.h"

/* Packets, or waiting QPs, that a circuit handles before other circuits have their turn. */
#define BATCH 32
#define MAX_SERVICE_LEVEL 15

/* The requesting end */

static void update_watch(struct soft_circuit *circuit)
{
	const bool wants_room = circuit->full || !list_is_empty(&circuit->waiters);

	soft_watch_change(&circuit->watch, EPOLLIN | (wants_room ? EPOLLOUT : 0));
}

static void close_circuit(struct soft_circuit *circuit)
{
	/* First out of the block, so that a user with more to send asks for a new circuit. */
	list_remove(&circuit->in_circuits);
	while (!list_is_empty(&circuit->users))
		soft_requester_lose_circuit(
			container_of(circuit->users.next, struct soft_qp, requester.in_users));
	soft_watch_close(&circuit->watch);
	free(circuit);
}

static int receive_reply(struct soft_circuit *circuit)
{
	static uint8_t bytes[SOFT_SEGMENT_BYTES];
	struct iovec data = { bytes, sizeof(bytes) };
	struct soft_reply reply = {};
	struct soft_qp *qp;
	const int r = soft_payload_receive(circuit->watch.fd, &reply, sizeof(reply), &data);

	if (r < 0)
		return r;
	circuit->unanswered -= circuit->unanswered > 0;
	qp = soft_block_qp(circuit->block, reply.requester);
	if (qp && qp->requester.circuit == circuit && !soft_requester_hear(qp, &reply, &data))
		return -EBADMSG;
	return 0;
}

static void run_waiters(struct soft_circuit *circuit)
{
	circuit->full = circuit->stuck = false;
	for (int i = 0; i < BATCH && !circuit->full && !list_is_empty(&circuit->waiters); i++) {
		struct soft_qp *qp =
			container_of(circuit->waiters.next, struct soft_qp, requester.in_waiters);

		list_remove(&qp->requester.in_waiters);
		soft_requester_run(qp);
	}
	update_watch(circuit);
}

static void on_ready(struct soft_watch *watch, uint32_t events)
{
	struct soft_circuit *circuit = container_of(watch, struct soft_circuit, watch);
	int r = 0;

	for (int i = 0; i < BATCH && r == 0 && (events & ~(uint32_t)EPOLLOUT); i++)
		r = receive_reply(circuit);
	if (r < 0 && r != -EAGAIN)
		close_circuit(circuit);
	else if (events & EPOLLOUT)
		run_waiters(circuit);
}

static struct soft_circuit *find_circuit(const struct soft_block *block, uint32_t target)
{
	struct soft_circuit *circuit;

	list_for_each(circuit, &block->circuits, in_circuits)
		if (circuit->target == target)
			return circuit;
	return NULL;
}

/* Takes the replies that have come. Returns an error if the circuit is to be closed. */
static int take_replies(struct soft_circuit *circuit)
{
	int r = 0;

	for (uint32_t left = circuit->unanswered; left > 0 && r == 0; left--)
		r = receive_reply(circuit);
	return r == -EAGAIN ? 0 : r;
}

/* For the block's circuit to `target`. Only for a handler. */
static void catch_up(const struct soft_block *block, uint32_t target)
{
	struct soft_circuit *circuit = find_circuit(block, target);

	if (circuit && take_replies(circuit) < 0)
		close_circuit(circuit);
}

void soft_circuit_catch_up(const struct soft_qp *qp)
{
	struct soft_circuit *circuit = qp->requester.circuit;

	/* The engine's thread then closes it. */
	if (circuit && take_replies(circuit) < 0)
		shutdown(circuit->watch.fd, SHUT_RDWR);
}

static struct soft_circuit *open_circuit(struct soft_block *block, uint32_t target)
{
	_cleanup_(freep) struct soft_circuit *circuit = malloc(sizeof(*circuit));

	if (!circuit || soft_block_connect(block, target) < 0)
		return NULL;
	*circuit = (struct soft_circuit){
		.watch = { .fd = -1, .handle = on_ready },
		.block = block,
		.target = target,
		.full = true,
	};
	list_init(&circuit->users);
	list_init(&circuit->waiters);
	list_append(&block->circuits, &circuit->in_circuits);
	return TAKE_PTR(circuit);
}

static struct soft_circuit *join_circuit(struct soft_qp *qp, uint32_t target)
{
	struct soft_circuit *circuit = qp->requester.circuit;

	if (circuit && circuit->target == target)
		return circuit;

	soft_timer_stop(&qp->requester.timer);
	soft_circuit_leave(qp);
	circuit = find_circuit(qp->block, target);
	if (!circuit)
		circuit = open_circuit(qp->block, target);
	if (circuit)
		list_append(&circuit->users, &qp->requester.in_users);
	qp->requester.circuit = circuit;
	return circuit;
}

int soft_circuit_send(struct soft_qp *qp, const struct soft_request *request,
		      const struct soft_payload *data)
{
	struct soft_circuit *circuit = join_circuit(qp, request->target / FABRIC_BLOCK_QPS);
	int r;

	if (!circuit)
		return -EHOSTUNREACH;
	if (circuit->full)
		return -EAGAIN;

	r = soft_payload_send(circuit->watch.fd, request, sizeof(*request), data);
	if (r == 0) {
		circuit->progress++;
		circuit->unanswered += qp->is_reliable;
		return 0;
	}
	if (r == -EFAULT)
		return r;
	/* The engine's thread closes the circuit, when it has read the replies that did come. */
	if (r != -EAGAIN)
		shutdown(circuit->watch.fd, SHUT_RDWR);
	circuit->full = true;
	update_watch(circuit);
	return -EAGAIN;
}

void soft_circuit_wait(struct soft_qp *qp)
{
	list_append(&qp->requester.circuit->waiters, &qp->requester.in_waiters);
	update_watch(qp->requester.circuit);
}

void soft_circuit_leave(struct soft_qp *qp)
{
	list_remove(&qp->requester.in_users);
	list_remove(&qp->requester.in_waiters);
	qp->requester.circuit = NULL;
}

void soft_circuit_connected(struct soft_block *block, uint32_t target, int fd)
{
	struct soft_circuit *circuit = find_circuit(block, target);

	if (!circuit || circuit->watch.fd >= 0) {
		closep(&fd);
		return;
	}
	circuit->watch.fd = fd;
	if (fd < 0 || soft_watch_start(&circuit->watch, EPOLLIN | EPOLLOUT) < 0)
		close_circuit(circuit);
}

void soft_circuit_abandon(struct soft_block *block)
{
	struct soft_circuit *circuit;

	/* Backwards, so as not to meet the circuits that are asked for meanwhile. */
	list_for_each_reverse(circuit, &block->circuits, in_circuits)
		if (circuit->watch.fd < 0)
			close_circuit(circuit);
}

/* The responding end */

struct inlet {
	struct soft_watch watch;
	struct soft_block *block;
	uint32_t source;
	struct list in_inlets;
	/* A reply that found no room. Nothing is read until it has gone, so there is just one. */
	struct deferred_reply *deferred;
};

struct deferred_reply {
	struct soft_reply reply;
	size_t length;
	uint8_t data[];
};

static void close_inlet(struct inlet *inlet)
{
	list_remove(&inlet->in_inlets);
	soft_watch_close(&inlet->watch);
	free(inlet->deferred);
	free(inlet);
}

static bool is_well_formed(const struct soft_request *request, size_t data_length)
{
	if (request->operation >= SOFT_OPERATIONS ||
	    !qp_type_carries(request->qp_type, soft_request_opcode(request)))
		return false;
	if (request->total > SOFT_MAX_MESSAGE_BYTES || request->length > SOFT_SEGMENT_BYTES ||
	    !range_within(request->offset, request->length, 0, request->total))
		return false;
	if (data_length != (soft_request_has_data(request) ? request->length : 0))
		return false;
	if (soft_request_is_multicast(request) && !qp_type_of(request->qp_type)->is_datagram)
		return false;
	if (soft_request_is_atomic(request))
		return request->total == SOFT_ATOMIC_BYTES && request->length == request->total;
	if (qp_type_of(request->qp_type)->is_datagram)
		return request->total <= SOFT_MTU_BYTES && request->length == request->total &&
		       request->service_level <= MAX_SERVICE_LEVEL &&
		       soft_route_is_valid(&request->route);
	return true;
}

/* A source that has hung up needs no reply, but what it sent before still counts. */
static int send_reply(const struct inlet *inlet, const struct soft_reply *reply,
		      const struct soft_payload *data)
{
	const int r = soft_payload_send(inlet->watch.fd, reply, sizeof(*reply), data);

	return r == -EPIPE || r == -ECONNRESET ? 0 : r;
}

static int defer_reply(struct inlet *inlet, const struct soft_response *response)
{
	const size_t length = response->data.count > 0 ? response->reply.length : 0;
	struct soft_payload copy;

	inlet->deferred = malloc(sizeof(*inlet->deferred) + length);
	if (!inlet->deferred)
		return -ENOMEM;
	inlet->deferred->reply = response->reply;
	inlet->deferred->length = length;
	soft_payload_set(&copy, inlet->deferred->data, length);
	if (soft_payload_copy(&copy, &response->data) == SOFT_COPIED)
		return -EAGAIN;
	free(TAKE_PTR(inlet->deferred));
	return -EFAULT;
}

/* -EFAULT if a page of its data has gone, and nothing was sent. */
static int send_or_defer(struct inlet *inlet, const struct soft_response *response)
{
	const int r = send_reply(inlet, &response->reply, &response->data);

	return r == -EAGAIN ? defer_reply(inlet, response) : r;
}

static int send_deferred_reply(struct inlet *inlet)
{
	struct soft_payload data;
	int r;

	soft_payload_set(&data, inlet->deferred->data, inlet->deferred->length);
	r = send_reply(inlet, &inlet->deferred->reply, &data);
	if (r == 0)
		free(TAKE_PTR(inlet->deferred));
	return r;
}

static void serve_group(const struct soft_block *block, const struct soft_request *request,
			const struct soft_payload *data)
{
	struct soft_response response;
	struct list *place = NULL;
	struct soft_qp *member;

	while ((member = soft_group_next(&request->group, &place))) {
		if (member->block != block)
			continue;
		soft_respond(member, request, data, &response);
		soft_qp_conclude(member, &response);
	}
}

static int serve_request(struct inlet *inlet)
{
	static uint8_t bytes[SOFT_SEGMENT_BYTES];
	struct iovec data = { bytes, sizeof(bytes) };
	struct soft_response response;
	struct soft_request request = {};
	struct soft_payload payload;
	struct soft_qp *qp;
	int r;

	r = soft_payload_receive(inlet->watch.fd, &request, sizeof(request), &data);
	if (r < 0)
		return r;
	if (!is_well_formed(&request, data.iov_len))
		return -EBADMSG;

	/* On a wire, what the source answered before it sent this would have come first. */
	catch_up(inlet->block, inlet->source);

	/* The fabric vouches for the block, whatever the sender says. */
	request.source = inlet->source * FABRIC_BLOCK_QPS + request.source % FABRIC_BLOCK_QPS;
	soft_payload_set(&payload, data.iov_base, data.iov_len);
	if (unlikely(soft_request_is_multicast(&request))) {
		serve_group(inlet->block, &request, &payload);
		return 0;
	}
	qp = soft_block_qp(inlet->block, request.target);
	soft_respond(qp, &request, &payload, &response);

	if (qp_type_of(request.qp_type)->is_reliable)
		r = send_or_defer(inlet, &response);
	if (r == -EFAULT) {
		soft_deny_after_all(qp, &response);
		r = send_or_defer(inlet, &response);
	}
	soft_qp_conclude(qp, &response);
	return r;
}

static void on_inlet_ready(struct soft_watch *watch, uint32_t events)
{
	struct inlet *inlet = container_of(watch, struct inlet, watch);
	int r = inlet->deferred ? send_deferred_reply(inlet) : 0;

	for (int i = 0; i < BATCH && r == 0; i++)
		r = serve_request(inlet);

	/* A hang-up cannot be left out of the watch, so it cannot be waited through. */
	if ((r < 0 && r != -EAGAIN) || (inlet->deferred && (events & EPOLLHUP)))
		close_inlet(inlet);
	else
		soft_watch_change(watch, inlet->deferred ? EPOLLOUT : EPOLLIN);
}

void soft_inlet_open(struct soft_block *block, uint32_t source, int fd)
{
	struct inlet *inlet;

	list_for_each(inlet, &block->inlets, in_inlets)
		if (inlet->source == source)
			close_inlet(inlet);

	inlet = malloc(sizeof(*inlet));
	if (!inlet) {
		close(fd);
		return;
	}
	*inlet = (struct inlet){
		.watch = { .fd = fd, .handle = on_inlet_ready },
		.block = block,
		.source = source,
	};
	list_append(&block->inlets, &inlet->in_inlets);
	if (soft_watch_start(&inlet->watch, EPOLLIN) < 0)
		close_inlet(inlet);
}

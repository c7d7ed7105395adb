/* SPDX-License-Identifier: MIT */
/* QP numbers, in blocks that are leased from the supervisor's fabric. */
#include "daemon/device/soft/block.h"

#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "daemon/device/soft/binding.h"
#include "daemon/device/soft/circuit.h"
#include "proto/frame.h"

#define ANSWER_TIMEOUT_NS (10 * NSEC_PER_SEC)

static void on_message(struct soft_watch *watch, uint32_t events);

static struct {
	struct soft_watch watch;
	bool is_watched, is_outdated;
	/* One lease is asked for at a time. If it brought no block, `lease_error` says why. */
	bool leasing;
	int lease_error;
	/* The serials of the last filter that was sent, and of the last that the fabric has. */
	uint64_t filter_sent, filter_taken;
	struct list blocks;
} fabric = {
	.watch = { .fd = -1, .handle = on_message },
	.blocks = { &fabric.blocks, &fabric.blocks },
};

static struct soft_block *blocks_by_number[FABRIC_BLOCKS];

void soft_blocks_join(int socket)
{
	SOFT_LOCKED;

	fabric.watch.fd = socket;
}

void soft_blocks_set_outdated(bool is_outdated)
{
	SOFT_LOCKED;

	fabric.is_outdated = is_outdated;
}

struct soft_block *soft_block_of(uint32_t qp_num)
{
	return blocks_by_number[qp_num / FABRIC_BLOCK_QPS];
}

static struct soft_block *find_block(uint32_t number)
{
	return number < FABRIC_BLOCKS ? blocks_by_number[number] : NULL;
}

static int add_block(const Vb__Fabric__Lease *lease)
{
	struct soft_block *block;

	if (!lease->has_block)
		return -ENOSPC;
	if (lease->block == 0 || lease->block >= FABRIC_BLOCKS || find_block(lease->block))
		return -EPROTO;
	block = calloc(1, sizeof(*block));
	if (!block)
		return -ENOMEM;

	block->number = lease->block;
	block->device = lease->device;
	list_init(&block->circuits);
	list_init(&block->inlets);
	soft_roster_init(&block->roster);
	list_append(&fabric.blocks, &block->in_blocks);
	blocks_by_number[block->number] = block;
	return 0;
}

static void end_lease(int error)
{
	fabric.leasing = false;
	fabric.lease_error = error;
	soft_wake();
}

static void take_message(const Vb__Fabric__FromFabric *message, int *fd)
{
	struct soft_block *block;

	switch (message->body_case) {
	case VB__FABRIC__FROM_FABRIC__BODY_LEASED:
		end_lease(add_block(message->leased));
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_VERDICT:
		soft_binding_hear(message->verdict);
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_CALLED:
		soft_line_called(message->called->session, message->called->is_gone, take_fd(fd));
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_CALLER:
		if (*fd >= 0)
			soft_line_accept(message->caller->session, take_fd(fd));
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_CONNECTED:
		block = find_block(message->connected->source);
		if (block)
			soft_circuit_connected(block, message->connected->target, take_fd(fd));
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_INCOMING:
		block = find_block(message->incoming->target);
		if (block && *fd >= 0 && message->incoming->source < FABRIC_BLOCKS)
			soft_inlet_open(block, message->incoming->source, take_fd(fd));
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_FILTERED:
		fabric.filter_taken = message->filtered->serial;
		soft_wake();
		break;
	case VB__FABRIC__FROM_FABRIC__BODY_ROSTER:
		block = find_block(message->roster->source);
		if (block)
			soft_roster_take(&block->roster, message->roster);
		break;
	default:
		break;
	}
}

static void on_message(struct soft_watch *watch, _unused_ uint32_t events)
{
	_cleanup_(frame_clear) struct frame frame = {};
	struct soft_block *block;
	int none = -1;
	const int r = frame_receive(watch->fd, &vb__fabric__from_fabric__descriptor, &frame,
				    MSG_DONTWAIT);

	if (r == 0)
		take_message(frame.message, frame.n_fds > 0 ? &frame.fds[0] : &none);
	if (r == 0 || r == -EAGAIN)
		return;

	if (r == -ECONNRESET) {
		soft_watch_close(watch);
		end_lease(-ENOTCONN);
		soft_binding_abandon(-ENOTCONN);
	}
	if (r == -ENOMEM) {
		/* Unread, it would keep this thread spinning. */
		(void)recv(watch->fd, &(char){ 0 }, 1, MSG_DONTWAIT);
		end_lease(r);
		soft_binding_abandon(r);
	}
	soft_lines_recall();
	/* What was lost may have been an answer. Circuits that are up do not need the fabric. */
	list_for_each(block, &fabric.blocks, in_blocks) {
		soft_circuit_abandon(block);
		soft_roster_take(&block->roster, NULL);
	}
}

static int ask(const Vb__Fabric__ToFabric *request)
{
	if (fabric.watch.fd < 0)
		return -ENOTCONN;
	if (fabric.is_outdated && request->body_case != VB__FABRIC__TO_FABRIC__BODY_LEASE &&
	    request->body_case != VB__FABRIC__TO_FABRIC__BODY_CONNECT)
		return -EOPNOTSUPP;
	return frame_send(fabric.watch.fd, request, NULL, 0, MSG_DONTWAIT);
}

int soft_block_connect(const struct soft_block *block, uint32_t target)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Link ends = VB__FABRIC__LINK__INIT;

	ends.source = block->number;
	ends.target = target;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_CONNECT;
	request.connect = &ends;
	return ask(&request);
}

int soft_block_ask_roster(const struct soft_block *block, uint64_t serial)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Roster roster = VB__FABRIC__ROSTER__INIT;

	roster.source = block->number;
	roster.serial = serial;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_ROSTER;
	request.roster = &roster;
	return ask(&request);
}

static int send_filter(uint64_t bits)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Filter filter = VB__FABRIC__FILTER__INIT;

	filter.serial = ++fabric.filter_sent;
	filter.has_bits = true;
	filter.bits = bits;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_FILTER;
	request.filter = &filter;
	return ask(&request);
}

int soft_blocks_widen_filter(uint64_t bits)
{
	const uint64_t deadline = clock_now() + ANSWER_TIMEOUT_NS;
	const int r = send_filter(bits);
	const uint64_t serial = fabric.filter_sent;

	while (r == 0 && fabric.filter_taken < serial)
		if (!soft_wait(deadline))
			return -ETIMEDOUT;
	return r;
}

void soft_blocks_narrow_filter(uint64_t bits)
{
	(void)send_filter(bits);
}

static int listen_to_fabric(void)
{
	int r;

	if (fabric.watch.fd < 0)
		return -ENOTCONN;
	if (fabric.is_watched)
		return 0;
	r = soft_engine_start();
	if (r == 0)
		r = soft_watch_start(&fabric.watch, EPOLLIN);
	fabric.is_watched = r == 0;
	return r;
}

int soft_fabric_ask(const Vb__Fabric__ToFabric *request)
{
	const int r = listen_to_fabric();

	return r < 0 ? r : ask(request);
}

static int lease_block(__be64 device)
{
	const uint64_t deadline = clock_now() + ANSWER_TIMEOUT_NS;
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Lease lease = VB__FABRIC__LEASE__INIT;
	int r = listen_to_fabric();

	lease.device = device;
	request.body_case = VB__FABRIC__TO_FABRIC__BODY_LEASE;
	request.lease = &lease;
	if (r == 0 && !fabric.leasing)
		r = ask(&request);
	if (r < 0)
		return r;

	fabric.leasing = true;
	while (fabric.leasing)
		if (!soft_wait(deadline))
			return -ETIMEDOUT;
	return fabric.lease_error;
}

static struct soft_block *find_room(__be64 device)
{
	struct soft_block *block;

	list_for_each(block, &fabric.blocks, in_blocks)
		if (block->device == device && block->n_qps < FABRIC_BLOCK_QPS)
			return block;
	return NULL;
}

int soft_number_assign(struct soft_qp *qp)
{
	const __be64 device = soft_context(qp->ibv.context)->guid;
	struct soft_block *block;
	uint32_t place;

	while (!(block = find_room(device))) {
		const int r = lease_block(device);

		if (r < 0)
			return r;
	}

	do
		place = block->next_place++ % FABRIC_BLOCK_QPS;
	while (block->qps[place]);
	block->qps[place] = qp;
	block->n_qps++;
	qp->block = block;
	qp->ibv.qp_num = block->number * FABRIC_BLOCK_QPS + place;
	return 0;
}

void soft_number_release(const struct soft_qp *qp)
{
	qp->block->qps[qp->ibv.qp_num % FABRIC_BLOCK_QPS] = NULL;
	qp->block->n_qps--;
}

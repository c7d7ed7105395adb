/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes what the supervisor's fabric hears from workers: leases, circuits, ports, lines and
 * groups. The input plays three of them, which may also end and start again.
 *
 * The fabric answers each request or hangs up, and its counts return to zero with the last worker.
 */
#include "daemon/supervisor/soft/fabric.h"

#include <event2/event.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "proto/cm.h"
#include "proto/frame.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input.h"

#define WORKERS 3
#define MAX_REQUESTS 128
/* In place of a request's number. */
#define START_AGAIN 0

static struct worker {
	int ends[2];
	struct fabric_port *port;
	struct fabric_leases leases;
	_Atomic uint64_t filter;
} workers[WORKERS];

static struct event_base *events;
static struct fabric *fabric;
static struct fabric_account account;

static void start_worker(struct worker *worker)
{
	*worker = (struct worker){};
	REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, worker->ends) == 0 &&
			fabric_port_new(fabric, 1 + (uint64_t)(worker - workers), worker->ends[0],
					&worker->leases, &worker->filter, &account,
					&worker->port) == 0,
		"cannot make a port");
}

static void end_worker(struct worker *worker)
{
	fabric_port_free(worker->port);
	close(worker->ends[0]);
	close(worker->ends[1]);
}

/* Mostly small, so that requests meet. */
static uint64_t take_value(struct input *input)
{
	const uint8_t byte = take_byte(input);

	return byte < 0xf0 ? byte % 8 : take_edge(input);
}

static void take_place(Vb__Fabric__Place *place, struct input *input)
{
	static uint8_t addresses[][17] = {
		{}, { [15] = 1 }, { [10] = 0xff, 0xff }, { [10] = 0xff, 0xff, 127, 0, 0, 1 }
	};
	const uint8_t address = take_byte(input);

	place->address.data = addresses[address % ARRAY_SIZE(addresses)];
	place->address.len = address < 0xf0 ? 16 : address - 0xee;
	place->space = CM_SPACE_TCP + (uint32_t)take_value(input);
	place->port = (uint32_t)take_value(input);
	place->device = take_value(input);
}

static void send_request(const struct worker *worker, unsigned int body, struct input *input)
{
	Vb__Fabric__ToFabric request = VB__FABRIC__TO_FABRIC__INIT;
	Vb__Fabric__Binding binding = VB__FABRIC__BINDING__INIT;
	Vb__Fabric__Filter filter = VB__FABRIC__FILTER__INIT;
	Vb__Fabric__Roster roster = VB__FABRIC__ROSTER__INIT;
	Vb__Fabric__Lease lease = VB__FABRIC__LEASE__INIT;
	Vb__Fabric__Place place = VB__FABRIC__PLACE__INIT;
	Vb__Fabric__Link link = VB__FABRIC__LINK__INIT;
	Vb__Fabric__Line line = VB__FABRIC__LINE__INIT;
	const uint64_t first = take_value(input);
	const uint8_t flags = take_byte(input);

	request.body_case = body;
	switch (body) {
	case VB__FABRIC__TO_FABRIC__BODY_LEASE:
		lease.device = first;
		request.lease = &lease;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_CONNECT:
		link.source = (uint32_t)first;
		link.target = (uint32_t)take_value(input);
		request.connect = &link;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_BIND:
		take_place(&place, input);
		binding = (Vb__Fabric__Binding){ binding.base, first,	  &place,
						 flags & 1,    flags & 2, flags & 4 };
		request.bind = &binding;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_UNBIND:
		request.unbind = first;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_LOCATE:
		take_place(&place, input);
		request.locate = &place;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_CALL:
		line.session = first;
		request.call = &line;
		break;
	case VB__FABRIC__TO_FABRIC__BODY_FILTER:
		filter.has_bits = true;
		filter.bits = first;
		request.filter = &filter;
		break;
	default:
		roster.source = (uint32_t)first;
		request.roster = &roster;
		break;
	}
	REQUIRE(frame_send(worker->ends[1], &request, NULL, 0, 0) == 0,
		"cannot write to the fabric");
}

/* Returns how many answers have come, or -1 if the fabric has hung up. */
static int count_answers(const struct worker *worker)
{
	for (int count = 0;;) {
		_cleanup_(frame_clear) struct frame frame = {};
		const int r = frame_receive(worker->ends[1], &vb__fabric__from_fabric__descriptor,
					    &frame, 0);
		const Vb__Fabric__FromFabric *message = frame.message;

		if (r == -EAGAIN || r == -ECONNRESET)
			return r == -EAGAIN ? count : -1;
		REQUIRE(r == 0, "cannot read from the fabric: %s", frame_strerror(r));
		count += message->body_case != VB__FABRIC__FROM_FABRIC__BODY_INCOMING &&
			 message->body_case != VB__FABRIC__FROM_FABRIC__BODY_CALLER;
	}
}

static bool is_answered(const struct worker *worker, unsigned int body, struct input *input)
{
	int answers;

	send_request(worker, body, input);
	event_base_loop(events, EVLOOP_NONBLOCK);
	answers = count_answers(worker);
	REQUIRE(answers == 1 || answers == -1, "a request has had %d answers", answers);
	return answers == 1;
}

void fuzz_start(void)
{
	events = event_base_new();
	REQUIRE(events, "cannot make an event loop");
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct input input = { data, size };

	REQUIRE(fabric_new(events, NULL, &fabric) == 0, "cannot make a fabric");
	for (size_t i = 0; i < WORKERS; i++)
		start_worker(&workers[i]);

	for (int i = 0; i < MAX_REQUESTS && input.left > 0; i++) {
		struct worker *worker = &workers[take_choice(&input, WORKERS)];
		const unsigned int body =
			take_choice(&input, VB__FABRIC__TO_FABRIC__BODY_ROSTER + 1);

		if (body == START_AGAIN || !is_answered(worker, body, &input)) {
			end_worker(worker);
			start_worker(worker);
		}
	}

	for (size_t i = 0; i < WORKERS; i++)
		end_worker(&workers[i]);
	fabric_free(fabric);
	REQUIRE(account.n_blocks == 0 && account.n_bindings == 0,
		"%u blocks and %u ports are still counted", account.n_blocks, account.n_bindings);
}

void fuzz_seeds(seed_fn *take)
{
#define SEED(name, ...) take(name, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))
#define ASK(worker, BODY, ...) worker, VB__FABRIC__TO_FABRIC__BODY_##BODY, __VA_ARGS__
	SEED("blocks", ASK(0, LEASE, 1, 0), ASK(1, LEASE, 1, 0), ASK(0, CONNECT, 1, 0, 2),
	     ASK(1, FILTER, 1, 0), ASK(0, ROSTER, 1, 0), 1, START_AGAIN, ASK(0, ROSTER, 2, 0));
	SEED("ports", ASK(0, BIND, 1, 0, 2, 0, 7, 0), ASK(0, BIND, 1, 4, 2, 0, 7, 0),
	     ASK(1, BIND, 1, 1, 3, 0, 7, 1), ASK(1, BIND, 2, 0, 0, 0, 0, 0),
	     ASK(1, LOCATE, 0, 0, 3, 0, 7, 1), ASK(1, CALL, 1, 0), ASK(0, UNBIND, 1, 0),
	     ASK(1, UNBIND, 0, 0));
}

/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes what one worker's soft connection manager hears from another's. The input plays a rogue
 * worker, which sends edited packets on a line in each direction. In between it plays the honest
 * worker's client, which listens, calls the rogue, and answers events.
 *
 * Nothing that the rogue says may end the session, or leave anything behind.
 */
#include <linux/sockios.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "daemon/device/soft/cm_packet.h"
#include "daemon/device/soft/soft.h"
#include "proto/cm.h"
#include "proto/fabric.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/visit.h"
#include "tests/harness/expect.h"

#define MAX_ACTIONS 48
#define MAX_SPOILS 4
#define CLIENT_PORT 7001
#define ROGUE_PORT 7002
#define GID_INDEX_OF_IPV4 3

#define FABRIC_MESSAGE(Type, name, ...) \
	(&(Vb__Fabric__##Type){         \
		.base = PROTOBUF_C_MESSAGE_INIT(&vb__fabric__##name##__descriptor), __VA_ARGS__ })
#define TO_FABRIC(CASE, member, body)                                                        \
	FABRIC_MESSAGE(ToFabric, to_fabric, .body_case = VB__FABRIC__TO_FABRIC__BODY_##CASE, \
		       .member = (body))

/* Each is followed by a byte that picks a line or a port space, or else an identifier. */
enum action {
	/* The rogue's. The first is followed by a step, a connection, and the bytes to spoil. */
	SAY,
	SAY_TOO_LITTLE,
	HANG_UP,
	/* The client's. */
	CALL,
	TAKE_EVENT,
	ACCEPT,
	CONFIRM,
	REJECT,
	DISCONNECT,
	QUERY_STEPS,
	DESTROY,
	ACTIONS,
};

/* The line that the rogue has asked for, and the one that the worker has. */
enum {
	TO_CLIENT,
	FROM_CLIENT,
	LINES,
};

static const enum cm_port_space spaces[] = { CM_SPACE_TCP, CM_SPACE_UDP };

static struct {
	int fabric, lines[LINES];
	/* The manager's numbers for the client's listeners, by port space. */
	uint32_t listeners[ARRAY_SIZE(spaces)];
	/* That of the last request that the rogue has heard. */
	uint32_t connection;
} rogue = { .lines = { -1, -1 } };

/* The client's identifiers, of which an input counts from the newest. */
static uint32_t ids[ARRAY_SIZE(spaces) + MAX_ACTIONS];
static size_t n_ids;

/* The rogue */

/* Returns the answer. A line that the worker has asked for may come before it. */
static const Vb__Fabric__FromFabric *ask_fabric(const Vb__Fabric__ToFabric *request,
						struct frame *frame)
{
	REQUIRE(frame_send(rogue.fabric, request, NULL, 0, 0) == 0, "the fabric has hung up");
	for (;; frame_clear(frame)) {
		const Vb__Fabric__FromFabric *message;

		REQUIRE(frame_receive(rogue.fabric, &vb__fabric__from_fabric__descriptor, frame,
				      0) == 0,
			"the fabric has hung up");
		message = frame->message;
		if (message->body_case != VB__FABRIC__FROM_FABRIC__BODY_CALLER)
			return message;
		closep(&rogue.lines[FROM_CLIENT]);
		rogue.lines[FROM_CLIENT] = take_fd(&frame->fds[0]);
	}
}

static Vb__Fabric__Place place_at(enum cm_port_space space, uint16_t port)
{
	static uint8_t loopback[16] = { [10] = 0xff, 0xff, 127, 0, 0, 1 };

	return *FABRIC_MESSAGE(Place, place, space, port, { sizeof(loopback), loopback },
			       soft_guid("soft0"));
}

/* The fabric has also finished with whatever it was doing before. */
static uint32_t locate_client(enum cm_port_space space)
{
	_cleanup_(frame_clear) struct frame frame = {};
	Vb__Fabric__Place place = place_at(space, CLIENT_PORT);

	return (uint32_t)ask_fabric(TO_FABRIC(LOCATE, locate, &place), &frame)->verdict->identifier;
}

static void hear_packets(int line)
{
	struct soft_cm_packet packet;

	while (recv(line, &packet, sizeof(packet), MSG_DONTWAIT) > 0)
		if (packet.step == SOFT_CM_REQUEST)
			rogue.connection = packet.connection;
}

/* Returns when the worker has closed its end too. */
static void hang_up(int *line)
{
	if (*line < 0)
		return;
	shutdown(*line, SHUT_WR);
	raw_await(*line, 0);
	closep(line);
}

/* -1 if the worker has no line to the rogue. */
static int line_for(unsigned int which)
{
	_cleanup_(frame_clear) struct frame frame = {};
	struct pollfd state = { rogue.lines[which] };

	if (poll(&state, 1, 0) > 0)
		hang_up(&rogue.lines[which]);
	if (which == TO_CLIENT && rogue.lines[which] < 0) {
		ask_fabric(TO_FABRIC(CALL, call, FABRIC_MESSAGE(Line, line, HOST_SESSION)), &frame);
		REQUIRE(frame.n_fds == 1, "the worker takes no line");
		rogue.lines[which] = take_fd(&frame.fds[0]);
	} else if (rogue.lines[which] < 0) {
		locate_client(CM_SPACE_TCP);
	}
	if (rogue.lines[which] >= 0)
		hear_packets(rogue.lines[which]);
	return rogue.lines[which];
}

static struct soft_cm_packet valid_packet(size_t space, uint8_t step, uint32_t connection)
{
	const struct soft_cm_ip_header header = {
		.ip_version = 4 << 4,
		.source = { [12] = 127, 0, 0, 1 },
		.destination = { [12] = 127, 0, 0, 1 },
	};
	struct soft_cm_packet packet = {
		.device = soft_guid("soft0"),
		.connection = connection,
		.step = step,
		.reason = CM_REJECT_BY_PROGRAM,
		.qp_num = objects.peer.number,
		.service_id = (uint64_t)spaces[space] << 16 | CLIENT_PORT,
		.listener = rogue.listeners[space],
		.qp_type = spaces[space] == CM_SPACE_TCP ? IBV_QPT_RC : IBV_QPT_UD,
		.gid_index = GID_INDEX_OF_IPV4,
		.mtu = IBV_MTU_1024,
	};

	memcpy(packet.private_data, &header, sizeof(header));
	return packet;
}

/* Returns when the worker has read it. */
static void send_packet(int line, const struct soft_cm_packet *packet, size_t size)
{
	struct patience patience = {};
	int unread;

	if (line < 0 || send(line, packet, size, MSG_NOSIGNAL) < 0)
		return;
	while (ioctl(line, SIOCOUTQ, &unread) == 0 && unread > 0)
		patience_wait(&patience, "the worker to read a packet");
}

static void say(uint8_t choice, struct input *input)
{
	const int line = line_for(choice % LINES);
	const uint8_t step = take_choice(input, SOFT_CM_DISCONNECTED + 2);
	const uint32_t first = choice % LINES == TO_CLIENT ? 1 : rogue.connection;
	struct soft_cm_packet packet = valid_packet(choice / LINES % ARRAY_SIZE(spaces), step,
						    first + take_choice(input, 4));

	for (unsigned int n = take_choice(input, MAX_SPOILS + 1); n > 0; n--) {
		const uint8_t offset = take_byte(input);

		((uint8_t *)&packet)[offset] = take_byte(input);
	}
	send_packet(line, &packet, sizeof(packet));
}

/* The client */

static bool try(void *body)
{
	const enum raw_outcome outcome = raw_try(&client, body, -1);

	REQUIRE(outcome != RAW_ENDED, "the session has ended: %s", client.reason);
	return outcome == RAW_DONE;
}

static bool create_id(enum cm_port_space space)
{
	if (!try(RAW_MESSAGE(CreateCmId, create_cm_id, objects.cm_channel, space)))
		return false;
	ids[n_ids++] = client.reply->created->handle;
	return true;
}

static Vb__CmAddress loopback_at(uint16_t port)
{
	static uint8_t loopback[] = { 127, 0, 0, 1 };

	return *RAW_MESSAGE(CmAddress, cm_address, AF_INET, { sizeof(loopback), loopback },
			    RAW_SET(port, port));
}

static void listen_in(size_t space)
{
	Vb__CmAddress address = loopback_at(CLIENT_PORT);

	REQUIRE(create_id(spaces[space]) &&
			try(RAW_MESSAGE(BindCmId, bind_cm_id, ids[n_ids - 1], &address)) &&
			try(RAW_MESSAGE(ListenCmId, listen_cm_id, ids[n_ids - 1])),
		"cannot listen: %s", client.reason);
	rogue.listeners[space] = locate_client(spaces[space]);
}

static void take_event(void)
{
	const Vb__CmEvent *event;

	if (!try(RAW_MESSAGE(TakeCmEvent, take_cm_event, objects.cm_channel)) ||
	    client.reply->body_case != VB__REPLY__BODY_CM_EVENT)
		return;
	event = client.reply->cm_event;
	REQUIRE(event->type <= VB__CM_EVENT_TYPE__CM_TIMEWAIT_EXIT &&
			(!event->parameters || event->parameters->private_data.len <= UINT8_MAX),
		"an event of type %u cannot be", event->type);
	if (event->type == VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST && n_ids < ARRAY_SIZE(ids))
		ids[n_ids++] = event->id;
}

static Vb__CmParameters parameters_for(const struct raw_qp *qp)
{
	return *RAW_MESSAGE(CmParameters, cm_parameters, RAW_SET(qp_num, qp->number));
}

static void call_rogue(enum cm_port_space space)
{
	Vb__CmParameters parameters =
		parameters_for(space == CM_SPACE_TCP ? &objects.fresh : &objects.ud);
	Vb__CmAddress address = loopback_at(ROGUE_PORT);
	uint32_t id;

	if (n_ids == ARRAY_SIZE(ids) || !create_id(space))
		return;
	id = ids[n_ids - 1];
	try(RAW_MESSAGE(ResolveCmAddress, resolve_cm_address, id, .destination = &address));
	take_event();
	try(RAW_MESSAGE(ResolveCmRoute, resolve_cm_route, id,
			RAW_SET(timeout_ms, RAW_PATIENCE_MS)));
	take_event();
	if (!try(RAW_MESSAGE(ConnectCmId, connect_cm_id, id, &parameters)))
		return;
	for (struct patience patience = {}; rogue.lines[FROM_CLIENT] < 0;) {
		patience_wait(&patience, "the worker's line");
		line_for(FROM_CLIENT);
	}
}

static void accept_request(uint32_t id)
{
	Vb__CmParameters reliable = parameters_for(&objects.rc),
			 datagram = parameters_for(&objects.ud);

	if (!try(RAW_MESSAGE(AcceptCmId, accept_cm_id, id, &reliable)))
		try(RAW_MESSAGE(AcceptCmId, accept_cm_id, id, &datagram));
}

static void act(enum action action, struct input *input)
{
	const uint8_t choice = take_byte(input);
	const uint32_t id = ids[n_ids - 1 - choice % n_ids];

	switch (action) {
	case SAY:
		say(choice, input);
		break;
	case SAY_TOO_LITTLE:
		send_packet(line_for(choice % LINES), &(struct soft_cm_packet){}, 1 + choice);
		break;
	case HANG_UP:
		hang_up(&rogue.lines[choice % LINES]);
		break;
	case CALL:
		call_rogue(spaces[choice % ARRAY_SIZE(spaces)]);
		break;
	case TAKE_EVENT:
		take_event();
		break;
	case ACCEPT:
		accept_request(id);
		break;
	case CONFIRM:
		try(RAW_MESSAGE(AcceptCmId, accept_cm_id, id));
		break;
	case REJECT:
		try(RAW_MESSAGE(RejectCmId, reject_cm_id, id));
		break;
	case DISCONNECT:
		try(RAW_MESSAGE(DisconnectCmId, disconnect_cm_id, id));
		break;
	case QUERY_STEPS:
		try(RAW_MESSAGE(QueryCmRoute, query_cm_route, id));
		for (uint32_t state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
			try(RAW_MESSAGE(QueryCmQpStep, query_cm_qp_step, id, state));
		break;
	default:
		try(RAW_MESSAGE(Destroy, destroy, VB__KIND__KIND_CM_ID, id));
		break;
	}
}

void fuzz_start(void)
{
	visits_start();
	rogue.fabric = host_spare_port();
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		_cleanup_(frame_clear) struct frame frame = {};
		Vb__Fabric__Place place = place_at(spaces[i], ROGUE_PORT);
		Vb__Fabric__Binding *binding = FABRIC_MESSAGE(Binding, binding, i + 1, &place);

		ask_fabric(TO_FABRIC(BIND, bind, binding), &frame);
		frame_clear(&frame);
		binding->listens = true;
		REQUIRE(ask_fabric(TO_FABRIC(BIND, bind, binding), &frame)->verdict->error == 0,
			"the rogue cannot listen");
	}
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct input input = { data, size };

	visit_begin();
	n_ids = 0;
	for (size_t space = 0; space < ARRAY_SIZE(spaces); space++)
		listen_in(space);
	for (int i = 0; i < MAX_ACTIONS && input.left > 0; i++)
		act(take_choice(&input, ACTIONS), &input);
	host_describe();
	visit_end(false);

	locate_client(CM_SPACE_TCP);
	for (size_t i = 0; i < LINES; i++)
		hang_up(&rogue.lines[i]);
}

void fuzz_seeds(seed_fn *take)
{
#define SEED(name, ...) take(name, (uint8_t[]){ __VA_ARGS__ }, sizeof((uint8_t[]){ __VA_ARGS__ }))
#define SAYS(line, step) SAY, line, SOFT_CM_##step, 0, 0
#define TAKES TAKE_EVENT, 0, TAKE_EVENT, 0
	SEED("accepted", SAYS(TO_CLIENT, REQUEST), TAKES, QUERY_STEPS, 0, ACCEPT, 0,
	     SAYS(TO_CLIENT, READY), TAKES, SAYS(TO_CLIENT, DISCONNECT), TAKES, DISCONNECT, 0);
	SEED("datagram", SAYS(LINES + TO_CLIENT, REQUEST), TAKES, ACCEPT, 0);
	SEED("rejected", SAYS(TO_CLIENT, REQUEST), TAKES, REJECT, 0, SAY_TOO_LITTLE, TO_CLIENT);
	SEED("called", CALL, 0, QUERY_STEPS, 0, SAYS(FROM_CLIENT, RESPONSE), TAKES, CONFIRM, 0,
	     DISCONNECT, 0, SAYS(FROM_CLIENT, DISCONNECTED), TAKES, DESTROY, 0);
	SEED("called-datagram", CALL, 1, QUERY_STEPS, 0, SAYS(FROM_CLIENT, RESPONSE), TAKES);
	SEED("put-off", CALL, 0, SAYS(FROM_CLIENT, BUSY), SAYS(FROM_CLIENT, LOST),
	     SAYS(FROM_CLIENT, REJECT), HANG_UP, FROM_CLIENT, TAKES);
}

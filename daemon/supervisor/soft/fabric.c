/* SPDX-License-Identifier: MIT */
/* The soft devices' switch: it hands out QP numbers and ports, and joins workers to each other. */
#include "daemon/supervisor/soft/fabric.h"

#include <errno.h>
#include <search.h>
#include <stdbool.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "daemon/supervisor/core/events.h"
#include "proto/frame.h"

struct block {
	struct fabric_port *port;
	uint64_t device;
};

struct fabric {
	struct event_base *events;
	/* Blocks go out in turn, so that the numbers of a dead session stay dead for long. */
	uint32_t last_leased;
	struct block blocks[FABRIC_BLOCKS];
	struct directory *directory;
	/* A search tree, by session. */
	void *ports;
};

struct fabric_port {
	struct fabric *fabric;
	int fd;
	/* At most one of the two is pending. */
	struct event *readable, *writable;
	struct fabric_leases *leases;
	_Atomic uint64_t *filter;
	struct fabric_account *account;
	struct binder binder;
};

static int compare_ports(const void *a, const void *b)
{
	const uint64_t left = ((const struct fabric_port *)a)->binder.session;
	const uint64_t right = ((const struct fabric_port *)b)->binder.session;

	return (left > right) - (left < right);
}

static struct fabric_port *find_port(const struct fabric *fabric, uint64_t session)
{
	const struct fabric_port key = { .binder.session = session };
	struct fabric_port *const *found = tfind(&key, &fabric->ports, compare_ports);

	return found ? *found : NULL;
}

static int tell(const struct fabric_port *port, const Vb__Fabric__FromFabric *message, int fd)
{
	return frame_send(port->fd, message, &fd, fd >= 0, MSG_DONTWAIT);
}

/* Returns 0 if there is no block for this port. */
static uint32_t take_block(struct fabric_port *port, uint64_t device)
{
	struct fabric *fabric = port->fabric;
	struct fabric_leases *leases = port->leases;

	if (leases->count == FABRIC_BLOCKS_PER_PORT ||
	    port->account->n_blocks >= FABRIC_BLOCKS_PER_TENANT)
		return 0;

	for (uint32_t step = 1; step <= FABRIC_BLOCKS; step++) {
		const uint32_t number = (fabric->last_leased + step) % FABRIC_BLOCKS;

		if (number == 0 || fabric->blocks[number].port)
			continue;
		fabric->blocks[number] = (struct block){ port, device };
		leases->blocks[leases->count] = number;
		leases->devices[leases->count] = device;
		leases->count++;
		port->account->n_blocks++;
		fabric->last_leased = number;
		return number;
	}
	return 0;
}

static int serve_lease(struct fabric_port *port, const Vb__Fabric__Lease *lease)
{
	Vb__Fabric__FromFabric answer = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Lease leased = VB__FABRIC__LEASE__INIT;

	leased.device = lease->device;
	leased.block = take_block(port, lease->device);
	leased.has_block = leased.block != 0;
	answer.body_case = VB__FABRIC__FROM_FABRIC__BODY_LEASED;
	answer.leased = &leased;
	return tell(port, &answer, -1);
}

/* Gives the target one end of a new socket pair. Returns the other end, or -1. */
static int offer_socket(const struct fabric_port *target, const Vb__Fabric__FromFabric *offer)
{
	int ends[2];

	if (!socket_has_room(target->fd) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	if (tell(target, offer, ends[1]) < 0)
		closep(&ends[0]);
	close(ends[1]);
	return ends[0];
}

/* The kernel limits descriptors in flight. A worker that gets none can ask again. */
static int answer_with_socket(const struct fabric_port *port, const Vb__Fabric__FromFabric *answer,
			      int fd)
{
	return fd >= 0 && tell(port, answer, fd) == 0 ? 0 : tell(port, answer, -1);
}

static int offer_circuit(const struct fabric *fabric, Vb__Fabric__Link *link)
{
	const struct block *source = &fabric->blocks[link->source];
	const struct block *target = &fabric->blocks[link->target];
	Vb__Fabric__FromFabric offer = VB__FABRIC__FROM_FABRIC__INIT;

	if (!target->port || target->device != source->device)
		return -1;
	offer.body_case = VB__FABRIC__FROM_FABRIC__BODY_INCOMING;
	offer.incoming = link;
	return offer_socket(target->port, &offer);
}

static int serve_connect(struct fabric_port *port, const Vb__Fabric__Link *request, bool is_repeat)
{
	Vb__Fabric__FromFabric answer = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Link link = VB__FABRIC__LINK__INIT;
	_cleanup_(closep) int fd = -1;

	if (request->source >= FABRIC_BLOCKS || request->target >= FABRIC_BLOCKS ||
	    port->fabric->blocks[request->source].port != port)
		return -EBADMSG;

	/* Not the request itself, whose unknown fields would be passed on. */
	link.source = request->source;
	link.target = request->target;
	/* A second circuit would replace the first. A worker that got none can ask again. */
	fd = is_repeat ? -1 : offer_circuit(port->fabric, &link);

	answer.body_case = VB__FABRIC__FROM_FABRIC__BODY_CONNECTED;
	answer.connected = &link;
	return answer_with_socket(port, &answer, fd);
}

static int serve_call(const struct fabric_port *port, uint64_t session, bool is_repeat)
{
	const struct fabric_port *target = find_port(port->fabric, session);
	Vb__Fabric__FromFabric message = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Line line = VB__FABRIC__LINE__INIT;
	_cleanup_(closep) int fd = -1;

	line.session = port->binder.session;
	message.body_case = VB__FABRIC__FROM_FABRIC__BODY_CALLER;
	message.caller = &line;
	/* As with circuits, a second line would replace the first. */
	if (target && !is_repeat)
		fd = offer_socket(target, &message);

	line.session = session;
	line.has_is_gone = line.is_gone = !target;
	message.body_case = VB__FABRIC__FROM_FABRIC__BODY_CALLED;
	message.called = &line;
	return answer_with_socket(port, &message, fd);
}

/* Each of these requests can be served twice with no harm. */
static int serve_directory(struct fabric_port *port, const Vb__Fabric__ToFabric *request)
{
	struct directory *directory = port->fabric->directory;
	Vb__Fabric__FromFabric answer = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Verdict verdict = VB__FABRIC__VERDICT__INIT;
	int r = 0;

	if (request->body_case == VB__FABRIC__TO_FABRIC__BODY_BIND)
		r = directory_bind(directory, &port->binder, request->bind, &verdict);
	else if (request->body_case == VB__FABRIC__TO_FABRIC__BODY_LOCATE)
		r = directory_locate(directory, request->locate, &verdict);
	else
		directory_unbind(directory, &port->binder, request->unbind);
	if (r == -EBADMSG)
		return r;

	verdict.tag = request->tag;
	verdict.error = (uint32_t)-r;
	answer.body_case = VB__FABRIC__FROM_FABRIC__BODY_VERDICT;
	answer.verdict = &verdict;
	return tell(port, &answer, -1);
}

static int serve_filter(struct fabric_port *port, const Vb__Fabric__Filter *request)
{
	Vb__Fabric__FromFabric answer = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Filter filtered = VB__FABRIC__FILTER__INIT;

	*port->filter = request->bits;
	filtered.serial = request->serial;
	answer.body_case = VB__FABRIC__FROM_FABRIC__BODY_FILTERED;
	answer.filtered = &filtered;
	return tell(port, &answer, -1);
}

static int serve_roster(const struct fabric_port *port, const Vb__Fabric__Roster *request)
{
	static uint32_t numbers[FABRIC_BLOCKS];
	static uint64_t filters[FABRIC_BLOCKS];
	const struct block *blocks = port->fabric->blocks;
	Vb__Fabric__FromFabric answer = VB__FABRIC__FROM_FABRIC__INIT;
	Vb__Fabric__Roster roster = VB__FABRIC__ROSTER__INIT;
	size_t count = 0;

	if (request->source >= FABRIC_BLOCKS || blocks[request->source].port != port)
		return -EBADMSG;
	for (uint32_t i = 0; i < FABRIC_BLOCKS; i++) {
		const struct fabric_port *other = blocks[i].port;

		if (other && other != port && *other->filter != 0 &&
		    blocks[i].device == blocks[request->source].device) {
			numbers[count] = i;
			filters[count++] = *other->filter;
		}
	}

	roster.source = request->source;
	roster.serial = request->serial;
	roster.n_blocks = roster.n_filters = count;
	roster.blocks = numbers;
	roster.filters = filters;
	answer.body_case = VB__FABRIC__FROM_FABRIC__BODY_ROSTER;
	answer.roster = &roster;
	return tell(port, &answer, -1);
}

static int answer(struct fabric_port *port, const Vb__Fabric__ToFabric *request, bool is_repeat)
{
	switch (request->body_case) {
	case VB__FABRIC__TO_FABRIC__BODY_LEASE:
		return serve_lease(port, request->lease);
	case VB__FABRIC__TO_FABRIC__BODY_CONNECT:
		return serve_connect(port, request->connect, is_repeat);
	case VB__FABRIC__TO_FABRIC__BODY_BIND:
	case VB__FABRIC__TO_FABRIC__BODY_UNBIND:
	case VB__FABRIC__TO_FABRIC__BODY_LOCATE:
		return serve_directory(port, request);
	case VB__FABRIC__TO_FABRIC__BODY_CALL:
		return serve_call(port, request->call->session, is_repeat);
	case VB__FABRIC__TO_FABRIC__BODY_FILTER:
		return serve_filter(port, request->filter);
	case VB__FABRIC__TO_FABRIC__BODY_ROSTER:
		return serve_roster(port, request->roster);
	default:
		return -EBADMSG;
	}
}

/* A request stays in the socket until it is answered, for the next supervisor if this one dies. */
static int serve(struct fabric_port *port)
{
	_cleanup_(frame_clear) struct frame frame = {};
	int r;

	r = frame_peek_plain(port->fd, &vb__fabric__to_fabric__descriptor, &frame);
	if (r < 0)
		return r == -EAGAIN ? 0 : r;

	r = answer(port, frame.message, atomic_exchange(&port->leases->is_serving, true));
	if (recv(port->fd, &(char){ 0 }, 1, MSG_DONTWAIT) < 0 && r == 0)
		r = -errno;
	port->leases->is_serving = false;
	return r;
}

static void on_ready(evutil_socket_t fd, short what, void *argument)
{
	struct fabric_port *port = argument;
	struct event *next = port->readable;
	int r = 0;

	if (!socket_has_room(port->fd))
		next = port->writable;
	else if (what & EV_READ)
		r = serve(port);

	/* The port keeps its blocks: its worker may still be using them. */
	if (r < 0 || event_add(next, NULL) < 0)
		shutdown(fd, SHUT_RDWR);
}

int fabric_new(struct event_base *events, binding_keep_fn *keep, struct fabric **out)
{
	_cleanup_(freep) struct fabric *fabric = calloc(1, sizeof(*fabric));

	if (!fabric || directory_new(keep, &fabric->directory) < 0)
		return -ENOMEM;
	fabric->events = events;
	*out = TAKE_PTR(fabric);
	return 0;
}

void fabric_free(struct fabric *fabric)
{
	directory_free(fabric->directory);
	free(fabric);
}

DEFINE_CLEANUP(struct fabric_port *, fabric_port_free)

int fabric_port_new(struct fabric *fabric, uint64_t session, int socket,
		    struct fabric_leases *leases, _Atomic uint64_t *filter,
		    struct fabric_account *account, struct fabric_port **out)
{
	_cleanup_(fabric_port_freep) struct fabric_port *port = calloc(1, sizeof(*port));

	if (!port)
		return -ENOMEM;
	*port = (struct fabric_port){ .fabric = fabric,
				      .fd = socket,
				      .leases = leases,
				      .filter = filter,
				      .account = account };
	binder_init(&port->binder, session, &account->n_bindings);
	account->n_blocks += leases->count;
	for (uint32_t i = 0; i < leases->count; i++) {
		fabric->blocks[leases->blocks[i]] = (struct block){ port, leases->devices[i] };
		fabric->last_leased = MAX(fabric->last_leased, leases->blocks[i]);
	}

	port->readable = event_new(fabric->events, port->fd, EV_READ, on_ready, port);
	port->writable = event_new(fabric->events, port->fd, EV_WRITE, on_ready, port);
	if (!port->readable || !port->writable || event_add(port->readable, NULL) < 0 ||
	    !tsearch(port, &fabric->ports, compare_ports))
		return -ENOMEM;

	*out = TAKE_PTR(port);
	return 0;
}

int fabric_recall(struct fabric *fabric, const struct binding_record *record)
{
	struct fabric_port *port = find_port(fabric, record->session);

	return directory_recall(fabric->directory, port ? &port->binder : NULL, record);
}

void fabric_port_free(struct fabric_port *port)
{
	tdelete(port, &port->fabric->ports, compare_ports);
	directory_forget(port->fabric->directory, &port->binder);
	for (uint32_t i = 0; i < port->leases->count; i++)
		port->fabric->blocks[port->leases->blocks[i]].port = NULL;
	port->account->n_blocks -= port->leases->count;
	event_freep(&port->readable);
	event_freep(&port->writable);
	free(port);
}

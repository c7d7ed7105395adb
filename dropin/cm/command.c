/* SPDX-License-Identifier: MIT */
#include "dropin/cm/command.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/stable.h"
#include "dropin/cm/handlers.h"
#include "dropin/core/report.h"

static_assert(sizeof(union cm_command) == sizeof(struct rdma_ucm_accept), "that is the largest");

#define NONE (-1)

struct command_type {
	const char *verb;
	command_fn *handle;
	/* The least that it must have, and the least room for its answer. */
	size_t in, out;
	/* The offsets of its identifier's number and of its answer's address, or NONE. */
	int id, response;
	/* It only reads what the library has, and so has no line in the trace. */
	bool is_untraced;
};

#define AT(name, member) offsetof(struct rdma_ucm_##name, member)
#define SIZE(name) sizeof(struct rdma_ucm_##name)

/* A command about an identifier, with no answer or with one. */
#define PLAIN(name, in) on_##name, in, 0, AT(name, id), NONE
#define ANSWERED(name, like, out) on_##name, SIZE(like), out, AT(like, id), AT(like, response)
/* A command about its channel. */
#define OF_CHANNEL(name, like, out) on_##name, SIZE(like), out, NONE, AT(like, response)

/* clang-format off */
static const struct command_type types[] = {
	[RDMA_USER_CM_CMD_CREATE_ID] =
		{ "rdma_create_id", OF_CHANNEL(create_id, create_id, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_DESTROY_ID] =
		{ "rdma_destroy_id", ANSWERED(destroy_id, destroy_id, SIZE(destroy_id_resp)) },
	[RDMA_USER_CM_CMD_MIGRATE_ID] =
		{ "rdma_migrate_id", OF_CHANNEL(migrate_id, migrate_id, SIZE(migrate_resp)) },
	[RDMA_USER_CM_CMD_SET_OPTION] = { "rdma_set_option", PLAIN(set_option, SIZE(set_option)) },
	[RDMA_USER_CM_CMD_BIND_IP] = { "rdma_bind_addr", PLAIN(bind_ip, SIZE(bind_ip)) },
	[RDMA_USER_CM_CMD_BIND] = { "rdma_bind_addr", PLAIN(bind, SIZE(bind)) },
	[RDMA_USER_CM_CMD_LISTEN] = { "rdma_listen", PLAIN(listen, SIZE(listen)) },
	[RDMA_USER_CM_CMD_RESOLVE_IP] = { "rdma_resolve_addr", PLAIN(resolve_ip, SIZE(resolve_ip)) },
	[RDMA_USER_CM_CMD_RESOLVE_ADDR] =
		{ "rdma_resolve_addr", PLAIN(resolve_addr, SIZE(resolve_addr)) },
	[RDMA_USER_CM_CMD_RESOLVE_ROUTE] =
		{ "rdma_resolve_route", PLAIN(resolve_route, SIZE(resolve_route)) },
	[CM_CMD_RESOLVE_IB_SERVICE] =
		{ "rdma_resolve_addrinfo", on_resolve_ib_service, sizeof(uint32_t), 0, 0, NONE },
	[RDMA_USER_CM_CMD_QUERY_ROUTE] =
		{ "librdmacm", ANSWERED(query_route, query, AT(query_route_resp, ibdev_index)), true },
	[RDMA_USER_CM_CMD_QUERY] =
		{ "librdmacm", ANSWERED(query, query, SIZE(query_path_resp)), true },
	[RDMA_USER_CM_CMD_INIT_QP_ATTR] =
		{ "rdma_init_qp_attr",
		  ANSWERED(init_qp_attr, init_qp_attr, sizeof(struct ib_uverbs_qp_attr)) },
	[RDMA_USER_CM_CMD_CONNECT] = { "rdma_connect", PLAIN(connect, AT(connect, ece)) },
	[RDMA_USER_CM_CMD_ACCEPT] = { "rdma_accept", PLAIN(accept, AT(accept, ece)) },
	[RDMA_USER_CM_CMD_REJECT] = { "rdma_reject", PLAIN(reject, SIZE(reject)) },
	[RDMA_USER_CM_CMD_NOTIFY] = { "rdma_notify", PLAIN(notify, SIZE(notify)) },
	[RDMA_USER_CM_CMD_DISCONNECT] = { "rdma_disconnect", PLAIN(disconnect, SIZE(disconnect)) },
	[RDMA_USER_CM_CMD_JOIN_IP_MCAST] =
		{ "rdma_join_multicast", ANSWERED(join_ip_mcast, join_ip_mcast, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_JOIN_MCAST] =
		{ "rdma_join_multicast", ANSWERED(join_mcast, join_mcast, SIZE(create_id_resp)) },
	[RDMA_USER_CM_CMD_LEAVE_MCAST] =
		{ "rdma_leave_multicast", OF_CHANNEL(leave_mcast, destroy_id, SIZE(destroy_id_resp)) },
	[RDMA_USER_CM_CMD_GET_EVENT] =
		{ "rdma_get_cm_event", OF_CHANNEL(get_event, get_event, AT(event_resp, reserved)) },
	[CM_CMD_WRITE_EVENT] =
		{ "rdma_write_cm_event", on_write_event, sizeof(struct cm_write_event), 0, 0, NONE },
};
/* clang-format on */

/* Fills in the command from what was written, and finds its type. */
static int parse(struct command *command, const char *data, size_t size,
		 const struct command_type **out)
{
	const struct command_type *type;
	struct rdma_ucm_cmd_hdr header;
	uint64_t response = 0;

	if (size < sizeof(header))
		return command_fail(EINVAL, "%zu bytes are no command; let librdmacm write them",
				    size);
	memcpy(&header, data, sizeof(header));
	if (header.cmd >= ARRAY_SIZE(types) || !types[header.cmd].handle)
		return command_fail(header.cmd < ARRAY_SIZE(types) ? ENOSYS : EINVAL,
				    "verbsd does not know command %u; upgrade it", header.cmd);
	type = &types[header.cmd];
	command->verb = type->verb;
	if (header.in > size - sizeof(header) || header.in < type->in)
		return command_fail(EINVAL, "the command is too short; let librdmacm write it");

	memcpy(&command->in, data + sizeof(header), MIN(header.in, sizeof(command->in)));
	if (type->response != NONE)
		memcpy(&response, (char *)&command->in + type->response, sizeof(response));
	if (header.out < type->out || (type->out > 0 && !response))
		return command_fail(
			response ? ENOSPC : EFAULT,
			"the command has no room for its answer; let librdmacm write it");
	command->response = pointer_from(response);
	command->room = header.out;
	*out = type;
	return 0;
}

static int perform(struct command *command, const struct command_type *type)
{
	uint32_t number;
	int r;

	/* The kernel's node refuses a child in the same way. */
	if (command->node->pid != getpid())
		return command_fail(
			EACCES,
			"the event channel belongs to process %d; make a new one after fork()",
			command->node->pid);
	if (type->id == NONE)
		return type->handle(command);

	memcpy(&number, (char *)&command->in + type->id, sizeof(number));
	if (command->trace)
		trace_add(command->trace, "id=%u", number);
	r = vbi_cm_find_id(command->node->channel, number, &command->id);
	return r < 0 ? r : type->handle(command);
}

/* Each copy of librdmacm starts by trying this, to learn which commands it can use. */
static bool is_probe_of_af_ib(const struct command *command, const struct command_type *type)
{
	static const union ibv_gid any;
	union cm_address address;

	return type && type->handle == on_bind &&
	       address_from_kernel(&address, &command->in.bind.addr, command->in.bind.addr_size) &&
	       address.any.sa_family == AF_IB && (uint16_t)be64toh(address.ib.service_id) == 0 &&
	       memcmp(&address.ib.gid, &any, sizeof(any)) == 0;
}

/*
 * Good runs meet most of what the kernel itself refuses: they try each of the host's addresses,
 * look for a free port, and disconnect what the peer has disconnected.
 */
static void tell(const struct command *command, const struct command_type *type, int error)
{
	if (error == ECONNRESET)
		report_change(command->verb, -error, &command->node->last_error);
	else if (is_probe_of_af_ib(command, type))
		report_in(VOICE_NONE, command->verb, -error);
	else if (error == EDQUOT || error == EPERM || error == ENOMEM ||
		 (error == EACCES && command->node->pid == getpid()))
		report_in(VOICE_ALOUD, command->verb, -error);
	else
		report_in(VOICE_QUIET, command->verb, -error);
}

/* Returns 0 or an errno. */
static int run(struct command *command, const void *data, size_t size)
{
	const struct command_type *type = NULL;
	int error = -parse(command, data, size, &type);
	bool is_idle;
	struct trace trace;

	if (type && !type->is_untraced && trace_is_on()) {
		command->trace = &trace;
		trace_begin(&trace, command->verb);
	}
	if (type)
		error = -perform(command, type);

	/* A wait that would block, or that a signal broke, is no refusal. */
	is_idle = type && type->handle == on_get_event && (error == EAGAIN || error == EINTR);
	if (error && !is_idle)
		tell(command, type, error);

	if (command->trace && is_idle && error == EAGAIN)
		trace_idle();
	else if (command->trace && error)
		trace_failure(&trace, error);
	else if (command->trace)
		trace_success(&trace, "%s", command->outcome);
	command->trace = NULL;
	return error;
}

static void command_end(void *pointer)
{
	const struct command *command = pointer;

	vbi_cm_put_id(command->id);
	stable_put(command->node);
}

/*
 * The thread has a reference meanwhile. So if another thread closes the descriptor, this one goes
 * on waiting, as it would in the kernel.
 */
static _noinline_ int run_on(struct node *node, const void *data, size_t size)
{
	struct command command = { .verb = "librdmacm", .node = node, .outcome = "ok" };
	int error;

	pthread_cleanup_push(command_end, &command);
	error = run(&command, data, size);
	pthread_cleanup_pop(true);
	return error;
}

ssize_t node_write(int fd, const void *data, size_t size, int errno_before)
{
	struct node *node = node_find(fd);
	const int error = node ? run_on(node, data, size) : EBADF;

	errno = error ?: errno_before;
	return error ? -1 : (ssize_t)size;
}

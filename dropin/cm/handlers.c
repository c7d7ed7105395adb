/* SPDX-License-Identifier: MIT */
#include "dropin/cm/handlers.h"

#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <verbsd/private.h>

#include "base/stable.h"
#include "dropin/cm/index.h"
#include "dropin/core/report.h"

#define TRACE(...) (command->trace ? trace_add(command->trace, __VA_ARGS__) : (void)0)
#define OUTCOME(...)                                                                              \
	(command->trace ? (void)snprintf(command->outcome, sizeof(command->outcome), __VA_ARGS__) \
			: (void)0)

int command_fail(int error, const char *format, ...)
{
	char sentence[256];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	vbi_set_last_error(sentence);
	return -error;
}

/* An older librdmacm takes only the start of an answer. */
static int respond(const struct command *command, const void *answer, size_t size)
{
	memcpy(command->response, answer, MIN(size, command->room));
	return 0;
}

static int respond_with_number(const struct command *command, uint32_t number)
{
	return respond(command, &number, sizeof(number));
}

static int fail_address(void)
{
	return command_fail(
		EINVAL, "an address has the wrong family or size; use AF_INET, AF_INET6 or AF_IB");
}

static void trace_address(const struct command *command, const char *name,
			  const union cm_address *address)
{
	char text[INET6_ADDRSTRLEN];

	if (!command->trace)
		return;
	if (address->any.sa_family == AF_INET)
		TRACE(", %s=%s:%u", name,
		      inet_ntop(AF_INET, &address->in.sin_addr, text, sizeof(text)),
		      be16toh(address->in.sin_port));
	else if (address->any.sa_family == AF_INET6)
		TRACE(", %s=[%s]:%u", name,
		      inet_ntop(AF_INET6, &address->in6.sin6_addr, text, sizeof(text)),
		      be16toh(address->in6.sin6_port));
	else if (address->any.sa_family == AF_IB)
		TRACE(", %s=[%s] service %#llx", name,
		      inet_ntop(AF_INET6, &address->ib.gid, text, sizeof(text)),
		      (unsigned long long)be64toh(address->ib.service_id));
}

/* Identifiers */

int on_create_id(struct command *command)
{
	const struct rdma_ucm_create_id *in = &command->in.create_id;
	struct vbi_cm_id *id;
	int r;

	TRACE("%p, ps=%#x, qp_type=%u", (void *)command->node->channel, in->ps, in->qp_type);
	r = vbi_cm_create_id(command->node->channel, (enum cm_port_space)in->ps,
			     (enum ibv_qp_type)in->qp_type, in->uid, &id);
	if (r < 0)
		return r;
	OUTCOME("id %u", vbi_cm_id_number(id));
	return respond_with_number(command, vbi_cm_id_number(id));
}

/* librdmacm then waits until the program has acknowledged that many events. */
int on_destroy_id(struct command *command)
{
	uint32_t events;
	const int r = vbi_cm_destroy_id(command->id, &events);

	return r < 0 ? r : respond_with_number(command, events);
}

/* It is written to the new channel, and names the old one. */
int on_migrate_id(struct command *command)
{
	const struct rdma_ucm_migrate_id *in = &command->in.migrate_id;
	struct node *from = node_find((int)in->fd);
	uint32_t events;
	int r;

	TRACE("id=%u, %p", in->id, (void *)command->node->channel);
	if (!from)
		return command_fail(ENOENT, "descriptor %u is no event channel; keep it open",
				    in->fd);
	r = vbi_cm_find_id(from->channel, in->id, &command->id);
	if (r >= 0)
		r = vbi_cm_migrate_id(command->id, command->node->channel, &events);
	stable_put(from);
	return r < 0 ? r : respond_with_number(command, events);
}

static int set_id_option(const struct command *command, const void *value, size_t size)
{
	static const struct {
		enum vbi_cm_option option;
		size_t size;
	} options[] = {
		[RDMA_OPTION_ID_TOS] = { VBI_CM_TYPE_OF_SERVICE, sizeof(uint8_t) },
		[RDMA_OPTION_ID_REUSEADDR] = { VBI_CM_REUSE_ADDRESS, sizeof(int) },
		[RDMA_OPTION_ID_AFONLY] = { VBI_CM_FAMILY_ONLY, sizeof(int) },
		[RDMA_OPTION_ID_ACK_TIMEOUT] = { VBI_CM_ACK_TIMEOUT, sizeof(uint8_t) },
	};
	const uint32_t name = command->in.set_option.optname;
	uint32_t number = *(const uint8_t *)value;

	if (name >= ARRAY_SIZE(options))
		return command_fail(ENOSYS, "verbsd does not know option %u; do without it", name);
	if (size != options[name].size)
		return command_fail(EINVAL, "option %u has %zu bytes; give it %zu", name, size,
				    options[name].size);
	if (size == sizeof(number))
		memcpy(&number, value, size);
	TRACE(", %u", number);
	return vbi_cm_set_option(command->id, options[name].option, number);
}

/* Of those that ibacm or the program offers, the kernel takes the first that goes both ways. */
static int set_path(const struct command *command, const char *paths, size_t size)
{
	struct ibv_path_data data;

	for (size_t at = 0; size % sizeof(data) == 0 && at < size; at += sizeof(data)) {
		memcpy(&data, paths + at, sizeof(data));
		if (data.flags == (IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL))
			return vbi_cm_set_path(command->id, &data.path);
	}
	return command_fail(EINVAL,
			    "the option has no primary path that goes both ways; give it one");
}

int on_set_option(struct command *command)
{
	const struct rdma_ucm_set_option *in = &command->in.set_option;
	const void *value = pointer_from(in->optval);

	TRACE(", level=%u, optname=%u", in->level, in->optname);
	if (!value || in->optlen == 0)
		return command_fail(in->optlen ? EFAULT : EINVAL,
				    "the option has no value; give it one");
	if (in->level == RDMA_OPTION_ID)
		return set_id_option(command, value, in->optlen);
	if (in->level == RDMA_OPTION_IB && in->optname == RDMA_OPTION_IB_PATH)
		return set_path(command, value, in->optlen);
	return command_fail(ENOSYS, "verbsd does not know option %u of level %u; do without it",
			    in->optname, in->level);
}

/* Addresses. Each command has an older form, which librdmacm uses if it cannot bind to AF_IB. */

static int bind_to(const struct command *command, const union cm_address *address)
{
	trace_address(command, "addr", address);
	return vbi_cm_bind(command->id, address);
}

int on_bind_ip(struct command *command)
{
	union cm_address address;

	return ip_address_from_kernel(&address, &command->in.bind_ip.addr)
		       ? bind_to(command, &address)
		       : fail_address();
}

int on_bind(struct command *command)
{
	const struct rdma_ucm_bind *in = &command->in.bind;
	union cm_address address;

	return address_from_kernel(&address, &in->addr, in->addr_size) ? bind_to(command, &address)
								       : fail_address();
}

int on_listen(struct command *command)
{
	TRACE(", backlog=%d", (int)command->in.listen.backlog);
	/* The kernel only delays the requests that are over the backlog, so here they wait. */
	return vbi_cm_listen(command->id);
}

static int resolve(const struct command *command, const union cm_address *source,
		   const union cm_address *destination, uint32_t timeout_ms)
{
	trace_address(command, "src", source);
	trace_address(command, "dst", destination);
	return vbi_cm_resolve_addr(command->id, source, destination, timeout_ms);
}

int on_resolve_ip(struct command *command)
{
	const struct rdma_ucm_resolve_ip *in = &command->in.resolve_ip;
	union cm_address source, destination;

	if (!ip_address_from_kernel(&source, &in->src_addr) ||
	    !ip_address_from_kernel(&destination, &in->dst_addr))
		return fail_address();
	return resolve(command, &source, &destination, in->timeout_ms);
}

int on_resolve_addr(struct command *command)
{
	const struct rdma_ucm_resolve_addr *in = &command->in.resolve_addr;
	union cm_address source, destination;

	if (!address_from_kernel(&source, &in->src_addr, in->src_size) ||
	    !address_from_kernel(&destination, &in->dst_addr, in->dst_size))
		return fail_address();
	return resolve(command, &source, &destination, in->timeout_ms);
}

int on_resolve_route(struct command *command)
{
	return vbi_cm_resolve_route(command->id, command->in.resolve_route.timeout_ms);
}

int on_resolve_ib_service(_unused_ struct command *command)
{
	return command_fail(
		EOPNOTSUPP,
		"verbsd does not ask a subnet manager for services; resolve a host's name or address");
}

/* Queries */

static uint32_t device_index(const struct command *command, const struct cm_route *route)
{
	return (uint32_t)index_of_device(command->node->session->number, route->device);
}

int on_query_route(struct command *command)
{
	struct rdma_ucm_query_route_resp answer;
	struct cm_route route;

	vbi_cm_get_route(command->id, &route);
	route_to_kernel(&answer, &route);
	answer.ibdev_index = device_index(command, &route);
	return respond(command, &answer, sizeof(answer));
}

int on_query(struct command *command)
{
	const uint32_t option = command->in.query.option;
	struct rdma_ucm_query_addr_resp ends;
	struct cm_paths_response paths;
	struct cm_route route;

	vbi_cm_get_route(command->id, &route);
	switch (option) {
	case RDMA_USER_CM_QUERY_ADDR:
		addresses_to_kernel(&ends, &route);
		ends.ibdev_index = device_index(command, &route);
		return respond(command, &ends, sizeof(ends));
	case RDMA_USER_CM_QUERY_GID:
		gids_to_kernel(&ends, &route);
		ends.ibdev_index = device_index(command, &route);
		return respond(command, &ends, sizeof(ends));
	case RDMA_USER_CM_QUERY_PATH:
		paths_to_kernel(&paths, &route);
		return respond(command, &paths, sizeof(paths));
	default:
		return command_fail(ENOSYS, "verbsd does not know query %u; upgrade it", option);
	}
}

int on_init_qp_attr(struct command *command)
{
	const uint32_t state = command->in.init_qp_attr.qp_state;
	struct ib_uverbs_qp_attr answer;
	struct ibv_qp_attr attr;
	int mask, r;

	TRACE(", qp_state=%u", state);
	r = vbi_cm_init_qp_attr(command->id, (enum ibv_qp_state)state, &attr, &mask);
	if (r < 0)
		return r;
	OUTCOME("mask %#x", mask);
	qp_attr_to_kernel(&answer, &attr, mask);
	return respond(command, &answer, sizeof(answer));
}

/* Connections */

static struct cm_parameters take_parameters(const struct command *command,
					    const struct rdma_ucm_conn_param *from,
					    const struct rdma_ucm_ece *ece)
{
	struct cm_parameters parameters;

	parameters_from_kernel(&parameters, from, ece);
	TRACE(", qp_num=%u, private_data_len=%u", from->qp_num, from->private_data_len);
	return parameters;
}

int on_connect(struct command *command)
{
	const struct rdma_ucm_connect *in = &command->in.connect;
	const struct cm_parameters parameters = take_parameters(command, &in->conn_param, &in->ece);

	if (!in->conn_param.valid)
		return command_fail(EINVAL, "the request has no parameters; give it some");
	return vbi_cm_connect(command->id, &parameters);
}

int on_accept(struct command *command)
{
	const struct rdma_ucm_accept *in = &command->in.accept;
	struct cm_parameters parameters;

	if (!in->conn_param.valid)
		return vbi_cm_accept(command->id, NULL);
	parameters = take_parameters(command, &in->conn_param, &in->ece);
	/* Another thread may get the identifier's first event before this one has its answer. */
	vbi_cm_set_tag(command->id, in->uid);
	return vbi_cm_accept(command->id, &parameters);
}

int on_reject(struct command *command)
{
	const struct rdma_ucm_reject *in = &command->in.reject;

	TRACE(", private_data_len=%u", in->private_data_len);
	return vbi_cm_reject(command->id, in->private_data, in->private_data_len, in->reason);
}

int on_notify(struct command *command)
{
	TRACE(", event=%u", command->in.notify.event);
	return vbi_cm_notify(command->id, (enum ibv_event_type)command->in.notify.event);
}

int on_disconnect(struct command *command)
{
	return vbi_cm_disconnect(command->id);
}

/* Multicast */

static int join(struct command *command, const union cm_address *address, uint16_t flags,
		uint64_t tag)
{
	uint32_t group;
	int r;

	trace_address(command, "addr", address);
	if (flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return command_fail(EINVAL, "the flags are %#x; join as a full member, or to send",
				    flags);
	r = vbi_cm_join(command->id, address, flags == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, tag,
			&group);
	if (r < 0)
		return r;
	OUTCOME("membership %u", group);
	return respond_with_number(command, group);
}

int on_join_ip_mcast(struct command *command)
{
	const struct rdma_ucm_join_ip_mcast *in = &command->in.join_ip_mcast;
	union cm_address address;

	return ip_address_from_kernel(&address, &in->addr)
		       ? join(command, &address, RDMA_MC_JOIN_FLAG_FULLMEMBER, in->uid)
		       : fail_address();
}

int on_join_mcast(struct command *command)
{
	const struct rdma_ucm_join_mcast *in = &command->in.join_mcast;
	union cm_address address;

	return address_from_kernel(&address, &in->addr, in->addr_size)
		       ? join(command, &address, in->join_flags, in->uid)
		       : fail_address();
}

int on_leave_mcast(struct command *command)
{
	const uint32_t group = command->in.destroy_id.id;
	uint32_t events;
	int r;

	TRACE("membership=%u", group);
	r = vbi_cm_leave(command->node->channel, group, &events);
	return r < 0 ? r : respond_with_number(command, events);
}

/* Events */

static const char *name_of_event(Vb__CmEventType type)
{
	static const char *const names[] = {
		"ADDR_RESOLVED",     "ADDR_ERROR",	 "ROUTE_RESOLVED", "ROUTE_ERROR",
		"CONNECT_REQUEST",   "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
		"REJECTED",	     "ESTABLISHED",	 "DISCONNECTED",   "DEVICE_REMOVAL",
		"MULTICAST_JOIN",    "MULTICAST_ERROR",	 "ADDR_CHANGE",	   "TIMEWAIT_EXIT",
		"ADDRINFO_RESOLVED", "ADDRINFO_ERROR",	 "USER",	   "INTERNAL",
	};

	return (size_t)type < ARRAY_SIZE(names) ? names[type] : "an unknown event";
}

int on_get_event(struct command *command)
{
	struct vbi_cm_channel *channel = command->node->channel;
	struct rdma_ucm_event_resp answer;
	struct vbi_cm_event event;
	int r;

	TRACE("%p", (void *)channel);
	r = vbi_cm_get_event(channel, &event);
	/* To the program, the session's end is the device's. */
	if (r == -ECONNRESET && vbi_cm_take_farewell(channel, &event))
		report_change(command->verb, r, &command->node->last_error);
	else if (r < 0)
		return r;

	/* The daemon has listed it already. */
	if (*event.reason)
		refuse_in(VOICE_LOCAL, command->verb, event.status < 0 ? -event.status : EPERM,
			  "%s: %s", name_of_event(event.type), event.reason);
	OUTCOME("%s, id %u, status %d", name_of_event(event.type), event.number, event.status);
	event_to_kernel(&answer, &event);
	return respond(command, &answer, sizeof(answer));
}

int on_write_event(struct command *command)
{
	const struct cm_write_event *in = &command->in.write_event;

	TRACE(", %s", name_of_event((Vb__CmEventType)in->event));
	return vbi_cm_post_event(command->id, (Vb__CmEventType)in->event, (int)in->status,
				 in->argument);
}

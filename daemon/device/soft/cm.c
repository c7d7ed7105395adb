/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/cm.h"

#include "base/gid.h"
#include "daemon/device/soft/address.h"
#include "daemon/device/soft/binding.h"
#include "daemon/device/soft/cm_route.h"
#include "daemon/device/soft/connection.h"
#include "daemon/device/soft/injection.h"
#include "daemon/device/soft/membership.h"
#include "daemon/device/soft/soft.h"

#define EVENT(name) VB__CM_EVENT_TYPE__CM_##name

/* Takes the lock until the end of the scope, and declares `id` or returns. */
#define WITH_ID(number)                            \
	SOFT_LOCKED;                               \
	struct soft_id *id = soft_id_find(number); \
	if (!id)                                   \
	return -ENOENT

/* As the kernel asks of most commands. */
static bool has_device(const struct soft_id *id)
{
	return id->route.guid && id->state != SOFT_ID_REMOVED;
}

/* Making and destroying */

static int create_id(_unused_ struct cm *cm, enum cm_port_space space, enum ibv_qp_type type,
		     uint64_t owner, uint32_t *number)
{
	SOFT_LOCKED;
	const struct soft_id *id = soft_id_new(space, type, owner);

	if (!id)
		return -ENOMEM;
	*number = id->number;
	return 0;
}

/* For one that has no requests, port or memberships. */
static void discard(struct soft_id *id)
{
	soft_connection_abort(id);
	soft_id_free(id);
}

static void discard_requests(struct soft_id *listener)
{
	struct soft_id *request;

	list_for_each(request, &listener->requests, in_requests)
		discard(request);
}

static void destroy(struct soft_id *id)
{
	discard_requests(id);
	soft_connection_abort(id);
	soft_memberships_leave_all(id);
	/* Nothing may come for it while the lock is given up. */
	id->state = SOFT_ID_REMOVED;
	soft_binding_release(id);
	soft_id_free(id);
}

static int destroy_id(_unused_ struct cm *cm, uint32_t number)
{
	WITH_ID(number);

	destroy(id);
	return 0;
}

static void close_manager(_unused_ struct cm *cm)
{
	SOFT_LOCKED;

	soft_bindings_release_all();
	while (!list_is_empty(&soft_ids)) {
		struct soft_id *id = container_of(soft_ids.next, struct soft_id, in_ids);

		id->has_binding = false;
		destroy(id);
	}
	soft_ids_close();
}

/* Binding */

/* Binds the identifier to the device that has its source address. */
static int attach(struct soft_id *id)
{
	const union ibv_gid host = cm_address_gid(&id->route.source);
	const char *device = soft_device_for(&host);
	const int r = device ? soft_address_check(soft_guid(device), &host) : -ENODEV;

	if (r == 0)
		soft_route_attach(id, device, soft_gid_index_for(&host));
	return r;
}

static int bind_to(struct soft_id *id, const union cm_address *address)
{
	const union ibv_gid host = cm_address_gid(address);
	int r = 0;

	if (cm_address_size(address) == 0)
		return -EAFNOSUPPORT;
	if (id->state != SOFT_ID_IDLE)
		return -EINVAL;

	id->route.source = *address;
	if (!id->has_family_option)
		id->is_single_family = address->any.sa_family == AF_INET;
	if (address->any.sa_family == AF_IB)
		r = soft_service_complete(id, &id->route.source.ib);
	if (r == 0 && !gid_is_wildcard(host.raw))
		r = attach(id);
	if (r == 0)
		r = soft_binding_set(id, false);

	if (r < 0)
		id->route = (struct cm_route){};
	else
		id->state = SOFT_ID_BOUND;
	return r;
}

static int bind_id(_unused_ struct cm *cm, uint32_t number, const union cm_address *address)
{
	WITH_ID(number);

	return bind_to(id, address);
}

static int listen_id(_unused_ struct cm *cm, uint32_t number, uint32_t backlog)
{
	WITH_ID(number);
	int r = 0;

	if (id->state == SOFT_ID_IDLE)
		r = bind_to(id, &(union cm_address){ .ib.family = AF_INET });
	if (r == 0)
		r = id->state == SOFT_ID_BOUND ? soft_binding_set(id, true) : -EINVAL;
	if (r < 0)
		return r;
	id->backlog = backlog ?: CM_MAX_BACKLOG;
	id->state = SOFT_ID_LISTENING;
	return 0;
}

void soft_cm_retract(uint32_t number)
{
	SOFT_LOCKED;
	struct soft_id *id = soft_id_find(number);

	if (id->state == SOFT_ID_LISTENING) {
		id->state = SOFT_ID_BOUND;
		discard_requests(id);
		(void)soft_binding_set(id, false);
	} else {
		id->state = SOFT_ID_IDLE;
		id->route = (struct cm_route){};
		soft_binding_release(id);
	}
}

static int set_option(_unused_ struct cm *cm, uint32_t number, enum cm_option option, uint8_t value)
{
	WITH_ID(number);

	switch (option) {
	case CM_OPTION_TYPE_OF_SERVICE:
		id->type_of_service = value;
		return 0;
	case CM_OPTION_ACK_TIMEOUT:
		if (id->qp_type != IBV_QPT_RC)
			return -EINVAL;
		id->has_ack_timeout = true;
		id->ack_timeout = value;
		return 0;
	case CM_OPTION_REUSE_ADDRESS:
		if (id->state != SOFT_ID_IDLE && (!value || id->state == SOFT_ID_LISTENING))
			return -EINVAL;
		id->reuses_address = value;
		break;
	case CM_OPTION_FAMILY_ONLY:
		if (id->state != SOFT_ID_IDLE && id->state != SOFT_ID_BOUND)
			return -EINVAL;
		id->has_family_option = true;
		id->is_single_family = value;
		break;
	}
	return id->has_binding && id->state != SOFT_ID_IDLE ? soft_binding_set(id, false) : 0;
}

/* Resolving */

enum soft_claim soft_cm_claim(const union cm_address *address)
{
	const union ibv_gid host = cm_address_gid(address);
	SOFT_LOCKED;
	const char *device = soft_device_for(&host);

	if (!device || soft_address_check(soft_guid(device), &host) < 0)
		return SOFT_CLAIMS_NOT;
	return gid_is_loopback(host.raw) || host.global.interface_id == soft_guid(device)
		       ? SOFT_CLAIMS_ALONE
		       : SOFT_CLAIMS_ALSO;
}

static union ibv_gid loopback_like(const union ibv_gid *address)
{
	union ibv_gid loopback = { .raw = { [15] = 1 } };

	if (gid_is_ipv4(address->raw))
		gid_from_ipv4(loopback.raw, &(uint32_t){ htobe32(INADDR_LOOPBACK) });
	return loopback;
}

/* Returns the status of the event. As with IP, a wildcard destination is this machine. */
static int resolve(struct soft_id *id, const union cm_address *destination)
{
	const union ibv_gid asked = cm_address_gid(destination), loopback = loopback_like(&asked);
	const union ibv_gid host = gid_is_wildcard(asked.raw) ? loopback : asked;
	const bool is_group = gid_is_multicast(host.raw);
	struct cm_route *route = &id->route;
	const char *device = route->guid ? route->device : soft_device_for(&host);
	int r;

	if (!device)
		return -ENODEV;
	r = is_group ? 0 : soft_address_check(soft_guid(device), &host);
	if (r == -EADDRNOTAVAIL || soft_has_fault(VB__FAULT__KIND__PORT_DOWN, soft_guid(device)) ||
	    (route->guid && id->gid_index != soft_gid_index_for(&host)))
		return -ENETUNREACH;
	if (r < 0)
		return r;

	if (!route->guid) {
		soft_address_set_host(&route->source,
				      is_group || gid_is_loopback(host.raw) ? &loopback : &host);
		soft_route_attach(id, device, soft_gid_index_for(&host));
	}
	route->destination = *destination;
	soft_address_set_host(&route->destination, &host);
	route->destination_gid = is_group ? host : route->source_gid;
	id->state = SOFT_ID_ADDRESS_RESOLVED;
	return 0;
}

/* Any port, on no device yet. */
static union cm_address wildcard_like(const union cm_address *destination)
{
	union cm_address wildcard = { .ib.family = destination->any.sa_family };

	if (destination->any.sa_family == AF_INET6)
		wildcard.in6.sin6_scope_id = destination->in6.sin6_scope_id;
	return wildcard;
}

static int resolve_address(_unused_ struct cm *cm, uint32_t number, const union cm_address *source,
			   const union cm_address *destination, _unused_ uint32_t timeout_ms)
{
	const union cm_address wildcard = wildcard_like(destination);
	WITH_ID(number);
	int r = 0;

	if (cm_address_size(destination) == 0)
		return -EINVAL;
	if (id->state == SOFT_ID_IDLE)
		r = bind_to(id, source->any.sa_family == AF_UNSPEC ? &wildcard : source);
	if (r < 0)
		return r;
	/* While the last attempt's event waits, that attempt is not over. */
	if (id->state != SOFT_ID_BOUND || !list_is_empty(&id->events[SOFT_ON_ADDRESS].in_events) ||
	    id->route.source.any.sa_family != destination->any.sa_family)
		return -EINVAL;

	r = resolve(id, destination);
	soft_id_raise(id, SOFT_ON_ADDRESS, r < 0 ? EVENT(ADDR_ERROR) : EVENT(ADDR_RESOLVED), r);
	return 0;
}

static int take_path(struct soft_id *id, const struct ibv_path_record *path)
{
	if (id->state != SOFT_ID_ADDRESS_RESOLVED)
		return -EINVAL;
	id->route.paths[0] = *path;
	id->route.n_paths = 1;
	id->state = SOFT_ID_ROUTE_RESOLVED;
	soft_id_raise(id, SOFT_ON_ROUTE, EVENT(ROUTE_RESOLVED), 0);
	return 0;
}

static int resolve_route(_unused_ struct cm *cm, uint32_t number, uint32_t timeout_ms)
{
	WITH_ID(number);
	const struct ibv_path_record path = soft_route_default_path(id);

	return timeout_ms == 0 ? -EINVAL : take_path(id, &path);
}

static int set_path(_unused_ struct cm *cm, uint32_t number, const struct ibv_path_record *path)
{
	WITH_ID(number);

	return soft_route_suits(id, path) ? take_path(id, path) : -EINVAL;
}

static int query_route(_unused_ struct cm *cm, uint32_t number, struct cm_route *route)
{
	WITH_ID(number);

	*route = id->route;
	return 0;
}

/* A QP's attributes */

static int step_to_init(const struct soft_id *id, struct ibv_qp_attr *attr)
{
	const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	attr->port_num = SOFT_PORT;
	if (soft_id_is_datagram(id)) {
		attr->qkey = id->qkey;
		return mask | IBV_QP_QKEY;
	}
	if (id->state >= SOFT_ID_REQUEST_SENT)
		attr->qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	if (id->responder_resources > 0)
		attr->qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	return mask | IBV_QP_ACCESS_FLAGS;
}

static int step_to_rtr(const struct soft_id *id, struct ibv_qp_attr *attr)
{
	const int mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;

	attr->ah_attr = soft_route_ah_attr(id);
	attr->path_mtu = soft_route_mtu(id);
	attr->dest_qp_num = id->theirs.qp_num;
	attr->rq_psn = id->receive_psn;
	if (id->qp_type != IBV_QPT_RC)
		return mask;
	attr->max_dest_rd_atomic = id->responder_resources;
	return mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int step_to_rts(const struct soft_id *id, struct ibv_qp_attr *attr)
{
	const int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;

	attr->sq_psn = id->send_psn;
	if (id->qp_type != IBV_QPT_RC)
		return mask;
	attr->retry_cnt = id->retry_count;
	attr->rnr_retry = id->rnr_retry_count;
	attr->max_rd_atomic = id->initiator_depth;
	attr->timeout = id->has_ack_timeout ? id->ack_timeout : soft_route_lifetime(id) + 1;
	return mask | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC |
	       IBV_QP_TIMEOUT;
}

static int init_qp_attr(_unused_ struct cm *cm, uint32_t number, struct ibv_qp_attr *attr,
			int *mask)
{
	const enum ibv_qp_state state = attr->qp_state;
	WITH_ID(number);
	const bool knows_peer = id->state > SOFT_ID_REQUEST_SENT;

	if (!has_device(id))
		return -EINVAL;
	*attr = (struct ibv_qp_attr){ .qp_state = state };
	if (soft_id_is_datagram(id))
		id->qkey = soft_id_qkey(id);

	/* Without a connection, the kernel gives the attributes of INIT for any state. */
	if (soft_id_is_datagram(id) || id->state < SOFT_ID_REQUEST_SENT ||
	    (id->state <= SOFT_ID_ESTABLISHED && state == IBV_QPS_INIT))
		*mask = step_to_init(id, attr);
	else if (knows_peer && id->state <= SOFT_ID_ESTABLISHED && state == IBV_QPS_RTR)
		*mask = step_to_rtr(id, attr);
	else if (knows_peer && id->state <= SOFT_ID_ESTABLISHED && state == IBV_QPS_RTS)
		*mask = step_to_rts(id, attr);
	else
		return -EINVAL;
	return 0;
}

/* Connections */

static int connect_id(_unused_ struct cm *cm, uint32_t number,
		      const struct cm_parameters *parameters)
{
	WITH_ID(number);

	return soft_connection_connect(id, parameters);
}

static int accept_id(_unused_ struct cm *cm, uint32_t number,
		     const struct cm_parameters *parameters, uint64_t owner)
{
	WITH_ID(number);

	return soft_connection_accept(id, parameters, owner);
}

static int reject_id(_unused_ struct cm *cm, uint32_t number, enum cm_reject_reason reason,
		     const uint8_t *private_data, uint8_t private_data_len)
{
	WITH_ID(number);

	return soft_connection_reject(id, reason, private_data, private_data_len);
}

static int disconnect_id(_unused_ struct cm *cm, uint32_t number)
{
	WITH_ID(number);

	return has_device(id) ? soft_connection_disconnect(id) : -EINVAL;
}

static int notify_id(_unused_ struct cm *cm, uint32_t number, enum ibv_event_type event)
{
	WITH_ID(number);

	return soft_connection_notify(id, event);
}

static int join_group(_unused_ struct cm *cm, uint32_t number, const union cm_address *address,
		      _unused_ bool send_only, uint64_t owner, uint32_t *group)
{
	WITH_ID(number);

	return has_device(id) ? soft_membership_join(id, address, owner, group) : -EINVAL;
}

static int leave_group(_unused_ struct cm *cm, uint32_t group)
{
	SOFT_LOCKED;

	return soft_membership_leave(group);
}

/* Events */

static void add_rejection(const struct soft_id *id, struct cm_event *event, uint8_t length)
{
	event->parameters.private_data_len = length;
	memcpy(event->parameters.private_data, id->rejection, length);
}

static int take_event(_unused_ struct cm *cm, struct cm_event *event)
{
	SOFT_LOCKED;
	const struct soft_id_event *taken = soft_id_event_take();
	struct soft_id *id;

	if (!taken)
		return -EAGAIN;
	id = taken->id;
	*event = (struct cm_event){ .type = taken->type,
				    .status = taken->status,
				    .owner = id->owner };
	if (taken == &id->events[SOFT_ON_OFFER])
		event->parameters = id->theirs;

	if (event->type == EVENT(CONNECT_REQUEST)) {
		event->owner = id->listener->owner;
		event->id = id->number;
		soft_id_leave_listener(id);
	} else if (event->type == EVENT(ESTABLISHED) && soft_id_is_datagram(id)) {
		event->ah_attr = soft_route_ah_attr(id);
	} else if (event->type == EVENT(REJECTED)) {
		add_rejection(id, event, SOFT_CM_REJECT_BYTES);
	} else if (event->type == EVENT(UNREACHABLE) && event->status > 0) {
		add_rejection(id, event, SOFT_CM_UD_RESPONSE_BYTES);
	} else if (event->type == EVENT(MULTICAST_JOIN)) {
		soft_membership_describe(taken, event);
	}
	return 0;
}

static void remove_device(struct soft_id *id)
{
	if (id->listener) {
		discard(id);
		return;
	}
	soft_connection_abort(id);
	id->state = SOFT_ID_REMOVED;
	soft_id_raise(id, SOFT_ON_REMOVAL, EVENT(DEVICE_REMOVAL), 0);
}

void soft_cm_take_faults(void)
{
	struct soft_id *id;

	soft_lines_release();
	if (!soft_is_faulty)
		return;
	list_for_each(id, &soft_ids, in_ids) {
		if (has_device(id) && soft_has_fault(VB__FAULT__KIND__VANISH, id->route.guid))
			remove_device(id);
		else if (soft_has_fault(VB__FAULT__KIND__PEER_VANISH, id->route.guid))
			soft_connection_sever(id);
	}
}

int soft_cm_open(const Vb__Link__Policy *policy, struct cm **cm)
{
	static const struct cm_ops ops = {
		.close = close_manager,
		.take_event = take_event,
		.create_id = create_id,
		.destroy_id = destroy_id,
		.query_route = query_route,
		.init_qp_attr = init_qp_attr,
		.set_option = set_option,
		.set_path = set_path,
		.bind = bind_id,
		.resolve_address = resolve_address,
		.resolve_route = resolve_route,
		.listen = listen_id,
		.connect = connect_id,
		.accept = accept_id,
		.reject = reject_id,
		.disconnect = disconnect_id,
		.notify = notify_id,
		.join = join_group,
		.leave = leave_group,
	};
	static struct cm manager = { .ops = &ops };
	SOFT_LOCKED;
	const int fd = soft_ids_open();

	if (fd < 0)
		return fd;
	soft_routes_start(policy);
	manager.fd = fd;
	*cm = &manager;
	return 0;
}

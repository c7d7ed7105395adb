/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/screen.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "daemon/worker/policy/firewall.h"
#include "daemon/worker/policy/ports.h"
#include "daemon/worker/verbs/catalog.h"
#include "daemon/worker/verbs/port.h"

#define SERVICE_LEVEL_BITS 0xf

static bool sees_all_gids(const struct policy *policy)
{
	return policy->view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL &&
	       policy->granted->view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL;
}

/* Most tenants see whole devices. The manager's numbers are then theirs, and no device is asked. */
static bool sees_all_of(const struct policy *policy, const char *device)
{
	return sees_all_gids(policy) && !view_picks_ports(policy->view, device) &&
	       !view_picks_ports(policy->granted->view, device);
}

/* It must not name what is hidden. */
static int refuse_hidden(const struct policy *policy, const char *key)
{
	return refuse_by_key(
		key, ENODEV,
		"the address is on no device, port and GID of tenant %s; use one that \"verbsctl devices\" shows, or ask the operator",
		policy->tenant);
}

static int show_port(const struct context *context, uint8_t *port)
{
	const uint8_t shown = port_map_shown(&context->ports, *port);

	if (shown == 0)
		return refuse_hidden(policy_of(context), "devices");
	*port = shown;
	return port_check_granted(context, shown);
}

static int check_source_gid(const struct context *context, uint8_t port, const union ibv_gid *gid)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct withdrawn_gids withdrawn;
	const int count = port_read_gids(context, port, &gids, &withdrawn);

	for (int i = 0; i < count; i++)
		if (!withdrawn.of[gids[i].gid_index] &&
		    memcmp(&gids[i].gid, gid, sizeof(*gid)) == 0)
			return 0;
	return count < 0 ? count : refuse_hidden(policy_of(context), "gid");
}

/* An iWARP port's one GID is its MAC address. So only the prefixes of `gid` mean anything there. */
static bool has_address(const Vb__Link__View *view, const union cm_address *address)
{
	const union ibv_gid gid = cm_address_gid(address);

	return view->n_gid_prefixes == 0 ||
	       prefixes_contain(view->gid_prefixes, view->n_gid_prefixes, &gid);
}

static int check_source(const struct context *context, const struct cm_route *route)
{
	const struct policy *policy = policy_of(context);
	uint8_t port = route->port;
	const int r = show_port(context, &port);

	if (r < 0 || sees_all_gids(policy))
		return r;
	if (!device_is_iwarp(&context->device))
		return check_source_gid(context, port,
					route->n_paths > 0 ? &route->paths[0].sgid
							   : &route->source_gid);
	return has_address(policy->view, &route->source) &&
			       has_address(policy->granted->view, &route->source)
		       ? 0
		       : refuse_hidden(policy, "gid");
}

/* A request's addresses are what its sender claims, and its paths are where packets would go. */
static int check_peers(const struct context *context, const struct cm_route *route,
		       enum direction direction)
{
	__auto_type check = direction == INBOUND ? firewall_check_caller : firewall_check_peer;
	const struct policy *policy = policy_of(context);
	const union ibv_gid peer = device_is_iwarp(&context->device)
					   ? cm_address_gid(&route->destination)
					   : route->destination_gid;
	int r;

	if (route->destination.any.sa_family == AF_UNSPEC)
		return 0;
	r = check(policy, &peer);
	for (size_t i = 0; r >= 0 && i < route->n_paths; i++)
		r = check(policy, &route->paths[i].dgid);
	return r;
}

/* On RoCE, the kernel leaves a part of a MAC address in the place of a path's LID. */
static int check_lids(const struct context *context, const struct cm_route *route)
{
	struct ibv_port_attr port;
	int r;

	if (route->n_paths == 0)
		return 0;
	r = ibv_query_port(context->device.verbs, route->port, &port);
	if (r != 0)
		return context_refuse(context, r, "query a port");
	if (port.link_layer != IBV_LINK_LAYER_INFINIBAND)
		return 0;
	for (size_t i = 0; r >= 0 && i < route->n_paths; i++)
		r = firewall_check_lid(policy_of(context), be16toh(route->paths[i].dlid));
	return r;
}

static int check_ends(struct session *session, const struct cm_route *route,
		      enum direction direction)
{
	_cleanup_(catalog_give_back) struct borrowed device = {};
	const struct policy *policy = &session->policy;
	const bool reaches_all = policy->reach->n_peers == 0 && policy->reach->n_lids == 0;
	int r;

	if (!policy_grants_device(policy, route->device))
		return refuse_hidden(policy, "devices");
	if (sees_all_of(policy, route->device) && reaches_all)
		return 0;

	r = catalog_borrow(session, route->device, &device);
	if (r >= 0)
		r = check_source(device.context, route);
	if (r < 0 || reaches_all)
		return r;
	r = check_peers(device.context, route, direction);
	return r < 0 ? r : check_lids(device.context, route);
}

/* The manager's own messages take the path too, before any QP does. */
static int check_path(const struct policy *policy, const struct ibv_path_record *record)
{
	const struct ibv_ah_attr path = {
		.grh = { .dgid = record->dgid, .traffic_class = record->tclass },
		.sl = be16toh(record->qosclass_sl) & SERVICE_LEVEL_BITS,
		.is_global = true,
	};
	const int r = firewall_check_partition(policy, be16toh(record->pkey));

	return r < 0 ? r : firewall_check_path(policy, &path, "route");
}

int screen_route(struct session *session, const struct cm_route *route, enum direction direction)
{
	int r = route->device[0] ? check_ends(session, route, direction) : 0;

	/* Only an address on InfiniBand has a P_Key before it has a path. */
	if (r >= 0 && route->pkey != 0)
		r = firewall_check_partition(&session->policy, route->pkey);
	for (size_t i = 0; r >= 0 && i < route->n_paths; i++)
		r = check_path(&session->policy, &route->paths[i]);
	return r;
}

int screen_destination(const struct policy *policy, const union cm_address *destination)
{
	const union ibv_gid peer = cm_address_gid(destination);

	/* With `lids` the way may be over InfiniBand, where only resolving gives the GID. */
	if (policy->reach->n_lids > 0 || destination->any.sa_family == AF_IB ||
	    ports_is_wildcard(&peer) || gid_is_multicast(peer.raw))
		return 0;
	return firewall_check_peer(policy, &peer);
}

int screen_query_route(struct session *session, uint32_t number, enum direction direction,
		       struct cm_route *route)
{
	struct cm *cm = session->cm.manager;
	const int r = cm->ops->query_route(cm, number, route);

	if (r == -ENODEV)
		return refuse_hidden(&session->policy, "devices");
	if (r < 0)
		return refuse(
			-r,
			"the connection manager cannot say where an identifier is: %s; if its device has gone, destroy it",
			strerror(-r));
	return screen_route(session, route, direction);
}

static int common_bits(const union ibv_gid *a, const union ibv_gid *b)
{
	for (int i = 0; i < (int)sizeof(a->raw); i++)
		if (a->raw[i] != b->raw[i])
			return 8 * i + __builtin_clz((uint32_t)(a->raw[i] ^ b->raw[i]) << 24);
	return 8 * sizeof(a->raw);
}

struct choice {
	union ibv_gid destination;
	/* The network interface of a link-local destination, or else 0. */
	uint32_t interface;
	struct ibv_gid_entry source;
	/* -1 while there is no source. */
	int common_bits;
};

/* A soft device is on no interface, and its own GID is all that it has of the link. */
static bool is_on_link(const struct ibv_gid_entry *gid, const struct choice *choice)
{
	if (choice->interface == 0)
		return true;
	return gid->ndev_ifindex != 0 ? gid->ndev_ifindex == choice->interface : memcmp(&gid->gid, &choice->destination, sizeof(gid->gid)) == 0;
}

static int consider_port(const struct context *context, uint8_t port, struct choice *choice)
{
	const uint8_t *wanted = choice->destination.raw;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct withdrawn_gids withdrawn;
	const int count = port_read_gids(context, port, &gids, &withdrawn);

	for (int i = 0; i < count; i++) {
		const int bits = common_bits(&gids[i].gid, &choice->destination);

		if (gids[i].gid_type == IBV_GID_TYPE_IB || withdrawn.of[gids[i].gid_index] ||
		    gid_is_ipv4(gids[i].gid.raw) != gid_is_ipv4(wanted) ||
		    gid_is_link_local(gids[i].gid.raw) != gid_is_link_local(wanted) ||
		    !is_on_link(&gids[i], choice) || bits <= choice->common_bits)
			continue;
		choice->source = gids[i];
		choice->common_bits = bits;
	}
	return MIN(count, 0);
}

static int consider_device(struct session *session, const char *name, struct choice *choice)
{
	_cleanup_(catalog_give_back) struct borrowed device = {};
	int r = catalog_borrow(session, name, &device);

	for (uint32_t i = 0; r >= 0 && i < device.context->ports.count; i++)
		if (!device.context->ports.is_withdrawn[i])
			r = consider_port(device.context, (uint8_t)(i + 1), choice);
	return r;
}

/*
 * With `source_ports` the worker binds the identifier before it resolves. The kernel then heeds the
 * interface of a link-local source, and no longer that of the destination.
 */
static bool needs_source(const struct policy *policy, const struct choice *choice)
{
	return !sees_all_gids(policy) ||
	       (choice->interface != 0 && policy->reach->n_source_ports > 0);
}

int screen_choose_source(struct session *session, const union cm_address *destination,
			 union cm_address *source)
{
	struct choice choice = { cm_address_gid(destination), .common_bits = -1 };
	_cleanup_(freep) struct device_identity *devices = NULL;
	const sa_family_t family = destination->any.sa_family;
	int r, count;

	if (family == AF_INET6 && gid_is_link_local(choice.destination.raw))
		choice.interface = destination->in6.sin6_scope_id;
	if (family == AF_IB || family != source->any.sa_family ||
	    !needs_source(&session->policy, &choice))
		return 0;
	r = count = catalog_list(session, &devices);
	for (int i = 0; r >= 0 && i < count; i++)
		r = consider_device(session, devices[i].name, &choice);
	/* With no source, the host's choice is screened as any other. */
	if (r < 0 || choice.common_bits < 0)
		return MIN(r, 0);

	if (family == AF_INET) {
		memcpy(&source->in.sin_addr, choice.source.gid.raw + GID_IPV4_OFFSET,
		       sizeof(source->in.sin_addr));
	} else {
		memcpy(&source->in6.sin6_addr, choice.source.gid.raw,
		       sizeof(source->in6.sin6_addr));
		source->in6.sin6_scope_id =
			gid_is_link_local(choice.source.gid.raw) ? choice.source.ndev_ifindex : 0;
	}
	return 0;
}

static int show_own_port(struct session *session, const char *name, uint8_t *port)
{
	_cleanup_(catalog_give_back) struct borrowed device = {};
	int r;

	if (!view_picks_ports(session->policy.view, name))
		return 0;
	r = catalog_borrow(session, name, &device);
	return r < 0 ? r : show_port(device.context, port);
}

int screen_show_route(struct session *session, struct call *call, const struct cm_route *route,
		      Vb__CmRoute **answer)
{
	struct cm_route *shown = call_alloc(call, sizeof(*shown));
	struct wire_cm_route *wire = call_alloc(call, sizeof(*wire));
	int r;

	*shown = *route;
	r = route->device[0] ? show_own_port(session, route->device, &shown->port) : 0;
	if (r < 0)
		return r;
	cm_route_to_wire(wire, shown);
	*answer = &wire->route;
	return 0;
}

static int show_gid_index(const struct context *context, struct ibv_ah_attr *path)
{
	const Vb__Link__View *view = policy_of(context)->view;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const int count = port_read_gids(context, path->port_num, &gids, NULL);

	for (int i = 0; i < count; i++) {
		if (gids[i].gid_index == path->grh.sgid_index) {
			path->grh.sgid_index = (uint8_t)view_gid_index(view, gids, i);
			return 0;
		}
	}
	return count < 0 ? count : refuse_hidden(policy_of(context), "gid");
}

int screen_show_path(struct session *session, const struct cm_route *route,
		     struct ibv_ah_attr *path)
{
	_cleanup_(catalog_give_back) struct borrowed device = {};
	int r;

	if (sees_all_of(&session->policy, route->device))
		return 0;
	r = catalog_borrow(session, route->device, &device);
	if (r >= 0)
		r = show_port(device.context, &path->port_num);
	return r < 0 || !path->is_global ? r : show_gid_index(device.context, path);
}

int screen_show_qp_attr(struct session *session, const struct cm_route *route,
			struct ibv_qp_attr *attr, int mask)
{
	int r = mask & IBV_QP_PORT ? show_own_port(session, route->device, &attr->port_num) : 0;

	if (r >= 0 && mask & IBV_QP_AV)
		r = screen_show_path(session, route, &attr->ah_attr);
	if (r >= 0 && mask & IBV_QP_ALT_PATH) {
		r = screen_show_path(session, route, &attr->alt_ah_attr);
		attr->alt_port_num = attr->alt_ah_attr.port_num;
	}
	return r;
}

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/path.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/device/gid.h"
#include "daemon/worker/policy/firewall.h"
#include "daemon/worker/verbs/port.h"

#define MAX_SERVICE_LEVEL 15
#define FLOW_LABEL_BITS 0xfffff

static int admit_route(const struct context *context, struct ibv_ah_attr *path, const char *field)
{
	static const union ibv_gid no_gid;
	const Vb__Link__View *view = policy_of(context)->view;
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	struct withdrawn_gids withdrawn;
	const int count = port_read_gids(context, path->port_num, &gids, &withdrawn);
	uint32_t best;

	if (count <= 0)
		return count < 0 ? count : port_refuse_no_gid(context, path->port_num);
	best = view_gid_index(view, gids, (int)(gid_table_best(gids, count) - gids));

	if (!path->is_global)
		return refuse(
			EINVAL,
			"%s.is_global is 0, and %s is RoCE; set it to 1, with grh.sgid_index %u and the peer's GID in grh.dgid",
			field, context_name(context), best);
	if (memcmp(path->grh.dgid.raw, no_gid.raw, sizeof(no_gid.raw)) == 0)
		return refuse(EINVAL, "%s.grh.dgid is all zeroes; set it to the peer's GID", field);
	/* UCX sets every bit. A provider might let the upper ones into the traffic class. */
	path->grh.flow_label &= FLOW_LABEL_BITS;

	for (int i = 0; i < count; i++) {
		if (view_gid_index(view, gids, i) == path->grh.sgid_index) {
			path->grh.sgid_index = (uint8_t)gids[i].gid_index;
			return port_check_gid(context, &withdrawn, path);
		}
	}
	return refuse_by_key(view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL ? NULL : "gid", EINVAL,
			     "%s.grh.sgid_index is %u, where port %u of %s has no GID; %u works",
			     field, path->grh.sgid_index, path->port_num, context_name(context),
			     best);
}

int path_admit_on_port(const struct context *context, const struct ibv_port_attr *port,
		       struct ibv_ah_attr *path, const char *field)
{
	int r = port_check_granted(context, path->port_num);

	if (r < 0)
		return r;
	if (path->sl > MAX_SERVICE_LEVEL)
		return refuse(EINVAL, "%s.sl is %u; it goes up to %d", field, path->sl,
			      MAX_SERVICE_LEVEL);

	if (path->is_global || port->link_layer == IBV_LINK_LAYER_ETHERNET)
		r = admit_route(context, path, field);
	else
		path->grh = (struct ibv_global_route){};
	if (port->link_layer != IBV_LINK_LAYER_INFINIBAND)
		path->dlid = 0;
	else if (r >= 0 && path->dlid == 0)
		r = firewall_check_lid(policy_of(context), 0);
	if (r < 0)
		return r;

	path->port_num = port_own(context, path->port_num);
	return firewall_check_path(policy_of(context), path, field);
}

int path_admit(const struct context *context, struct ibv_ah_attr *path, const char *field)
{
	struct ibv_port_attr port;
	int r;

	if (path->port_num == 0)
		return refuse(EINVAL, "%s.port_num is 0; the first port is 1", field);
	r = port_query(context, path->port_num, &port);
	return r < 0 ? r : path_admit_on_port(context, &port, path, field);
}

void path_show(const struct context *context, struct ibv_ah_attr *path)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const uint8_t own_index = path->grh.sgid_index;
	int count;

	path->port_num = port_map_shown(&context->ports, path->port_num);
	if (policy_of(context)->view->gids == VB__LINK__VIEW__GIDS__GIDS_ALL)
		return;

	path->grh.sgid_index = 0;
	count = path->is_global && path->port_num
			? port_read_gids(context, path->port_num, &gids, NULL)
			: 0;
	for (int i = 0; i < count; i++)
		if (gids[i].gid_index == own_index)
			path->grh.sgid_index = (uint8_t)i;
}

int path_refuse(const struct context *context, int error, const struct ibv_ah_attr *path,
		const char *what)
{
	char gid[INET6_ADDRSTRLEN] = "";

	error = abs(error);
	if (error != ENETUNREACH && error != EHOSTUNREACH && error != ETIMEDOUT && error != ENODATA)
		return context_refuse(context, error, what);

	inet_ntop(AF_INET6, path->grh.dgid.raw, gid, sizeof(gid));
	return refuse(
		error,
		"%s cannot reach %s: %s; check the peer's address, and the route to it from grh.sgid_index",
		context_name(context), gid, strerror(error));
}

void path_describe(const struct ibv_ah_attr *path, struct description *description)
{
	SET(&description->info, port, path->port_num);
	if (path->dlid)
		SET(&description->info, peer_lid, path->dlid);
	if (path->is_global) {
		description->peer_gid = path->grh.dgid;
		SET(&description->info, peer_gid,
		    ((ProtobufCBinaryData){ sizeof(description->peer_gid),
					    description->peer_gid.raw }));
	}
}

/* SPDX-License-Identifier: MIT */
#include "lib/verbs/port.h"

#include <endian.h>

#include "lib/core/session.h"
#include "lib/core/sized.h"
#include "proto/convert.h"

struct port {
	uint8_t number;
	union port_attr attr;
	/* Or -1. */
	int best_gid_index;
	/* Values that the tenant may use. */
	uint8_t service_level, traffic_class;
	uint16_t pkey_index;
	size_t n_gids;
	struct ibv_gid_entry gids[MAX_GIDS_PER_PORT];
};

static int port_fetch_any(struct vb_context *context, uint32_t number, struct port *port)
{
	Vb__QueryPort query = VB__QUERY_PORT__INIT;
	CALL(.request = REQUEST(QUERY_PORT, query_port, &query), .answer = VB__REPLY__BODY_PORT);
	const Vb__Port *answer;
	int r;

	query.context = context->object.handle;
	query.port = number;
	r = session_call(context->object.session, &call);
	if (r < 0)
		return r;

	answer = call.reply->port;
	port->number = (uint8_t)answer->port;
	port_attr_from_wire(&port->attr, answer->attr);
	port->best_gid_index = answer->has_best_gid_index ? (int)answer->best_gid_index : -1;
	port->service_level = (uint8_t)answer->service_level;
	port->traffic_class = (uint8_t)answer->traffic_class;
	port->pkey_index = (uint16_t)answer->pkey_index;
	port->n_gids = MIN(answer->n_gids, ARRAY_SIZE(port->gids));
	for (size_t i = 0; i < port->n_gids; i++)
		gid_entry_from_wire(&port->gids[i], answer->gids[i]);
	return 0;
}

static int port_fetch(struct vb_context *context, uint8_t number, struct port *port)
{
	if (number == 0)
		return fail(EINVAL, "there is no port 0; %s has ports 1 to %u",
			    context->device.name, context->attr.phys_port_cnt);
	return port_fetch_any(context, number, port);
}

static const struct ibv_gid_entry *port_gid(const struct port *port, uint32_t index)
{
	for (size_t i = 0; i < port->n_gids; i++)
		if (port->gids[i].gid_index == index)
			return &port->gids[i];
	return NULL;
}

static int fail_no_gid(const struct vb_context *context, const struct port *port)
{
	return fail(
		ENODATA,
		"port %u of %s shows no GID; bring its link up and give it an address, or ask the operator to check the tenant's gid",
		port->number, context->device.name);
}

int vb_query_port(struct vb_context *context, uint8_t number, struct ibv_port_attr *attr,
		  size_t size)
{
	struct port port;
	const int r = port_fetch(context, number, &port);

	return r < 0 ? r : sized_copy(attr, size, &port.attr, sizeof(port.attr));
}

int vb_query_gid_ex(struct vb_context *context, uint8_t number, uint32_t index,
		    struct ibv_gid_entry *out, size_t size)
{
	const struct ibv_gid_entry *entry;
	struct port port;
	const int r = port_fetch(context, number, &port);

	if (r < 0)
		return r;
	if (index >= (uint32_t)port.attr.verbs.gid_tbl_len)
		return fail(EINVAL, "there is no GID index %u; port %u of %s has 0 to %d", index,
			    number, context->device.name, port.attr.verbs.gid_tbl_len - 1);

	entry = port_gid(&port, index);
	if (!entry)
		return fail(
			ENODATA,
			"GID index %u on port %u of %s is empty; vb_query_best_gid() finds one in use",
			index, number, context->device.name);
	return sized_copy(out, size, entry, sizeof(*entry));
}

int vb_query_gid(struct vb_context *context, uint8_t port, uint32_t index, union ibv_gid *gid)
{
	struct ibv_gid_entry entry = {};
	const int r = vb_query_gid_ex(context, port, index, &entry, sizeof(entry));

	if (r < 0 && r != -ENODATA)
		return r;
	*gid = entry.gid;
	return 0;
}

int vb_query_gid_table(struct vb_context *context, struct ibv_gid_entry *entries,
		       size_t max_entries, size_t entry_size)
{
	size_t count = 0;

	for (unsigned int number = 1; number <= context->attr.phys_port_cnt; number++) {
		struct port port;
		int r = port_fetch(context, (uint8_t)number, &port);

		if (r < 0)
			return r;
		if (port.n_gids > max_entries - count)
			return fail(EINVAL, "%s has more than %zu GIDs; pass a larger array",
				    context->device.name, max_entries);

		for (size_t i = 0; i < port.n_gids; i++, count++) {
			r = sized_copy((char *)entries + count * entry_size, entry_size,
				       &port.gids[i], sizeof(port.gids[i]));
			if (r < 0)
				return r;
		}
	}
	return (int)count;
}

int vb_query_best_gid(struct vb_context *context, uint8_t number)
{
	struct port port;
	const int r = port_fetch(context, number, &port);

	if (r < 0)
		return r;
	return port.best_gid_index >= 0 ? port.best_gid_index : fail_no_gid(context, &port);
}

int vb_query_pkey(struct vb_context *context, uint8_t port, uint32_t index, __be16 *pkey)
{
	Vb__QueryPkey query = VB__QUERY_PKEY__INIT;
	CALL(.request = REQUEST(QUERY_PKEY, query_pkey, &query), .answer = VB__REPLY__BODY_VALUE);
	int r;

	query.context = context->object.handle;
	query.port = port;
	query.index = index;
	r = session_call(context->object.session, &call);
	if (r < 0)
		return r;
	*pkey = htobe16((uint16_t)call.reply->value);
	return 0;
}

static struct route route_from(const struct port *port, const struct ibv_gid_entry *entry)
{
	return (struct route){
		.port = port->number,
		.gid_index = (uint8_t)entry->gid_index,
		.link_layer = port->attr.verbs.link_layer,
		.mtu = (uint8_t)port->attr.verbs.active_mtu,
		/* EFA is neither InfiniBand nor Ethernet, and routes by GID. */
		.needs_grh = port->attr.verbs.link_layer != IBV_LINK_LAYER_INFINIBAND ||
			     (port->attr.verbs.flags & IBV_QPF_GRH_REQUIRED),
		.service_level = port->service_level,
		.traffic_class = port->traffic_class,
		.pkey_index = port->pkey_index,
		.lid = port->attr.verbs.lid,
		.gid = entry->gid,
	};
}

int port_find_route(struct vb_context *context, uint32_t number, struct route *route)
{
	const struct ibv_gid_entry *entry;
	struct port port;
	const int r = port_fetch_any(context, number, &port);

	if (r < 0)
		return r;
	entry = port_gid(&port, (uint32_t)port.best_gid_index);
	if (!entry)
		return fail_no_gid(context, &port);
	*route = route_from(&port, entry);
	return 0;
}

int port_find_route_from(struct vb_context *context, uint8_t number, const union ibv_gid *gid,
			 struct route *route)
{
	const struct ibv_gid_entry *found = NULL;
	struct port port;
	const int r = port_fetch(context, number, &port);

	if (r < 0)
		return r;
	for (const struct ibv_gid_entry *entry = port.gids; entry < port.gids + port.n_gids;
	     entry++)
		if (memcmp(entry->gid.raw, gid->raw, sizeof(gid->raw)) == 0 &&
		    (!found || entry->gid_type == IBV_GID_TYPE_ROCE_V2))
			found = entry;

	if (!found)
		return fail(
			ENODATA,
			"the message was not addressed to a GID of port %u of %s; pass the port and the first 40 bytes of its receive",
			number, context->device.name);
	*route = route_from(&port, found);
	return 0;
}

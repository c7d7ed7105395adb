/* SPDX-License-Identifier: MIT */
#include "proto/cm.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

static_assert(sizeof(struct cm_ib_address) == 48, "it is the kernel's struct sockaddr_ib");
static_assert(sizeof(struct ibv_path_record) == 64, "it is InfiniBand's PathRecord");

/* clang-format off */
#define PARAMETER_FIELDS \
	F(qp_num) F(qkey) F(responder_resources) F(initiator_depth) F(flow_control) F(retry_count) \
	F(rnr_retry_count) F(srq) F(ece_vendor_id) F(ece_options)
/* clang-format on */

#define PUT(message, field, value) ((message)->has_##field = ((message)->field = (value)) != 0)
#define BYTES_OF(object) ((ProtobufCBinaryData){ sizeof(object), (uint8_t *)&(object) })

uint16_t cm_address_port(const union cm_address *address)
{
	switch (address->any.sa_family) {
	case AF_INET:
		return be16toh(address->in.sin_port);
	case AF_INET6:
		return be16toh(address->in6.sin6_port);
	case AF_IB:
		return (uint16_t)be64toh(address->ib.service_id & address->ib.service_id_mask);
	default:
		return 0;
	}
}

union ibv_gid cm_address_gid(const union cm_address *address)
{
	union ibv_gid gid = {};

	if (address->any.sa_family == AF_INET) {
		gid.raw[10] = gid.raw[11] = 0xff;
		memcpy(&gid.raw[12], &address->in.sin_addr, sizeof(address->in.sin_addr));
	} else if (address->any.sa_family == AF_INET6) {
		memcpy(gid.raw, &address->in6.sin6_addr, sizeof(gid.raw));
	} else if (address->any.sa_family == AF_IB) {
		gid = address->ib.gid;
	}
	return gid;
}

bool cm_address_is_wildcard(const union cm_address *address)
{
	const union ibv_gid gid = cm_address_gid(address);

	if (address->any.sa_family == AF_INET)
		return address->in.sin_addr.s_addr == 0;
	return gid.global.subnet_prefix == 0 && gid.global.interface_id == 0;
}

Vb__CmAddress *cm_address_to_wire(Vb__CmAddress *to, const union cm_address *from)
{
	vb__cm_address__init(to);
	to->family = from->any.sa_family;
	switch (from->any.sa_family) {
	case AF_INET:
		to->address = BYTES_OF(from->in.sin_addr);
		PUT(to, port, be16toh(from->in.sin_port));
		return to;
	case AF_INET6:
		to->address = BYTES_OF(from->in6.sin6_addr);
		PUT(to, port, be16toh(from->in6.sin6_port));
		PUT(to, flow_info, be32toh(from->in6.sin6_flowinfo));
		PUT(to, scope_id, from->in6.sin6_scope_id);
		return to;
	case AF_IB:
		to->address = BYTES_OF(from->ib.gid);
		PUT(to, flow_info, be32toh(from->ib.flow_info));
		PUT(to, scope_id, from->ib.scope_id);
		PUT(to, pkey, be16toh(from->ib.pkey));
		PUT(to, service_id, be64toh(from->ib.service_id));
		PUT(to, service_id_mask, be64toh(from->ib.service_id_mask));
		return to;
	default:
		return NULL;
	}
}

void cm_route_to_wire(struct wire_cm_route *to, const struct cm_route *from)
{
	Vb__CmRoute *route = &to->route;

	vb__cm_route__init(route);
	route->source = cm_address_to_wire(&to->source, &from->source);
	route->destination = cm_address_to_wire(&to->destination, &from->destination);
	if (!from->device[0])
		return;

	route->device = (char *)from->device;
	PUT(route, guid, be64toh(from->guid));
	PUT(route, port, from->port);
	PUT(route, pkey, from->pkey);
	route->has_source_gid = route->has_destination_gid = true;
	route->source_gid = BYTES_OF(from->source_gid);
	route->destination_gid = BYTES_OF(from->destination_gid);
	route->paths = to->paths;
	route->n_paths = from->n_paths;
	for (size_t i = 0; i < from->n_paths; i++)
		to->paths[i] = BYTES_OF(from->paths[i]);
}

void cm_parameters_to_wire(Vb__CmParameters *to, const struct cm_parameters *from)
{
	vb__cm_parameters__init(to);
#define F(name) PUT(to, name, from->name);
	PARAMETER_FIELDS
#undef F
	to->has_private_data = from->private_data_len > 0;
	to->private_data =
		(ProtobufCBinaryData){ from->private_data_len, (uint8_t *)from->private_data };
}

static bool take_bytes(void *to, size_t size, const ProtobufCBinaryData *from)
{
	if (from->len == size)
		memcpy(to, from->data, size);
	return from->len == size;
}

bool cm_address_from_wire(union cm_address *to, const Vb__CmAddress *from)
{
	memset(to, 0, sizeof(*to));
	if (!from)
		return true;
	if (from->port > UINT16_MAX || from->pkey > UINT16_MAX)
		return false;

	to->any.sa_family = (sa_family_t)from->family;
	switch (from->family) {
	case AF_INET:
		to->in.sin_port = htobe16((uint16_t)from->port);
		return take_bytes(&to->in.sin_addr, sizeof(to->in.sin_addr), &from->address);
	case AF_INET6:
		to->in6.sin6_port = htobe16((uint16_t)from->port);
		to->in6.sin6_flowinfo = htobe32(from->flow_info);
		to->in6.sin6_scope_id = (uint32_t)from->scope_id;
		return from->scope_id <= UINT32_MAX &&
		       take_bytes(&to->in6.sin6_addr, sizeof(to->in6.sin6_addr), &from->address);
	case AF_IB:
		to->ib.pkey = htobe16((uint16_t)from->pkey);
		to->ib.flow_info = htobe32(from->flow_info);
		to->ib.service_id = htobe64(from->service_id);
		to->ib.service_id_mask = htobe64(from->service_id_mask);
		to->ib.scope_id = from->scope_id;
		return take_bytes(&to->ib.gid, sizeof(to->ib.gid), &from->address);
	default:
		return false;
	}
}

bool cm_route_from_wire(struct cm_route *to, const Vb__CmRoute *from)
{
	memset(to, 0, sizeof(*to));
	if (!from)
		return true;
	if (!cm_address_from_wire(&to->source, from->source) ||
	    !cm_address_from_wire(&to->destination, from->destination))
		return false;
	if (!from->device)
		return true;

	if (strlen(from->device) >= sizeof(to->device) || from->port > UINT8_MAX ||
	    from->pkey > UINT16_MAX || from->n_paths > CM_MAX_PATHS)
		return false;
	memcpy(to->device, from->device, strlen(from->device));
	to->guid = htobe64(from->guid);
	to->port = (uint8_t)from->port;
	to->pkey = (uint16_t)from->pkey;
	to->n_paths = (uint8_t)from->n_paths;
	for (size_t i = 0; i < from->n_paths; i++)
		if (!take_bytes(&to->paths[i], sizeof(to->paths[i]), &from->paths[i]))
			return false;
	return take_bytes(&to->source_gid, sizeof(to->source_gid), &from->source_gid) &&
	       take_bytes(&to->destination_gid, sizeof(to->destination_gid),
			  &from->destination_gid);
}

bool cm_parameters_from_wire(struct cm_parameters *to, const Vb__CmParameters *from)
{
	bool fits = true;

	memset(to, 0, sizeof(*to));
	if (!from)
		return true;
	if (from->private_data.len > sizeof(to->private_data))
		return false;
#define F(name) fits &= !__builtin_add_overflow(from->name, 0, &to->name);
	PARAMETER_FIELDS
#undef F
	to->private_data_len = (uint8_t)from->private_data.len;
	if (to->private_data_len > 0)
		memcpy(to->private_data, from->private_data.data, to->private_data_len);
	return fits;
}

/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/cm_route.h"

#include <endian.h>
#include <ifaddrs.h>
#include <stdio.h>

#include "base/gid.h"
#include "daemon/device/soft/address.h"
#include "daemon/device/soft/injection.h"
#include "daemon/device/soft/soft.h"

#define PORT_MASK ((uint64_t)UINT16_MAX)
#define DEFAULT_PKEY 0xffff
/* RDMA_UDP_QKEY, and the usual one of IPoIB's broadcast group. */
#define UDP_QKEY 0x01234567
#define IPOIB_QKEY 0x0b1b

/* The fields of a PathRecord. Three have a selector in their upper bits. */
#define EXACTLY 0x80
#define SELECTED_VALUE 0x3f
#define FLOW_LABEL_SHIFT 8
#define MAX_FLOW_LABEL 0xfffffU
#define MAX_SERVICE_LEVEL 15
#define MAX_PACKET_LIFETIME 30
/* As Linux has it on RoCE. A QP's timeout is one more, which is half a second. */
#define PACKET_LIFETIME 16

static const Vb__Link__Policy *settings;

void soft_routes_start(const Vb__Link__Policy *policy)
{
	settings = policy;
}

/* NULL unless it is a soft device that the session can open. */
static const char *usable_device(size_t index)
{
	const Vb__Link__DeviceSettings *device = settings->devices[index];

	if (!device->has_soft || !link_device_view(settings->view, device->name) ||
	    soft_has_fault(VB__FAULT__KIND__VANISH, soft_guid(device->name)))
		return NULL;
	return device->name;
}

const char *soft_device_of_guid(__be64 guid)
{
	for (size_t i = 0; i < settings->n_devices; i++) {
		const char *name = usable_device(i);

		if (name && soft_guid(name) == guid)
			return name;
	}
	return NULL;
}

const char *soft_device_for(const union ibv_gid *address)
{
	const char *name = soft_device_of_guid(address->global.interface_id);

	for (size_t i = 0; !name && i < settings->n_devices; i++)
		name = usable_device(i);
	return name;
}

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)

int soft_address_check(__be64 device, const union ibv_gid *address)
{
	const union ibv_gid own = soft_gid(device, SOFT_GID_V2);
	_cleanup_(freeifaddrsp) struct ifaddrs *interfaces = NULL;

	if (gid_is_loopback(address->raw) || memcmp(address, &own, sizeof(own)) == 0)
		return 0;
	if (getifaddrs(&interfaces) < 0)
		return -errno;
	for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next) {
		const sa_family_t family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
		union cm_address found = {};
		union ibv_gid gid;

		if (family != AF_INET && family != AF_INET6)
			continue;
		found.any.sa_family = family;
		memcpy(&found, each->ifa_addr, cm_address_size(&found));
		gid = cm_address_gid(&found);
		if (memcmp(address, &gid, sizeof(gid)) == 0)
			return 0;
	}
	return -EADDRNOTAVAIL;
}

void soft_address_set_port(union cm_address *address, uint16_t port)
{
	if (address->any.sa_family == AF_INET) {
		address->in.sin_port = htobe16(port);
	} else if (address->any.sa_family == AF_INET6) {
		address->in6.sin6_port = htobe16(port);
	} else {
		address->ib.service_id =
			htobe64((be64toh(address->ib.service_id) & ~PORT_MASK) | port);
		address->ib.service_id_mask = UINT64_MAX;
	}
}

void soft_address_set_host(union cm_address *address, const union ibv_gid *host)
{
	if (address->any.sa_family == AF_INET) {
		memcpy(&address->in.sin_addr, host->raw + GID_IPV4_OFFSET, sizeof(struct in_addr));
	} else if (address->any.sa_family == AF_INET6) {
		memcpy(&address->in6.sin6_addr, host->raw, sizeof(host->raw));
	} else {
		address->ib.gid = *host;
		address->ib.pkey = htobe16(DEFAULT_PKEY);
	}
}

uint64_t soft_service_id(const struct soft_id *id, const union cm_address *address)
{
	if (address->any.sa_family == AF_IB)
		return be64toh(address->ib.service_id);
	return (uint64_t)id->space << SOFT_SERVICE_PORT_BITS | cm_address_port(address);
}

bool soft_service_is_valid(uint64_t service_id)
{
	const uint64_t space = service_id >> SOFT_SERVICE_PORT_BITS;

	return space == CM_SPACE_TCP || space == CM_SPACE_UDP || space == CM_SPACE_IB ||
	       space == CM_SPACE_IPOIB;
}

int soft_service_complete(const struct soft_id *id, struct cm_ib_address *address)
{
	static const enum cm_port_space spaces[] = { CM_SPACE_IB, CM_SPACE_TCP, CM_SPACE_UDP };
	const uint64_t mask = be64toh(address->service_id_mask);
	const uint64_t asked = be64toh(address->service_id) & mask;

	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++) {
		const uint64_t prefix = (uint64_t)spaces[i] << SOFT_SERVICE_PORT_BITS;

		if ((id->space == CM_SPACE_IB || id->space == spaces[i]) &&
		    (asked & ~PORT_MASK) == (prefix & mask)) {
			address->service_id = htobe64(prefix | (asked & PORT_MASK));
			address->service_id_mask = UINT64_MAX;
			return 0;
		}
	}
	return -EPROTONOSUPPORT;
}

uint32_t soft_id_qkey(const struct soft_id *id)
{
	if (id->qkey)
		return id->qkey;
	return id->space == CM_SPACE_IPOIB ? IPOIB_QKEY : UDP_QKEY;
}

uint8_t soft_gid_index_for(const union ibv_gid *address)
{
	return gid_is_ipv4(address->raw) ? SOFT_GID_IPV4 : SOFT_GID_V2;
}

void soft_route_attach(struct soft_id *id, const char *device, uint8_t gid_index)
{
	struct cm_route *route = &id->route;

	snprintf(route->device, sizeof(route->device), "%s", device);
	route->guid = soft_guid(device);
	route->port = SOFT_PORT;
	route->pkey = DEFAULT_PKEY;
	route->source_gid = soft_gid(route->guid, gid_index);
	id->gid_index = gid_index;
}

struct ibv_path_record soft_route_default_path(const struct soft_id *id)
{
	const int lifetime = id->has_ack_timeout ? MAX(id->ack_timeout, 1) - 1 : PACKET_LIFETIME;

	return (struct ibv_path_record){
		.service_id = htobe64(soft_service_id(id, &id->route.destination)),
		.dgid = id->route.destination_gid,
		.sgid = id->route.source_gid,
		.flowlabel_hoplimit = htobe32(SOFT_HOP_LIMIT),
		.tclass = id->type_of_service,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
		.pkey = htobe16(DEFAULT_PKEY),
		.mtu = EXACTLY | IBV_MTU_4096,
		.rate = EXACTLY | IBV_RATE_25_GBPS,
		.packetlifetime = EXACTLY | (uint8_t)MIN(lifetime, MAX_PACKET_LIFETIME),
	};
}

static bool is_mtu(unsigned int value)
{
	return value >= IBV_MTU_256 && value <= IBV_MTU_4096;
}

bool soft_route_suits(const struct soft_id *id, const struct ibv_path_record *path)
{
	return memcmp(&path->sgid, &id->route.source_gid, sizeof(path->sgid)) == 0 &&
	       memcmp(&path->dgid, &id->route.destination_gid, sizeof(path->dgid)) == 0 &&
	       is_mtu(path->mtu & SELECTED_VALUE);
}

enum ibv_mtu soft_route_mtu(const struct soft_id *id)
{
	return id->route.paths[0].mtu & SELECTED_VALUE;
}

uint8_t soft_route_lifetime(const struct soft_id *id)
{
	return MIN(id->route.paths[0].packetlifetime & SELECTED_VALUE, MAX_PACKET_LIFETIME);
}

void soft_route_write(const struct soft_id *id, struct soft_cm_packet *request)
{
	const struct ibv_ah_attr way = soft_route_ah_attr(id);

	request->service_id = soft_service_id(id, &id->route.destination);
	request->gid_index = id->gid_index;
	request->flow_label = way.grh.flow_label;
	request->hop_limit = way.grh.hop_limit;
	request->traffic_class = way.grh.traffic_class;
	request->service_level = way.sl;
	request->mtu = (uint8_t)soft_route_mtu(id);
	request->packet_lifetime = soft_route_lifetime(id);
}

bool soft_route_read(struct soft_id *id, const struct soft_cm_packet *request)
{
	struct ibv_path_record *path = &id->route.paths[0];

	if (request->flow_label > MAX_FLOW_LABEL || request->service_level > MAX_SERVICE_LEVEL ||
	    !is_mtu(request->mtu) || request->packet_lifetime > MAX_PACKET_LIFETIME)
		return false;

	id->route.destination_gid = id->route.source_gid;
	id->route.n_paths = 1;
	*path = soft_route_default_path(id);
	path->service_id = htobe64(request->service_id);
	path->flowlabel_hoplimit =
		htobe32(request->flow_label << FLOW_LABEL_SHIFT | request->hop_limit);
	path->tclass = request->traffic_class;
	path->qosclass_sl = htobe16(request->service_level);
	path->mtu = EXACTLY | request->mtu;
	path->packetlifetime = EXACTLY | request->packet_lifetime;
	return true;
}

struct ibv_ah_attr soft_route_ah_attr(const struct soft_id *id)
{
	const struct ibv_path_record *path = &id->route.paths[0];
	const uint32_t flow_and_hops = be32toh(path->flowlabel_hoplimit);

	return (struct ibv_ah_attr){
		.grh = { .dgid = path->dgid,
			 .flow_label = flow_and_hops >> FLOW_LABEL_SHIFT & MAX_FLOW_LABEL,
			 .sgid_index = id->gid_index,
			 .hop_limit = (uint8_t)flow_and_hops,
			 .traffic_class = path->tclass },
		.sl = be16toh(path->qosclass_sl) & MAX_SERVICE_LEVEL,
		.static_rate = path->rate & SELECTED_VALUE,
		.is_global = 1,
		.port_num = SOFT_PORT,
	};
}

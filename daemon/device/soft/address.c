/* SPDX-License-Identifier: MIT */
/* GIDs, address handles and GRHs. */
#include "daemon/device/soft/address.h"

#include <endian.h>
#include <netinet/ip.h>
#include <netinet/udp.h>

#include "base/gid.h"
#include "daemon/device/soft/command.h"
#include "daemon/device/soft/engine.h"

/* RoCE has no service level on the wire. In its place, a completion names the packet's headers. */
enum {
	HEADERS_GRH = 0,
	HEADERS_IPV6 = 1,
	HEADERS_IPV4 = 2,
	HEADERS_UDP = 8,
};

/* The same in every network namespace. UCX asks for a route from a GID's interface to its peer. */
#define LOOPBACK_IFINDEX 1

#define LINK_LOCAL_PREFIX (UINT64_C(0xfe80) << 48)
#define IPV4_MAPPED (UINT64_C(0xffff) << 32)
#define FLOW_LABEL_MASK 0xfffffU
#define NEXT_HEADER_IBA 0x1b
/* The base and datagram transport headers, and the invariant CRC. */
#define UD_OVERHEAD_BYTES (12 + 8 + 4)

static bool gid_exists(unsigned int index)
{
	return index < SOFT_GIDS && index != SOFT_GID_EMPTY;
}

union ibv_gid soft_gid(__be64 device, unsigned int index)
{
	if (index == SOFT_GID_IPV4)
		return (union ibv_gid){ .global = { 0, htobe64(IPV4_MAPPED | INADDR_LOOPBACK) } };
	return (union ibv_gid){ .global = { htobe64(LINK_LOCAL_PREFIX), device } };
}

static union ibv_gid gid_at(struct ibv_context *context, unsigned int index)
{
	return soft_gid(soft_context(context)->guid, index);
}

ssize_t soft_query_gid_table(struct ibv_context *context, struct ibv_gid_entry *entries,
			     size_t max_entries, uint32_t flags)
{
	size_t count = 0;

	if (flags)
		return -EINVAL;
	for (unsigned int i = 0; i < SOFT_GIDS; i++) {
		if (!gid_exists(i))
			continue;
		if (count == max_entries)
			return -EINVAL;
		entries[count++] = (struct ibv_gid_entry){
			.gid = gid_at(context, i),
			.gid_index = i,
			.port_num = SOFT_PORT,
			.gid_type = i == SOFT_GID_V1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2,
			.ndev_ifindex = LOOPBACK_IFINDEX,
		};
	}
	return (ssize_t)count;
}

bool soft_address_is_valid(const struct ibv_ah_attr *attr)
{
	return attr->is_global && attr->port_num == SOFT_PORT && gid_exists(attr->grh.sgid_index);
}

bool soft_route_is_valid(const struct soft_route *route)
{
	return gid_exists(route->source_gid) &&
	       (gid_exists(route->target_gid) || route->target_gid == SOFT_GID_OF_GROUP) &&
	       route->flow_label <= FLOW_LABEL_MASK;
}

static bool is_over_ipv4(const struct soft_request *request)
{
	return request->route.source_gid == SOFT_GID_IPV4 &&
	       (soft_request_is_multicast(request) ? gid_is_ipv4(request->group.raw)
						   : request->route.target_gid == SOFT_GID_IPV4);
}

uint8_t soft_request_headers(const struct soft_request *request)
{
	if (request->route.source_gid == SOFT_GID_V1)
		return HEADERS_GRH;
	return HEADERS_UDP | (is_over_ipv4(request) ? HEADERS_IPV4 : HEADERS_IPV6);
}

struct soft_path soft_path_find(struct ibv_context *context, const struct ibv_ah_attr *attr)
{
	struct soft_path path = {
		.route = { .flow_label = attr->grh.flow_label & FLOW_LABEL_MASK,
			   .source_gid = attr->grh.sgid_index,
			   .traffic_class = attr->grh.traffic_class,
			   .hop_limit = attr->grh.hop_limit },
	};

	for (uint8_t i = 0; i < SOFT_GIDS && !path.reachable; i++) {
		const union ibv_gid gid = gid_at(context, i);

		path.route.target_gid = i;
		path.reachable = gid_exists(i) && !memcmp(gid.raw, attr->grh.dgid.raw, sizeof(gid));
	}
	return path;
}

static uint16_t checksum(const struct iphdr *header)
{
	uint16_t words[sizeof(*header) / sizeof(uint16_t)];
	uint32_t sum = 0;

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (uint16_t)~sum;
}

static void build_ipv4(const struct soft_route *route, const union ibv_gid *target, size_t length,
		       struct ibv_grh *grh)
{
	struct iphdr header = {
		.version = IPVERSION,
		.ihl = sizeof(header) / sizeof(uint32_t),
		.tos = route->traffic_class,
		.tot_len = htobe16((uint16_t)(sizeof(header) + length)),
		.frag_off = htobe16(IP_DF),
		.ttl = route->hop_limit,
		.protocol = IPPROTO_UDP,
		.saddr = htobe32(INADDR_LOOPBACK),
	};

	memcpy(&header.daddr, target->raw + GID_IPV4_OFFSET, sizeof(header.daddr));
	header.check = checksum(&header);
	memset(grh, 0, sizeof(*grh));
	memcpy((uint8_t *)(grh + 1) - sizeof(header), &header, sizeof(header));
}

void soft_grh_build(struct ibv_context *context, const struct soft_request *request,
		    struct ibv_grh *grh)
{
	const struct soft_route *route = &request->route;
	const union ibv_gid target = soft_request_is_multicast(request)
					     ? request->group
					     : gid_at(context, route->target_gid);
	const bool over_udp = route->source_gid != SOFT_GID_V1;
	const size_t length = (over_udp ? sizeof(struct udphdr) : 0) + UD_OVERHEAD_BYTES +
			      (request->flags & SOFT_IMMEDIATE ? sizeof(request->immediate) : 0) +
			      align_up(request->total, sizeof(uint32_t));

	if (is_over_ipv4(request)) {
		build_ipv4(route, &target, length, grh);
		return;
	}
	*grh = (struct ibv_grh){
		.version_tclass_flow = htobe32(6U << 28 | (uint32_t)route->traffic_class << 20 |
					       route->flow_label),
		.paylen = htobe16((uint16_t)length),
		.next_hdr = over_udp ? IPPROTO_UDP : NEXT_HEADER_IBA,
		.hop_limit = route->hop_limit,
		.sgid = gid_at(context, route->source_gid),
		.dgid = target,
	};
}

struct ibv_ah *soft_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	SOFT_COMMAND(pd->context);
	struct soft_ah *ah;
	SOFT_LOCKED;

	if (!soft_address_is_valid(attr))
		return soft_refuse(EINVAL);
	ah = malloc(sizeof(*ah));
	if (!ah)
		return NULL;
	ah->ibv = (struct ibv_ah){ .context = pd->context, .pd = pd };
	ah->path = soft_path_find(pd->context, attr);
	ah->group = attr->grh.dgid;
	if (gid_is_multicast(ah->group.raw)) {
		ah->path.route.target_gid = SOFT_GID_OF_GROUP;
		ah->path.reachable = true;
	}
	soft_pd(pd)->users++;
	return &ah->ibv;
}

int soft_destroy_ah(struct ibv_ah *ah)
{
	SOFT_COMMAND(ah->context);
	SOFT_LOCKED;

	soft_pd(ah->pd)->users--;
	free(soft_ah(ah));
	return 0;
}

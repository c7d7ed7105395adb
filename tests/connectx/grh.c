/* SPDX-License-Identifier: MIT */
#include "tests/connectx/grh.h"

#include <endian.h>
#include <netinet/ip.h>

#include "base/gid.h"

enum {
	KIND_GRH,
	KIND_IPV6,
	KIND_IPV4
};

#define NEXT_HEADER_BTH 0x1b

uint8_t grh_kind(const struct route *route)
{
	if (route->gid_type != IBV_GID_TYPE_ROCE_V2)
		return KIND_GRH;
	return gid_is_ipv4(route->source) ? KIND_IPV4 : KIND_IPV6;
}

/* libibverbs tells this header from an IPv6 one by its checksum. */
static struct iphdr ipv4_header(const struct packet *packet)
{
	union {
		struct iphdr ip;
		uint16_t words[sizeof(struct iphdr) / 2];
	} header = { .ip = { .version = 4,
			     .ihl = sizeof(struct iphdr) / 4,
			     .tos = packet->route.traffic_class,
			     .tot_len = htobe16((uint16_t)(sizeof(struct iphdr) + packet->total)),
			     .ttl = packet->route.hop_limit,
			     .protocol = IPPROTO_UDP } };
	uint32_t sum = 0;

	memcpy(&header.ip.saddr, packet->route.source + GID_IPV4_OFFSET, sizeof(header.ip.saddr));
	memcpy(&header.ip.daddr, packet->route.destination + GID_IPV4_OFFSET,
	       sizeof(header.ip.daddr));
	for (size_t i = 0; i < sizeof(header.words) / 2; i++)
		sum += header.words[i];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	header.ip.check = (uint16_t)~sum;
	return header.ip;
}

struct ibv_grh grh_of(const struct packet *packet)
{
	const struct route *route = &packet->route;
	struct ibv_grh grh = {};

	if (grh_kind(route) == KIND_IPV4) {
		const struct iphdr ip = ipv4_header(packet);

		memcpy((char *)&grh + sizeof(grh) - sizeof(ip), &ip, sizeof(ip));
		return grh;
	}
	grh.version_tclass_flow =
		htobe32(6U << 28 | (uint32_t)route->traffic_class << 20 | route->flow_label);
	grh.paylen = htobe16((uint16_t)packet->total);
	grh.next_hdr = grh_kind(route) == KIND_IPV6 ? IPPROTO_UDP : NEXT_HEADER_BTH;
	grh.hop_limit = route->hop_limit;
	memcpy(grh.sgid.raw, route->source, sizeof(grh.sgid));
	memcpy(grh.dgid.raw, route->destination, sizeof(grh.dgid));
	return grh;
}

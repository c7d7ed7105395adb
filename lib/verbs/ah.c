/* SPDX-License-Identifier: MIT */
#include "lib/verbs/ah.h"

#include <endian.h>
#include <netinet/ip.h>

#include "base/gid.h"
#include "base/lock.h"
#include "lib/core/session.h"
#include "lib/verbs/domain.h"
#include "lib/verbs/port.h"
#include "proto/convert.h"

static_assert(sizeof(struct ibv_grh) == VB_GRH_SIZE, "verbs' GRH");

int vb_create_ah(struct vb_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct ah *ah = NULL;
	Vb__CreateAh create = VB__CREATE_AH__INIT;
	CALL(.request = REQUEST(CREATE_AH, create_ah, &create), .answer = VB__REPLY__BODY_CREATED);
	Vb__AhAttr wire;
	int r;

	ah = context_new_object(pd->object.context, sizeof(*ah), &ah_object_type);
	if (!ah)
		return -ENOMEM;

	ah_attr_to_wire(&wire, attr);
	create.pd = pd->object.handle;
	create.attr = &wire;
	r = context_create(&ah->object, &call);
	if (r < 0)
		return r;

	ah->verbs.handle = ah->object.handle;
	*out = &TAKE_PTR(ah)->verbs;
	return 0;
}

int vb_destroy_ah(struct ibv_ah *ah)
{
	return object_destroy(&container_of(ah, struct ah, verbs)->object);
}

/* RoCE v2 over IPv4 leaves the first 20 bytes undefined, so only the checksum tells it apart. */
static bool read_ipv4_header(const struct ibv_grh *grh, struct iphdr *header)
{
	uint16_t words[sizeof(*header) / 2];
	uint32_t sum = 0;

	memcpy(header, (const char *)(grh + 1) - sizeof(*header), sizeof(*header));
	if (header->version != IPVERSION || header->ihl != sizeof(*header) / 4)
		return false;
	if (be32toh(grh->version_tclass_flow) >> 28 != 6)
		return true;

	memcpy(words, header, sizeof(words));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		sum += words[i];
	return sum % 0xffff == 0;
}

static int reverse_route(struct vb_context *context, const struct ibv_grh *grh,
			 struct ibv_ah_attr *attr)
{
	struct ibv_global_route *route = &attr->grh;
	union ibv_gid ours = grh->dgid;
	struct iphdr ipv4;
	struct route local;
	int r;

	if (read_ipv4_header(grh, &ipv4)) {
		gid_from_ipv4(ours.raw, &ipv4.daddr);
		gid_from_ipv4(route->dgid.raw, &ipv4.saddr);
		route->traffic_class = ipv4.tos;
	} else {
		const uint32_t word = be32toh(grh->version_tclass_flow);

		route->dgid = grh->sgid;
		route->traffic_class = (uint8_t)(word >> 20);
		route->flow_label = word & 0xfffff;
	}

	r = port_find_route_from(context, attr->port_num, &ours, &local);
	if (r < 0)
		return r;
	route->sgid_index = local.gid_index;
	route->hop_limit = DEFAULT_HOP_LIMIT;
	/* A RoCE completion does not have the sender's service level. */
	if (local.link_layer == IBV_LINK_LAYER_ETHERNET)
		attr->sl = local.service_level;
	return 0;
}

int vb_init_ah_from_wc(struct vb_context *context, uint8_t port, const struct ibv_wc *wc,
		       const struct ibv_grh *grh, struct ibv_ah_attr *out)
{
	struct ibv_ah_attr attr = {
		.dlid = wc->slid,
		.sl = wc->sl,
		.src_path_bits = wc->dlid_path_bits,
		.is_global = (wc->wc_flags & IBV_WC_GRH) != 0,
		.port_num = port,
	};

	if (attr.is_global) {
		const int r = reverse_route(context, grh, &attr);

		if (r < 0)
			return r;
	}
	*out = attr;
	return 0;
}

DEFINE_OBJECT_TYPE(ah, AH, object_hides_nothing, object_free, object_is_never_kept,
		   object_has_no_events, object_handle);

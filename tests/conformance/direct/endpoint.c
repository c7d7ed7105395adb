/* SPDX-License-Identifier: MIT */
/* Endpoints, connections and addresses, all on port 1. */
#include <endian.h>
#include <string.h>

#include "tests/conformance/direct/direct.h"
#include "tests/harness/peer.h"

#define QKEY 0x11111111

int vb_qp_endpoint(struct vb_qp *qp, struct vb_endpoint *endpoint)
{
	struct vb_context *context = (void *)VERBS(qp, qp)->context;
	const struct ibv_port_attr port = query_port(context);
	union ibv_gid gid;

	expect_ok(vb_query_gid(context, 1, (uint32_t)vb_query_best_gid(context, 1), &gid));
	*endpoint = (struct vb_endpoint){ .magic = { 'v', 'b' },
					  .version = VB_ENDPOINT_VERSION,
					  .qp_type = VERBS(qp, qp)->qp_type,
					  .link_layer = port.link_layer,
					  .mtu = port.active_mtu,
					  .qp_num = htobe32(vb_qp_num(qp)),
					  .psn = htobe32(vb_qp_num(qp)),
					  .qkey = htobe32(QKEY),
					  .lid = htobe16(port.lid) };
	memcpy(endpoint->gid, gid.raw, sizeof(gid));
	return 0;
}

static struct ibv_ah_attr path_to(struct vb_qp *qp, const struct vb_endpoint *peer)
{
	struct ibv_ah_attr path = {
		.grh = { .sgid_index =
				 (uint8_t)vb_query_best_gid((void *)VERBS(qp, qp)->context, 1),
			 .hop_limit = 64 },
		.dlid = be16toh(peer->lid),
		.is_global = peer->link_layer == IBV_LINK_LAYER_ETHERNET,
		.port_num = 1,
	};

	memcpy(path.grh.dgid.raw, peer->gid, sizeof(peer->gid));
	return path;
}

int vb_connect_qp(struct vb_qp *qp, const struct vb_endpoint *peer)
{
	const enum ibv_qp_type type = VERBS(qp, qp)->qp_type;
	struct ibv_qp_attr attr = { .port_num = 1 };
	int r = 0;

	if (peer) {
		const struct ibv_ah_attr path = path_to(qp, peer);

		attr = steps_towards(be32toh(peer->qp_num), &path, peer->mtu, ACCESS_REMOTE);
		attr.timeout = 14;
		attr.rq_psn = be32toh(peer->psn);
	}
	attr.sq_psn = vb_qp_num(qp);
	attr.qkey = QKEY;
	for (attr.qp_state = IBV_QPS_INIT; r == 0 && attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		r = vb_modify_qp(qp, &attr, step_mask(type, attr.qp_state));
	return r;
}

int vb_create_ah(struct vb_pd *pd, const struct ibv_ah_attr *attr, struct ibv_ah **ah)
{
	struct ibv_ah_attr copy = *attr;

	return direct_made(ah, ibv_create_ah(VERBS(pd, pd), &copy));
}

int vb_create_ah_to(struct vb_qp *qp, const struct vb_endpoint *peer, struct ibv_ah **ah)
{
	const struct ibv_ah_attr path = path_to(qp, peer);

	return vb_create_ah((void *)VERBS(qp, qp)->pd, &path, ah);
}

int vb_init_ah_from_wc(struct vb_context *context, uint8_t port, const struct ibv_wc *wc,
		       const struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct ibv_wc wc_copy = *wc;
	struct ibv_grh grh_copy = *grh;

	return direct_status(
		ibv_init_ah_from_wc(VERBS(context, context), port, &wc_copy, &grh_copy, attr)
			? EINVAL
			: 0);
}

int vb_destroy_ah(struct ibv_ah *ah)
{
	return direct_status(ibv_destroy_ah(ah));
}

/* SPDX-License-Identifier: MIT */
/* Connecting two QPs from what each says about itself. */
#include <endian.h>

#include "lib/core/session.h"
#include "lib/verbs/qp.h"
#include "proto/names.h"

static_assert(sizeof(struct vb_endpoint) == 64, "an endpoint's size is fixed");
static_assert(offsetof(struct vb_endpoint, gid) == 24, "and so is its layout");

/* 268 ms. */
#define ACK_TIMEOUT 16
/* 0.64 ms. */
#define RNR_TIMER 12

static uint8_t rd_atomic_within(int device_limit)
{
	return (uint8_t)MIN(device_limit, QP_MAX_RD_ATOMIC);
}

/* What a peer was told must stay true, so this is decided once. */
static int settle_route(struct vb_qp *qp)
{
	if (qp->route.port)
		return 0;
	if (qp->object.context->device.node_type == IBV_NODE_RNIC)
		return fail(
			EOPNOTSUPP,
			"%s is an iWARP device, which has no endpoints; connect by address instead",
			qp->object.context->device.name);
	/* A packet of an earlier QP with the same number should not fit. */
	if (qp->state < IBV_QPS_RTS)
		qp->psn = (uint32_t)(clock_now() * 2654435761U) & MAX_24_BITS;
	return port_find_route(qp->object.context, qp->attr.port, &qp->route);
}

int vb_qp_endpoint(struct vb_qp *qp, struct vb_endpoint *endpoint)
{
	int r;

	SCOPED_GUARD(&qp->changing);

	r = settle_route(qp);
	if (r < 0)
		return r;

	*endpoint = (struct vb_endpoint){
		.magic = { 'v', 'b' },
		.version = VB_ENDPOINT_VERSION,
		.qp_type = (uint8_t)qp->attr.type,
		.link_layer = qp->route.link_layer,
		.mtu = qp->route.mtu,
		.max_dest_rd_atomic = rd_atomic_within(qp->object.context->attr.max_qp_rd_atom),
		.qp_num = htobe32(qp->number),
		.psn = htobe32(qp->psn),
		.qkey = htobe32(qp->qkey),
		.lid = htobe16(qp->route.lid),
	};
	memcpy(endpoint->gid, qp->route.gid.raw, sizeof(endpoint->gid));
	return 0;
}

/* A later version only gives meaning to reserved bytes, so it is accepted. */
static int check_peer(const struct vb_qp *qp, const struct vb_endpoint *peer)
{
	if (!peer)
		return fail(EINVAL, "no peer was given; pass what its vb_qp_endpoint() made");
	if (peer->magic[0] != 'v' || peer->magic[1] != 'b' || peer->version == 0 ||
	    peer->mtu < IBV_MTU_256 || peer->mtu > IBV_MTU_4096 ||
	    be32toh(peer->qp_num) > MAX_24_BITS || be32toh(peer->psn) > MAX_24_BITS)
		return fail(
			EINVAL,
			"that is not an endpoint; pass all 64 bytes that the peer's vb_qp_endpoint() made");
	if (peer->qp_type != qp->attr.type)
		return fail(EINVAL, "this QP is %s and its peer is %s; give both the same type",
			    qp_type_name(qp->attr.type), qp_type_name(peer->qp_type));
	if ((peer->link_layer == IBV_LINK_LAYER_ETHERNET) !=
	    (qp->route.link_layer == IBV_LINK_LAYER_ETHERNET))
		return fail(
			EINVAL,
			"one end is on Ethernet and the other on InfiniBand; choose ports on one network");
	return 0;
}

static struct ibv_ah_attr path_to(const struct route *route, const struct vb_endpoint *peer)
{
	const bool same_subnet = memcmp(peer->gid, route->gid.raw, sizeof(__be64)) == 0;
	struct ibv_ah_attr path = {
		.grh = { .sgid_index = route->gid_index,
			 .hop_limit = DEFAULT_HOP_LIMIT,
			 .traffic_class = route->traffic_class },
		.sl = route->service_level,
		.dlid = be16toh(peer->lid),
		.is_global = route->needs_grh || !same_subnet,
		.port_num = route->port,
	};

	memcpy(path.grh.dgid.raw, peer->gid, sizeof(peer->gid));
	return path;
}

static void plan_datagram(const struct vb_qp *qp, struct qp_step *init)
{
	init->mask |= IBV_QP_QKEY;
	init->attr.qkey = qp->qkey;
}

static void plan_connection(const struct vb_qp *qp, const struct vb_endpoint *peer,
			    struct qp_step *init, struct qp_step *rtr)
{
	init->mask |= IBV_QP_ACCESS_FLAGS;
	init->attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;

	rtr->mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	rtr->attr.ah_attr = path_to(&qp->route, peer);
	rtr->attr.path_mtu = MIN(qp->route.mtu, peer->mtu);
	rtr->attr.dest_qp_num = be32toh(peer->qp_num);
	rtr->attr.rq_psn = be32toh(peer->psn);
}

static void plan_reliability(const struct ibv_device_attr *device, const struct vb_endpoint *peer,
			     struct qp_step *init, struct qp_step *rtr, struct qp_step *rts)
{
	init->attr.qp_access_flags |=
		IBV_ACCESS_REMOTE_READ | (device->atomic_cap ? IBV_ACCESS_REMOTE_ATOMIC : 0);

	rtr->mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	rtr->attr.max_dest_rd_atomic = rd_atomic_within(device->max_qp_rd_atom);
	rtr->attr.min_rnr_timer = RNR_TIMER;

	rts->mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
	rts->attr.timeout = ACK_TIMEOUT;
	rts->attr.retry_cnt = QP_RETRIES;
	rts->attr.rnr_retry = QP_RNR_RETRY_FOR_EVER;
	rts->attr.max_rd_atomic =
		rd_atomic_within(MIN(device->max_qp_init_rd_atom, peer->max_dest_rd_atomic));
}

int vb_connect_qp(struct vb_qp *qp, const struct vb_endpoint *peer)
{
	struct qp_step steps[] = {
		{ { .qp_state = IBV_QPS_INIT }, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT },
		{ { .qp_state = IBV_QPS_RTR }, IBV_QP_STATE },
		{ { .qp_state = IBV_QPS_RTS }, IBV_QP_STATE | IBV_QP_SQ_PSN },
	};
	int r;

	SCOPED_GUARD(&qp->changing);

	if (qp->state > IBV_QPS_INIT)
		return fail(EINVAL, "QP %u is in %s; move it to RESET before connecting it again",
			    qp->number, qp_state_name(qp->state));
	r = settle_route(qp);
	if (r == 0 && (peer || !qp->is_datagram))
		r = check_peer(qp, peer);
	if (r < 0)
		return r;

	steps[0].attr.port_num = qp->route.port;
	steps[0].attr.pkey_index = qp->route.pkey_index;
	steps[2].attr.sq_psn = qp->psn;
	/* A P_Key that the program chose in INIT stays. */
	if (qp->state == IBV_QPS_INIT)
		steps[0].mask &= ~(IBV_QP_PKEY_INDEX | IBV_QP_PORT);

	if (qp->is_datagram)
		plan_datagram(qp, &steps[0]);
	else
		plan_connection(qp, peer, &steps[0], &steps[1]);
	if (qp_type_of(qp->attr.type)->is_reliable)
		plan_reliability(&qp->object.context->attr, peer, &steps[0], &steps[1], &steps[2]);
	return qp_modify_steps(qp, steps, ARRAY_SIZE(steps));
}

static int find_path(struct vb_qp *qp, const struct vb_endpoint *peer, struct ibv_ah_attr *path)
{
	int r;

	SCOPED_GUARD(&qp->changing);

	r = settle_route(qp);
	if (r == 0)
		r = check_peer(qp, peer);
	if (r == 0)
		*path = path_to(&qp->route, peer);
	return r;
}

int vb_create_ah_to(struct vb_qp *qp, const struct vb_endpoint *peer, struct ibv_ah **ah)
{
	struct ibv_ah_attr path;
	int r;

	if (!qp->is_datagram)
		return fail(EINVAL, "an %s QP uses no address handles; call vb_connect_qp()",
			    qp_type_name(qp->attr.type));
	r = find_path(qp, peer, &path);
	return r < 0 ? r : vb_create_ah(qp->pd, &path, ah);
}

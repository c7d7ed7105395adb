/* SPDX-License-Identifier: MIT */
/* Makes, connects and frees peers. */
#include "tests/harness/peer.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

static struct peer *peers;
void (*peer_vet)(const struct peer_options *options);

static void open_context(struct peer *peer, const struct peer_options *options)
{
	const char *device = options->device ? options->device : getenv("VERBSD_TEST_DEVICE");

	if (options->beside) {
		peer->session = options->beside->session;
		peer->context = options->beside->context;
		return;
	}
	expect_ok(vb_connect(options->socket, &peer->session));
	peer->owns_session = true;
	expect_ok(vb_open_device(peer->session, device, &peer->context));
}

static void make_domains(struct peer *peer, const struct peer_options *options)
{
	struct vb_parent_domain_attr attr =
		options->allocator ? *options->allocator : VB_PARENT_DOMAIN_ATTR();

	expect_ok(vb_alloc_pd(peer->context, &peer->pd));
	peer->domain = peer->pd;
	if (options->thread_domain)
		expect_ok(vb_alloc_td(peer->context, &peer->td));
	attr.td = peer->td;
	if (options->parent_domain || options->thread_domain || options->allocator)
		expect_ok(vb_alloc_parent_domain(peer->pd, &attr, &peer->domain));
}

static void make_memory(struct peer *peer, const struct peer_options *options)
{
	void *data;

	peer->size = options->size ? options->size : 64 * KIB;
	expect_ok(vb_alloc_buffer(peer->session, peer->size, 0, &data));
	peer->data = data;
	peer->mr = peer_register(peer, 0, peer->size, ACCESS_ALL | options->more_access);
}

static void make_cqs(struct peer *peer, const struct peer_options *options)
{
	struct vb_cq_attr attr = VB_CQ_ATTR(.flags = options->cq_flags,
					    .entries = options->cq_entries, .cq_context = peer);

	if (options->channel)
		expect_ok(vb_create_comp_channel(peer->context, &peer->channel));
	attr.channel = peer->channel;
	attr.domain = peer->domain == peer->pd ? NULL : peer->domain;
	expect_ok(vb_create_cq(peer->context, &attr, &peer->send_cq));
	expect_ok(vb_create_cq(peer->context, &attr, &peer->recv_cq));
}

static void make_qp(struct peer *peer, const struct peer_options *options)
{
	struct vb_qp_attr attr =
		VB_QP_ATTR(.flags = options->qp_flags, .cap = options->cap,
			   .send_cq = peer->send_cq, .recv_cq = peer->recv_cq, .qp_context = peer);

	peer->type = options->type ? options->type : IBV_QPT_RC;
	peer->header = peer->type == IBV_QPT_UD ? VB_GRH_SIZE : 0;
	if (options->srq_depth)
		expect_ok(vb_create_srq(peer->domain, &VB_SRQ_ATTR(.max_wr = options->srq_depth),
					&peer->srq));
	attr.type = peer->type;
	attr.srq = peer->srq;
	expect_ok(vb_create_qp(peer->domain, &attr, &peer->qp));
}

struct peer *peer_open(const struct peer_options *options)
{
	struct peer *peer;

	if (peer_vet)
		peer_vet(options);
	peer = calloc(1, sizeof(*peer));
	ck_assert_ptr_nonnull(peer);
	peer->next = peers;
	peers = peer;

	open_context(peer, options);
	make_domains(peer, options);
	make_memory(peer, options);
	make_cqs(peer, options);
	make_qp(peer, options);
	return peer;
}

static void aim(struct peer *peer, struct peer *remote)
{
	peer->remote = remote;
	expect_ok(vb_qp_endpoint(remote->qp, &peer->remote_endpoint));
}

static void connect_to_remote(struct peer *peer)
{
	expect_ok(vb_connect_qp(peer->qp, &peer->remote_endpoint));
	if (peer->type == IBV_QPT_UD)
		expect_ok(vb_create_ah_to(peer->qp, &peer->remote_endpoint, &peer->ah));
}

struct pair pair_connect(struct peer *a, struct peer *b)
{
	aim(a, b);
	aim(b, a);
	connect_to_remote(a);
	if (b != a)
		connect_to_remote(b);
	return (struct pair){ a, b };
}

struct pair pair_open(const struct peer_options *options)
{
	struct peer *a = peer_open(options);

	return pair_connect(a, peer_open(options));
}

void peer_destroy_objects(struct peer *peer)
{
	if (peer->ah)
		expect_ok(vb_destroy_ah(peer->ah));
	expect_ok(vb_destroy_qp(peer->qp));
	if (peer->srq)
		expect_ok(vb_destroy_srq(peer->srq));
	expect_ok(vb_destroy_cq(peer->send_cq));
	expect_ok(vb_destroy_cq(peer->recv_cq));
	if (peer->channel)
		expect_ok(vb_destroy_comp_channel(peer->channel));
	expect_ok(vb_dereg_mr(peer->mr));
	expect_ok(vb_free_buffer(peer->session, peer->data));
	if (peer->domain != peer->pd)
		expect_ok(vb_dealloc_pd(peer->domain));
	if (peer->td)
		expect_ok(vb_dealloc_td(peer->td));
	expect_ok(vb_dealloc_pd(peer->pd));
}

void peers_close(void)
{
	while (peers) {
		struct peer *peer = peers;

		peers = peer->next;
		if (peer->owns_session)
			vb_disconnect(peer->session);
		free(peer);
	}
}

struct vb_mr *peer_register(struct peer *peer, size_t offset, size_t length, unsigned int access)
{
	struct vb_mr *mr;

	expect_ok(vb_reg_mr(peer->domain, peer->data + offset, length, access, &mr));
	return mr;
}

struct vb_mr *peer_register_implicit(struct peer *peer)
{
	const unsigned int access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE;
	struct vb_mr *mr;

	expect_ok(vb_reg_mr(peer->domain, NULL, SIZE_MAX, access, &mr));
	return mr;
}

struct ibv_qp_attr peer_path(struct peer *peer, struct peer *remote)
{
	const struct vb_endpoint *theirs = &peer->remote_endpoint;
	struct vb_endpoint mine;
	struct ibv_qp_attr path = {
		.port_num = 1,
		.qp_access_flags = ACCESS_REMOTE,
		.ah_attr = { .is_global = 1, .port_num = 1, .grh.hop_limit = 64 },
		.path_mtu = IBV_MTU_1024,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};

	aim(peer, remote);
	expect_ok(vb_qp_endpoint(peer->qp, &mine));
	path.qkey = be32toh(mine.qkey);
	path.sq_psn = be32toh(mine.psn);
	path.rq_psn = be32toh(theirs->psn);
	path.dest_qp_num = be32toh(theirs->qp_num);
	path.ah_attr.dlid = be16toh(theirs->lid);
	path.ah_attr.grh.sgid_index = (uint8_t)expect_ok(vb_query_best_gid(peer->context, 1));
	memcpy(path.ah_attr.grh.dgid.raw, theirs->gid, sizeof(theirs->gid));
	return path;
}

void peer_walk(struct peer *peer, struct ibv_qp_attr path, enum ibv_qp_state state)
{
	for (path.qp_state = query_qp(peer->qp).qp_state + 1; path.qp_state <= state;
	     path.qp_state++)
		expect_ok(vb_modify_qp(peer->qp, &path, step_mask(peer->type, path.qp_state)));
}

void peer_move(struct peer *peer, enum ibv_qp_state state)
{
	expect_ok(vb_modify_qp(peer->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE));
}

/* SPDX-License-Identifier: MIT */
/* Builds and posts work requests, and checks their completions. */
#include "tests/harness/traffic.h"

#include <endian.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define CHECK_ID 0xc0ffee
#define CHECK_LENGTH 1000

struct ibv_sge mr_sge(const struct vb_mr *mr, const void *address, size_t length)
{
	return (struct ibv_sge){ (uintptr_t)address, (uint32_t)length, vb_mr_lkey(mr) };
}

struct ibv_sge iova_sge(const struct vb_mr *mr, size_t offset, size_t length)
{
	return (struct ibv_sge){ vb_mr_iova(mr) + offset, (uint32_t)length, vb_mr_lkey(mr) };
}

struct ibv_sge peer_sge(const struct peer *peer, size_t offset, size_t length)
{
	return mr_sge(peer->mr, peer->data + offset, length);
}

void wr_set_target(struct ibv_send_wr *wr, const struct vb_mr *mr, const void *address)
{
	if (wr->opcode == IBV_WR_ATOMIC_CMP_AND_SWP || wr->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr->wr.atomic.remote_addr = (uintptr_t)address;
		wr->wr.atomic.rkey = vb_mr_rkey(mr);
	} else {
		wr->wr.rdma.remote_addr = (uintptr_t)address;
		wr->wr.rdma.rkey = vb_mr_rkey(mr);
	}
}

struct ibv_send_wr peer_wr(const struct peer *peer, uint64_t wr_id, enum ibv_wr_opcode opcode,
			   struct ibv_sge *sge)
{
	struct ibv_send_wr wr = {
		.wr_id = wr_id,
		.opcode = opcode,
		.sg_list = sge,
		.num_sge = sge ? 1 : 0,
		.send_flags = IBV_SEND_SIGNALED,
	};

	if (peer->type == IBV_QPT_UD) {
		wr.wr.ud.ah = peer->ah;
		wr.wr.ud.remote_qpn = be32toh(peer->remote_endpoint.qp_num);
		wr.wr.ud.remote_qkey = be32toh(peer->remote_endpoint.qkey);
	} else if (opcode != IBV_WR_SEND && opcode != IBV_WR_SEND_WITH_IMM) {
		wr_set_target(&wr, peer->remote->mr, peer->remote->data);
	}
	return wr;
}

struct ibv_send_wr *chain_sends(struct ibv_send_wr model, size_t count)
{
	struct ibv_send_wr *chain = calloc(count, sizeof(*chain));

	ck_assert_ptr_nonnull(chain);
	for (size_t i = 0; i < count; i++) {
		chain[i] = model;
		chain[i].wr_id = i;
		chain[i].next = i + 1 < count ? &chain[i + 1] : NULL;
	}
	return chain;
}

struct ibv_recv_wr *chain_recvs(struct ibv_sge *sge, size_t count)
{
	struct ibv_recv_wr *chain = calloc(count, sizeof(*chain));

	ck_assert_ptr_nonnull(chain);
	for (size_t i = 0; i < count; i++)
		chain[i] = (struct ibv_recv_wr){ i, i + 1 < count ? &chain[i + 1] : NULL, sge, 1 };
	return chain;
}

void post_wr(struct peer *peer, struct ibv_send_wr wr)
{
	expect_ok(vb_post_send(peer->qp, &wr, NULL));
}

void post_sge(struct peer *peer, uint64_t wr_id, enum ibv_wr_opcode opcode, struct ibv_sge sge)
{
	post_wr(peer, peer_wr(peer, wr_id, opcode, &sge));
}

void post_send(struct peer *peer, uint64_t wr_id, size_t offset, size_t length)
{
	post_sge(peer, wr_id, IBV_WR_SEND, peer_sge(peer, offset, length));
}

struct ibv_ah *group_address(struct peer *sender, const union ibv_gid *group)
{
	/* On a copy, since peer_path() changes whom a peer talks to. */
	struct peer copy = *sender;
	struct ibv_ah_attr attr = peer_path(&copy, &copy).ah_attr;
	struct ibv_ah *ah;

	attr.grh.dgid = *group;
	expect_ok(vb_create_ah(sender->pd, &attr, &ah));
	return ah;
}

void send_to_group(struct peer *sender, const union ibv_gid *group, size_t length)
{
	/* From the end of its memory, since the sender may receive at the start. */
	struct ibv_sge sge = peer_sge(sender, sender->size - length, length);
	struct ibv_send_wr wr = peer_wr(sender, 1, IBV_WR_SEND, &sge);

	pattern_fill(sender->data + sender->size - length, length, 1);
	wr.wr.ud.ah = group_address(sender, group);
	wr.wr.ud.remote_qpn = MULTICAST_QP_NUM;
	post_wr(sender, wr);
	expect_success(sender->send_cq, 1);
}

int try_post_recv(struct peer *peer, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	if (peer->srq)
		return vb_post_srq_recv(peer->srq, wr, bad_wr);
	return vb_post_recv(peer->qp, wr, bad_wr);
}

void post_recv_list(struct peer *peer, uint64_t wr_id, struct ibv_sge *list, int count)
{
	expect_ok(try_post_recv(peer, &(struct ibv_recv_wr){ wr_id, NULL, list, count }, NULL));
}

void post_recv_sge(struct peer *peer, uint64_t wr_id, struct ibv_sge sge)
{
	post_recv_list(peer, wr_id, &sge, 1);
}

void post_recv(struct peer *peer, uint64_t wr_id, size_t offset, size_t length)
{
	post_recv_sge(peer, wr_id, peer_sge(peer, offset, length));
}

static uint32_t fill_afresh(void *data, size_t length)
{
	static atomic_uint last_seed = 1000;
	const uint32_t seed = ++last_seed;

	pattern_fill(data, length, seed);
	return seed;
}

static struct ibv_wc wait_completion_at(const char *file, int line, struct vb_cq *cq)
{
	struct patience patience = {};
	struct ibv_wc wc;

	while (expect_ok_at(file, line, "vb_poll_cq()", vb_poll_cq(cq, 1, &wc)) == 0)
		if (!patience_lasts(&patience))
			fail_at(file, line, "Waited in vain for a completion");
	return wc;
}

struct ibv_wc wait_completion(struct vb_cq *cq)
{
	return wait_completion_at(__FILE__, __LINE__, cq);
}

struct ibv_wc expect_completion_at(const char *file, int line, struct vb_cq *cq, uint64_t wr_id,
				   enum ibv_wc_status status)
{
	const struct ibv_wc wc = wait_completion_at(file, line, cq);

	if (wc.wr_id != wr_id || wc.status != status)
		fail_at(file, line, "Expected %" PRIu64 " (%s), got %" PRIu64 " (%s)", wr_id,
			ibv_wc_status_str(status), wc.wr_id, ibv_wc_status_str(wc.status));
	return wc;
}

void check_send(struct peer *peer, size_t length)
{
	struct peer *remote = peer->remote;
	const uint32_t seed = fill_afresh(peer->data, length);

	post_recv(remote, CHECK_ID, 0, remote->header + length);
	post_send(peer, CHECK_ID, 0, length);
	expect_success(peer->send_cq, CHECK_ID);
	ck_assert_uint_eq(expect_success(remote->recv_cq, CHECK_ID).byte_len,
			  remote->header + length);
	expect_pattern(remote->data + remote->header, length, seed);
}

static void check_one_sided(struct peer *peer, enum ibv_wr_opcode opcode, size_t length)
{
	const bool writes = opcode == IBV_WR_RDMA_WRITE;
	const uint32_t seed = fill_afresh(writes ? peer->data : peer->remote->data, length);

	post_sge(peer, CHECK_ID, opcode, peer_sge(peer, 0, length));
	expect_success(peer->send_cq, CHECK_ID);
	expect_pattern(writes ? peer->remote->data : peer->data, length, seed);
}

void check_traffic(struct pair pair)
{
	check_send(pair.a, CHECK_LENGTH);
	check_send(pair.b, CHECK_LENGTH);
	if (pair.a->type != IBV_QPT_RC)
		return;
	check_one_sided(pair.a, IBV_WR_RDMA_WRITE, CHECK_LENGTH);
	check_one_sided(pair.a, IBV_WR_RDMA_READ, CHECK_LENGTH);
	check_one_sided(pair.a, IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(uint64_t));
}

/* The remote peer's request on the bytes of `mr` that `sge` names. */
static void reach_into(struct peer *owner, const struct vb_mr *mr, struct ibv_sge sge,
		       enum ibv_wr_opcode opcode)
{
	struct peer *remote = owner->remote;
	struct ibv_sge own = peer_sge(remote, 0, sge.length);
	struct ibv_send_wr wr = peer_wr(remote, CHECK_ID, opcode, &own);

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		wr.wr.atomic.compare_add = 1;
	wr_set_target(&wr, mr, address_to_pointer(sge.addr));
	post_wr(remote, wr);
	expect_success(remote->send_cq, CHECK_ID);
}

static void check_mr_at(struct peer *owner, const struct vb_mr *mr, uint8_t *data, size_t offset,
			size_t length)
{
	const struct ibv_sge sge = iova_sge(mr, offset, length);
	uint8_t *const here = data + offset, *const there = owner->remote->data;
	uint32_t seed;

	seed = fill_afresh(there, length);
	reach_into(owner, mr, sge, IBV_WR_RDMA_WRITE);
	expect_pattern(here, length, seed);

	seed = fill_afresh(here, length);
	reach_into(owner, mr, sge, IBV_WR_RDMA_READ);
	expect_pattern(there, length, seed);

	seed = fill_afresh(here, length);
	post_sge(owner, CHECK_ID, IBV_WR_RDMA_WRITE, sge);
	expect_success(owner->send_cq, CHECK_ID);
	expect_pattern(there, length, seed);

	seed = fill_afresh(there, length);
	post_sge(owner, CHECK_ID, IBV_WR_RDMA_READ, sge);
	expect_success(owner->send_cq, CHECK_ID);
	expect_pattern(here, length, seed);

	seed = fill_afresh(there, length);
	post_recv_sge(owner, CHECK_ID, sge);
	post_send(owner->remote, CHECK_ID, 0, length);
	expect_success(owner->remote->send_cq, CHECK_ID);
	expect_success(owner->recv_cq, CHECK_ID);
	expect_pattern(here, length, seed);
}

void check_mr(struct peer *owner, const struct vb_mr *mr, uint8_t *data)
{
	const size_t length = vb_mr_length(mr);
	uint64_t word = 41;

	/* A provider may copy a small message with the CPU. */
	check_mr_at(owner, mr, data, 0, 16);
	check_mr_at(owner, mr, data, 100, length - 100);

	memcpy(data + 8, &word, sizeof(word));
	reach_into(owner, mr, iova_sge(mr, 8, sizeof(word)), IBV_WR_ATOMIC_FETCH_AND_ADD);
	memcpy(&word, data + 8, sizeof(word));
	ck_assert_uint_eq(word, 42);
}

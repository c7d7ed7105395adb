/* SPDX-License-Identifier: MIT */
/* Work requests between connected peers, and their completions. */
#pragma once

#include "tests/harness/peer.h"

struct ibv_sge mr_sge(const struct vb_mr *mr, const void *address, size_t length);
struct ibv_sge iova_sge(const struct vb_mr *mr, size_t offset, size_t length);
struct ibv_sge peer_sge(const struct peer *peer, size_t offset, size_t length);

/* A signalled request to the remote peer. One-sided ones aim at the start of its memory. */
struct ibv_send_wr peer_wr(const struct peer *peer, uint64_t wr_id, enum ibv_wr_opcode opcode,
			   struct ibv_sge *sge);
void wr_set_target(struct ibv_send_wr *wr, const struct vb_mr *mr, const void *address);

/* Links `count` requests, numbered from 0, that are otherwise like `model`. For free(). */
struct ibv_send_wr *chain_sends(struct ibv_send_wr model, size_t count);
struct ibv_recv_wr *chain_recvs(struct ibv_sge *sge, size_t count);

void post_wr(struct peer *peer, struct ibv_send_wr wr);
void post_sge(struct peer *peer, uint64_t wr_id, enum ibv_wr_opcode opcode, struct ibv_sge sge);
void post_send(struct peer *peer, uint64_t wr_id, size_t offset, size_t length);

#define MULTICAST_QP_NUM 0xffffff
struct ibv_ah *group_address(struct peer *sender, const union ibv_gid *group);
/* Sends a pattern to the group, with the Q_Key of `remote_endpoint`, and waits for the send. */
void send_to_group(struct peer *sender, const union ibv_gid *group, size_t length);

/* These use the SRQ if there is one. */
int try_post_recv(struct peer *peer, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
void post_recv_list(struct peer *peer, uint64_t wr_id, struct ibv_sge *list, int count);
void post_recv_sge(struct peer *peer, uint64_t wr_id, struct ibv_sge sge);
void post_recv(struct peer *peer, uint64_t wr_id, size_t offset, size_t length);

struct ibv_wc wait_completion(struct vb_cq *cq);

/* Waits for the next completion, which must be this one, and gives it. */
#define expect_completion(cq, wr_id, status) \
	expect_completion_at(__FILE__, __LINE__, (cq), (wr_id), (status))
struct ibv_wc expect_completion_at(const char *file, int line, struct vb_cq *cq, uint64_t wr_id,
				   enum ibv_wc_status status);
#define expect_success(cq, wr_id) expect_completion(cq, wr_id, IBV_WC_SUCCESS)
#define expect_flush(cq, wr_id) expect_completion(cq, wr_id, IBV_WC_WR_FLUSH_ERR)

/* None is there now. To show that none will come, first wait for something that follows it. */
#define expect_no_completion(cq) ck_assert_int_eq(vb_poll_cq(cq, 1, &(struct ibv_wc){ 0 }), 0)

/* Sends a pattern to the start of the remote peer's memory, and checks it and both completions. */
void check_send(struct peer *peer, size_t length);
/* Checks sends in both directions, and on RC a write, a read and an atomic too. */
void check_traffic(struct pair pair);
/*
 * Checks every way into and out of an RC peer's MR, by its iova, at both its ends. The MR has all
 * access and 256 bytes or more, and the test sees its bytes at `data`.
 */
void check_mr(struct peer *owner, const struct vb_mr *mr, uint8_t *data);

/* SPDX-License-Identifier: MIT */
/* What must hold on every device, and what only the habits of some providers put at risk. */
#include "proto/port_attr.h"
#include "tests/conformance/suite.h"

DAEMON_CASE("habits", .tear_down = expect_release);

/* The poller sleeps whenever it can, and the flush may raise no event to wake it. */
TEST_LOOP(a_sleeping_poller_delivers_flushed_receives, 0, 2)
{
	struct pair p;

	OWN_DAEMON(.poll = "sleep");
	p = PAIR();
	post_recv(p.a, 1, 0, 8);
	check_send(p.a, 8);
	if (_i == 0) {
		peer_move(p.a, IBV_QPS_ERR);
	} else {
		post_send(p.a, 2, p.a->size, 8);
		expect_completion(p.a->send_cq, 2, IBV_WC_LOC_PROT_ERR);
	}
	expect_flush(p.a->recv_cq, 1);
}

TEST(a_query_gives_back_what_was_set)
{
	struct peer *a = PEER(), *b = PEER();
	const struct ibv_qp_attr path = peer_path(a, b);
	struct ibv_qp_attr attr;

	breaks_the_rules();
	peer_walk(a, path, IBV_QPS_RTS);
	attr = query_qp(a->qp);
	ck_assert_int_eq(attr.qp_state, IBV_QPS_RTS);
	ck_assert_uint_eq(attr.dest_qp_num, vb_qp_num(b->qp));
	ck_assert_int_eq(attr.path_mtu, path.path_mtu);
	ck_assert_uint_eq(attr.retry_cnt, path.retry_cnt);

	post_send(a, 1, a->size, 8);
	expect_completion(a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	ck_assert_int_eq(query_qp(a->qp).qp_state, IBV_QPS_ERR);
}

/* A device that signals them all has more completions to hold than the CQ was made for. */
TEST(unsignalled_sends_take_no_room_in_a_small_cq)
{
	enum {
		COUNT = 2048
	};
	const struct pair p = PAIR(.cq_entries = 1, .cap = { COUNT, 1, 1, 1 });
	struct ibv_sge sge = peer_sge(p.a, 0, 8);
	struct ibv_send_wr wr = peer_wr(p.a, 0, IBV_WR_RDMA_WRITE, &sge), *bad;
	_cleanup_(freep) struct ibv_send_wr *wrs = NULL;

	wr.send_flags = 0;
	wrs = chain_sends(wr, COUNT);
	wrs[COUNT - 1].send_flags = IBV_SEND_SIGNALED;
	expect_ok(vb_post_send(p.a->qp, wrs, &bad));
	expect_success(p.a->send_cq, COUNT - 1);
	check_send(p.a, 8);
}

/* The writes go once around the ring, and leave inline bytes that look like an SGE in each slot. */
TEST(a_read_with_no_sges_writes_nothing)
{
	enum {
		WRITES = 600
	};
	static const uint8_t zeroes[8];
	_cleanup_(freep) struct ibv_send_wr *wrs = NULL;
	struct ibv_sge forged, sge = { .addr = (uintptr_t)&forged, .length = sizeof(forged) };
	struct ibv_send_wr write, *bad;
	const struct pair p = PAIR(.cap = { WRITES + 1, 1, 1, 1, sizeof(forged) });

	forged = peer_sge(p.a, 0, sizeof(zeroes));
	memset(p.a->data, 0, sizeof(zeroes));
	write = peer_wr(p.a, 0, IBV_WR_RDMA_WRITE, &sge);
	write.send_flags = IBV_SEND_INLINE;
	wrs = chain_sends(write, WRITES + 1);
	wrs[WRITES] = peer_wr(p.a, WRITES, IBV_WR_RDMA_READ, NULL);

	expect_ok(vb_post_send(p.a->qp, wrs, &bad));
	expect_success(p.a->send_cq, WRITES);
	ck_assert_mem_eq(p.a->data, zeroes, sizeof(zeroes));
}

TEST(a_receive_that_is_posted_in_err_is_flushed_after_the_earlier_ones)
{
	const struct pair p = PAIR();

	post_recv(p.a, 1, 0, 8);
	peer_move(p.a, IBV_QPS_ERR);
	post_recv(p.a, 2, 0, 8);
	expect_flush(p.a->recv_cq, 1);
	expect_flush(p.a->recv_cq, 2);
}

TEST(a_device_without_solicited_events_says_so)
{
	struct peer *peer;

	if (!has_habit("no_solicited") && !has_habit("no_channel"))
		tap_skip("it needs the habit no_solicited or no_channel");
	peer = PEER(.channel = true);
	ck_assert_int_eq(vb_req_notify_cq(peer->recv_cq, 1), -EOPNOTSUPP);
	ck_assert_ptr_nonnull(strstr(vb_last_error(), "arm the CQ for any completion"));
	expect_ok(vb_req_notify_cq(peer->recv_cq, 0));
}

/* A kernel's device has it only with a newer Linux and rdma-core. */
TEST(a_larger_struct_gets_the_extended_speed)
{
	union port_attr attr;

	if (!vb_device_is_soft(vb_context_device(PEER()->context)))
		tap_skip("only the soft device is known to have it");
	expect_ok(vb_query_port(PEER()->context, 1, &attr.verbs, sizeof(attr)));
	ck_assert_uint_ne(attr.verbs.active_speed, 0);
	ck_assert_uint_eq(attr.active_speed_ex, attr.verbs.active_speed);
}

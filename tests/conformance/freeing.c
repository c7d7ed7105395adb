/* SPDX-License-Identifier: MIT */
/* When the worker lets go of freed buffers, and the keys of many MRs. */
#include "tests/conformance/suite.h"

#define COUNT 40
#define LENGTH 8

struct registered {
	void *data;
	struct vb_mr *mr;
};

static struct registered make(struct peer *peer)
{
	struct registered made;

	expect_ok(vb_alloc_buffer(peer->session, LENGTH, 0, &made.data));
	expect_ok(vb_reg_mr(peer->pd, made.data, LENGTH, IBV_ACCESS_LOCAL_WRITE, &made.mr));
	return made;
}

static void discard(struct peer *peer, struct registered made)
{
	expect_ok(vb_dereg_mr(made.mr));
	expect_ok(vb_free_buffer(peer->session, made.data));
}

static void free_under_receives(struct peer *peer)
{
	for (uint64_t i = 0; i < COUNT; i++) {
		const struct registered made = make(peer);

		post_recv_sge(peer, i, iova_sge(made.mr, 0, LENGTH));
		discard(peer, made);
	}
	ck_assert_uint_eq(in_use("buffers"), 2 + COUNT);
}

DAEMON_CASE("freeing", .skip = UNLESS_VERBSD, .tear_down = expect_release);

TEST_LOOP(all_go_with_the_queue_that_reached_them, 0, 3)
{
	const struct pair p = OWN_PAIR(.srq_depth = _i == 2 ? COUNT : 0);

	free_under_receives(p.b);
	if (_i == 0)
		peer_move(p.b, IBV_QPS_RESET);
	else
		expect_ok(vb_destroy_qp(p.b->qp));
	if (p.b->srq) {
		ck_assert_uint_eq(in_use("buffers"), 2 + COUNT);
		expect_ok(vb_destroy_srq(p.b->srq));
	}
	ck_assert_uint_eq(in_use("buffers"), 2);
}

TEST(all_go_at_the_first_request_after_their_work)
{
	const struct pair p = OWN_PAIR();

	free_under_receives(p.b);
	peer_move(p.b, IBV_QPS_ERR);
	for (uint64_t i = 0; i < COUNT; i++)
		expect_flush(p.b->recv_cq, i);
	expect_ok(vb_dereg_mr(p.b->mr));
	ck_assert_uint_eq(in_use("buffers"), 2);
}

TEST_LOOP(one_stays_for_the_last_of_two_queues, 0, 2)
{
	struct peer *a = own_peer();
	const struct pair p = pair_connect(a, PEER(.beside = a));
	struct registered made = make(p.a);
	struct vb_mr *second;

	expect_ok(vb_reg_mr(p.b->pd, made.data, LENGTH, IBV_ACCESS_LOCAL_WRITE, &second));
	post_recv_sge(p.a, 1, iova_sge(made.mr, 0, LENGTH));
	post_recv_sge(p.b, 1, iova_sge(second, 0, LENGTH));
	expect_ok(vb_dereg_mr(second));
	discard(p.a, made);
	peer_move(_i ? p.a : p.b, IBV_QPS_RESET);
	ck_assert_uint_eq(in_use("buffers"), 3);
	peer_move(_i ? p.b : p.a, IBV_QPS_RESET);
	ck_assert_uint_eq(in_use("buffers"), 2);
}

TEST(one_between_the_sges_of_a_receive_goes_at_once)
{
	const struct pair p = OWN_PAIR();
	const struct registered low = make(p.b), middle = make(p.b), high = make(p.b);
	struct ibv_sge list[] = { iova_sge(low.mr, 0, LENGTH), iova_sge(high.mr, 0, LENGTH) };

	post_sge(p.b, 1, IBV_WR_RDMA_READ, iova_sge(middle.mr, 0, LENGTH));
	expect_success(p.b->send_cq, 1);
	post_recv_list(p.b, 2, list, 2);
	discard(p.b, middle);
	ck_assert_uint_eq(in_use("buffers"), 4);
}

TEST(each_key_is_found_after_others_have_gone)
{
	const struct pair p = PAIR();
	struct vb_mr *mrs[300];

	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		mrs[i] = peer_register(p.a, i, 1, 0);
	for (size_t i = 0; i < ARRAY_SIZE(mrs); i++)
		if (i % 3 != 1)
			expect_ok(vb_dereg_mr(mrs[i]));
	for (size_t i = 1; i < ARRAY_SIZE(mrs); i += 3) {
		post_sge(p.a, i, IBV_WR_RDMA_WRITE, iova_sge(mrs[i], 0, 1));
		expect_success(p.a->send_cq, i);
	}
}

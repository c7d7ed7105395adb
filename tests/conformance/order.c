/* SPDX-License-Identifier: MIT */
/* vb_query_qp_data_in_order() never says 1 where it is not so. */
#include "tests/conformance/suite.h"

static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND };

static void expect_answer(struct peer *peer, int answer)
{
	for (size_t i = 0; i < ARRAY_SIZE(opcodes); i++)
		ck_assert_int_eq(vb_query_qp_data_in_order(peer->qp, opcodes[i], 0), answer);
}

static int device_answer(void)
{
	return is_native(VB_FEATURE_DATA_IN_ORDER);
}

DAEMON_CASE("order", .tear_down = expect_release);

TEST(the_device_answers_in_rts_alone)
{
	struct peer *a = PEER();

	expect_answer(a, 0);
	pair_connect(a, a);
	expect_answer(a, device_answer());
	peer_move(a, IBV_QPS_ERR);
	expect_answer(a, 0);
}

TEST_LOOP(it_is_0_while_data_may_be_staged_or_reordered, 0, 2)
{
	const struct pair p = PAIR();
	struct peer *owner = PEER(.beside = p.a);
	struct vb_mr *mr = _i ? peer_register(owner, 0, 8, IBV_ACCESS_RELAXED_ORDERING)
			      : peer_register_implicit(owner);

	require_verbsd("staging");
	expect_answer(p.a, 0);
	expect_answer(p.b, device_answer());
	expect_ok(vb_dereg_mr(mr));
	expect_answer(p.a, device_answer());
}

TEST_EACH(where_it_is_1_the_last_byte_comes_last, opcodes)
{
	const size_t length = 300000;
	const struct pair p = PAIR(.size = length);
	const bool reads = opcodes[_i] == IBV_WR_RDMA_READ;
	struct peer *source = reads ? p.b : p.a, *sink = source->remote;

	if (!device_answer())
		tap_skip("%s does not promise the order", target.device);
	expect_answer(sink, 1);
	for (uint32_t round = 0; round < 30; round++) {
		struct patience patience = {};

		memset(sink->data, 0, length);
		pattern_fill(source->data, length, round);
		if (opcodes[_i] == IBV_WR_SEND)
			post_recv(sink, round, 0, length);
		post_sge(p.a, round, opcodes[_i], peer_sge(p.a, 0, length));
		while (!__atomic_load_n(&sink->data[length - 1], __ATOMIC_ACQUIRE))
			patience_wait(&patience, "the last byte");
		ck_assert_ptr_null(memrchr(sink->data, 0, length));
		expect_pattern(sink->data, length, round);
		expect_success(p.a->send_cq, round);
	}
}

TEST(other_opcodes_and_flags_are_refused)
{
	struct vb_qp *qp = PAIR().a->qp;

	expect_refusal(vb_query_qp_data_in_order(qp, IBV_WR_TSO, 0), EINVAL, "opcode");
	expect_refusal(vb_query_qp_data_in_order(qp, IBV_WR_SEND, 1), EINVAL, "flags");
}

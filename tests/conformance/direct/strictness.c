/* SPDX-License-Identifier: MIT */
/* The model ConnectX complains of what it should, which only a program on its own can provoke. */
#include "base/clock.h"
#include "tests/conformance/suite.h"

DAEMON_CASE("strictness", .omit_if = !on_model());

TEST(of_a_key_that_does_not_exist)
{
	const struct pair p = PAIR();
	struct ibv_sge sge = peer_sge(p.a, 0, 8);

	sge.lkey ^= 1;
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, sge);
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_complaint("does not exist");
}

TEST(but_not_of_the_key_that_is_bad_on_purpose)
{
	const struct pair p = PAIR();

	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, (struct ibv_sge){ (uintptr_t)p.a->data, 8, 0 });
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_no_complaint();
}

TEST(of_a_receive_past_its_mr_even_if_the_message_is_short)
{
	const struct pair p = PAIR();

	post_recv(p.b, 1, 0, p.b->size + 1);
	post_send(p.a, 2, 0, 8);
	expect_completion(p.b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_complaint("does not cover them");
}

TEST(of_paging_that_the_device_does_not_do)
{
	const struct pair p = PAIR(.type = IBV_QPT_UC, .more_access = IBV_ACCESS_ON_DEMAND);

	post_send(p.a, 1, 0, 8);
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_complaint("does not page");
}

TEST(of_an_overrun_cq)
{
	const struct pair p = PAIR(.cq_entries = 3);

	for (uint32_t i = 0; i < vb_cq_entries(p.a->send_cq) + 2; i++)
		post_sge(p.a, i, IBV_WR_RDMA_WRITE, peer_sge(p.a, 0, 8));
	ck_assert_ptr_eq(wait_event(p.a->context, IBV_EVENT_CQ_ERR).cq, p.a->send_cq);
	expect_complaint("CQ of 4 entries is overrun");
}

/* The step to INIT is skipped, or lacks an attribute. */
TEST_LOOP(of_an_illegal_change_of_state, 0, 2)
{
	struct peer *a = PEER();
	struct ibv_qp_attr path = peer_path(a, a);

	path.qp_state = _i ? IBV_QPS_INIT : IBV_QPS_RTR;
	ck_assert_int_eq(
		vb_modify_qp(a->qp, &path, step_mask(a->type, path.qp_state) & ~IBV_QP_PORT),
		-EINVAL);
	expect_complaint("cannot go from state 0");
}

static void set_command_time(const char *microseconds)
{
	_cleanup_(freep) char *path = format_string("%s/command_us", getenv("CONNECTX_DIR"));

	write_text_file(path, microseconds);
}

TEST(a_command_takes_at_least_the_time_that_is_set)
{
	const struct peer *a = PEER();
	const uint64_t start = clock_now();

	set_command_time("50000");
	query_qp(a->qp);
	set_command_time("");
	ck_assert_uint_ge(clock_now() - start, 50 * NSEC_PER_MSEC);
}

/* SPDX-License-Identifier: MIT */
/* The soft device's error completions, retries, states and events. */
#include "tests/unit/soft_rig.h"

static void expect_remote_error(struct ibv_send_wr wr, enum ibv_wc_status status,
				enum ibv_event_type event)
{
	end_receive(&far, 2, end_sge(&far, 0, 8));
	rig_post(wr);
	end_expect(&near, wr.wr_id, status);
	end_expect_event(&far, event);
	end_expect(&far, 2, IBV_WC_WR_FLUSH_ERR);
	ck_assert(end_state(&near) == IBV_QPS_ERR && end_state(&far) == IBV_QPS_ERR);
	ck_assert_uint_eq(far.bytes[8], 0);
}

enum {
	STALE_KEY,
	OTHER_PD,
	NO_ACCESS,
	PAST_THE_END,
	KEY_FAULTS
};

START_TEST(a_bad_rkey_is_an_access_error)
{
	const int fault = _i / PLACES;
	struct ibv_send_wr wr;
	struct ibv_sge sge;
	struct ibv_mr *mr;

	rig_pair(_i % PLACES, IBV_QPT_RC);
	mr = far.ops->reg_mr_iova2(fault == OTHER_PD ? far.ops->alloc_pd(far.context) : far.pd,
				   far.bytes, MIB, (uintptr_t)far.bytes,
				   fault == NO_ACCESS ? IBV_ACCESS_REMOTE_READ : RIG_ACCESS);
	sge = end_sge(&near, 0, MIB + (fault == PAST_THE_END));
	wr = rig_request(IBV_WR_RDMA_WRITE, 1, &sge);
	wr.wr.rdma.rkey = mr->rkey;
	if (fault == STALE_KEY) {
		ck_assert_int_eq(far.ops->dereg_mr(mr), 0);
		far.ops->reg_mr_iova2(far.pd, far.bytes, MIB, (uintptr_t)far.bytes, RIG_ACCESS);
	}
	expect_remote_error(wr, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}
END_TEST

START_TEST(a_qp_without_access_refuses)
{
	struct ibv_sge sge;

	rig_open(_i, IBV_QPT_RC);
	far.attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	rig_connect();
	sge = end_sge(&near, 0, 64);
	expect_remote_error(rig_request(IBV_WR_RDMA_WRITE, 1, &sge), IBV_WC_REM_INV_REQ_ERR,
			    IBV_EVENT_QP_REQ_ERR);
}
END_TEST

START_TEST(an_atomic_must_be_aligned)
{
	struct ibv_send_wr wr;
	struct ibv_sge sge;

	rig_pair(_i, IBV_QPT_RC);
	sge = end_sge(&near, 0, 8);
	wr = rig_request(IBV_WR_ATOMIC_FETCH_AND_ADD, 1, &sge);
	wr.wr.atomic.remote_addr += 4;
	expect_remote_error(wr, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}
END_TEST

START_TEST(key_0_fails_a_send_in_its_turn)
{
	struct ibv_sge sge = { .length = 1 };

	rig_pair(_i, IBV_QPT_RC);
	rig_start(IBV_WR_SEND, 1, 8);
	rig_post(rig_request(IBV_WR_SEND, 2, &sge));
	rig_start(IBV_WR_SEND, 3, 8);
	end_receive(&far, 1, end_sge(&far, 0, 8));
	end_expect(&near, 1, IBV_WC_SUCCESS);
	end_expect(&near, 2, IBV_WC_LOC_PROT_ERR);
	end_expect(&near, 3, IBV_WC_WR_FLUSH_ERR);

	rig_start(IBV_WR_SEND, 4, 8);
	end_expect(&near, 4, IBV_WC_WR_FLUSH_ERR);
	end_receive(&near, 5, end_sge(&near, 0, 8));
	end_expect(&near, 5, IBV_WC_WR_FLUSH_ERR);
	ck_assert_int_eq(end_state(&far), IBV_QPS_RTS);
}
END_TEST

START_TEST(key_0_fails_a_receive)
{
	rig_pair(_i, IBV_QPT_RC);
	end_receive(&far, 2, (struct ibv_sge){ .length = 1 });
	rig_start(IBV_WR_SEND, 1, 8);
	end_expect(&far, 2, IBV_WC_LOC_PROT_ERR);
	end_expect(&near, 1, IBV_WC_REM_OP_ERR);
}
END_TEST

START_TEST(a_short_receive_fails)
{
	rig_pair(_i, IBV_QPT_RC);
	end_receive(&far, 2, end_sge(&far, 0, MIB));
	rig_start(IBV_WR_SEND, 1, MIB + 1);
	end_expect(&far, 2, IBV_WC_LOC_LEN_ERR);
	end_expect(&near, 1, IBV_WC_REM_INV_REQ_ERR);
	ck_assert_uint_eq(far.bytes[MIB], 0);
}
END_TEST

START_TEST(a_message_above_2_gib_fails)
{
	rig_pair(SAME_SESSION, IBV_QPT_RC);
	rig_start(IBV_WR_SEND, 1, 2 * GIB + 1);
	end_expect(&near, 1, IBV_WC_LOC_LEN_ERR);
}
END_TEST

START_TEST(rnr_retries_run_out)
{
	rig_open(_i, IBV_QPT_RC);
	near.attr.rnr_retry = 6;
	rig_connect();
	rig_start(IBV_WR_SEND, 1, MIB);
	end_expect(&near, 1, IBV_WC_RNR_RETRY_EXC_ERR);
	ck_assert_int_eq(end_state(&far), IBV_QPS_RTS);
}
END_TEST

enum {
	NO_BLOCK,
	NO_QP,
	IN_INIT,
	OTHER_PEER,
	WRONG_PSN,
	OTHER_GID,
	OTHER_DEVICE,
	PEER_FAULTS
};

START_TEST(retries_run_out)
{
	const int fault = _i / PLACES;
	static struct end first;

	rig_open(_i % PLACES, IBV_QPT_RC);
	if (fault == OTHER_DEVICE) {
		first = far;
		end_open(&far, _i % PLACES, "soft1", SOFT_PROFILE_FULL);
		end_create_qp(&far, first.qp->qp_type);
	}
	near.attr.sq_psn += fault == WRONG_PSN;
	near.attr.ah_attr.grh.dgid.raw[15] += fault == OTHER_GID;
	end_connect(&near, fault == NO_BLOCK ? 0xabcdef : far.qp->qp_num + (fault == NO_QP),
		    IBV_QPS_RTS);
	end_connect(&far, near.qp->qp_num + (fault == OTHER_PEER),
		    fault == IN_INIT ? IBV_QPS_INIT : IBV_QPS_RTS);

	rig_start(IBV_WR_RDMA_WRITE, 1, 8);
	end_expect(&near, 1, IBV_WC_RETRY_EXC_ERR);
	ck_assert_uint_eq(far.bytes[0], 0);
}
END_TEST

START_TEST(a_late_peer_gets_the_message)
{
	rig_open(_i, IBV_QPT_RC);
	near.attr.timeout = 17;
	end_connect(&near, far.qp->qp_num, IBV_QPS_RTS);
	rig_start(IBV_WR_RDMA_WRITE, 1, MIB);
	end_connect(&far, near.qp->qp_num, IBV_QPS_RTR);
	end_expect(&near, 1, IBV_WC_SUCCESS);
	end_expect_event(&far, IBV_EVENT_COMM_EST);
	ck_assert(memcmp(far.bytes, near.bytes, MIB) == 0);
}
END_TEST

START_TEST(uc_drops_and_goes_on)
{
	struct ibv_send_wr wr;
	struct ibv_sge sge;

	rig_pair(SAME_SESSION, IBV_QPT_UC);
	rig_start(IBV_WR_SEND, 0, 8);
	sge = end_sge(&near, 0, 8);
	wr = rig_request(IBV_WR_RDMA_WRITE, 1, &sge);
	wr.wr.rdma.rkey++;
	rig_post(wr);
	end_receive(&far, 9, end_sge(&far, 0, 64));
	rig_start(IBV_WR_SEND, 2, 16);
	for (uint64_t i = 0; i < 3; i++)
		end_expect(&near, i, IBV_WC_SUCCESS);
	ck_assert_uint_eq(end_expect(&far, 9, IBV_WC_SUCCESS).byte_len, 16);
}
END_TEST

START_TEST(sqd_finishes_what_has_begun)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1 };

	rig_pair(_i, IBV_QPT_RC);
	rig_start(IBV_WR_SEND, 1, 8);
	ck_assert_int_eq(
		near.ops->modify_qp(near.qp, &attr, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	rig_start(IBV_WR_RDMA_WRITE, 2, 8);
	ck_assert(!is_readable(near.context->async_fd));

	end_receive(&far, 1, end_sge(&far, 0, 8));
	end_expect_event(&near, IBV_EVENT_SQ_DRAINED);
	end_expect(&near, 1, IBV_WC_SUCCESS);
	end_expect_nothing(&near);
	end_move(&near, IBV_QPS_RTS);
	end_expect(&near, 2, IBV_WC_SUCCESS);
}
END_TEST

START_TEST(reset_leaves_nothing_behind)
{
	rig_pair(_i, IBV_QPT_RC);
	for (uint64_t i = 0; i < 100; i++)
		rig_start(IBV_WR_RDMA_READ, i, 100000);
	end_move(&near, IBV_QPS_RESET);
	end_move(&far, IBV_QPS_RESET);
	end_expect_nothing(&near);

	near.attr.sq_psn = far.attr.rq_psn = 0x800000;
	rig_connect();
	rig_start(IBV_WR_RDMA_WRITE, 100, 8);
	end_expect(&near, 100, IBV_WC_SUCCESS);
}
END_TEST

START_TEST(a_qp_that_fails_itself_learns_why)
{
	struct ibv_sge sge;

	rig_open(SAME_SESSION, IBV_QPT_RC);
	end_connect(&near, near.qp->qp_num, IBV_QPS_RTS);
	sge = end_sge(&near, 0, 8);
	rig_post(rig_request(IBV_WR_RDMA_WRITE, 1, &sge));
	end_expect(&near, 1, IBV_WC_REM_ACCESS_ERR);
	end_expect_nothing(&near);
}
END_TEST

START_TEST(an_srq_reports_its_limit_and_last_wqe)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 4, .max_sge = 1, .srq_limit = 2 } };

	rig_open(_i, IBV_QPT_RC);
	far.srq = far.ops->create_srq(far.pd, &init);
	end_create_qp(&far, IBV_QPT_RC);
	rig_connect();
	for (uint64_t i = 0; i < 3; i++)
		end_receive(&far, i, end_sge(&far, 0, 8));
	ck_assert_int_eq(far.ops->modify_srq(far.srq, &init.attr, IBV_SRQ_LIMIT), 0);

	for (uint64_t i = 0; i < 2; i++) {
		ck_assert(!is_readable(far.context->async_fd));
		rig_start(IBV_WR_SEND, i, 8);
		end_expect(&far, i, IBV_WC_SUCCESS);
	}
	end_expect_event(&far, IBV_EVENT_SRQ_LIMIT_REACHED);
	end_move(&far, IBV_QPS_ERR);
	end_expect_event(&far, IBV_EVENT_QP_LAST_WQE_REACHED);
	end_expect_nothing(&far);
	ck_assert_int_eq(far.ops->destroy_srq(far.srq), EBUSY);
}
END_TEST

START_TEST(a_cq_overruns_one_past_its_size)
{
	struct ibv_async_event event;

	rig_pair(SAME_SESSION, IBV_QPT_RC);
	for (int i = 0; i < near.cq->cqe; i++)
		rig_start(IBV_WR_RDMA_WRITE, 0, 8);
	ck_assert_int_eq(near.ops->get_async_event(near.context, &event), -1);
	ck_assert_int_eq(errno, EAGAIN);
	rig_start(IBV_WR_RDMA_WRITE, 0, 8);
	end_expect_event(&near, IBV_EVENT_CQ_ERR);
	ck_assert(!is_readable(near.context->async_fd));
}
END_TEST

START_TEST(a_refused_change_changes_nothing)
{
	const int mask =
		IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	struct ibv_qp_attr attr[5];

	rig_open(SAME_SESSION, IBV_QPT_UC);
	end_connect(&near, far.qp->qp_num, IBV_QPS_INIT);
	near.attr.qp_state = IBV_QPS_RTR;
	for (size_t i = 0; i < ARRAY_SIZE(attr); i++)
		attr[i] = near.attr;
	attr[0].ah_attr.is_global = 0;
	attr[1].ah_attr.grh.sgid_index = 2;
	attr[2].path_mtu = IBV_MTU_4096 + 1;
	attr[3].qp_state = IBV_QPS_RTS;
	attr[4].dest_qp_num = 1 << 24;
	for (size_t i = 0; i < ARRAY_SIZE(attr); i++)
		ck_assert_int_eq(near.ops->modify_qp(near.qp, &attr[i], mask), EINVAL);
	ck_assert_int_eq(near.ops->modify_qp(near.qp, &near.attr, mask & ~IBV_QP_AV), EINVAL);
	ck_assert_int_eq(near.ops->modify_qp(near.qp, &near.attr, mask | IBV_QP_MIN_RNR_TIMER),
			 EINVAL);
	ck_assert_int_eq(end_state(&near), IBV_QPS_INIT);
	ck_assert_int_eq(near.ops->modify_qp(near.qp, &near.attr, mask), 0);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("soft errors");
	TCase *tcase = rig_case(suite, "errors");

	tcase_add_loop_test(tcase, a_bad_rkey_is_an_access_error, 0, PLACES * KEY_FAULTS);
	tcase_add_loop_test(tcase, a_qp_without_access_refuses, 0, PLACES);
	tcase_add_loop_test(tcase, an_atomic_must_be_aligned, 0, PLACES);
	tcase_add_loop_test(tcase, key_0_fails_a_send_in_its_turn, 0, PLACES);
	tcase_add_loop_test(tcase, key_0_fails_a_receive, 0, PLACES);
	tcase_add_loop_test(tcase, a_short_receive_fails, 0, PLACES);
	tcase_add_test(tcase, a_message_above_2_gib_fails);
	tcase_add_loop_test(tcase, rnr_retries_run_out, 0, PLACES);
	tcase_add_loop_test(tcase, retries_run_out, 0, PLACES * PEER_FAULTS);
	tcase_add_loop_test(tcase, a_late_peer_gets_the_message, 0, PLACES);
	tcase_add_test(tcase, uc_drops_and_goes_on);
	tcase_add_loop_test(tcase, sqd_finishes_what_has_begun, 0, PLACES);
	tcase_add_loop_test(tcase, reset_leaves_nothing_behind, 0, PLACES);
	tcase_add_test(tcase, a_qp_that_fails_itself_learns_why);
	tcase_add_loop_test(tcase, an_srq_reports_its_limit_and_last_wqe, 0, PLACES);
	tcase_add_test(tcase, a_cq_overruns_one_past_its_size);
	tcase_add_test(tcase, a_refused_change_changes_nothing);
	return tap_run(suite);
}

/* SPDX-License-Identifier: MIT */
/* What the operator's list of refusals gets from a program of the drop-in. */
#include "tests/preload/rig.h"

/* The supervisor reads a worker's messages in order, and the worker itself lists its objects. */
static struct vb_refusal_info **list_so_far(int expected)
{
	struct vb_object_info **objects;

	expect_ok(vb_admin_list_objects(the_admin(), newest_session(), &objects));
	vb_admin_free_objects(objects);
	return list_refusals(NULL, expected);
}

RIG_CASE("reports");

TEST(what_the_drop_in_refuses_is_listed_once)
{
	struct vb_refusal_info **list;

	for (int i = 0; i < 3; i++)
		expect_no_object(ibv_alloc_null_mr(rig.pd), "no null MRs");
	expect_null(ibv_reg_mr(rig.pd, NULL, 1, 0), EFAULT, "nothing is mapped");

	list = list_so_far(2);
	assert_contains(list[0]->reason, "the program says: ibv_alloc_null_mr: verbsd has no null");
	ck_assert(list[0]->origin == VB_ORIGIN_PROGRAM && list[0]->error == EOPNOTSUPP);
	ck_assert(list[0]->pid == getpid() && list[0]->session == newest_session());
	assert_contains(list[1]->reason, "the program says: ibv_reg_mr: nothing is mapped");
}

TEST(what_the_daemon_refuses_is_not_listed_again)
{
	expect_in_use(ibv_dealloc_pd(rig.pd), "still in use");
	ck_assert_int_eq(list_so_far(1)[0]->origin, VB_ORIGIN_DAEMON);
}

TEST(a_search_for_the_inline_size_is_not_listed)
{
	struct ibv_qp_init_attr attr = { .send_cq = rig.send_cq,
					 .recv_cq = rig.recv_cq,
					 .cap.max_inline_data = 2048,
					 .qp_type = IBV_QPT_RC };
	struct ibv_qp *qp;

	while (!(qp = ibv_create_qp(rig.pd, &attr))) {
		ck_assert_int_eq(errno, EINVAL);
		attr.cap.max_inline_data /= 2;
	}
	ck_assert_int_eq(ibv_destroy_qp(qp), 0);
	expect_in_use(ibv_dealloc_pd(rig.pd), "still in use");
	assert_contains(list_so_far(1)[0]->reason, "still in use");
}

TEST(an_error_completion_is_said_and_listed_and_its_flushes_are_not)
{
	const struct vb_refusal_info *refusal;
	struct ibv_wc wc;

	post_write(rig.sender, 7, sge_at(RIG_BYTES - 7, 8), rig.mr);
	post_write(rig.sender, 8, sge_at(0, 8), rig.mr);
	while (ibv_poll_cq(rig.send_cq, 1, &wc) == 0)
		;
	ck_assert_int_eq(wc.status, IBV_WC_LOC_PROT_ERR);
	expect_said("SGE 0 ends 1 byte past the MR with lkey");
	expect_wc(rig.send_cq, 8, IBV_WC_WR_FLUSH_ERR);

	refusal = list_so_far(1)[0];
	ck_assert(refusal->origin == VB_ORIGIN_COMPLETION && refusal->error == EIO);
	assert_contains(refusal->reason, "SGE 0 ends 1 byte past the MR with lkey");
}

DAEMON_CASE("reports with no session");

TEST(a_first_call_that_is_refused_is_listed_and_leaves_no_session)
{
	start_daemon(NULL);
	rig_capture_stderr();
	expect_no_object(ibv_import_device(-1), "between processes");
	list_sessions(0);
	assert_contains(list_refusals(NULL, 1)[0]->reason, "says: ibv_import_device: ");
}

TEST(with_no_daemon_a_probe_is_still_quiet)
{
	setenv("VERBSD_SOCKET", "/nonexistent/socket", 1);
	rig_capture_stderr();
	expect_no_object(ibv_import_device(-1), "between processes");
}

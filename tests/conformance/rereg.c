/* SPDX-License-Identifier: MIT */
/* Changing an MR in place. */
#include <sys/mman.h>

#include "tests/conformance/suite.h"

#define BYTES 256

static enum ibv_wc_status write_to(struct peer *from, uint64_t iova, uint32_t rkey)
{
	struct ibv_sge sge = peer_sge(from, 0, 8);
	struct ibv_send_wr wr = peer_wr(from, 1, IBV_WR_RDMA_WRITE, &sge);

	wr.wr.rdma.remote_addr = iova;
	wr.wr.rdma.rkey = rkey;
	post_wr(from, wr);
	return wait_completion(from->send_cq).status;
}

DAEMON_CASE("no-rereg", .omit_if = target.has_rereg, .tear_down = expect_release);

TEST(a_device_that_cannot_leaves_the_mr_as_it_was)
{
	const struct pair p = PAIR();

	expect_refusal(vb_rereg_mr(p.b->mr, p.b->pd, 0), EOPNOTSUPP, "cannot change this MR");
	check_traffic(p);
}

DAEMON_CASE("rereg", .skip = UNLESS(target.has_rereg, "the device cannot change an MR"),
	    .tear_down = expect_release);

TEST_LOOP(access_comes_and_goes_under_the_same_keys, 0, 2)
{
	const unsigned int paging = _i ? IBV_ACCESS_ON_DEMAND : 0;
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register(p.b, 4096, BYTES, paging);
	const uint32_t lkey = vb_mr_lkey(mr), rkey = vb_mr_rkey(mr);

	expect_ok(vb_rereg_mr(mr, p.b->pd, ACCESS_ALL | paging));
	check_mr(p.b, mr, p.b->data + 4096);
	expect_ok(vb_rereg_mr(mr, p.b->pd, IBV_ACCESS_LOCAL_WRITE | paging));
	ck_assert(vb_mr_lkey(mr) == lkey && vb_mr_rkey(mr) == rkey);
	ck_assert_int_eq(write_to(p.a, vb_mr_iova(mr), rkey), IBV_WC_REM_ACCESS_ERR);
}

TEST(an_mr_with_an_iova_keeps_its_keys_if_peers_could_reach_it)
{
	const struct pair p = PAIR();
	struct vb_mr_attr attr = VB_MR_ATTR(.address = p.b->data + 4096, .length = BYTES,
					    .flags = VB_MR_IOVA, .iova = GIB);
	struct vb_mr *mr;
	uint32_t rkey;

	expect_ok(vb_reg_mr_ex(p.b->pd, &attr, &mr));
	expect_refusal(vb_rereg_mr(mr, p.b->pd, ACCESS_ALL), EOPNOTSUPP, "opened to peers later");

	attr.access = IBV_ACCESS_REMOTE_READ;
	expect_ok(vb_reg_mr_ex(p.b->pd, &attr, &mr));
	rkey = vb_mr_rkey(mr);
	expect_ok(vb_rereg_mr(mr, p.b->pd, 0));
	expect_ok(vb_rereg_mr(mr, p.b->pd, ACCESS_ALL));
	ck_assert_uint_eq(vb_mr_rkey(mr), rkey);
	check_mr(p.b, mr, p.b->data + 4096);
}

/* The first bit of _i: it is posted before the change. The second: the PD changes, not the access.
 */
TEST_LOOP(a_receive_follows_the_change, 0, 4)
{
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register(p.b, 0, BYTES, IBV_ACCESS_LOCAL_WRITE);
	struct vb_pd *pd = p.b->pd;

	breaks_the_rules();
	if (_i & 2)
		expect_ok(vb_alloc_pd(p.b->context, &pd));
	if (_i & 1)
		post_recv_sge(p.b, 1, iova_sge(mr, 0, 8));
	expect_ok(vb_rereg_mr(mr, pd, _i & 2 ? IBV_ACCESS_LOCAL_WRITE : 0));
	if (!(_i & 1))
		post_recv_sge(p.b, 1, iova_sge(mr, 0, 8));

	memset(p.a->data, 0xff, 8);
	post_send(p.a, 2, 0, 8);
	expect_completion(p.b->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	ck_assert_uint_eq(p.b->data[0], 0);
}

TEST(an_mr_uses_its_new_pd_and_not_its_old_one)
{
	const struct pair p = PAIR();
	struct vb_pd *first, *second;
	struct vb_mr *mr;

	expect_ok(vb_alloc_pd(p.b->context, &first));
	expect_ok(vb_reg_mr(first, p.b->data + 4096, BYTES, ACCESS_ALL, &mr));
	expect_ok(vb_rereg_mr(mr, p.b->pd, ACCESS_ALL));
	expect_ok(vb_dealloc_pd(first));
	check_mr(p.b, mr, p.b->data + 4096);

	expect_ok(vb_alloc_pd(p.b->context, &second));
	expect_ok(vb_rereg_mr(mr, second, ACCESS_ALL));
	ck_assert_ptr_eq(vb_pd_of_mr(mr), second);
	expect_refusal(vb_dealloc_pd(second), EBUSY, "each MR");
	expect_ok(vb_close_device(p.b->context));
}

TEST(read_only_memory_gets_no_write_access)
{
	_cleanup_(closep) int fd = memfd_create("test", MFD_CLOEXEC);
	struct peer *a = PEER();
	struct vb_mr *mr;
	void *data;

	ck_assert_int_eq(ftruncate(fd, BYTES), 0);
	expect_ok(vb_map_buffer(a->session, fd, 0, BYTES, VB_BUFFER_READ_ONLY, &data));
	expect_ok(vb_reg_mr(a->pd, data, BYTES, 0, &mr));
	expect_refusal(vb_rereg_mr(mr, a->pd, IBV_ACCESS_LOCAL_WRITE), EFAULT, "read-only");
	expect_refusal(vb_rereg_mr(mr, a->pd, IBV_ACCESS_MW_BIND), EFAULT, "read-only");
	expect_ok(vb_rereg_mr(mr, a->pd, IBV_ACCESS_REMOTE_READ));
}

TEST(what_cannot_be_changed_in_place)
{
	const struct pair p = PAIR();

	expect_refusal(vb_rereg_mr(p.b->mr, p.b->pd, IBV_ACCESS_REMOTE_WRITE), EINVAL,
		       "LOCAL_WRITE");
	expect_refusal(vb_rereg_mr(p.b->mr, p.b->pd, IBV_ACCESS_ON_DEMAND), EOPNOTSUPP, "paged");
	expect_refusal(vb_rereg_mr(p.b->mr, p.a->pd, ACCESS_ALL), EINVAL, "the PD");
	expect_refusal(vb_rereg_mr(peer_register_implicit(p.b), p.b->pd, IBV_ACCESS_ON_DEMAND),
		       EOPNOTSUPP, "implicit");
	check_traffic(p);
}

TEST(a_bound_window_stops_the_change)
{
	const unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
	const struct pair p = PAIR();
	struct vb_mr *mr = peer_register(p.b, 0, BYTES, IBV_ACCESS_LOCAL_WRITE);
	const struct ibv_mw_bind bind = {
		.wr_id = 1,
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { vb_mr_for_bind(mr), vb_mr_iova(mr), 8, IBV_ACCESS_REMOTE_WRITE },
	};
	struct ibv_mw *mw;

	expect_ok(vb_rereg_mr(mr, p.b->pd, access));
	expect_ok(vb_alloc_mw(p.b->pd, IBV_MW_TYPE_1, &mw));
	expect_ok(vb_bind_mw(p.b->qp, mw, &bind));
	expect_success(p.b->send_cq, 1);
	expect_refusal(vb_rereg_mr(mr, p.b->pd, IBV_ACCESS_MW_BIND), EINVAL, "window is bound");
	ck_assert_int_eq(write_to(p.a, vb_mr_iova(mr), mw->rkey), IBV_WC_SUCCESS);
	expect_ok(vb_dealloc_mw(mw));
	expect_ok(vb_rereg_mr(mr, p.b->pd, IBV_ACCESS_MW_BIND));
}

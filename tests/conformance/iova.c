/* SPDX-License-Identifier: MIT */
/* MRs whose iova is not their address. */
#include "tests/conformance/suite.h"
#include "tests/harness/scratch.h"

#define PAGE ((size_t)getpagesize())
#define IOVA UINT64_C(0x10000000)

static int try_register(struct peer *peer, size_t offset, size_t length, uint32_t access,
			uint64_t iova, struct vb_mr **mr)
{
	return vb_reg_mr_ex(peer->pd,
			    &VB_MR_ATTR(.address = peer->data + offset, .length = length,
					.access = access, .flags = VB_MR_IOVA, .iova = iova),
			    mr);
}

static struct vb_mr *register_at(struct peer *peer, size_t offset, size_t length, uint32_t access,
				 uint64_t iova)
{
	struct vb_mr *mr;

	expect_ok(try_register(peer, offset, length, access, iova, &mr));
	ck_assert_uint_eq(vb_mr_iova(mr), iova);
	ck_assert_ptr_eq(vb_mr_addr(mr), peer->data + offset);
	return mr;
}

DAEMON_CASE("iova", .tear_down = expect_release);

/* The last but one is where the worker has other pages of the same buffer. */
TEST_LOOP(sges_and_peers_use_the_iova, 0, turns(5))
{
	const struct pair p = PAIR();
	const size_t offset = 2 * PAGE + 64;
	const uint64_t iovas[] = { 64, IOVA + 64, UINT64_C(0xffff800000000040),
				   (uintptr_t)p.b->data + 8 * PAGE + 64, 64 - 4 * PAGE };
	struct vb_mr *mr = register_at(p.b, offset, 2 * PAGE, ACCESS_ALL, iovas[_i]);

	ck_assert_uint_eq(vb_mr_lkey(mr), vb_mr_rkey(mr));
	check_mr(p.b, mr, p.b->data + offset);
	expect_zeroes(p.b->data + offset + 2 * PAGE, p.b->size - offset - 2 * PAGE);
}

TEST_LOOP(a_zero_based_mr_takes_offsets, 0, turns(2))
{
	const struct pair p = PAIR();
	struct vb_mr *mr;

	/* The flag overrules an iova. */
	if (_i == 0)
		mr = peer_register(p.b, PAGE, PAGE, ACCESS_ALL | IBV_ACCESS_ZERO_BASED);
	else
		expect_ok(
			try_register(p.b, PAGE, PAGE, ACCESS_ALL | IBV_ACCESS_ZERO_BASED, 1, &mr));
	ck_assert_uint_eq(vb_mr_iova(mr), 0);
	check_mr(p.b, mr, p.b->data + PAGE);
}

TEST(a_zero_based_mr_starts_within_a_page)
{
	const uint32_t access = ACCESS_ALL | IBV_ACCESS_ZERO_BASED;
	const struct pair p = OWN_PAIR();
	struct vb_mr *mr = peer_register(p.a, 100, 50, IBV_ACCESS_ZERO_BASED);

	pattern_fill(p.a->data + 110, 40, 1);
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, iova_sge(mr, 10, 40));
	expect_success(p.a->send_cq, 1);
	expect_pattern(p.b->data, 40, 1);

	if (!on_soft()) {
		expect_refusal(vb_reg_mr(p.b->pd, p.b->data + 104, PAGE, access, &mr), EINVAL,
			       "start of a page");
		ck_assert_uint_eq(in_use("mrs"), 3);
	} else {
		check_mr(p.b, peer_register(p.b, 104, PAGE, access), p.b->data + 104);
	}
}

TEST_LOOP(an_sge_outside_the_iovas_fails, 0, turns(3))
{
	const struct pair p = PAIR();
	const uint64_t outside[] = { (uintptr_t)p.a->data, IOVA - 1, IOVA + PAGE - 7 };
	struct vb_mr *mr = register_at(p.a, 0, PAGE, ACCESS_ALL, IOVA);

	breaks_the_rules();
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, (struct ibv_sge){ outside[_i], 8, vb_mr_lkey(mr) });
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
}

/* The last has no remote access, and so only the device's MR at the worker's address. */
TEST_LOOP(a_peer_outside_the_iovas_fails, 0, turns(4))
{
	const struct pair p = PAIR();
	const uintptr_t address = (uintptr_t)p.b->data;
	const uint64_t outside[] = { address, IOVA - 1, IOVA + PAGE - 7, address };
	struct vb_mr *mr =
		register_at(p.b, 0, PAGE, _i < 3 ? ACCESS_ALL : IBV_ACCESS_LOCAL_WRITE, IOVA);
	struct ibv_sge sge = peer_sge(p.a, 0, 8);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, &sge);

	pattern_fill(p.a->data, 8, 1);
	wr_set_target(&wr, mr, address_to_pointer(outside[_i]));
	post_wr(p.a, wr);
	expect_completion(p.a->send_cq, 1, IBV_WC_REM_ACCESS_ERR);
	expect_zeroes(p.b->data, p.b->size);
}

TEST(two_mrs_share_an_iova)
{
	const struct pair p = PAIR();
	struct vb_mr *first = register_at(p.b, 2 * PAGE, PAGE, ACCESS_ALL, IOVA);
	struct vb_mr *second = register_at(p.b, 4 * PAGE, PAGE, ACCESS_ALL, IOVA);

	check_mr(p.b, first, p.b->data + 2 * PAGE);
	expect_zeroes(p.b->data + 4 * PAGE, PAGE);
	expect_ok(vb_dereg_mr(first));
	check_mr(p.b, second, p.b->data + 4 * PAGE);
}

TEST(what_is_no_iova)
{
	struct peer *a = PEER();
	struct vb_mr_attr attr = VB_MR_ATTR(.address = a->data, .length = 8, .iova = IOVA);
	struct vb_mr *mr = NULL;

	expect_refusal(try_register(a, 0, 8, 0, IOVA + 8, &mr), EINVAL, "offset in a page");
	expect_refusal(try_register(a, 8, 8, ACCESS_ALL, 0, &mr), EINVAL, "offset in a page");
	expect_refusal(try_register(a, 0, PAGE, 0, 0 - PAGE, &mr), EINVAL, "wrap");
	expect_refusal(vb_reg_mr_ex(a->pd, &attr, &mr), EINVAL, "VB_MR_IOVA");
	attr.flags = 1U << 30;
	expect_refusal(vb_reg_mr_ex(a->pd, &attr, &mr), EINVAL, "flags");
	attr = VB_MR_ATTR(.length = SIZE_MAX, .access = IBV_ACCESS_ON_DEMAND, .flags = VB_MR_IOVA,
			  .iova = IOVA);
	expect_refusal(vb_reg_mr_ex(a->pd, &attr, &mr), EINVAL, "implicit");
	ck_assert_ptr_null(mr);
	expect_ok(try_register(a, 0, PAGE - 1, 0, 0 - PAGE, &mr));
}

/* The daemon has odp = native, so Soft-RoCE would crash if the flag reached it. */
TEST(an_on_demand_mr_with_an_iova_is_pinned)
{
	struct vb_mr_attr attr;
	struct ibv_sge sge;
	struct vb_mr *mr;
	struct pair p;

	OWN_DAEMON(.device = on_rxe() ? "odp = native" : "");
	p = PAIR();
	mr = register_at(p.b, PAGE, PAGE, ACCESS_ALL | IBV_ACCESS_ON_DEMAND, IOVA);
	ck_assert_int_eq(vb_mr_support(mr), VB_EMULATED);
	ck_assert_uint_eq(in_use("odp"), 0);
	check_mr(p.b, mr, p.b->data + PAGE);

	sge = iova_sge(mr, 0, PAGE);
	expect_ok(vb_advise_mr(p.b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0, &sge, 1));
	sge.addr = (uintptr_t)vb_mr_addr(mr);
	expect_refusal(vb_advise_mr(p.b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1), EFAULT,
		       "within the MR");

	attr = VB_MR_ATTR(.address = p.b->data, .length = PAGE, .access = IBV_ACCESS_ON_DEMAND,
			  .rc_odp_caps = IBV_ODP_SUPPORT_SEND, .flags = VB_MR_IOVA, .iova = IOVA);
	expect_refusal(vb_reg_mr_ex(p.b->pd, &attr, &mr), EOPNOTSUPP, "require nothing");
}

/* 16 MiB twice is beyond the slack in the worker's limit on locked memory. */
TEST(an_mr_that_the_device_has_twice_is_charged_once)
{
	const size_t size = 16 * MIB;
	struct vb_mr *other;
	struct peer *a;

	OWN_DAEMON(.tenant = "max_pinned = 32M");
	a = PEER(.size = size);
	register_at(a, 0, size, ACCESS_ALL, IOVA);
	ck_assert_uint_eq(in_use("pinned"), 2 * size);
	ck_assert_uint_eq(in_use("mrs"), 2);
	expect_refusal(try_register(a, 0, 1, ACCESS_ALL, IOVA, &other), EDQUOT, "pinned");
}

TEST(a_freed_buffer_stays_for_a_receive_at_an_iova)
{
	const struct pair p = OWN_PAIR();
	struct vb_mr *mr = register_at(p.b, 0, PAGE, ACCESS_ALL, IOVA);

	post_recv_sge(p.b, 1, iova_sge(mr, 0, 100));
	expect_ok(vb_dereg_mr(mr));
	expect_ok(vb_dereg_mr(p.b->mr));
	expect_ok(vb_free_buffer(p.b->session, p.b->data));
	ck_assert_uint_eq(in_use("buffers"), 2);
	peer_move(p.b, IBV_QPS_RESET);
	ck_assert_uint_eq(in_use("buffers"), 1);
}

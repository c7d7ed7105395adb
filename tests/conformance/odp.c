/* SPDX-License-Identifier: MIT */
/* Explicit on-demand paging: native or pinned, required capabilities, and prefetch. */
#include <sys/mman.h>

#include "tests/conformance/suite.h"

#define ACCESS_ODP (ACCESS_ALL | IBV_ACCESS_ON_DEMAND)

static const enum ibv_advise_mr_advice advices[] = {
	IBV_ADVISE_MR_ADVICE_PREFETCH,
	IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
	IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT,
};

/* Gives the peer other memory, that nothing has touched, or returns the refusal. */
static int replace_memory(struct peer *peer, size_t size, unsigned int access)
{
	void *data;

	expect_ok(vb_alloc_buffer(peer->session, size, 0, &data));
	peer->data = data;
	peer->size = size;
	return vb_reg_mr(peer->domain, data, size, access, &peer->mr);
}

static size_t resident_pages(void *data, size_t length)
{
	const size_t pages = length / getpagesize();
	_cleanup_(freep) unsigned char *resident = malloc(pages);
	size_t count = 0;

	ck_assert_int_eq(mincore(data, length, resident), 0);
	for (size_t i = 0; i < pages; i++)
		count += resident[i] & 1;
	return count;
}

static void require_native_odp(void)
{
	if (!is_native(VB_FEATURE_ODP) && !on_rxe())
		tap_skip("the device has no paging of its own");
}

DAEMON_CASE("odp", .tear_down = expect_release);

TEST_LOOP(rc_traffic, 0, 2)
{
	const struct pair p = PAIR(.more_access = IBV_ACCESS_ON_DEMAND, .thread_domain = _i);

	ck_assert_int_eq(vb_mr_support(p.a->mr), target.support[VB_FEATURE_ODP]);
	check_traffic(p);
}

/* The program's pages are not huge. A device that took them to be would fail each fault. */
TEST(the_hint_of_huge_pages_does_no_harm)
{
	const unsigned int access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB;
	const struct pair p = PAIR(.more_access = access);

	ck_assert_int_eq(vb_mr_support(p.a->mr), target.support[VB_FEATURE_ODP]);
	check_traffic(p);
	if (target.has_rereg) {
		expect_ok(vb_rereg_mr(p.a->mr, p.a->pd, ACCESS_ALL | access));
		check_traffic(p);
	}
	expect_ok(vb_reg_mr(p.a->pd, NULL, SIZE_MAX, access, &p.a->mr));
	check_send(p.a, 1000);
}

TEST(ud_traffic_with_odp_on_the_send_side)
{
	struct peer *a = PEER(.type = IBV_QPT_UD, .more_access = IBV_ACCESS_ON_DEMAND);

	pair_connect(a, PEER(.type = IBV_QPT_UD));
	check_send(a, 1000);
}

/* Soft-RoCE's own paging gets these wrong, so `odp = auto` must not use it. */
TEST(data_is_right_at_odd_offsets)
{
	const struct pair p = PAIR(.more_access = IBV_ACCESS_ON_DEMAND);

	for (size_t offset = 1; offset < 20000; offset = offset * 3 + 2) {
		struct ibv_sge from = peer_sge(p.a, offset, 5001);
		struct ibv_sge back = peer_sge(p.a, 30000 + offset, 5001);
		struct ibv_send_wr write = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, &from);
		struct ibv_send_wr read = peer_wr(p.a, 2, IBV_WR_RDMA_READ, &back);

		write.wr.rdma.remote_addr += offset + 7;
		write.next = &read;
		read.wr.rdma.remote_addr += offset + 7;
		pattern_fill(p.a->data + offset, 5001, offset);
		post_wr(p.a, write);
		expect_success(p.a->send_cq, 1);
		expect_success(p.a->send_cq, 2);
		expect_pattern(p.b->data + offset + 7, 5001, offset);
		expect_pattern(p.a->data + 30000 + offset, 5001, offset);
	}
}

TEST(native_pins_nothing_and_emulated_is_charged_as_pinned)
{
	const bool native = is_native(VB_FEATURE_ODP);
	struct peer *a;

	OWN_DAEMON();
	a = PEER(.size = MIB, .more_access = IBV_ACCESS_ON_DEMAND);
	ck_assert_uint_eq(in_use("odp"), native ? MIB : 0);
	ck_assert_uint_eq(in_use("pinned"), native ? 0 : MIB);
	ck_assert_uint_eq(resident_pages(a->data, MIB), native ? 0 : MIB / getpagesize());
}

TEST(odp_off_makes_it_emulated)
{
	struct vb_odp_caps caps = VB_ODP_CAPS();
	struct pair p;

	OWN_DAEMON(.device = "odp = off");
	p = PAIR(.more_access = IBV_ACCESS_ON_DEMAND);
	ck_assert_int_eq(vb_mr_support(p.a->mr), VB_EMULATED);
	ck_assert_int_eq(vb_mr_support(peer_register_implicit(p.a)), VB_EMULATED);
	expect_ok(vb_query_odp_caps(p.a->context, &caps));
	ck_assert_uint_eq(caps.native.general_caps, 0);
	check_traffic(p);
}

TEST(native_odp_carries_256_mib_past_a_memlock_of_64_kib)
{
	const size_t size = 256 * MIB, page = getpagesize();
	struct vb_mr *pinned;
	struct pair p;

	if (on_soft() || on_model())
		tap_skip("the device counts no locked memory");
	if (!on_rxe())
		tap_skip("a NIC's queues alone may take more locked memory than that");
	OWN_DAEMON(.device = "odp = native", .memlock = 64 * KIB);
	p = PAIR(.size = size, .more_access = IBV_ACCESS_ON_DEMAND);
	ck_assert_int_eq(vb_mr_support(p.a->mr), VB_NATIVE);

	/* Whole pages, which Soft-RoCE gets right. */
	for (size_t offset = 0; offset < size; offset += size / 8 - page) {
		pattern_fill(p.a->data + offset, 4 * page, offset);
		post_recv(p.b, 1, offset, 4 * page);
		post_send(p.a, 2, offset, 4 * page);
		expect_success(p.a->send_cq, 2);
		expect_success(p.b->recv_cq, 1);
		expect_pattern(p.b->data + offset, 4 * page, offset);
	}
	ck_assert_uint_lt(resident_pages(p.b->data, size), 100);
	expect_refusal(vb_reg_mr(p.a->pd, p.a->data, size, ACCESS_ALL, &pinned), ENOMEM, "MEMLOCK");
	ck_assert_uint_eq(in_use("pinned"), 0);
}

TEST(the_capabilities_tell_usable_from_native)
{
	const uint32_t rc = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
			    IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC;
	const uint64_t general = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	const bool native = is_native(VB_FEATURE_ODP);
	struct vb_odp_caps caps = VB_ODP_CAPS();

	expect_ok(vb_query_odp_caps(PEER()->context, &caps));
	ck_assert_uint_eq(caps.usable.general_caps, general);
	ck_assert_uint_eq(caps.usable.per_transport_caps.rc_odp_caps & rc, rc);
	ck_assert(caps.usable.per_transport_caps.ud_odp_caps & IBV_ODP_SUPPORT_SEND);
	ck_assert_int_eq(!!(caps.native.general_caps & IBV_ODP_SUPPORT), native);
	if (!on_known_device())
		return;
	ck_assert_uint_eq(caps.native.general_caps, native ? general : 0);
	ck_assert_uint_eq(caps.native.per_transport_caps.rc_odp_caps & rc, native ? rc : 0);
	ck_assert_uint_eq(caps.native.per_transport_caps.ud_odp_caps,
			  native ? IBV_ODP_SUPPORT_SEND : 0);
}

TEST(required_capabilities_give_native_odp_or_a_refusal)
{
	const struct pair p = PAIR();
	struct vb_mr_attr attr =
		VB_MR_ATTR(.address = p.a->data, .length = p.a->size, .access = ACCESS_ODP,
			   .rc_odp_caps = IBV_ODP_SUPPORT_WRITE | IBV_ODP_SUPPORT_READ);

	if (is_native(VB_FEATURE_ODP)) {
		expect_ok(vb_reg_mr_ex(p.a->pd, &attr, &p.a->mr));
		ck_assert_int_eq(vb_mr_support(p.a->mr), VB_NATIVE);
	} else {
		expect_refusal(vb_reg_mr_ex(p.a->pd, &attr, &p.a->mr), EOPNOTSUPP, "WRITE");
		ck_assert_ptr_nonnull(strcasestr(vb_last_error(), "READ"));
	}
	check_traffic(p);
	attr.access = ACCESS_ALL;
	expect_refusal(vb_reg_mr_ex(p.a->pd, &attr, &p.a->mr), EINVAL, "ON_DEMAND");
}

TEST(ud_receive_is_required_and_the_device_has_only_send)
{
	struct vb_mr_attr attr = VB_MR_ATTR(.length = 4096, .access = ACCESS_ODP);
	struct vb_odp_caps caps = VB_ODP_CAPS();
	struct pair p;

	p = PAIR(.type = IBV_QPT_UD);
	expect_ok(vb_query_odp_caps(p.a->context, &caps));
	if (caps.native.per_transport_caps.ud_odp_caps != IBV_ODP_SUPPORT_SEND)
		tap_skip("the device does not page for UD send alone");
	attr.address = p.a->data;
	attr.ud_odp_caps = IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV;
	expect_refusal(vb_reg_mr_ex(p.a->pd, &attr, &p.a->mr), EOPNOTSUPP, "RECV");
	ck_assert_ptr_nonnull(strcasestr(vb_last_error(), "UD"));
	ck_assert_ptr_null(strstr(vb_last_error(), "SEND"));

	attr.ud_odp_caps = IBV_ODP_SUPPORT_SEND;
	expect_ok(vb_reg_mr_ex(p.a->pd, &attr, &p.a->mr));
	check_send(p.a, 1000);
}

TEST(native_odp_has_a_quota)
{
	struct vb_mr *mr;
	struct peer *a;

	require_native_odp();
	OWN_DAEMON(.device = "odp = native", .tenant = "max_odp = 1 MiB");
	a = PEER(.size = MIB, .more_access = IBV_ACCESS_ON_DEMAND);
	expect_refusal(vb_reg_mr(a->pd, a->data, 1, ACCESS_ODP, &mr), EDQUOT, "max_odp");
}

/* Cut to 32 bits, the MR would be 1 GiB: within the pinned quota, and short of the target. */
TEST(an_mr_of_5_gib)
{
	struct ibv_send_wr wr;
	struct ibv_sge sge;
	struct pair p;

	OWN_DAEMON(.tenant = "max_memory = 6 GiB\nmax_odp = 6 GiB\nmax_pinned = 2 GiB");
	p = PAIR();
	if (!is_native(VB_FEATURE_ODP)) {
		expect_refusal(replace_memory(p.b, 5 * GIB, ACCESS_ODP), EDQUOT, "max_pinned");
		ck_assert_uint_eq(resident_pages(p.b->data, 5 * GIB), 0);
		return;
	}
	expect_ok(replace_memory(p.b, 5 * GIB, ACCESS_ODP));
	ck_assert_uint_eq(vb_mr_length(p.b->mr), 5 * GIB);
	ck_assert_uint_eq(in_use("odp"), 5 * GIB);

	sge = peer_sge(p.a, 0, 4096);
	wr = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, &sge);
	wr.wr.rdma.remote_addr += 5 * GIB - 4096;
	pattern_fill(p.a->data, 4096, 1);
	post_wr(p.a, wr);
	expect_success(p.a->send_cq, 1);
	expect_pattern(p.b->data + 5 * GIB - 4096, 4096, 1);
	expect_zeroes(p.b->data + GIB - 4096, 4096);
}

TEST_EACH(prefetch_keeps_the_data_and_brings_the_pages, advices)
{
	const struct pair p = PAIR(.size = MIB, .more_access = IBV_ACCESS_ON_DEMAND);
	const struct ibv_sge list[] = { peer_sge(p.a, 0, 100), peer_sge(p.a, MIB / 2, MIB / 2) };
	const bool faults = advices[_i] != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT;
	const bool resident = faults || !is_native(VB_FEATURE_ODP);

	pattern_fill(p.a->data, 100, 1);
	expect_ok(vb_advise_mr(p.a->pd, advices[_i], IBV_ADVISE_MR_FLAG_FLUSH, list, 2));
	ck_assert_uint_eq(resident_pages(p.a->data + MIB / 2, MIB / 2),
			  resident ? MIB / 2 / getpagesize() : 0);
	expect_ok(vb_advise_mr(p.a->pd, advices[_i], 0, list, 2));
	expect_pattern(p.a->data, 100, 1);
	check_traffic(p);
}

static int prefetch(struct peer *peer, struct ibv_sge sge)
{
	return vb_advise_mr(peer->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH,
			    &sge, 1);
}

TEST(what_prefetch_refuses)
{
	struct peer *a = PEER(.more_access = IBV_ACCESS_ON_DEMAND);
	struct peer *other = PEER(.more_access = IBV_ACCESS_ON_DEMAND, .beside = a);
	struct vb_mr *pinned = peer_register(a, 0, 8, ACCESS_ALL);
	struct vb_mr *read_only = peer_register(a, 0, 8, IBV_ACCESS_ON_DEMAND);
	struct ibv_sge list[VB_MAX_ADVISE_SGE + 1];

	expect_refusal(prefetch(a, mr_sge(pinned, a->data, 8)), EINVAL, "demand");
	expect_refusal(prefetch(a, mr_sge(read_only, a->data, 8)), EPERM, "write");
	expect_refusal(prefetch(a, peer_sge(a, 1, a->size)), EFAULT, "MR");
	expect_refusal(prefetch(a, peer_sge(other, 0, 8)), EINVAL, "PD");

	for (size_t i = 0; i < ARRAY_SIZE(list); i++)
		list[i] = peer_sge(a, i, 1);
	expect_ok(vb_advise_mr(a->pd, advices[0], 0, list, VB_MAX_ADVISE_SGE));
	expect_refusal(vb_advise_mr(a->pd, advices[0], 0, list, ARRAY_SIZE(list)), EINVAL, "128");
	expect_refusal(vb_advise_mr(a->pd, advices[0], 2, list, 1), EINVAL, "flag");
	expect_refusal(vb_advise_mr(a->pd, 7, 0, list, 1), EINVAL, "advice");
}

/* SPDX-License-Identifier: MIT */
/* Memory windows. Peer b binds them over its memory, and peer a uses them. */
#include "tests/conformance/suite.h"

/* The range of a window within its MR. */
#define START 1000
#define LENGTH 2048
#define BYTES 64

#define BINDABLE (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

static const enum ibv_mw_type both_types[] = { IBV_MW_TYPE_1, IBV_MW_TYPE_2 };

static struct peer *a, *b;
/* Over all of b's memory. It has no remote access of its own. */
static struct vb_mr *mr;

static void start_with(struct pair pair)
{
	a = pair.a;
	b = pair.b;
	mr = peer_register(b, 0, b->size, BINDABLE);
}

static void start(void)
{
	start_with(PAIR());
}

static struct ibv_mw *window_in(struct vb_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw;

	expect_ok(vb_alloc_mw(pd, type, &mw));
	ck_assert_int_eq(mw->type, type);
	return mw;
}

static struct ibv_mw_bind_info range(unsigned int access)
{
	return (struct ibv_mw_bind_info){ vb_mr_for_bind(mr), (uintptr_t)b->data + START, LENGTH,
					  access };
}

static void post_bind(struct peer *peer, struct ibv_mw *mw, struct ibv_mw_bind_info info,
		      unsigned int flags)
{
	const uint32_t rkey = ibv_inc_rkey(mw->rkey);

	if (mw->type == IBV_MW_TYPE_1) {
		expect_ok(vb_bind_mw(peer->qp, mw, &(struct ibv_mw_bind){ 7, flags, info }));
		ck_assert_uint_eq(mw->rkey, rkey);
		return;
	}
	post_wr(peer, (struct ibv_send_wr){ .wr_id = 7,
					    .opcode = IBV_WR_BIND_MW,
					    .send_flags = flags,
					    .bind_mw = { mw, rkey, info } });
	mw->rkey = rkey;
}

static void bind_through(struct peer *peer, struct ibv_mw *mw, struct ibv_mw_bind_info info)
{
	post_bind(peer, mw, info, IBV_SEND_SIGNALED);
	ck_assert_int_eq(expect_success(peer->send_cq, 7).opcode, IBV_WC_BIND_MW);
}

static struct ibv_mw *bound_window(enum ibv_mw_type type, unsigned int access)
{
	struct ibv_mw *mw = window_in(b->pd, type);

	bind_through(b, mw, range(access));
	return mw;
}

static void post_invalidation(struct peer *peer, enum ibv_wr_opcode opcode, uint32_t rkey)
{
	post_wr(peer, (struct ibv_send_wr){ .wr_id = 8,
					    .opcode = opcode,
					    .send_flags = IBV_SEND_SIGNALED,
					    .invalidate_rkey = rkey });
}

static void invalidate(struct peer *peer, uint32_t rkey)
{
	post_invalidation(peer, IBV_WR_LOCAL_INV, rkey);
	ck_assert_int_eq(expect_success(peer->send_cq, 8).opcode, IBV_WC_LOCAL_INV);
}

static enum ibv_wc_status reach(struct peer *from, enum ibv_wr_opcode opcode, uint32_t rkey,
				uint64_t address)
{
	const bool is_atomic = opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	struct ibv_sge sge = peer_sge(from, 0, is_atomic ? 8 : BYTES);
	struct ibv_send_wr wr = peer_wr(from, 9, opcode, &sge);

	wr.wr.rdma.remote_addr = address;
	if (is_atomic) {
		wr.wr.atomic.rkey = rkey;
		wr.wr.atomic.compare_add = 5;
	} else {
		wr.wr.rdma.rkey = rkey;
	}
	post_wr(from, wr);
	return wait_completion(from->send_cq).status;
}

static uint64_t at(size_t offset)
{
	return (uintptr_t)b->data + offset;
}

/* A write to `address` lands at `offset` of b's memory, and nowhere else. */
static void expect_lands(uint32_t rkey, uint64_t address, size_t offset)
{
	memset(b->data, 0, b->size);
	pattern_fill(a->data, BYTES, 3);
	ck_assert_int_eq(reach(a, IBV_WR_RDMA_WRITE, rkey, address), IBV_WC_SUCCESS);
	expect_zeroes(b->data, offset);
	expect_pattern(b->data + offset, BYTES, 3);
	expect_zeroes(b->data + offset + BYTES, b->size - offset - BYTES);
}

static void expect_open(uint32_t rkey)
{
	expect_lands(rkey, at(START), START);
}

static void expect_denied(struct peer *from, uint32_t rkey, uint64_t address)
{
	memset(b->data, 0, b->size);
	pattern_fill(from->data, BYTES, 3);
	ck_assert_int_eq(reach(from, IBV_WR_RDMA_WRITE, rkey, address), IBV_WC_REM_ACCESS_ERR);
	expect_zeroes(b->data, b->size);
}

static void expect_closed(uint32_t rkey)
{
	expect_denied(a, rkey, at(START));
}

/* Another connection from a's session to b's PD. */
static struct pair second_connection(void)
{
	struct peer *near = PEER(.beside = a), *far = PEER(.beside = b);

	expect_ok(vb_destroy_qp(far->qp));
	expect_ok(vb_create_qp(
		b->pd,
		&VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = far->send_cq, .recv_cq = far->recv_cq),
		&far->qp));
	return pair_connect(near, far);
}

static void expect_failure(struct peer *peer, uint64_t wr_id, enum ibv_wc_status status)
{
	expect_completion(peer->send_cq, wr_id, status);
	wait_state(peer->qp, IBV_QPS_ERR);
}

/* For a stale key of one's own window, in a bind or a local invalidation. */
static void require_whole_keys(void)
{
	if (on_nic())
		tap_skip(
			"a NIC may find the window by its key's index, and not see that the key is stale");
}

DAEMON_CASE("no-windows", .omit_if = target_has(IBV_DEVICE_MEM_WINDOW),
	    .tear_down = expect_release);

TEST(a_device_without_them_refuses_them)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_INV };
	const struct pair p = PAIR();

	ck_assert_int_eq(query_device(p.a->context).max_mw, 0);
	ck_assert(!(query_device(p.a->context).device_cap_flags & IBV_DEVICE_MEM_WINDOW));
	expect_refusal(vb_alloc_mw(p.a->pd, IBV_MW_TYPE_1, &(struct ibv_mw *){ NULL }), EOPNOTSUPP,
		       "no memory windows");
	expect_refusal(vb_post_send(p.a->qp, &wr, NULL), EOPNOTSUPP, "needs memory windows");
	wr.opcode = IBV_WR_LOCAL_INV;
	expect_refusal(vb_post_send(p.a->qp, &wr, NULL), EOPNOTSUPP, "needs memory windows");
	check_traffic(p);
}

DAEMON_CASE("windows", .skip = UNLESS_WINDOWS, .tear_down = expect_release);

TEST(the_device_offers_as_many_as_the_quota)
{
	const unsigned int flags = IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B;
	struct ibv_mw *mw;

	OWN_DAEMON(.tenant = "max_mws = 2");
	start();
	ck_assert_int_eq(query_device(b->context).max_mw, 2);
	ck_assert_uint_eq(query_device(b->context).device_cap_flags & flags, flags);

	window_in(b->pd, IBV_MW_TYPE_1);
	mw = window_in(a->pd, IBV_MW_TYPE_2);
	expect_refusal(vb_alloc_mw(b->pd, IBV_MW_TYPE_1, &mw), EDQUOT, "max_mws");
	ck_assert_uint_eq(in_use("mws"), 2);
	expect_ok(vb_dealloc_mw(mw));
	window_in(b->pd, IBV_MW_TYPE_1);
}

TEST_EACH(a_window_lets_a_peer_write_read_and_add, both_types)
{
	uint32_t rkey;

	start();
	rkey = bound_window(both_types[_i], ACCESS_REMOTE)->rkey;
	expect_lands(rkey, at(START + LENGTH - BYTES), START + LENGTH - BYTES);

	pattern_fill(b->data + START, BYTES, 4);
	ck_assert_int_eq(reach(a, IBV_WR_RDMA_READ, rkey, at(START)), IBV_WC_SUCCESS);
	expect_pattern(a->data, BYTES, 4);

	memcpy(b->data + START, &(uint64_t){ 37 }, 8);
	ck_assert_int_eq(reach(a, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, at(START)), IBV_WC_SUCCESS);
	ck_assert_mem_eq(b->data + START, &(uint64_t){ 42 }, 8);
}

TEST_EACH(it_works_in_thread_domains_and_within_a_session, both_types)
{
	struct peer *first = PEER(.thread_domain = true);
	struct ibv_mw *mw;

	start_with(pair_connect(first, PEER(.thread_domain = true, .beside = first)));
	mw = window_in(b->domain, both_types[_i]);
	bind_through(b, mw, range(IBV_ACCESS_REMOTE_WRITE));
	expect_open(mw->rkey);
}

TEST_EACH(it_works_on_uc, both_types)
{
	struct ibv_sge sge;
	struct ibv_send_wr wr;

	start_with(PAIR(.type = IBV_QPT_UC));
	sge = peer_sge(a, 0, BYTES);
	wr = peer_wr(a, 1, IBV_WR_RDMA_WRITE_WITH_IMM, &sge);
	wr.wr.rdma.rkey = bound_window(both_types[_i], IBV_ACCESS_REMOTE_WRITE)->rkey;
	wr.wr.rdma.remote_addr = at(START);
	pattern_fill(a->data, BYTES, 1);
	post_recv(b, 2, 0, 0);
	post_wr(a, wr);
	expect_success(b->recv_cq, 2);
	expect_pattern(b->data + START, BYTES, 1);
}

TEST(a_zero_based_window_counts_from_its_start)
{
	start();
	expect_lands(
		bound_window(IBV_MW_TYPE_2, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_ZERO_BASED)->rkey,
		16, START + 16);
}

TEST_EACH(a_bind_takes_the_iova_of_its_mr, both_types)
{
	const uint64_t iova = 0x10000000;
	struct ibv_mw *mw;

	start();
	expect_ok(vb_reg_mr_ex(b->pd,
			       &VB_MR_ATTR(.address = b->data, .length = b->size,
					   .access = BINDABLE, .flags = VB_MR_IOVA, .iova = iova),
			       &mr));
	mw = window_in(b->pd, both_types[_i]);
	bind_through(b, mw,
		     (struct ibv_mw_bind_info){ vb_mr_for_bind(mr), iova + START, LENGTH,
						IBV_ACCESS_REMOTE_WRITE });
	expect_lands(mw->rkey, iova + START, START);
	expect_refusal(vb_dereg_mr(mr), EINVAL, "memory window");
	expect_ok(vb_dealloc_mw(mw));
	expect_ok(vb_dereg_mr(mr));
}

TEST_EACH(an_unbound_window_opens_nothing, both_types)
{
	start();
	expect_closed(window_in(b->pd, both_types[_i])->rkey);
}

TEST_EACH(it_allows_only_its_own_access, both_types)
{
	start();
	mr = peer_register(b, 0, b->size, ACCESS_ALL | IBV_ACCESS_MW_BIND);
	expect_closed(bound_window(both_types[_i], IBV_ACCESS_REMOTE_READ)->rkey);
}

TEST_EACH(a_window_that_has_gone_opens_nothing, both_types)
{
	struct ibv_mw *mw;
	uint32_t rkey;

	start();
	mw = bound_window(both_types[_i], IBV_ACCESS_REMOTE_WRITE);
	rkey = mw->rkey;
	expect_open(rkey);
	expect_ok(vb_dealloc_mw(mw));
	/* It may take the old one's place. */
	bound_window(both_types[_i], IBV_ACCESS_REMOTE_WRITE);
	expect_closed(rkey);
}

TEST(a_new_bind_of_type_1_replaces_the_old)
{
	struct ibv_mw_bind_info info;
	struct ibv_mw *mw;
	uint32_t old;

	start();
	mw = bound_window(IBV_MW_TYPE_1, IBV_ACCESS_REMOTE_WRITE);
	old = mw->rkey;
	info = range(IBV_ACCESS_REMOTE_WRITE);
	info.mr = vb_mr_for_bind(peer_register(b, 0, b->size, BINDABLE));
	bind_through(b, mw, info);
	expect_ok(vb_dereg_mr(mr));
	expect_open(mw->rkey);
	expect_closed(old);
}

TEST(a_bind_of_no_bytes_closes_type_1)
{
	struct ibv_mw *mw;

	start();
	mw = bound_window(IBV_MW_TYPE_1, IBV_ACCESS_REMOTE_WRITE);
	bind_through(b, mw, (struct ibv_mw_bind_info){});
	expect_ok(vb_dereg_mr(mr));
	expect_closed(mw->rkey);
}

TEST(type_1_serves_the_whole_pd_and_type_2_one_qp)
{
	struct pair other;

	start();
	other = second_connection();
	ck_assert_int_eq(reach(other.a, IBV_WR_RDMA_WRITE,
			       bound_window(IBV_MW_TYPE_1, ACCESS_REMOTE)->rkey, at(START)),
			 IBV_WC_SUCCESS);
	expect_denied(other.a, bound_window(IBV_MW_TYPE_2, ACCESS_REMOTE)->rkey, at(START));
}

TEST(a_window_key_is_no_lkey)
{
	breaks_the_rules();
	start();
	post_sge(b, 1, IBV_WR_RDMA_WRITE,
		 (struct ibv_sge){ at(START), BYTES,
				   bound_window(IBV_MW_TYPE_1, ACCESS_ALL)->rkey });
	expect_failure(b, 1, IBV_WC_LOC_PROT_ERR);
}

TEST(what_verbs_refuses_at_once_is_refused)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_BIND_MW };
	struct ibv_mw_bind bind;
	struct ibv_mw *mw;

	start();
	expect_refusal(vb_alloc_mw(b->pd, IBV_MW_TYPE_2 + 1, &mw), EINVAL, "type 3");
	bind = (struct ibv_mw_bind){ .bind_info = range(IBV_ACCESS_ZERO_BASED) };
	expect_refusal(vb_bind_mw(b->qp, window_in(b->pd, IBV_MW_TYPE_2), &bind), EINVAL, "type 2");
	mw = window_in(b->pd, IBV_MW_TYPE_1);
	expect_refusal(vb_bind_mw(b->qp, mw, &bind), EINVAL, "zero-based");
	bind.bind_info = (struct ibv_mw_bind_info){ .length = 1 };
	expect_refusal(vb_bind_mw(b->qp, mw, &bind), EINVAL, "needs an MR");
	expect_refusal(vb_post_send(b->qp, &wr, NULL), EINVAL, "needs a memory window");
	wr.bind_mw.mw = mw;
	expect_refusal(vb_post_send(a->qp, &wr, NULL), EINVAL, "QP's context");

	/* None of that has changed its key. */
	bind_through(b, mw, range(IBV_ACCESS_REMOTE_WRITE));
	expect_open(mw->rkey);
}

DAEMON_CASE("bad-binds", .skip = UNLESS_VERBSD ?: UNLESS_WINDOWS, .tear_down = expect_release);

enum fault {
	NOT_BINDABLE,
	NOT_WRITABLE,
	ZERO_BASED_MR,
	BEFORE_THE_MR,
	PAST_THE_MR,
	WRAPS_AROUND,
	MR_OF_OTHER_PD,
	MR_OF_OTHER_SESSION,
	IMPLICIT_MR,
	WINDOW_OF_OTHER_PD,
	WINDOW_OF_OTHER_SESSION,
	STALE_KEY,
	FAULTS,
};

static void spoil(enum fault fault, struct ibv_mw *mw, struct ibv_mw_bind_info *info)
{
	static struct ibv_mr foreign;

	if (fault == NOT_BINDABLE) {
		info->mr = vb_mr_for_bind(b->mr);
	} else if (fault == NOT_WRITABLE) {
		info->mr = vb_mr_for_bind(peer_register(b, 0, b->size, IBV_ACCESS_MW_BIND));
	} else if (fault == ZERO_BASED_MR) {
		info->mr = vb_mr_for_bind(
			peer_register(b, 0, b->size, BINDABLE | IBV_ACCESS_ZERO_BASED));
		info->addr = START;
	} else if (fault == BEFORE_THE_MR) {
		info->addr = at(0) - 1;
	} else if (fault == PAST_THE_MR) {
		info->addr = at(b->size - LENGTH + 1);
	} else if (fault == WRAPS_AROUND) {
		info->length = -(uint64_t)BYTES;
	} else if (fault == MR_OF_OTHER_PD) {
		struct peer *other = PEER(.beside = b);

		info->mr = vb_mr_for_bind(peer_register(other, 0, other->size, BINDABLE));
		info->addr = (uintptr_t)other->data;
	} else if (fault == MR_OF_OTHER_SESSION) {
		foreign.lkey = vb_mr_lkey(peer_register(a, 0, a->size, BINDABLE));
		info->mr = &foreign;
		info->addr = (uintptr_t)a->data;
	} else if (fault == IMPLICIT_MR) {
		info->mr = vb_mr_for_bind(peer_register_implicit(b));
	} else if (fault == WINDOW_OF_OTHER_PD) {
		mw->rkey = window_in(PEER(.beside = b)->pd, mw->type)->rkey;
	} else if (fault == WINDOW_OF_OTHER_SESSION) {
		/* Each soft device's worker counts from 0, so this goes past b's own. */
		for (int i = 0; i < 4; i++)
			mw->rkey = window_in(a->pd, mw->type)->rkey;
	} else {
		mw->rkey = ibv_inc_rkey(mw->rkey);
	}
}

TEST_LOOP(a_bad_bind_fails_in_its_turn, 0, 2 * FAULTS)
{
	struct ibv_mw_bind_info info;
	struct ibv_mw *mw;

	if (_i / 2 == STALE_KEY)
		require_whole_keys();
	start();
	mw = window_in(b->pd, both_types[_i % 2]);
	info = range(IBV_ACCESS_REMOTE_WRITE);
	spoil(_i / 2, mw, &info);

	post_sge(b, 1, IBV_WR_RDMA_WRITE, peer_sge(b, 0, BYTES));
	expect_success(b->send_cq, 1);
	post_bind(b, mw, info, 0);
	post_sge(b, 2, IBV_WR_RDMA_WRITE, peer_sge(b, 0, BYTES));
	/* This one is the device's to find, and Soft-RoCE reports that as a flush. */
	expect_failure(b, 7,
		       on_rxe() && _i == 2 * STALE_KEY ? IBV_WC_WR_FLUSH_ERR : IBV_WC_MW_BIND_ERR);
	expect_flush(b->send_cq, 2);
	expect_ok(vb_dereg_mr(mr));
}

TEST_LOOP(type_2_is_bound_only_when_free_and_to_some_bytes, 0, 2)
{
	struct ibv_mw_bind_info info;

	start();
	info = range(ACCESS_REMOTE);
	info.length = _i ? LENGTH : 0;
	post_bind(b, _i ? bound_window(IBV_MW_TYPE_2, 0) : window_in(b->pd, IBV_MW_TYPE_2), info,
		  0);
	expect_failure(b, 7, IBV_WC_MW_BIND_ERR);
}

TEST_EACH(a_flushed_bind_leaves_the_window_as_it_was, both_types)
{
	struct ibv_mw *mw;
	struct pair other;
	uint32_t rkey;

	start();
	other = second_connection();
	mw = window_in(b->pd, both_types[_i]);
	rkey = mw->rkey;
	peer_move(other.b, IBV_QPS_ERR);
	post_bind(other.b, mw, range(ACCESS_REMOTE), 0);
	expect_flush(other.b->send_cq, 7);

	mw->rkey = rkey;
	bind_through(b, mw, range(ACCESS_REMOTE));
	expect_open(mw->rkey);
}

DAEMON_CASE("window-bounds",
	    .skip = UNLESS_WINDOWS
			    ?: UNLESS(!on_rxe(), "Soft-RoCE checks only the bounds of the MR"),
	    .tear_down = expect_release);

TEST_LOOP(a_window_ends_where_it_was_bound, 0, 4)
{
	start();
	expect_denied(a, bound_window(both_types[_i % 2], ACCESS_REMOTE)->rkey,
		      at(_i / 2 ? START - 1 : START + LENGTH - BYTES + 1));
}

DAEMON_CASE("invalidations", .skip = UNLESS_WINDOWS, .tear_down = expect_release);

TEST(a_local_invalidation_frees_the_window)
{
	struct ibv_mw *mw;

	start();
	mw = bound_window(IBV_MW_TYPE_2, IBV_ACCESS_REMOTE_WRITE);
	/* More than the key's low byte can count. */
	for (int i = 0; i < 260; i++) {
		invalidate(b, mw->rkey);
		bind_through(b, mw, range(IBV_ACCESS_REMOTE_WRITE));
	}
	expect_open(mw->rkey);
	invalidate(b, mw->rkey);
	expect_ok(vb_dereg_mr(mr));
	expect_closed(mw->rkey);
}

/* Inline, and in several of the soft device's segments. */
static const uint32_t message_lengths[] = { 0, 16, 200000 };

TEST_EACH(a_send_invalidates_the_window_of_its_receiver, message_lengths)
{
	const uint32_t length = message_lengths[_i];
	struct ibv_send_wr wr;
	struct ibv_sge sge;
	struct ibv_mw *mw;
	struct ibv_wc wc;

	start_with(PAIR(.size = 256 * KIB, .srq_depth = _i ? 0 : 4, .cap.max_inline_data = 16));
	mw = window_in(b->pd, IBV_MW_TYPE_2);
	for (int round = 0; round < 2; round++) {
		bind_through(b, mw, range(IBV_ACCESS_REMOTE_WRITE));
		expect_open(mw->rkey);

		sge = peer_sge(a, 0, length);
		wr = peer_wr(a, 1, IBV_WR_SEND_WITH_INV, &sge);
		wr.invalidate_rkey = mw->rkey;
		wr.send_flags |= length == 16 ? IBV_SEND_INLINE : 0;
		pattern_fill(a->data, length, 5);
		post_recv(b, 2, 0, b->size);
		post_wr(a, wr);

		ck_assert_int_eq(expect_success(a->send_cq, 1).opcode, IBV_WC_SEND);
		wc = expect_success(b->recv_cq, 2);
		ck_assert_int_eq(wc.opcode, IBV_WC_RECV);
		ck_assert_uint_eq(wc.wc_flags & (IBV_WC_WITH_INV | IBV_WC_WITH_IMM),
				  IBV_WC_WITH_INV);
		ck_assert_uint_eq(wc.invalidated_rkey, mw->rkey);
		ck_assert_uint_eq(wc.byte_len, length);
		expect_pattern(b->data, length, 5);
	}
	expect_ok(vb_dereg_mr(mr));
	expect_closed(mw->rkey);
}

enum wrong_key {
	OF_AN_MR,
	OF_TYPE_1,
	OF_A_FREE_WINDOW,
	OLD,
	OF_ANOTHER_PD,
	OF_ANOTHER_SESSION,
	WRONG_KEYS,
};

/* The invalidation goes through a connection of its own. The key must work afterwards. */
TEST_LOOP(an_invalidation_with_a_wrong_key_hits_nothing, 0, 2 * WRONG_KEYS)
{
	const enum wrong_key wrong = _i / 2;
	struct pair other;
	uint32_t rkey;

	breaks_the_rules();
	if (wrong == OLD && _i % 2)
		require_whole_keys();
	start();
	if (wrong == OF_ANOTHER_SESSION)
		other = PAIR();
	else if (wrong == OF_ANOTHER_PD)
		other = pair_connect(PEER(.beside = a), PEER(.beside = b));
	else
		other = second_connection();

	if (wrong == OF_AN_MR) {
		rkey = vb_mr_rkey(b->mr);
	} else if (wrong == OF_A_FREE_WINDOW) {
		rkey = window_in(b->pd, IBV_MW_TYPE_2)->rkey;
	} else if (wrong == OLD) {
		struct ibv_mw *mw = window_in(b->pd, IBV_MW_TYPE_2);

		rkey = mw->rkey;
		bind_through(other.b, mw, range(ACCESS_REMOTE));
	} else {
		rkey = bound_window(both_types[wrong != OF_TYPE_1], ACCESS_REMOTE)->rkey;
	}

	if (_i % 2) {
		post_invalidation(other.b, IBV_WR_LOCAL_INV, rkey);
		expect_error_like(other.b->send_cq, 8, IBV_WC_LOC_QP_OP_ERR);
	} else {
		post_recv(other.b, 2, 0, 0);
		post_invalidation(other.a, IBV_WR_SEND_WITH_INV, rkey);
		expect_error_like(other.b->recv_cq, 2, IBV_WC_REM_INV_REQ_ERR);
	}
	wait_state(other.b->qp, IBV_QPS_ERR);

	if (wrong == OLD)
		expect_refusal(vb_dereg_mr(mr), EINVAL, "memory window");
	else if (wrong != OF_A_FREE_WINDOW)
		expect_open(rkey);
}

TEST(a_tenant_without_windows_sends_no_invalidations)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND_WITH_INV };

	OWN_DAEMON(.tenant = "max_mws = 0");
	start();
	expect_refusal(vb_post_send(a->qp, &wr, NULL), EPERM, "max_mws = 0");
}

TEST(a_peer_invalidates_only_through_the_qp_of_the_bind)
{
	struct pair other;
	uint32_t rkey;

	start();
	other = second_connection();
	rkey = bound_window(IBV_MW_TYPE_2, ACCESS_REMOTE)->rkey;
	post_recv(other.b, 2, 0, 0);
	post_invalidation(other.a, IBV_WR_SEND_WITH_INV, rkey);
	expect_error_like(other.b->recv_cq, 2, IBV_WC_REM_INV_REQ_ERR);
	if (on_known_device())
		expect_explanation("bound through this QP");
	expect_open(rkey);
}

DAEMON_CASE("window-lifetimes", .skip = UNLESS_WINDOWS, .tear_down = expect_release);

TEST_EACH(a_bound_window_keeps_its_mr_and_its_pd, both_types)
{
	struct ibv_mw *mw;
	struct vb_pd *pd;

	start();
	mw = bound_window(both_types[_i], IBV_ACCESS_REMOTE_WRITE);
	expect_refusal(vb_dereg_mr(mr), EINVAL, "memory window");
	expect_open(mw->rkey);
	/* The refusal has changed nothing. */
	expect_ok(vb_dealloc_mw(bound_window(both_types[_i], IBV_ACCESS_REMOTE_WRITE)));
	expect_ok(vb_dealloc_mw(mw));
	expect_ok(vb_dereg_mr(mr));

	expect_ok(vb_alloc_pd(b->context, &pd));
	mw = window_in(pd, both_types[_i]);
	expect_refusal(vb_dealloc_pd(pd), EBUSY, "memory window");
	expect_ok(vb_dealloc_mw(mw));
	expect_ok(vb_dealloc_pd(pd));
}

TEST_EACH(the_device_says_whether_the_qp_may_go_first, both_types)
{
	struct ibv_mw *mw;

	start();
	mw = bound_window(both_types[_i], ACCESS_REMOTE);
	if (on_rxe() && mw->type == IBV_MW_TYPE_2) {
		expect_refusal(vb_destroy_qp(b->qp), EBUSY, "memory window");
		expect_open(mw->rkey);
		expect_ok(vb_dealloc_mw(mw));
		expect_ok(vb_destroy_qp(b->qp));
	} else {
		expect_ok(vb_destroy_qp(b->qp));
		expect_refusal(vb_dereg_mr(mr), EINVAL, "memory window");
		expect_ok(vb_dealloc_mw(mw));
	}
	expect_ok(vb_dereg_mr(mr));
}

TEST(a_free_window_outlives_the_qp_that_had_bound_it)
{
	struct ibv_mw *mw;
	struct pair other;

	start();
	other = second_connection();
	mw = window_in(b->pd, IBV_MW_TYPE_2);
	bind_through(other.b, mw, range(ACCESS_REMOTE));
	invalidate(other.b, mw->rkey);
	expect_ok(vb_destroy_qp(other.b->qp));
	bind_through(b, mw, range(ACCESS_REMOTE));
	expect_open(mw->rkey);
}

/* The window is older than its QP and its MR, and the kernel frees the youngest first. */
TEST_LOOP(closing_or_leaving_takes_bound_windows_along, 0, 2)
{
	struct ibv_mw *mw;
	struct pair other;

	OWN_DAEMON();
	start();
	mw = window_in(b->pd, IBV_MW_TYPE_2);
	other = second_connection();
	mr = peer_register(b, 0, b->size, BINDABLE);
	bind_through(other.b, mw, range(ACCESS_REMOTE));
	if (_i)
		expect_ok(vb_close_device(b->context));
	else
		vb_disconnect(TAKE_PTR(b->session));
	ck_assert_uint_eq(in_use("mws"), 0);
}

/* The worker has the device signal these, and neither that nor its waiting for room may show. */
TEST_EACH(unsignalled_binds_need_no_room_in_the_cq, both_types)
{
	struct ibv_mw *mw;

	start_with(PAIR(.cq_entries = 1));
	mw = window_in(b->pd, both_types[_i]);
	for (int i = 0; i < 60; i++) {
		if (i > 0 && mw->type == IBV_MW_TYPE_2)
			post_wr(b, (struct ibv_send_wr){ .opcode = IBV_WR_LOCAL_INV,
							 .invalidate_rkey = mw->rkey });
		post_bind(b, mw, range(ACCESS_REMOTE), 0);
	}
	post_sge(b, 1, IBV_WR_RDMA_WRITE, peer_sge(b, 0, BYTES));
	expect_success(b->send_cq, 1);
	expect_no_completion(b->send_cq);
	expect_open(mw->rkey);
}

TEST_EACH(a_window_may_go_after_a_bind_that_nobody_saw_complete, both_types)
{
	struct ibv_mw *mw;

	start();
	mw = window_in(b->pd, both_types[_i]);
	post_bind(b, mw, range(ACCESS_REMOTE), 0);
	expect_refusal(vb_dereg_mr(mr), EINVAL, "memory window");
	expect_ok(vb_dealloc_mw(mw));
	expect_ok(vb_dereg_mr(mr));
	check_traffic((struct pair){ a, b });
}

/* A QP in SQD takes work, and does not start it. */
TEST_EACH(a_bind_that_is_stuck_keeps_its_mr_and_fails_without_its_window, both_types)
{
	const struct ibv_qp_attr drained = { .qp_state = IBV_QPS_SQD };
	struct ibv_mw *mw;

	start();
	mw = window_in(b->pd, both_types[_i]);
	if (on_nic() && vb_modify_qp(b->qp, &drained, IBV_QP_STATE) < 0)
		tap_skip("the device has no state SQD");
	if (!on_nic())
		peer_move(b, IBV_QPS_SQD);
	post_bind(b, mw, range(ACCESS_REMOTE), 0);
	expect_refusal(vb_dereg_mr(mr), EBUSY, "has not completed");

	expect_ok(vb_dealloc_mw(mw));
	wait_event(b->context, IBV_EVENT_QP_FATAL);
	expect_flush(b->send_cq, 7);
	expect_ok(vb_dereg_mr(mr));
}

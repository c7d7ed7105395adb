/* SPDX-License-Identifier: MIT */
/* Error completions: their status and order, the QP's state, and the flush of what follows. */
#include "tests/conformance/suite.h"

#define LENGTH 8

/* Ways to name memory that may not be used. Those from READ_ONLY on may still be read. */
enum fault {
	UNKNOWN_KEY,
	BEFORE_THE_START,
	PAST_THE_END,
	WRAPPING_RANGE,
	FOREIGN_PD,
	DEREGISTERED,
	READ_ONLY,
	FAULT_COUNT,
};

struct bad_range {
	uint64_t address;
	uint32_t lkey;
	uint32_t rkey;
};

/* All of the peer's memory is mapped, so only the MR stands in the way. */
static struct bad_range make_bad_range(struct peer *peer, enum fault fault)
{
	const size_t length = fault == PAST_THE_END ? LENGTH - 1 : 4096;
	struct vb_pd *pd = peer->pd;
	struct bad_range range = { .address = (uintptr_t)peer->data + 4096 };
	struct vb_mr *mr;

	if (fault == FOREIGN_PD)
		expect_ok(vb_alloc_pd(peer->context, &pd));
	expect_ok(
		vb_reg_mr(pd, peer->data + 4096, length, fault == READ_ONLY ? 0 : ACCESS_ALL, &mr));
	range.lkey = vb_mr_lkey(mr) ^ (fault == UNKNOWN_KEY ? 0x550055 : 0);
	range.rkey = vb_mr_rkey(mr) ^ (fault == UNKNOWN_KEY ? 0x550055 : 0);

	if (fault == BEFORE_THE_START)
		range.address -= LENGTH;
	if (fault == WRAPPING_RANGE)
		range.address = UINT64_MAX - LENGTH + 1;
	if (fault == DEREGISTERED)
		expect_ok(vb_dereg_mr(mr));
	return range;
}

static struct ibv_sge make_bad_sge(struct peer *peer, enum fault fault)
{
	const struct bad_range range = make_bad_range(peer, fault);

	breaks_the_rules();
	return (struct ibv_sge){ range.address, LENGTH, range.lkey };
}

static void expect_reason(size_t sge, enum fault fault, uint32_t lkey)
{
	static const char *const words[FAULT_COUNT] = {
		[UNKNOWN_KEY] = "has lkey",
		[DEREGISTERED] = "has lkey",
		[FOREIGN_PD] = "is in the MR with lkey",
		[READ_ONLY] = "is in the MR with lkey",
		[PAST_THE_END] = "ends 1 byte past the MR with lkey",
		[BEFORE_THE_START] = "starts 8 bytes before the MR with lkey",
		[WRAPPING_RANGE] = "ends 1844",
	};
	_cleanup_(freep) char *which =
		format_string("(local protection error): SGE %zu %s", sge, words[fault]);
	_cleanup_(freep) char *key = format_string("lkey 0x%x", lkey);

	expect_explanation("with wr_id 0x2 failed on QP");
	expect_explanation(which);
	expect_explanation(key);
	if (fault == FOREIGN_PD || fault == READ_ONLY)
		expect_explanation(fault == READ_ONLY ? "cannot be written" : "another PD");
}

/* Posts `wr` between two good writes. It completes though unsignalled, as errors do. */
static void expect_failure(struct peer *peer, struct ibv_send_wr wr, enum ibv_wc_status status)
{
	struct ibv_sge good = peer_sge(peer, 0, LENGTH);
	struct ibv_send_wr before = peer_wr(peer, 1, IBV_WR_RDMA_WRITE, &good);
	struct ibv_send_wr after = peer_wr(peer, 3, IBV_WR_RDMA_WRITE, &good);

	before.next = &wr;
	wr.wr_id = 2;
	wr.send_flags = 0;
	wr.next = &after;
	after.wr.rdma.remote_addr += LENGTH;
	pattern_fill(peer->data, LENGTH, 1);
	post_recv(peer, 4, 0, LENGTH);
	post_wr(peer, before);

	expect_success(peer->send_cq, 1);
	ck_assert_uint_eq(expect_completion(peer->send_cq, 2, status).qp_num, vb_qp_num(peer->qp));
	expect_flush(peer->send_cq, 3);
	expect_flush(peer->recv_cq, 4);
	expect_state(peer->qp, IBV_QPS_ERR);
	expect_pattern(peer->remote->data, LENGTH, 1);
	expect_zeroes(peer->remote->data + LENGTH, peer->remote->size - LENGTH);
}

DAEMON_CASE("errors", .tear_down = expect_release);

TEST_LOOP(a_send_from_bad_memory, 0, READ_ONLY)
{
	const struct pair p = PAIR();
	struct ibv_sge sge = make_bad_sge(p.a, _i);

	pattern_fill(p.a->data, p.a->size, 2);
	post_recv(p.b, 9, 100, 100);
	expect_failure(p.a, peer_wr(p.a, 0, IBV_WR_SEND, &sge), IBV_WC_LOC_PROT_ERR);
	expect_reason(0, _i, sge.lkey);
}

TEST_LOOP(a_read_into_bad_memory, 0, FAULT_COUNT)
{
	const struct pair p = PAIR();
	struct ibv_sge sge = make_bad_sge(p.a, _i);

	expect_failure(p.a, peer_wr(p.a, 0, IBV_WR_RDMA_READ, &sge), IBV_WC_LOC_PROT_ERR);
	expect_reason(0, _i, sge.lkey);
	expect_zeroes(p.a->data + LENGTH, p.a->size - LENGTH);
}

TEST(a_bad_sge_after_a_good_one)
{
	const struct pair p = PAIR();
	struct ibv_sge list[] = { peer_sge(p.a, 0, LENGTH), make_bad_sge(p.a, PAST_THE_END) };
	struct ibv_send_wr wr = peer_wr(p.a, 0, IBV_WR_RDMA_WRITE, list);

	wr.num_sge = 2;
	expect_failure(p.a, wr, IBV_WC_LOC_PROT_ERR);
	expect_reason(1, PAST_THE_END, list[1].lkey);
}

TEST_LOOP(a_bad_key_on_an_unreliable_qp, 0, 2)
{
	const struct pair p = PAIR(.type = _i ? IBV_QPT_UD : IBV_QPT_UC);

	check_send(p.a, LENGTH);
	post_sge(p.a, 1, IBV_WR_SEND, make_bad_sge(p.a, UNKNOWN_KEY));
	post_send(p.a, 2, 0, LENGTH);
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_flush(p.a->send_cq, 2);
	expect_state(p.a->qp, through_verbsd() ? IBV_QPS_ERR : IBV_QPS_SQE);
}

TEST_LOOP(a_receive_into_bad_memory, 0, FAULT_COUNT)
{
	const struct pair p = PAIR();
	const struct ibv_sge sge = make_bad_sge(p.b, _i);

	pattern_fill(p.a->data, LENGTH, 1);
	post_recv(p.b, 1, 0, LENGTH);
	post_recv_sge(p.b, 2, sge);
	post_recv(p.b, 3, 100, LENGTH);
	post_send(p.a, 4, 0, LENGTH);
	expect_success(p.a->send_cq, 4);
	post_send(p.a, 5, 0, LENGTH);

	expect_success(p.b->recv_cq, 1);
	expect_completion(p.b->recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	expect_flush(p.b->recv_cq, 3);
	expect_reason(0, _i, sge.lkey);
	expect_state(p.b->qp, IBV_QPS_ERR);
	expect_completion(p.a->send_cq, 5, IBV_WC_REM_OP_ERR);
	expect_explanation("usually its receive has a bad SGE");
	expect_zeroes(p.b->data + LENGTH, p.b->size - LENGTH);
}

static void expect_remote_fault(enum ibv_wr_opcode opcode, enum fault fault)
{
	const struct pair p = PAIR();
	const struct bad_range range = make_bad_range(p.b, fault);
	struct ibv_sge sge = peer_sge(p.a, 0, LENGTH);
	struct ibv_send_wr wr = peer_wr(p.a, 0, opcode, &sge);

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = range.address;
		wr.wr.atomic.rkey = range.rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = range.address;
		wr.wr.rdma.rkey = range.rkey;
	}
	expect_failure(p.a, wr, IBV_WC_REM_ACCESS_ERR);
	expect_explanation("usually the rkey is wrong");
	wait_state(p.b->qp, IBV_QPS_ERR);
}

TEST_LOOP(a_write_to_bad_remote_memory, 0, FAULT_COUNT)
{
	expect_remote_fault(IBV_WR_RDMA_WRITE, _i);
}

TEST_LOOP(a_read_of_bad_remote_memory, 0, FAULT_COUNT)
{
	expect_remote_fault(IBV_WR_RDMA_READ, _i);
}

TEST_LOOP(an_atomic_on_bad_remote_memory, 0, FAULT_COUNT)
{
	expect_remote_fault(IBV_WR_ATOMIC_FETCH_AND_ADD, _i);
}

TEST(a_read_that_the_remote_qp_forbids)
{
	struct peer *a = PEER(), *b = PEER();
	struct ibv_qp_attr path = peer_path(b, a);
	struct ibv_sge sge = peer_sge(a, 100, LENGTH);

	path.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	peer_walk(b, path, IBV_QPS_RTS);
	peer_walk(a, peer_path(a, b), IBV_QPS_RTS);
	if (on_known_device()) {
		expect_failure(a, peer_wr(a, 0, IBV_WR_RDMA_READ, &sge), IBV_WC_REM_INV_REQ_ERR);
	} else {
		post_wr(a, peer_wr(a, 1, IBV_WR_RDMA_READ, &sge));
		expect_error_like(a->send_cq, 1, IBV_WC_REM_INV_REQ_ERR);
	}
}

TEST(a_bad_rkey_on_uc_is_dropped)
{
	const struct pair p = PAIR(.type = IBV_QPT_UC);
	struct ibv_sge sge = peer_sge(p.a, 0, LENGTH);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, &sge);

	wr_set_target(&wr, peer_register(p.b, 4096, 4096, 0), p.b->data + 4096);
	pattern_fill(p.a->data, LENGTH, 1);
	post_wr(p.a, wr);
	expect_success(p.a->send_cq, 1);
	check_send(p.a, LENGTH);
	expect_zeroes(p.b->data + 4096, LENGTH);
}

TEST(a_short_receive)
{
	const struct pair p = PAIR();

	pattern_fill(p.a->data, 101, 1);
	post_recv(p.b, 1, 0, 100);
	post_recv(p.b, 2, 200, 200);
	post_send(p.a, 3, 0, 101);
	/* Soft-RoCE takes it for a malformed receive. */
	expect_completion(p.b->recv_cq, 1, on_rxe() ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_LOC_LEN_ERR);
	expect_flush(p.b->recv_cq, 2);
	expect_completion(p.a->send_cq, 3, on_rxe() ? IBV_WC_REM_OP_ERR : IBV_WC_REM_INV_REQ_ERR);
	expect_state(p.a->qp, IBV_QPS_ERR);
	expect_state(p.b->qp, IBV_QPS_ERR);
	expect_zeroes(p.b->data + 100, 300);
}

TEST_LOOP(no_receive_and_few_rnr_retries, 0, 2)
{
	struct peer *a = PEER(), *b = PEER();
	struct ibv_qp_attr path = peer_path(a, b);

	path.rnr_retry = (uint8_t)(2 * _i);
	peer_walk(a, path, IBV_QPS_RTS);
	peer_walk(b, peer_path(b, a), IBV_QPS_RTS);
	expect_failure(a, peer_wr(a, 0, IBV_WR_SEND, NULL), IBV_WC_RNR_RETRY_EXC_ERR);
	expect_state(b->qp, IBV_QPS_RTS);
}

TEST(a_send_waits_for_a_late_receive)
{
	const struct pair p = PAIR();

	pattern_fill(p.a->data + 4096, 100, 1);
	post_send(p.a, 1, 4096, 100);
	for (int i = 0; i < 20; i++)
		check_send(p.b, LENGTH);
	expect_no_completion(p.a->send_cq);

	post_recv(p.b, 2, 4096, 100);
	expect_success(p.a->send_cq, 1);
	expect_success(p.b->recv_cq, 2);
	expect_pattern(p.b->data + 4096, 100, 1);
}

/* The peer's QP is in ERR, or destroyed, or its session is gone. */
TEST_LOOP(retries_run_out_on_a_silent_peer, 0, 3)
{
	struct peer *a = PEER(), *b = PEER();

	check_send(pair_connect(a, b).a, LENGTH);
	if (_i == 0)
		peer_move(b, IBV_QPS_ERR);
	else if (_i == 1)
		expect_ok(vb_destroy_qp(b->qp));
	else
		vb_disconnect(TAKE_PTR(b->session));

	post_send(a, 1, 0, LENGTH);
	post_send(a, 2, 0, LENGTH);
	expect_completion(a->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	expect_flush(a->send_cq, 2);
	expect_state(a->qp, IBV_QPS_ERR);
}

TEST(an_error_spares_the_other_qps)
{
	const struct pair p = PAIR();
	const struct pair other = pair_connect(PEER(.beside = p.a), PEER(.beside = p.b));

	post_sge(p.a, 1, IBV_WR_SEND, make_bad_sge(p.a, UNKNOWN_KEY));
	check_traffic(other);
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	check_traffic(other);
}

TEST(the_reason_leaves_no_trace_in_the_completion)
{
	const struct pair p = PAIR();
	struct ibv_wc wc;

	require_verbsd("a reason");
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, make_bad_sge(p.a, WRAPPING_RANGE));
	wc = expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	ck_assert(!wc.imm_data && !wc.src_qp && !wc.pkey_index && !wc.slid && !wc.sl &&
		  !wc.dlid_path_bits);
}

TEST(a_status_has_the_words_of_libibverbs)
{
	for (int status = -1; status <= IBV_WC_TM_RNDV_INCOMPLETE; status++)
		ck_assert_str_eq(vb_wc_status_str(status), ibv_wc_status_str(status));
	ck_assert_str_eq(vb_wc_status_str(1000), "unknown");
}

/* SPDX-License-Identifier: MIT */
/* Where an implicit MR copies, it must still behave as memory that the device reaches itself. */
#include "tests/conformance/suite.h"

static const size_t sizes[] = { 1, 4097, MIB + 1, 20 * MIB + 3 };

static uint8_t *heap_memory(size_t size)
{
	uint8_t *data = calloc(1, size);

	ck_assert_ptr_nonnull(data);
	return data;
}

DAEMON_CASE("staging", .skip = UNLESS_VERBSD, .tear_down = expect_release);

TEST_EACH(a_send_of_any_size, sizes)
{
	const struct pair p = PAIR();
	_cleanup_(freep) uint8_t *from = heap_memory(sizes[_i]);
	_cleanup_(freep) uint8_t *to = heap_memory(sizes[_i]);

	p.a->mr = peer_register_implicit(p.a);
	p.b->mr = peer_register_implicit(p.b);
	p.a->data = from;
	p.b->data = to;
	check_send(p.a, sizes[_i]);
}

TEST_EACH(a_read_of_any_size, sizes)
{
	const struct pair p = pair_connect(PEER(), PEER(.size = sizes[_i]));
	_cleanup_(freep) uint8_t *to = heap_memory(sizes[_i]);

	pattern_fill(p.b->data, sizes[_i], 1);
	post_sge(p.a, 1, IBV_WR_RDMA_READ, mr_sge(peer_register_implicit(p.a), to, sizes[_i]));
	expect_success(p.a->send_cq, 1);
	expect_pattern(to, sizes[_i], 1);
}

TEST(a_receive_changes_only_the_bytes_that_arrived)
{
	const struct pair p = PAIR();
	uint8_t stack[1000];

	pattern_fill(stack + 100, 900, 2);
	pattern_fill(p.a->data, 100, 1);
	post_recv_sge(p.b, 1, mr_sge(peer_register_implicit(p.b), stack, sizeof(stack)));
	post_send(p.a, 2, 0, 100);
	expect_success(p.b->recv_cq, 1);
	expect_pattern(stack, 100, 1);
	expect_pattern(stack + 100, 900, 2);
}

/* A write with immediate data takes the receive, or a flush does. */
TEST_LOOP(a_receive_that_gets_no_data_is_left_alone, 0, 2)
{
	const struct pair p = PAIR();
	uint8_t stack[100];

	pattern_fill(stack, sizeof(stack), 1);
	post_recv_sge(p.b, 1, mr_sge(peer_register_implicit(p.b), stack, sizeof(stack)));
	if (_i)
		peer_move(p.b, IBV_QPS_ERR);
	else
		post_sge(p.a, 2, IBV_WR_RDMA_WRITE_WITH_IMM, peer_sge(p.a, 0, 100));
	expect_completion(p.b->recv_cq, 1, _i ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
	expect_pattern(stack, sizeof(stack), 1);
}

TEST_LOOP(nothing_is_written_after_deregistration, 0, 2)
{
	const struct pair p = PAIR(.channel = true);
	struct vb_cq *cq = _i ? p.a->send_cq : p.a->recv_cq;
	struct vb_mr *mr = peer_register_implicit(p.a);
	uint8_t stack[100] = {};

	pattern_fill(p.b->data, sizeof(stack), 1);
	expect_ok(vb_req_notify_cq(cq, 0));
	if (_i) {
		post_sge(p.a, 1, IBV_WR_RDMA_READ, mr_sge(mr, stack, sizeof(stack)));
	} else {
		post_recv_sge(p.a, 1, mr_sge(mr, stack, sizeof(stack)));
		post_send(p.b, 2, 0, sizeof(stack));
	}
	wait_readable(vb_channel_fd(p.a->channel));

	expect_ok(vb_dereg_mr(mr));
	expect_completion(cq, 1, IBV_WC_LOC_PROT_ERR);
	expect_zeroes(stack, sizeof(stack));
}

TEST(one_request_mixes_staged_and_direct_pieces)
{
	const struct pair p = PAIR();
	struct vb_mr *from = peer_register_implicit(p.a), *to = peer_register_implicit(p.b);
	uint8_t out[400], in[400] = {};
	struct ibv_sge gather[] = { mr_sge(from, out, 100), peer_sge(p.a, 100, 100),
				    mr_sge(from, p.a->data + 200, 100),
				    mr_sge(from, out + 300, 100) };
	struct ibv_sge scatter[] = { mr_sge(to, in, 50), peer_sge(p.b, 50, 200),
				     mr_sge(to, in + 250, 150) };
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND, gather);

	pattern_fill(out, 400, 1);
	pattern_fill(p.a->data, 400, 1);
	post_recv_list(p.b, 2, scatter, 3);
	wr.num_sge = 4;
	post_wr(p.a, wr);
	expect_success(p.b->recv_cq, 2);
	expect_zeroes(in + 50, 200);
	memcpy(in + 50, p.b->data + 50, 200);
	expect_pattern(in, 400, 1);
}

TEST(full_queues_of_staged_requests)
{
	const size_t depth = 128, length = 10000;
	const struct pair p = PAIR();
	struct vb_mr *from = peer_register_implicit(p.a), *to = peer_register_implicit(p.b);
	_cleanup_(freep) uint8_t *out = heap_memory(depth * length);
	_cleanup_(freep) uint8_t *in = heap_memory(depth * length);

	for (uint32_t round = 0; round < 3; round++) {
		pattern_fill(out, depth * length, round);
		for (size_t i = 0; i < depth; i++)
			post_recv_sge(p.b, i, mr_sge(to, in + i * length, length));
		for (size_t i = 0; i < depth; i++)
			post_sge(p.a, i, IBV_WR_SEND, mr_sge(from, out + i * length, length));
		for (size_t i = 0; i < depth; i++) {
			expect_success(p.a->send_cq, i);
			expect_success(p.b->recv_cq, i);
		}
		expect_pattern(in, depth * length, round);
	}
}

TEST(an_unsignalled_read_has_landed_at_the_next_completion)
{
	const struct pair p = PAIR();
	uint8_t stack[1000] = {};
	struct ibv_sge sge = mr_sge(peer_register_implicit(p.a), stack, sizeof(stack));
	struct ibv_send_wr read = peer_wr(p.a, 1, IBV_WR_RDMA_READ, &sge);

	read.send_flags = 0;
	pattern_fill(p.b->data, sizeof(stack), 1);
	post_wr(p.a, read);
	post_wr(p.a, peer_wr(p.a, 2, IBV_WR_RDMA_WRITE, NULL));
	expect_success(p.a->send_cq, 2);
	expect_pattern(stack, sizeof(stack), 1);
}

/* Reads into the first 1000 bytes of `data`, then posts a fenced send of 200 from `offset`. */
static int read_then_fenced_send(struct pair p, uint8_t *data, size_t offset)
{
	struct vb_mr *mr = peer_register_implicit(p.a);
	struct ibv_sge source = mr_sge(mr, data + offset, 200);
	struct ibv_send_wr send = peer_wr(p.a, 2, IBV_WR_SEND, &source);

	send.send_flags |= IBV_SEND_FENCE;
	pattern_fill(p.b->data + offset, 200, 1);
	post_recv(p.b, 3, 4096, 200);
	post_sge(p.a, 1, IBV_WR_RDMA_READ, mr_sge(mr, data, 1000));
	return vb_post_send(p.a->qp, &send, NULL);
}

TEST_LOOP(a_fenced_send_inside_a_read_carries_what_was_read, 0, 3)
{
	const struct pair p = PAIR();
	const size_t offset = (size_t)_i * 400;
	uint8_t stack[2000] = {};

	expect_ok(read_then_fenced_send(p, stack, offset));
	expect_success(p.a->send_cq, 1);
	expect_success(p.a->send_cq, 2);
	expect_success(p.b->recv_cq, 3);
	expect_pattern(stack + offset, 200, 1);
	expect_pattern(p.b->data + 4096, 200, 1);
}

TEST(a_fence_holds_for_the_requests_after_it)
{
	const struct pair p = PAIR();
	uint8_t stack[200] = {};
	const struct ibv_sge sge = mr_sge(peer_register_implicit(p.a), stack, sizeof(stack));
	struct ibv_send_wr fence = peer_wr(p.a, 2, IBV_WR_RDMA_WRITE, NULL);

	fence.send_flags |= IBV_SEND_FENCE;
	pattern_fill(p.b->data, sizeof(stack), 1);
	post_recv(p.b, 4, 4096, sizeof(stack));
	post_sge(p.a, 1, IBV_WR_RDMA_READ, sge);
	post_wr(p.a, fence);
	post_sge(p.a, 3, IBV_WR_SEND, sge);
	expect_success(p.b->recv_cq, 4);
	expect_pattern(p.b->data + 4096, sizeof(stack), 1);
}

TEST(a_fenced_send_partly_inside_a_read_is_refused)
{
	const struct pair p = PAIR();
	uint8_t stack[2000] = {};

	expect_refusal(read_then_fenced_send(p, stack, 801), EINVAL, "read");
	expect_success(p.a->send_cq, 1);
	expect_pattern(stack + 801, 199, 1);
	expect_state(p.a->qp, IBV_QPS_RTS);
}

TEST(staging_memory_is_reused_and_given_back)
{
	_cleanup_(freep) uint8_t *data = heap_memory(MIB);
	uint64_t before, after_one = 0;
	struct vb_mr *mr;
	struct pair p;

	OWN_DAEMON();
	p = PAIR();
	before = in_use("memory");
	mr = peer_register_implicit(p.a);
	for (int round = 0; round < 10; round++) {
		post_recv_sge(p.a, 1, mr_sge(mr, data, MIB));
		post_sge(p.a, 2, IBV_WR_SEND, mr_sge(mr, data, MIB));
		if (round == 0)
			after_one = in_use("memory");
		peer_move(p.a, IBV_QPS_RESET);
		expect_ok(vb_connect_qp(p.a->qp, &p.a->remote_endpoint));
	}
	ck_assert_uint_le(in_use("memory"), after_one);
	expect_ok(vb_dereg_mr(mr));
	ck_assert_uint_eq(in_use("memory"), before);
}

TEST(staging_past_the_quota_is_refused_at_once)
{
	_cleanup_(freep) uint8_t *data = heap_memory(32 * MIB);
	struct ibv_send_wr wr, *bad = NULL;
	struct ibv_sge sge;
	struct pair p;

	OWN_DAEMON(.tenant = "max_memory = 16 MiB");
	p = PAIR();
	sge = mr_sge(peer_register_implicit(p.a), data, 32 * MIB);
	wr = peer_wr(p.a, 1, IBV_WR_SEND, &sge);
	expect_refusal(vb_post_send(p.a->qp, &wr, &bad), EDQUOT, "max_memory");
	ck_assert_ptr_eq(bad, &wr);
	check_traffic(p);
}

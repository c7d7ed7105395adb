/* SPDX-License-Identifier: MIT */
/* Shared receive queues. */
#include <pthread.h>

#include "tests/conformance/suite.h"

#define DEPTH 8

static struct ibv_srq_attr query_srq(struct vb_srq *srq)
{
	struct ibv_srq_attr attr;

	expect_ok(vb_query_srq(srq, &attr, sizeof(attr)));
	return attr;
}

/* A connection to another QP that has the memory, CQs and SRQ of `server`. */
static struct pair add_client(struct peer *server)
{
	struct peer *twin = PEER(.beside = server);

	expect_ok(vb_create_qp(server->pd,
			       &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = server->send_cq,
					   .recv_cq = server->recv_cq, .srq = server->srq),
			       &twin->qp));
	return pair_connect(PEER(), twin);
}

DAEMON_CASE("srq", .tear_down = expect_release);

TEST_EACH(traffic_through_an_srq, rc_and_ud)
{
	check_traffic(PAIR(.type = rc_and_ud[_i], .srq_depth = DEPTH));
}

TEST(two_qps_take_receives_in_turn)
{
	struct peer *server = PEER(.srq_depth = DEPTH);
	const struct pair clients[] = { add_client(server), add_client(server) };

	for (size_t i = 0; i < DEPTH; i++)
		post_recv(server, i, i * 100, 100);
	for (size_t i = 0; i < DEPTH; i++) {
		const struct pair p = clients[i % 2];

		pattern_fill(p.a->data, 100, i);
		post_send(p.a, i, 0, 100);
		expect_success(p.a->send_cq, i);
		ck_assert_uint_eq(expect_success(server->recv_cq, i).qp_num, vb_qp_num(p.b->qp));
		expect_pattern(server->data + i * 100, 100, i);
	}
}

TEST(at_its_depth_and_past_it)
{
	const struct pair p = PAIR(.srq_depth = DEPTH);
	const uint32_t depth = query_srq(p.b->srq).max_wr;
	struct ibv_sge sge = peer_sge(p.b, 0, 8);
	_cleanup_(freep) struct ibv_recv_wr *chain = chain_recvs(&sge, depth + 1);
	struct ibv_recv_wr *bad = NULL;

	ck_assert_uint_ge(depth, DEPTH);
	expect_refusal(vb_post_srq_recv(p.b->srq, chain, &bad), ENOMEM, "outstanding");
	ck_assert_ptr_eq(bad, &chain[depth]);
	post_send(p.a, 1, 0, 8);
	expect_success(p.b->recv_cq, 0);
	expect_ok(vb_post_srq_recv(p.b->srq, bad, NULL));
}

TEST(the_limit_fires_once_and_disarms)
{
	const struct pair p = PAIR(.srq_depth = DEPTH);

	for (uint64_t i = 0; i < DEPTH; i++)
		post_recv(p.b, i, 0, 8);
	expect_ok(vb_modify_srq(p.b->srq, &(struct ibv_srq_attr){ .srq_limit = 4 }, IBV_SRQ_LIMIT));

	for (uint64_t i = 0; i < DEPTH; i++) {
		post_send(p.a, i, 0, 8);
		expect_success(p.b->recv_cq, i);
		if (DEPTH - 1 - i == 3)
			ck_assert_ptr_eq(wait_event(p.b->context, IBV_EVENT_SRQ_LIMIT_REACHED).srq,
					 p.b->srq);
		ck_assert_uint_eq(query_srq(p.b->srq).srq_limit, DEPTH - 1 - i < 4 ? 0 : 4);
		ck_assert(!is_readable(vb_async_fd(p.b->context)));
	}
}

TEST(what_an_srq_refuses)
{
	struct peer *a = PEER(.srq_depth = DEPTH);
	const struct ibv_srq_attr large = { .max_wr = 1000, .srq_limit = 1000 };
	struct ibv_sge list[33] = {};
	struct ibv_recv_wr wr = { .sg_list = list, .num_sge = (int)query_srq(a->srq).max_sge + 1 };

	expect_refusal(vb_modify_srq(a->srq, &large, IBV_SRQ_LIMIT), EINVAL, "limit");
	if (!target_has(IBV_DEVICE_SRQ_RESIZE))
		expect_refusal(vb_modify_srq(a->srq, &large, IBV_SRQ_MAX_WR), EOPNOTSUPP, "resize");
	expect_refusal(vb_post_srq_recv(a->srq, &wr, NULL), EINVAL, "SGE");
	pair_connect(a, a);
	wr.num_sge = 0;
	expect_refusal(vb_post_recv(a->qp, &wr, NULL), EINVAL, "SRQ");
}

TEST(a_failed_qp_leaves_the_receives_to_others)
{
	struct peer *server = PEER(.srq_depth = DEPTH);
	const struct pair failing = add_client(server), healthy = add_client(server);

	post_recv(server, 1, 0, 8);
	peer_move(failing.b, IBV_QPS_ERR);
	ck_assert_ptr_eq(wait_event(server->context, IBV_EVENT_QP_LAST_WQE_REACHED).qp,
			 failing.b->qp);
	post_send(healthy.a, 2, 0, 8);
	expect_success(server->recv_cq, 1);
}

TEST(a_destroyed_qp_gives_back_the_slots_of_its_completions)
{
	struct peer *server = PEER(.srq_depth = DEPTH);
	const uint32_t depth = query_srq(server->srq).max_wr;

	for (int round = 0; round < 3; round++) {
		const struct pair p = add_client(server);

		for (uint64_t i = 0; i < depth; i++) {
			post_recv(server, i, 0, 8);
			post_send(p.a, i, 0, 8);
			expect_success(p.a->send_cq, i);
		}
		expect_ok(vb_destroy_qp(p.b->qp));
		expect_no_completion(server->recv_cq);
	}
}

TEST_LOOP(a_qp_that_goes_in_mid_message_gives_back_its_slot, 0, 2)
{
	const size_t size = 32 * MIB;
	struct peer *server;
	struct pair p;

	if (!on_soft())
		tap_skip("the device may drop such a receive, and tells nobody which it was");
	server = PEER(.srq_depth = 1, .size = size);
	p = pair_connect(PEER(.size = size), server);
	p.a->data[0] = 1;
	post_recv(server, 1, 0, size);
	post_send(p.a, 2, 0, size);
	for (struct patience patience = {}; !*(volatile uint8_t *)server->data;)
		patience_wait(&patience, "the start of the message");

	if (_i)
		peer_move(server, IBV_QPS_RESET);
	else
		expect_ok(vb_destroy_qp(server->qp));
	post_recv(server, 3, 0, 8);
	expect_no_completion(server->recv_cq);
	ck_assert(!is_readable(vb_async_fd(server->context)));
}

/* libmlx5 would pass it on, and to a ConnectX an SGE of 0 bytes is one of 2 GiB. */
TEST(an_empty_sge_takes_no_data)
{
	const struct pair p = PAIR(.srq_depth = DEPTH);
	struct ibv_sge list[] = { peer_sge(p.b, 0, 0), peer_sge(p.b, 100, 8) };

	require_verbsd("leaving out such an SGE");
	pattern_fill(p.a->data, 8, 1);
	post_recv_list(p.b, 1, list, 2);
	post_send(p.a, 2, 0, 8);
	expect_success(p.b->recv_cq, 1);
	expect_zeroes(p.b->data, 100);
	expect_pattern(p.b->data + 100, 8, 1);
}

TEST(a_bad_receive_fails_the_qp_that_takes_it)
{
	struct peer *server = PEER(.srq_depth = DEPTH);
	const struct pair failing = add_client(server), healthy = add_client(server);

	breaks_the_rules();
	post_recv(server, 1, server->size, 8);
	post_recv(server, 2, 0, 8);
	post_send(failing.a, 3, 0, 8);
	expect_completion(server->recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	post_send(healthy.a, 4, 0, 8);
	expect_success(server->recv_cq, 2);
}

static int resize(struct vb_srq *srq, uint32_t depth)
{
	return vb_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = depth }, IBV_SRQ_MAX_WR);
}

static void offer(struct peer *peer, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++)
		post_recv(peer, id, id * 16, 16);
}

static void use_up(struct pair p, uint64_t first, uint64_t end)
{
	for (uint64_t id = first; id < end; id++) {
		pattern_fill(p.a->data, 16, id);
		post_send(p.a, id, 0, 16);
		expect_success(p.a->send_cq, id);
		expect_success(p.b->recv_cq, id);
		expect_pattern(p.b->data + id * 16, 16, id);
	}
}

static void expect_full(struct peer *peer)
{
	expect_refusal(try_post_recv(peer, &(struct ibv_recv_wr){}, NULL), ENOMEM, "outstanding");
}

DAEMON_CASE("srq-resize", .tear_down = expect_release,
	    .skip = UNLESS(target_has(IBV_DEVICE_SRQ_RESIZE), "the device cannot resize an SRQ"));

TEST_LOOP(receives_survive_growing_and_shrinking, 0, 2)
{
	const struct pair p = PAIR(.srq_depth = 6, .thread_domain = _i);
	struct vb_srq *srq = p.b->srq;

	ck_assert(query_device(p.b->context).device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
	/* So that those which wait lie across the queue's end. */
	offer(p.b, 0, 6);
	use_up(p, 0, 4);
	offer(p.b, 6, 10);

	expect_ok(resize(srq, 40));
	ck_assert_uint_eq(query_srq(srq).max_wr, 40);
	offer(p.b, 10, 44);
	expect_full(p.b);
	use_up(p, 4, 41);

	expect_refusal(resize(srq, 2), EINVAL, "3 receives outstanding");
	expect_ok(resize(srq, 3));
	ck_assert_uint_ge(query_srq(srq).max_wr, 3);
	use_up(p, 41, 44);

	expect_ok(resize(srq, 3));
	ck_assert_uint_eq(query_srq(srq).max_wr, 3);
	offer(p.b, 44, 47);
	expect_full(p.b);
	use_up(p, 44, 47);
}

TEST(a_resize_has_limits)
{
	struct peer *peer = PEER(.srq_depth = DEPTH);
	const uint32_t most = (uint32_t)query_device(peer->context).max_srq_wr;
	const struct ibv_srq_attr both = { .max_wr = 64, .srq_limit = DEPTH };

	expect_refusal(resize(peer->srq, 0), EINVAL, "allows 1 to");
	expect_refusal(resize(peer->srq, most + 1), EINVAL, "allows 1 to");
	expect_ok(vb_modify_srq(peer->srq, &both, IBV_SRQ_MAX_WR | IBV_SRQ_LIMIT));
	ck_assert_uint_eq(query_srq(peer->srq).srq_limit, DEPTH);
	expect_refusal(resize(peer->srq, DEPTH - 1), EINVAL, "srq_limit is 8");
	ck_assert_uint_eq(query_srq(peer->srq).max_wr, 64);
	expect_ok(resize(peer->srq, DEPTH));
}

TEST(the_charge_follows_the_depth)
{
	struct peer *peer;
	uint64_t small, large;

	OWN_DAEMON(.tenant = "max_memory = 1 MiB");
	peer = PEER(.srq_depth = DEPTH);
	small = in_use("memory");

	expect_ok(resize(peer->srq, 1000));
	large = in_use("memory");
	ck_assert_uint_gt(large, small);
	expect_refusal(resize(peer->srq, 16000), EDQUOT, "max_memory");
	ck_assert_uint_eq(in_use("memory"), large);
	ck_assert_uint_eq(query_srq(peer->srq).max_wr, 1000);
	expect_ok(resize(peer->srq, DEPTH));
	ck_assert_uint_lt(in_use("memory"), large);
}

static void *grow_steadily(void *srq)
{
	for (uint32_t depth = DEPTH; depth < 300; depth += 7)
		expect_ok(resize(srq, depth));
	return NULL;
}

TEST(another_thread_may_post_and_poll_meanwhile)
{
	const struct pair p = PAIR(.srq_depth = DEPTH);
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, grow_steadily, p.b->srq), 0);
	for (uint64_t id = 0; id < 200; id += DEPTH) {
		offer(p.b, id, id + DEPTH);
		use_up(p, id, id + DEPTH);
	}
	pthread_join(thread, NULL);
}

/* SPDX-License-Identifier: MIT */
/* Resizing a CQ. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/conformance/suite.h"

#define RACING_WRITES 300

/* Leaves `count` completions in b's receive CQ, numbered from `first`. Each fires an event. */
static void fill(struct pair p, uint64_t first, uint64_t count)
{
	for (uint64_t id = first; id < first + count; id++) {
		struct vb_cq *cq;

		expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
		post_recv(p.b, id, 0, 8);
		post_send(p.a, id, 0, 8);
		expect_success(p.a->send_cq, id);
		expect_ok(vb_get_cq_event(p.b->channel, &cq));
	}
}

DAEMON_CASE("resize", .tear_down = expect_release);

TEST_LOOP(completions_survive_growing_and_shrinking, 0, 2)
{
	const struct pair p = PAIR(.channel = true, .cq_entries = 4, .thread_domain = _i);
	struct vb_cq *cq = p.b->recv_cq;

	/* So that those which wait lie across the ring's end. */
	fill(p, 0, 3);
	for (uint64_t id = 0; id < 3; id++)
		expect_success(cq, id);
	fill(p, 3, 4);

	expect_ok(vb_resize_cq(cq, 15));
	ck_assert_uint_ge(vb_cq_entries(cq), 15);
	fill(p, 7, 11);
	for (uint64_t id = 3; id < 15; id++)
		expect_success(cq, id);

	expect_refusal(vb_resize_cq(cq, 2), EINVAL, "holds 3 completions");
	ck_assert_uint_ge(vb_cq_entries(cq), 15);
	expect_ok(vb_resize_cq(cq, 3));
	ck_assert_uint_lt(vb_cq_entries(cq), 15);
	for (uint64_t id = 15; id < 18; id++)
		expect_success(cq, id);
	expect_no_completion(cq);
	check_traffic(p);
}

TEST(arming_and_events_survive)
{
	const struct pair p = PAIR(.channel = true);
	struct vb_cq *cq;

	/* More rounds than a CQ may have unread events, so that a miscount would silence it. */
	for (uint32_t round = 0; round < 8; round++) {
		expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
		expect_ok(vb_resize_cq(p.b->recv_cq, 8));
		check_send(p.a, 8);
		wait_readable(vb_channel_fd(p.b->channel));
		expect_ok(vb_resize_cq(p.b->recv_cq, 64));
		expect_ok(vb_get_cq_event(p.b->channel, &cq));
		ck_assert_ptr_eq(cq, p.b->recv_cq);
	}
}

TEST(its_size_has_limits)
{
	struct peer *peer = PEER();
	const uint32_t most = (uint32_t)query_device(peer->context).max_cqe;

	expect_refusal(vb_resize_cq(peer->recv_cq, 0), EINVAL, "allows 1 to");
	expect_refusal(vb_resize_cq(peer->recv_cq, most + 1), EINVAL, "allows 1 to");
	expect_ok(vb_resize_cq(peer->recv_cq, most));
	ck_assert_uint_eq(vb_cq_entries(peer->recv_cq), most);
}

TEST_LOOP(the_charge_follows_the_size, 0, 2)
{
	struct peer *peer;
	uint64_t small;

	OWN_DAEMON(.tenant = "max_memory = 2 MiB");
	peer = PEER(.cq_entries = 16, .thread_domain = _i);
	small = in_use("memory");

	expect_ok(vb_resize_cq(peer->recv_cq, 1024));
	ck_assert_uint_gt(in_use("memory"), small);
	expect_ok(vb_resize_cq(peer->recv_cq, 16));
	ck_assert_uint_eq(in_use("memory"), small);
	expect_refusal(vb_resize_cq(peer->recv_cq, 32767), EDQUOT, "max_memory");
	ck_assert_uint_eq(in_use("memory"), small);
}

TEST(a_cq_that_has_overrun_stays_so)
{
	const struct pair p = PAIR(.cq_entries = 1);

	require_verbsd("a CQ of an exact size");
	post_sge(p.a, 1, IBV_WR_RDMA_WRITE, peer_sge(p.a, 0, 8));
	post_sge(p.a, 2, IBV_WR_RDMA_WRITE, peer_sge(p.a, 0, 8));
	wait_event(p.a->context, IBV_EVENT_CQ_ERR);
	expect_refusal(vb_resize_cq(p.a->send_cq, 8), EOVERFLOW, "overrun");
}

static atomic_bool is_finished;

static void *keep_resizing(void *cq)
{
	for (uint32_t i = 0; !is_finished; i++)
		expect_ok(vb_resize_cq(cq, 4U << i % 5));
	return NULL;
}

TEST(another_thread_may_poll_and_arm_meanwhile)
{
	const struct pair p = PAIR(.channel = true);
	pthread_t thread;
	struct vb_cq *cq;

	if (!through_verbsd())
		tap_skip(
			"each resize leaves a CQE that only the next poll gives back to the model");
	is_finished = false;
	ck_assert_int_eq(pthread_create(&thread, NULL, keep_resizing, p.a->send_cq), 0);
	for (uint64_t id = 0; id < RACING_WRITES; id++) {
		expect_ok(vb_req_notify_cq(p.a->send_cq, 0));
		post_sge(p.a, id, IBV_WR_RDMA_WRITE, peer_sge(p.a, 0, 8));
		expect_ok(vb_get_cq_event(p.a->channel, &cq));
		expect_success(cq, id);
	}
	is_finished = true;
	pthread_join(thread, NULL);
}

/* SPDX-License-Identifier: MIT */
/* Asynchronous events, and the overrun of a CQ. */
#include <fcntl.h>
#include <pthread.h>

#include "tests/conformance/suite.h"
#include "tests/harness/reader.h"

static void expect_no_event(struct vb_context *context)
{
	ck_assert(!is_readable(vb_async_fd(context)));
	ck_assert_int_eq(fcntl(vb_async_fd(context), F_SETFL, O_NONBLOCK), 0);
	ck_assert_int_eq(vb_get_async_event(context, &VB_EVENT()), -EAGAIN);
}

static void deliver_unpolled(struct pair p, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		post_recv(p.b, i, 0, 8);
		post_send(p.a, i, 0, 8);
		expect_success(p.a->send_cq, i);
	}
}

DAEMON_CASE("events", .tear_down = expect_release);

TEST(a_full_cq_loses_nothing)
{
	const struct pair p = PAIR(.cq_entries = 20);
	const uint32_t entries = vb_cq_entries(p.b->recv_cq);

	ck_assert_uint_ge(entries, 20);
	for (int round = 0; round < 3; round++) {
		deliver_unpolled(p, entries);
		for (uint32_t i = 0; i < entries; i++)
			expect_success(p.b->recv_cq, i);
	}
	expect_no_event(p.b->context);
}

TEST(an_overrun_is_reported_with_the_size)
{
	const struct pair p = PAIR(.cq_entries = 20);
	const uint32_t entries = vb_cq_entries(p.b->recv_cq);
	struct vb_event event;
	struct ibv_wc wc;
	char size[16];

	require_verbsd("a CQ of an exact size");
	snprintf(size, sizeof(size), "%u", entries);
	deliver_unpolled(p, entries);
	post_recv(p.b, entries, 0, 8);
	post_send(p.a, entries, 0, 8);

	event = wait_event(p.b->context, IBV_EVENT_CQ_ERR);
	ck_assert_ptr_eq(event.cq, p.b->recv_cq);
	ck_assert_msg(strstr(event.reason, size), "No size in: %s", event.reason);
	for (uint32_t i = 0; i < entries; i++)
		expect_success(p.b->recv_cq, i);
	expect_refusal(vb_poll_cq(p.b->recv_cq, 1, &wc), EOVERFLOW, size);
	check_traffic(pair_connect(PEER(.beside = p.a), PEER(.beside = p.b)));
}

TEST(traffic_makes_no_event)
{
	const struct pair p = PAIR();

	check_traffic(p);
	ck_assert(fcntl(vb_async_fd(p.a->context), F_GETFD) & FD_CLOEXEC);
	expect_no_event(p.a->context);
}

TEST(an_event_names_one_object)
{
	const struct pair p = PAIR(.srq_depth = 4);
	struct vb_event event;

	peer_move(p.a, IBV_QPS_ERR);
	event = wait_event(p.a->context, IBV_EVENT_QP_LAST_WQE_REACHED);
	ck_assert_ptr_eq(event.qp, p.a->qp);
	ck_assert(!event.cq && !event.srq && !event.port);
	if (through_verbsd())
		ck_assert_ptr_nonnull(strstr(event.reason, "QP"));
}

TEST(a_refused_write_raises_an_event_at_its_target)
{
	const struct pair p = PAIR();
	struct ibv_sge sge = peer_sge(p.a, 0, 8);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_RDMA_WRITE, &sge);

	wr.wr.rdma.remote_addr += p.b->size;
	post_wr(p.a, wr);
	ck_assert_ptr_eq(wait_event(p.b->context, IBV_EVENT_QP_ACCESS_ERR).qp, p.b->qp);
}

TEST(the_event_of_a_destroyed_qp_is_withdrawn)
{
	const struct pair p = PAIR(.srq_depth = 4);

	peer_move(p.a, IBV_QPS_ERR);
	wait_readable(vb_async_fd(p.a->context));
	expect_ok(vb_destroy_qp(p.a->qp));
	PEER(.beside = p.a);
	expect_no_event(p.a->context);
}

TEST(the_event_of_a_destroyed_srq_is_withdrawn)
{
	const struct pair p = PAIR(.srq_depth = 4);

	post_recv(p.b, 1, 0, 8);
	expect_ok(vb_modify_srq(p.b->srq, &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT));
	post_send(p.a, 2, 0, 8);
	wait_readable(vb_async_fd(p.b->context));
	expect_ok(vb_destroy_qp(p.b->qp));
	ck_assert(is_readable(vb_async_fd(p.b->context)));
	expect_ok(vb_destroy_srq(p.b->srq));
	expect_no_event(p.b->context);
}

TEST(the_event_of_a_destroyed_cq_is_withdrawn)
{
	const struct pair p = PAIR(.cq_entries = 4);

	require_verbsd("a CQ of an exact size");
	deliver_unpolled(p, vb_cq_entries(p.b->recv_cq));
	post_recv(p.b, 1, 0, 8);
	post_send(p.a, 2, 0, 8);
	wait_readable(vb_async_fd(p.b->context));
	peer_destroy_objects(p.b);
	expect_no_event(p.b->context);
}

TEST(no_event_is_lost_while_the_pipe_is_full)
{
	struct peer *peers[] = { PEER(.srq_depth = 1), NULL };
	struct vb_context *context = peers[0]->context;
	const int count = fcntl(vb_async_fd(context), F_SETPIPE_SZ, 2 * getpagesize()) / 8;
	int got[2] = {};

	require_verbsd("its pipe");
	if (on_rxe())
		tap_skip("a thousand connections are too slow in the guest");
	peers[1] = PEER(.beside = peers[0], .srq_depth = 1);
	for (int i = 0; i < count; i++) {
		peer_move(pair_connect(peers[i % 2], peers[i % 2]).a, IBV_QPS_ERR);
		peer_move(peers[i % 2], IBV_QPS_RESET);
	}
	for (int i = 0; i < count; i++)
		got[wait_event(context, IBV_EVENT_QP_LAST_WQE_REACHED).qp == peers[1]->qp]++;
	ck_assert_int_eq(got[0], got[1]);
	expect_no_event(context);
}

struct waiter {
	struct vb_context *context;
	struct vb_channel *channel;
	_Atomic pid_t tid;
	int result;
};

static void *wait_for_event(void *argument)
{
	struct waiter *waiter = argument;
	struct vb_cq *cq;

	waiter->tid = gettid();
	waiter->result = waiter->channel ? vb_get_cq_event(waiter->channel, &cq)
					 : vb_get_async_event(waiter->context, &VB_EVENT());
	return NULL;
}

/* If its number were free, the waiter's read() could restart on whatever file took it next. */
TEST_LOOP(a_waiter_keeps_its_descriptor_until_it_leaves, 0, 2)
{
	const struct peer *peer = PEER(.channel = true);
	struct waiter waiter = { peer->context, _i ? peer->channel : NULL };
	const int fd = _i ? vb_channel_fd(peer->channel) : vb_async_fd(peer->context);
	char path[32];
	pthread_t thread;
	int second_writer;

	/* While the pipe has a writer, the waiter sleeps on. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	second_writer = open(path, O_WRONLY | O_CLOEXEC);
	ck_assert_int_ge(second_writer, 0);
	ck_assert_int_eq(pthread_create(&thread, NULL, wait_for_event, &waiter), 0);
	wait_until_reading(&waiter.tid);

	expect_ok(vb_close_device(peer->context));
	ck_assert_int_ge(fcntl(fd, F_GETFD), 0);
	close(second_writer);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	ck_assert_int_eq(waiter.result, -ECANCELED);
	ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
}

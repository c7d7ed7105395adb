/* SPDX-License-Identifier: MIT */
/* Completion channels. */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>

#include "tests/conformance/suite.h"

static struct vb_cq *wait_cq_event(struct peer *peer)
{
	struct vb_cq *cq;

	wait_readable(vb_channel_fd(peer->channel));
	expect_ok(vb_get_cq_event(peer->channel, &cq));
	return cq;
}

/* The query is answered by the thread that would have fired the event, after it had. */
static void expect_no_cq_event(struct peer *peer)
{
	query_qp(peer->qp);
	ck_assert(!is_readable(vb_channel_fd(peer->channel)));
}

/* EFA and MANA refuse that arming. */
static void need_solicited_events(void)
{
	const int r = vb_req_notify_cq(PEER(.channel = true)->recv_cq, 1);

	peers_close();
	if (r == -EOPNOTSUPP)
		tap_skip("the device has no events for solicited completions only");
}

DAEMON_CASE("channels", .tear_down = expect_release);

TEST_LOOP(an_armed_cq_fires_once, 0, 2)
{
	const struct pair p = PAIR(.channel = true, .thread_domain = _i);

	check_send(p.a, 8);
	expect_no_cq_event(p.b);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
	expect_no_cq_event(p.b);
	check_send(p.a, 8);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);
	ck_assert_ptr_eq(vb_cq_context(p.b->recv_cq), p.b);

	check_send(p.a, 8);
	expect_no_cq_event(p.b);
}

TEST(a_channel_tells_its_cqs_apart)
{
	const struct pair p = PAIR(.channel = true);

	expect_ok(vb_req_notify_cq(p.a->send_cq, 0));
	expect_ok(vb_req_notify_cq(p.a->recv_cq, 0));
	check_send(p.a, 8);
	ck_assert_ptr_eq(wait_cq_event(p.a), p.a->send_cq);
	check_send(p.b, 8);
	ck_assert_ptr_eq(wait_cq_event(p.a), p.a->recv_cq);
}

TEST(solicited_only_fires_for_a_solicited_receive_and_for_an_error)
{
	const struct pair p = (need_solicited_events(), PAIR(.channel = true));
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND, NULL);

	breaks_the_rules();
	expect_ok(vb_req_notify_cq(p.a->send_cq, 1));
	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	wr.send_flags |= IBV_SEND_SOLICITED;
	post_recv(p.b, 2, 0, 8);
	post_wr(p.a, wr);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);
	expect_success(p.a->send_cq, 1);
	expect_no_cq_event(p.a);

	post_send(p.a, 3, p.a->size, 8);
	ck_assert_ptr_eq(wait_cq_event(p.a), p.a->send_cq);
}

/* Arming races with the completion: either the poll after it sees that, or the event comes. */
TEST_LOOP(no_wake_up_is_lost, 0, 3)
{
	const bool is_solicited = _i == 2;
	struct pair p;

	if (is_solicited)
		need_solicited_events();
	p = PAIR(.channel = true, .thread_domain = _i == 1);
	for (uint64_t i = 0; i < (is_solicited ? 200 : 1000); i++) {
		struct ibv_sge sge = peer_sge(p.a, 0, 8);
		struct ibv_send_wr wr = peer_wr(p.a, i, IBV_WR_SEND, &sge);
		struct ibv_wc wc;

		wr.send_flags |= is_solicited ? IBV_SEND_SOLICITED : 0;
		post_recv(p.b, i, 0, 8);
		post_wr(p.a, wr);
		for (volatile uint64_t delay = 0; delay < i * i % 20000; delay++)
			continue;
		for (;;) {
			expect_ok(vb_req_notify_cq(p.b->recv_cq, is_solicited));
			if (expect_ok(vb_poll_cq(p.b->recv_cq, 1, &wc)))
				break;
			wait_cq_event(p.b);
		}
		ck_assert_uint_eq(wc.wr_id, i);
		expect_success(p.a->send_cq, i);
	}
}

TEST(a_non_blocking_channel)
{
	const struct pair p = PAIR(.channel = true);
	struct vb_cq *cq = NULL;

	ck_assert(fcntl(vb_channel_fd(p.b->channel), F_GETFD) & FD_CLOEXEC);
	ck_assert_int_eq(fcntl(vb_channel_fd(p.b->channel), F_SETFL, O_NONBLOCK), 0);
	ck_assert_int_eq(vb_get_cq_event(p.b->channel, &cq), -EAGAIN);
	ck_assert_ptr_null(cq);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
	check_send(p.a, 8);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);
	ck_assert_int_eq(vb_get_cq_event(p.b->channel, &cq), -EAGAIN);
}

/* A CQ on the owner's channel, with a QP in ERR whose receives fire it. */
static struct peer *add_flusher(struct peer *owner)
{
	struct peer *peer = PEER(.beside = owner, .size = 1);

	expect_ok(vb_set_cq_channel(peer->recv_cq, owner->channel));
	peer_move(pair_connect(peer, peer).a, IBV_QPS_ERR);
	return peer;
}

static void fire(struct peer *flusher)
{
	expect_ok(vb_req_notify_cq(flusher->recv_cq, 0));
	post_recv(flusher, 1, 0, 1);
	expect_flush(flusher->recv_cq, 1);
	query_qp(flusher->qp);
}

static void expect_fired(struct vb_channel *channel, const struct peer *flusher)
{
	struct vb_cq *cq;

	ck_assert(is_readable(vb_channel_fd(channel)));
	expect_ok(vb_get_cq_event(channel, &cq));
	ck_assert_ptr_eq(cq, flusher->recv_cq);
}

TEST_LOOP(destroying_a_cq_withdraws_its_events_and_no_others, 0, 2)
{
	struct peer *owner = PEER(.channel = true);
	struct peer *cqs[] = { add_flusher(owner), add_flusher(owner), add_flusher(owner),
			       add_flusher(owner) };
	const int fd = vb_channel_fd(owner->channel);
	_cleanup_(closep) int epoll = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event event = { .events = EPOLLIN };

	ck_assert_int_eq(fcntl(fd, F_SETFL, _i ? O_NONBLOCK : 0), 0);
	ck_assert_int_eq(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(cqs); i++)
		fire(cqs[i % ARRAY_SIZE(cqs)]);
	peer_destroy_objects(cqs[0]);
	peer_destroy_objects(cqs[3]);
	ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 1);
	expect_fired(owner->channel, cqs[1]);
	expect_fired(owner->channel, cqs[2]);
	expect_fired(owner->channel, cqs[1]);

	peer_destroy_objects(cqs[2]);
	ck_assert(!is_readable(fd));
	ck_assert_int_eq(epoll_wait(epoll, &event, 1, 0), 0);
	fire(cqs[1]);
	expect_fired(owner->channel, cqs[1]);
}

TEST(each_firing_is_an_event_however_many_are_unread)
{
	struct peer *owner = PEER(.channel = true), *kept = add_flusher(owner);
	struct peer *doomed = add_flusher(owner);
	const int fd = vb_channel_fd(owner->channel);
	const int room = fcntl(fd, F_SETPIPE_SZ, 2 * getpagesize()) / (int)sizeof(uint32_t);
	const int count = on_soft() ? 2 * room : 20;

	for (int i = 0; i < count; i++) {
		fire(kept);
		if (i % 8 == 0)
			fire(doomed);
	}
	peer_destroy_objects(doomed);
	for (int i = 0; i < count; i++)
		expect_fired(owner->channel, kept);
	ck_assert(!is_readable(fd));
}

/* It sees its completion as soon as that is in the ring, and the worker may not have moved on. */
static void write_and_spin(struct peer *peer)
{
	struct ibv_sge sge = peer_sge(peer, 0, 8);
	int count = 0;

	post_wr(peer, peer_wr(peer, 1, IBV_WR_RDMA_WRITE, &sge));
	while (count == 0)
		count = vb_poll_cq(peer->send_cq, 1, &(struct ibv_wc){});
	ck_assert_int_eq(count, 1);
}

static int count_events(struct peer *peer)
{
	struct vb_cq *cq;
	int count = 0;

	query_qp(peer->qp);
	for (; is_readable(vb_channel_fd(peer->channel)); count++)
		expect_ok(vb_get_cq_event(peer->channel, &cq));
	return count;
}

TEST(arming_again_right_after_a_poll_gives_another_event)
{
	struct peer *peer = PEER(.channel = true);
	const int count = on_soft() ? 5000 : 20;

	require_verbsd("an arming before the last event is read");
	pair_connect(peer, peer);
	for (int i = 0; i < count; i++) {
		expect_ok(vb_req_notify_cq(peer->send_cq, 0));
		write_and_spin(peer);
	}
	ck_assert_int_eq(count_events(peer), count);
}

TEST(a_completion_that_was_polled_before_the_arming_gives_no_event)
{
	struct peer *peer = PEER(.channel = true);

	pair_connect(peer, peer);
	for (int i = 0; i < (on_soft() ? 2000 : 20); i++) {
		write_and_spin(peer);
		expect_ok(vb_req_notify_cq(peer->send_cq, 0));
		ck_assert_int_eq(count_events(peer), 0);
		write_and_spin(peer);
		ck_assert_int_eq(count_events(peer), 1);
	}
}

static atomic_bool churning;

static void *churn_cqs(void *argument)
{
	struct peer *owner = argument;
	struct vb_cq *cq;

	while (churning)
		if (vb_create_cq(owner->context, &VB_CQ_ATTR(.channel = owner->channel), &cq) < 0 ||
		    vb_destroy_cq(cq) < 0)
			return NULL;
	return owner;
}

TEST(destroying_other_cqs_hides_no_event_from_a_reader)
{
	struct peer *owner = PEER(.channel = true), *kept = add_flusher(owner);
	const int count = on_soft() ? 2000 : 20;
	pthread_t thread;
	int missed = 0;
	void *result;

	ck_assert_int_eq(fcntl(vb_channel_fd(owner->channel), F_SETFL, O_NONBLOCK), 0);
	for (int i = 0; i < count; i++)
		fire(kept);

	churning = true;
	ck_assert_int_eq(pthread_create(&thread, NULL, churn_cqs, owner), 0);
	for (int i = 0; i < count; i++) {
		struct vb_cq *cq;

		/* So that the reads are spread over many destructions. */
		usleep(50);
		missed += vb_get_cq_event(owner->channel, &cq) < 0;
	}
	churning = false;
	ck_assert_int_eq(pthread_join(thread, &result), 0);
	ck_assert_ptr_nonnull(result);
	ck_assert_int_eq(missed, 0);
}

TEST(a_wait_that_starts_after_the_destruction_is_cancelled)
{
	struct vb_context *context = PEER()->context;
	struct vb_channel *gone, *other;
	struct vb_cq *cq;

	/* Enough for the library to use its memory again. */
	for (int i = 0; i < (on_soft() ? 600 : 1); i++) {
		expect_ok(vb_create_comp_channel(context, &gone));
		expect_ok(vb_destroy_comp_channel(gone));
		expect_ok(vb_create_comp_channel(context, &other));
		ck_assert_int_eq(fcntl(vb_channel_fd(other), F_SETFL, O_NONBLOCK), 0);
		expect_refusal(vb_get_cq_event(gone, &cq), ECANCELED, "destroyed");
		ck_assert_int_eq(vb_get_cq_event(other, &cq), -EAGAIN);
		expect_ok(vb_destroy_comp_channel(other));
	}
	expect_ok(vb_close_device(context));
	expect_refusal(vb_get_async_event(context, &VB_EVENT()), ECANCELED, "destroyed");
}

TEST(a_cq_without_a_channel_cannot_be_armed)
{
	expect_refusal(vb_req_notify_cq(PEER()->recv_cq, 0), EINVAL, "channel");
}

static const char *const poll_modes[] = { "sleep", "adaptive", "busy" };

/* The receiver does not poll. */
static void send_as(struct pair p, uint64_t id, unsigned int flags)
{
	struct ibv_send_wr wr = peer_wr(p.a, id, IBV_WR_SEND, NULL);

	wr.send_flags |= flags;
	post_recv(p.b, id, 0, 8);
	post_wr(p.a, wr);
	expect_success(p.a->send_cq, id);
}

static void expect_silent_receive(struct pair p, unsigned int flags)
{
	send_as(p, 1, flags);
	expect_success(p.b->recv_cq, 1);
	expect_no_cq_event(p.b);
}

static void expect_one_event(struct pair p, unsigned int flags)
{
	struct ibv_wc wc;

	send_as(p, 2, flags);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);
	ck_assert_int_eq(vb_poll_cq(p.b->recv_cq, 1, &wc), 1);
	ck_assert_uint_eq(wc.wr_id, 2);
	expect_no_cq_event(p.b);
}

DAEMON_CASE("solicited", .set_up = need_solicited_events, .tear_down = expect_release);

TEST_EACH(solicited_only_passes_over_other_receives, poll_modes)
{
	struct pair p;

	OWN_DAEMON(.poll = poll_modes[_i]);
	p = PAIR(.channel = true);
	for (int round = 0; round < 3; round++) {
		expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
		expect_silent_receive(p, 0);
		expect_silent_receive(p, 0);
		expect_one_event(p, IBV_SEND_SOLICITED);
		expect_silent_receive(p, IBV_SEND_SOLICITED);

		expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
		expect_one_event(p, 0);
	}
}

TEST_LOOP(the_wider_of_two_armings_counts, 0, 2)
{
	const struct pair p = PAIR(.channel = true);

	if (!through_verbsd())
		tap_skip("the model may see only the later of two armings");
	expect_ok(vb_req_notify_cq(p.b->recv_cq, _i));
	expect_ok(vb_req_notify_cq(p.b->recv_cq, !_i));
	expect_one_event(p, 0);
	expect_silent_receive(p, IBV_SEND_SOLICITED);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	expect_silent_receive(p, 0);
	expect_one_event(p, IBV_SEND_SOLICITED);
}

TEST(a_solicited_arming_survives_a_resize)
{
	const struct pair p = PAIR(.channel = true, .cq_entries = 1);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	expect_ok(vb_resize_cq(p.b->recv_cq, 64));
	expect_silent_receive(p, 0);
	expect_one_event(p, IBV_SEND_SOLICITED);
}

TEST(a_cq_can_be_armed_for_solicited_receives_before_it_has_a_qp)
{
	struct peer *b = PEER(.channel = true);
	struct pair p;

	expect_ok(vb_destroy_qp(b->qp));
	expect_ok(vb_req_notify_cq(b->recv_cq, 1));
	expect_ok(vb_create_qp(
		b->pd,
		&VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = b->send_cq, .recv_cq = b->recv_cq),
		&b->qp));
	p = pair_connect(PEER(), b);
	expect_silent_receive(p, 0);
	expect_one_event(p, IBV_SEND_SOLICITED);
}

/* Soft-RoCE itself raises no event for it. */
TEST(a_flushed_receive_fires_a_solicited_arming)
{
	const struct pair p = PAIR(.channel = true);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	post_recv(p.b, 1, 0, 8);
	peer_move(p.b, IBV_QPS_ERR);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);
	expect_flush(p.b->recv_cq, 1);
	expect_no_cq_event(p.b);
}

/* A device's CQ that has overrun raises no more events, so none can be waited for. */
TEST(a_cq_that_has_overrun_is_not_disarmed)
{
	struct pair p;
	struct vb_pd *pd;

	OWN_DAEMON();
	provoke_complaints();
	p = PAIR(.channel = true, .cq_entries = 1, .cap = { 1, 64, 1, 1 });
	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
	for (uint64_t i = 0; i < 64; i++)
		post_recv(p.b, i, 0, 8);
	peer_move(p.b, IBV_QPS_ERR);
	wait_event(p.b->context, IBV_EVENT_CQ_ERR);
	ck_assert_ptr_eq(wait_cq_event(p.b), p.b->recv_cq);

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 1));
	/* The supervisor answers a charge after it has logged what came before. */
	expect_ok(vb_alloc_pd(p.b->context, &pd));
	ck_assert_int_eq(count_in_log("could not disarm"), 0);
}

/* SPDX-License-Identifier: MIT */
/* Completion channels. */
#include <fcntl.h>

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

START_TEST(an_armed_cq_fires_once)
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

START_TEST(a_channel_tells_its_cqs_apart)
{
	const struct pair p = PAIR(.channel = true);

	expect_ok(vb_req_notify_cq(p.a->send_cq, 0));
	expect_ok(vb_req_notify_cq(p.a->recv_cq, 0));
	check_send(p.a, 8);
	ck_assert_ptr_eq(wait_cq_event(p.a), p.a->send_cq);
	check_send(p.b, 8);
	ck_assert_ptr_eq(wait_cq_event(p.a), p.a->recv_cq);
}

START_TEST(solicited_only_fires_for_a_solicited_receive_and_for_an_error)
{
	const struct pair p = PAIR(.channel = true);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND, NULL);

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
START_TEST(no_wake_up_is_lost)
{
	const struct pair p = PAIR(.channel = true, .thread_domain = _i);

	for (uint64_t i = 0; i < 1000; i++) {
		struct ibv_wc wc;

		post_recv(p.b, i, 0, 8);
		post_send(p.a, i, 0, 8);
		for (volatile uint64_t delay = 0; delay < i * i % 20000; delay++)
			continue;
		for (;;) {
			expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
			if (expect_ok(vb_poll_cq(p.b->recv_cq, 1, &wc)))
				break;
			wait_cq_event(p.b);
		}
		ck_assert_uint_eq(wc.wr_id, i);
		expect_success(p.a->send_cq, i);
	}
}

START_TEST(a_non_blocking_channel)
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

START_TEST(the_event_of_a_destroyed_cq_is_skipped)
{
	const struct pair p = PAIR(.channel = true);
	struct vb_cq *cq;

	expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
	check_send(p.a, 8);
	wait_readable(vb_channel_fd(p.b->channel));
	expect_ok(vb_destroy_qp(p.b->qp));
	expect_ok(vb_destroy_cq(p.b->recv_cq));
	expect_ok(vb_create_cq(p.b->context, &VB_CQ_ATTR(.channel = p.b->channel), &cq));

	ck_assert_int_eq(fcntl(vb_channel_fd(p.b->channel), F_SETFL, O_NONBLOCK), 0);
	ck_assert_int_eq(vb_get_cq_event(p.b->channel, &cq), -EAGAIN);
}

START_TEST(a_cq_without_a_channel_cannot_be_armed)
{
	expect_refusal(vb_req_notify_cq(PEER()->recv_cq, 0), EINVAL, "channel");
}

void add_channel_tests(TCase *tcase)
{
	tcase_add_loop_test(tcase, an_armed_cq_fires_once, 0, 2);
	tcase_add_test(tcase, a_channel_tells_its_cqs_apart);
	tcase_add_test(tcase, solicited_only_fires_for_a_solicited_receive_and_for_an_error);
	tcase_add_loop_test(tcase, no_wake_up_is_lost, 0, 2);
	tcase_add_test(tcase, a_non_blocking_channel);
	tcase_add_test(tcase, the_event_of_a_destroyed_cq_is_skipped);
	tcase_add_test(tcase, a_cq_without_a_channel_cannot_be_armed);
}

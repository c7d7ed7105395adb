/* SPDX-License-Identifier: MIT */
/* The times of completions, and the device's clock. */
#include "base/clock.h"
#include "tests/conformance/suite.h"

static const uint64_t kinds[] = { VB_CQ_TIMESTAMP, VB_CQ_WALLCLOCK,
				  VB_CQ_TIMESTAMP | VB_CQ_WALLCLOCK };

static struct ibv_device_attr_ex query_extended(struct vb_context *context)
{
	struct ibv_device_attr_ex attr;

	expect_ok(vb_query_device(context, &attr, sizeof(attr)));
	return attr;
}

static struct vb_wc_times now(struct vb_context *context)
{
	struct timespec raw;

	expect_ok(vb_query_clock(context, &raw));
	return (struct vb_wc_times){ (uint64_t)raw.tv_nsec, clock_read(CLOCK_REALTIME) };
}

static struct ibv_wc wait_timed(struct vb_cq *cq, struct vb_wc_times *times)
{
	struct patience patience = {};
	struct ibv_wc wc;

	while (expect_ok(vb_poll_cq_timed(cq, 1, &wc, times)) == 0)
		patience_wait(&patience, "a completion");
	return wc;
}

static void expect_between(uint64_t flags, struct vb_wc_times start, struct vb_wc_times times,
			   struct vb_wc_times end)
{
	if (flags & VB_CQ_TIMESTAMP)
		ck_assert(start.timestamp <= times.timestamp && times.timestamp <= end.timestamp);
	else
		ck_assert_uint_eq(times.timestamp, 0);
	/* A NIC's wall clock need not agree with the host's. */
	if (flags & VB_CQ_WALLCLOCK && !on_known_device())
		ck_assert_uint_ne(times.wallclock_ns, 0);
	else if (flags & VB_CQ_WALLCLOCK)
		ck_assert(start.wallclock_ns <= times.wallclock_ns &&
			  times.wallclock_ns <= end.wallclock_ns);
	else
		ck_assert_uint_eq(times.wallclock_ns, 0);
}

DAEMON_CASE("no-timestamps", .omit_if = target.attr.completion_timestamp_mask,
	    .tear_down = expect_release);

TEST(a_device_without_a_clock_says_so)
{
	struct peer *a = PEER();
	struct vb_cq *cq;

	ck_assert_uint_eq(query_extended(a->context).completion_timestamp_mask, 0);
	ck_assert_uint_eq(query_extended(a->context).hca_core_clock, 0);
	expect_refusal(vb_query_clock(a->context, &(struct timespec){}), EOPNOTSUPP, "no clock");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		expect_refusal(vb_create_cq(a->context, &VB_CQ_ATTR(.flags = kinds[i]), &cq),
			       EOPNOTSUPP, "no completion timestamps");
}

DAEMON_CASE("timestamps",
	    .skip = UNLESS(target.attr.completion_timestamp_mask, "the device has no clock"),
	    .tear_down = expect_release);

TEST(the_device_announces_them)
{
	struct peer *a = PEER();
	struct vb_cq *cq;

	ck_assert_uint_gt(query_extended(a->context).hca_core_clock, 0);
	if (on_soft()) {
		ck_assert_uint_eq(query_extended(a->context).completion_timestamp_mask, UINT64_MAX);
		ck_assert_uint_eq(query_extended(a->context).hca_core_clock, 1000000);
	}
	expect_refusal(vb_create_cq(a->context, &VB_CQ_ATTR(.flags = 4), &cq), EINVAL,
		       "no such flag");
}

TEST_EACH(each_completion_has_its_own_time, kinds)
{
	const struct pair p = PAIR(.cq_flags = kinds[_i], .thread_domain = _i == 1);
	struct vb_wc_times marks[4], times;

	marks[0] = now(p.a->context);
	for (uint64_t id = 0; id < 3; id++) {
		post_recv(p.b, id, 0, 8);
		post_send(p.a, id, 0, 8);
		ck_assert_uint_eq(wait_timed(p.a->send_cq, &times).wr_id, id);
		marks[id + 1] = now(p.a->context);
		expect_between(kinds[_i], marks[id], times, marks[id + 1]);
	}

	expect_ok(vb_resize_cq(p.b->recv_cq, 1000));
	for (uint64_t id = 0; id < 3; id++) {
		ck_assert_uint_eq(wait_timed(p.b->recv_cq, &times).wr_id, id);
		expect_between(kinds[_i], marks[id], times, marks[id + 1]);
	}
}

TEST(they_stay_with_their_completions_when_another_qp_goes)
{
	const struct pair p = PAIR(.cq_flags = VB_CQ_TIMESTAMP);
	struct peer *twin = PEER(.beside = p.b);
	const struct vb_wc_times start = now(p.a->context);
	struct vb_wc_times end, times;

	post_recv(p.b, 1, 0, 8);
	post_send(p.a, 1, 0, 8);
	expect_success(p.a->send_cq, 1);
	end = now(p.a->context);

	expect_ok(vb_create_qp(
		twin->pd,
		&VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = p.b->recv_cq, .recv_cq = p.b->recv_cq),
		&twin->qp));
	pair_connect(twin, twin);
	post_recv(twin, 2, 0, 8);
	peer_move(twin, IBV_QPS_ERR);
	expect_ok(vb_resize_cq(p.b->recv_cq, 8));
	peer_move(twin, IBV_QPS_RESET);

	ck_assert_uint_eq(wait_timed(p.b->recv_cq, &times).wr_id, 1);
	expect_between(VB_CQ_TIMESTAMP, start, times, end);
	expect_no_completion(p.b->recv_cq);
}

TEST_EACH(the_other_fields_are_as_on_any_cq, all_types)
{
	const struct pair p = PAIR(.type = all_types[_i], .cq_flags = VB_CQ_TIMESTAMP);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND_WITH_IMM, NULL);
	struct ibv_wc wc;

	check_traffic(p);
	wr.imm_data = htobe32(42);
	post_recv(p.b, 2, 0, 64);
	post_wr(p.a, wr);
	expect_success(p.a->send_cq, 1);
	wc = expect_success(p.b->recv_cq, 2);
	ck_assert(wc.wc_flags & IBV_WC_WITH_IMM);
	ck_assert_uint_eq(be32toh(wc.imm_data), 42);

	post_recv(p.b, 3, 0, 64);
	peer_move(p.b, IBV_QPS_ERR);
	ck_assert_uint_eq(expect_flush(p.b->recv_cq, 3).qp_num, vb_qp_num(p.b->qp));
}

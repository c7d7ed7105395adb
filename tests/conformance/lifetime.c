/* SPDX-License-Identifier: MIT */
/* The order of destruction, and what goes with a context or a session. */
#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/conformance/suite.h"
#include "tests/harness/scratch.h"

#define EVERYTHING .thread_domain = true, .channel = true, .srq_depth = 4

DAEMON_CASE("lifetime", .skip = UNLESS_VERBSD, .tear_down = expect_release);

TEST_EACH(what_is_in_use_is_busy_and_goes_on_working, rc_and_ud)
{
	const struct pair p = PAIR(EVERYTHING, .type = rc_and_ud[_i]);

	expect_refusal(vb_destroy_cq(p.a->send_cq), EBUSY, "CQ");
	expect_refusal(vb_destroy_cq(p.a->recv_cq), EBUSY, "CQ");
	expect_refusal(vb_destroy_srq(p.a->srq), EBUSY, "SRQ");
	expect_refusal(vb_destroy_comp_channel(p.a->channel), EBUSY, "channel");
	expect_refusal(vb_free_buffer(p.a->session, p.a->data), EBUSY, "MR");
	expect_refusal(vb_dealloc_pd(p.a->domain), EBUSY, "in use");
	expect_refusal(vb_dealloc_td(p.a->td), EBUSY, "thread domain");
	expect_refusal(vb_dealloc_pd(p.a->pd), EBUSY, "in use");
	check_traffic(p);
	peer_destroy_objects(p.a);
}

static void expect_held(struct vb_pd *pd, int created)
{
	expect_ok(created);
	expect_refusal(vb_dealloc_pd(pd), EBUSY, "in use");
}

TEST_LOOP(each_kind_of_object_holds_its_domain, 0, 2)
{
	struct peer *a = PEER();
	const struct ibv_ah_attr address = peer_path(a, a).ah_attr;
	const struct vb_qp_attr qp_attr =
		VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = a->send_cq, .recv_cq = a->recv_cq);
	struct vb_pd *pd;
	struct vb_mr *mr;
	struct ibv_ah *ah;
	struct vb_srq *srq;
	struct vb_qp *qp;
	struct vb_cq *cq;

	expect_ok(_i ? vb_alloc_parent_domain(a->pd, &VB_PARENT_DOMAIN_ATTR(), &pd)
		     : vb_alloc_pd(a->context, &pd));
	expect_held(pd, vb_reg_mr(pd, a->data, 8, 0, &mr));
	expect_ok(vb_dereg_mr(mr));
	expect_held(pd, vb_reg_mr(pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND, &mr));
	expect_ok(vb_dereg_mr(mr));
	expect_held(pd, vb_create_ah(pd, &address, &ah));
	expect_ok(vb_destroy_ah(ah));
	expect_held(pd, vb_create_srq(pd, &VB_SRQ_ATTR(), &srq));
	expect_ok(vb_destroy_srq(srq));
	expect_held(pd, vb_create_qp(pd, &qp_attr, &qp));
	expect_ok(vb_destroy_qp(qp));
	if (_i) {
		expect_held(pd, vb_create_cq(a->context, &VB_CQ_ATTR(.domain = pd), &cq));
		expect_ok(vb_destroy_cq(cq));
	}
	expect_ok(vb_dealloc_pd(pd));
}

TEST(a_parent_domain_holds_its_pd_and_its_thread_domain)
{
	struct vb_context *context = PEER()->context;
	struct vb_pd *pd, *domain;
	struct vb_td *td;

	expect_ok(vb_alloc_pd(context, &pd));
	expect_ok(vb_alloc_td(context, &td));
	expect_held(pd, vb_alloc_parent_domain(pd, &VB_PARENT_DOMAIN_ATTR(.td = td), &domain));
	expect_refusal(vb_dealloc_td(td), EBUSY, "thread domain");
	expect_ok(vb_dealloc_pd(domain));
	expect_ok(vb_dealloc_pd(pd));
	expect_ok(vb_dealloc_td(td));
}

TEST(closing_a_device_destroys_what_is_in_it)
{
	static const char *const kinds[] = { "contexts", "threads", "pds",  "mrs", "cqs",
					     "channels", "qps",	    "srqs", "ahs", "pinned" };
	struct peer *a;

	OWN_DAEMON();
	a = PEER(EVERYTHING, .type = IBV_QPT_UD);
	pair_connect(a, a);
	post_recv(a, 1, 0, 100);
	pattern_fill(a->data, 100, 1);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		ck_assert_msg(in_use(kinds[i]) > 0, "No %s are charged", kinds[i]);

	expect_ok(vb_close_device(a->context));
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		ck_assert_msg(in_use(kinds[i]) == 0, "Some %s are still charged", kinds[i]);
	expect_pattern(a->data, 100, 1);
	expect_ok(vb_free_buffer(a->session, a->data));
	ck_assert_uint_eq(in_use("memory"), 0);
}

TEST(disconnecting_under_traffic_leaves_nothing)
{
	struct pair p;
	size_t descriptors;

	OWN_DAEMON();
	descriptors = count_entries("/proc/self/fd");
	p = PAIR(EVERYTHING);
	for (uint64_t i = 0; i < 100; i++)
		post_sge(p.a, i, IBV_WR_RDMA_WRITE, peer_sge(p.a, 0, p.a->size));
	ck_assert_int_eq(poll(&(struct pollfd){ .fd = vb_session_fd(p.a->session) }, 1, 0), 0);
	peers_close();
	ck_assert_uint_eq(in_use("qps"), 0);
	ck_assert_uint_eq(in_use("memory"), 0);
	ck_assert_uint_eq(count_entries("/proc/self/fd"), descriptors);
}

TEST(a_child_cannot_take_its_parents_objects)
{
	const struct pair p = PAIR(.channel = true);
	struct vb_cq *cq;
	pid_t child;
	int status;

	expect_ok(vb_req_notify_cq(p.a->send_cq, 0));
	check_send(p.a, 8);
	wait_readable(vb_channel_fd(p.a->channel));

	child = fork();
	if (child == 0) {
		const bool refused = vb_dereg_mr(p.a->mr) == -ECONNRESET &&
				     vb_get_cq_event(p.a->channel, &cq) == -ECONNRESET &&
				     vb_check_session(p.a->session) == -ECONNRESET;

		vb_disconnect(p.a->session);
		_exit(!refused);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	expect_ok(vb_get_cq_event(p.a->channel, &cq));
	check_traffic(p);
}

TEST(a_session_outlives_a_non_blocking_descriptor)
{
	struct peer *a = PEER();

	ck_assert_int_eq(fcntl(vb_session_fd(a->session), F_SETFL, O_NONBLOCK), 0);
	for (int i = 0; i < 100; i++)
		expect_state(a->qp, IBV_QPS_RESET);
}

static void leave_descriptors(int count)
{
	struct rlimit limit;

	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	for (limit.rlim_cur = 0; count > 0; limit.rlim_cur++)
		count -= fcntl((int)limit.rlim_cur, F_GETFD) < 0;
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

TEST(a_session_outlives_a_lack_of_descriptors)
{
	struct vb_channel *channel;
	struct vb_context *context;
	struct rlimit limit;
	struct vb_td *td;
	uint64_t threads;
	struct pair p;

	OWN_DAEMON();
	p = PAIR();
	threads = in_use("threads");
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	leave_descriptors(1);
	expect_refusal(vb_open_device(p.a->session, target.device, &context), EMFILE, "NOFILE");
	expect_refusal(vb_alloc_td(p.a->context, &td), EMFILE, "NOFILE");
	expect_refusal(vb_create_comp_channel(p.a->context, &channel), EMFILE, "NOFILE");
	ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);

	ck_assert_uint_eq(in_use("contexts"), 2);
	ck_assert_uint_eq(in_use("threads"), threads);
	ck_assert_uint_eq(in_use("channels"), 0);
	check_traffic(p);
}

/* SPDX-License-Identifier: MIT */
/* Thread domains and parent domains. */
#include "tests/conformance/suite.h"

static int try_qp(struct vb_pd *pd, struct vb_cq *send_cq, struct vb_cq *recv_cq,
		  struct vb_srq *srq)
{
	const struct vb_qp_attr attr =
		VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = send_cq, .recv_cq = recv_cq, .srq = srq);

	return vb_create_qp(pd, &attr, &(struct vb_qp *){ NULL });
}

DAEMON_CASE("domains", .tear_down = expect_release);

TEST_EACH(traffic_in_a_parent_domain, all_types)
{
	check_traffic(PAIR(.type = all_types[_i], .parent_domain = true));
}

TEST_EACH(traffic_in_a_thread_domain, all_types)
{
	check_traffic(PAIR(.type = all_types[_i], .thread_domain = true));
}

TEST_EACH(traffic_through_an_srq_in_a_thread_domain, rc_and_ud)
{
	check_traffic(PAIR(.type = rc_and_ud[_i], .thread_domain = true, .srq_depth = 4));
}

TEST_EACH(traffic_between_the_thread_domains_of_a_session, rc_and_ud)
{
	struct peer *a = PEER(.type = rc_and_ud[_i], .thread_domain = true);

	check_traffic(pair_connect(a, PEER(.type = a->type, .thread_domain = true, .beside = a)));
}

TEST(objects_say_whether_they_are_native)
{
	struct peer *a = PEER(.thread_domain = true, .srq_depth = 4);
	struct peer *plain = PEER(.beside = a, .srq_depth = 4);

	ck_assert_int_eq(vb_td_support(a->td), target.support[VB_FEATURE_THREAD_DOMAIN]);
	ck_assert_int_eq(vb_pd_support(a->domain), target.support[VB_FEATURE_PARENT_DOMAIN]);
	ck_assert_int_eq(vb_cq_support(a->send_cq), target.support[VB_FEATURE_PARENT_DOMAIN]);
	ck_assert_int_eq(vb_srq_support(a->srq), target.support[VB_FEATURE_PARENT_DOMAIN]);
	ck_assert_int_eq(vb_qp_support(a->qp), target.support[VB_FEATURE_PARENT_DOMAIN]);

	ck_assert_int_eq(vb_pd_support(plain->pd), VB_NATIVE);
	ck_assert_int_eq(vb_cq_support(plain->send_cq), VB_NATIVE);
	ck_assert_int_eq(vb_srq_support(plain->srq), VB_NATIVE);
	ck_assert_int_eq(vb_qp_support(plain->qp), VB_NATIVE);
}

TEST(a_thread_domain_has_a_thread_of_its_own)
{
	struct vb_context *context;
	struct vb_td *td;

	OWN_DAEMON();
	context = PEER()->context;
	ck_assert_uint_eq(in_use("threads"), 1);
	expect_ok(vb_alloc_td(context, &td));
	ck_assert_uint_eq(in_use("threads"), 2);
	expect_ok(vb_dealloc_td(td));
	ck_assert_uint_eq(in_use("threads"), 1);
}

/* The MR is registered on the PD, or on another of its parent domains. */
TEST_LOOP(a_parent_domain_shares_the_keys_of_its_pd, 0, 2)
{
	const struct pair p = PAIR(.thread_domain = true);
	struct vb_pd *owner = p.a->pd;

	if (_i)
		expect_ok(vb_alloc_parent_domain(p.a->pd, &VB_PARENT_DOMAIN_ATTR(), &owner));
	expect_ok(vb_reg_mr(owner, p.a->data, p.a->size, ACCESS_ALL, &p.a->mr));
	check_traffic(p);
	check_traffic((struct pair){ p.b, p.a });
}

TEST(queues_without_a_domain_join_their_first_qp)
{
	struct peer *a = PEER(.thread_domain = true);

	expect_ok(vb_create_cq(a->context, &VB_CQ_ATTR(), &a->send_cq));
	expect_ok(vb_create_cq(a->context, &VB_CQ_ATTR(), &a->recv_cq));
	expect_ok(vb_create_srq(a->pd, &VB_SRQ_ATTR(), &a->srq));
	expect_ok(vb_create_qp(a->domain,
			       &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = a->send_cq,
					   .recv_cq = a->recv_cq, .srq = a->srq),
			       &a->qp));
	check_traffic(pair_connect(a, PEER()));
	expect_refusal(try_qp(a->pd, a->send_cq, a->recv_cq, NULL), EINVAL, "thread");
}

TEST(receives_posted_before_an_srq_joins_a_thread_are_kept)
{
	struct peer *a = PEER(), *b = PEER(.thread_domain = true);

	expect_ok(vb_create_srq(b->pd, &VB_SRQ_ATTR(), &b->srq));
	post_recv(b, 1, 0, 100);
	expect_ok(vb_create_qp(b->domain,
			       &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = b->send_cq,
					   .recv_cq = b->recv_cq, .srq = b->srq),
			       &b->qp));
	pair_connect(a, b);
	pattern_fill(a->data, 100, 1);
	post_send(a, 2, 0, 100);
	expect_success(b->recv_cq, 1);
	expect_pattern(b->data, 100, 1);
}

TEST_LOOP(threads_cannot_be_mixed, 0, 2)
{
	struct peer *a = PEER(.thread_domain = true, .srq_depth = 4);
	struct peer *other = PEER(.beside = a, .thread_domain = _i, .srq_depth = 4);

	expect_refusal(try_qp(a->domain, other->send_cq, a->recv_cq, NULL), EINVAL, "thread");
	expect_refusal(try_qp(a->domain, a->send_cq, other->recv_cq, NULL), EINVAL, "thread");
	expect_refusal(try_qp(a->domain, a->send_cq, a->recv_cq, other->srq), EINVAL, "thread");
	expect_refusal(try_qp(other->domain, a->send_cq, a->recv_cq, NULL), EINVAL, "thread");
	check_traffic(pair_connect(a, other));
}

TEST(a_refused_qp_leaves_its_cq_free_to_join_another_thread)
{
	struct peer *a = PEER(.thread_domain = true), *plain = PEER(.beside = a);
	struct vb_cq *cq;

	expect_ok(vb_create_cq(a->context, &VB_CQ_ATTR(), &cq));
	expect_refusal(try_qp(a->domain, cq, plain->recv_cq, NULL), EINVAL, "thread");
	expect_ok(try_qp(plain->pd, cq, cq, NULL));
}

TEST(what_makes_no_parent_domain)
{
	struct peer *a = PEER(.parent_domain = true), *stranger = PEER(.thread_domain = true);
	struct vb_pd *domain = NULL;

	expect_refusal(vb_alloc_parent_domain(a->domain, &VB_PARENT_DOMAIN_ATTR(), &domain), EINVAL,
		       "parent domain");
	expect_refusal(
		vb_alloc_parent_domain(a->pd, &VB_PARENT_DOMAIN_ATTR(.td = stranger->td), &domain),
		EINVAL, "context");
	ck_assert_ptr_null(domain);
}

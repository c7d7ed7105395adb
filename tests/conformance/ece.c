/* SPDX-License-Identifier: MIT */
/* Enhanced connection establishment. */
#include "tests/conformance/suite.h"

DAEMON_CASE("no-ece", .omit_if = target.has_ece, .tear_down = expect_release);

TEST(a_device_without_ece_refuses_it)
{
	const struct pair p = PAIR();
	struct ibv_ece ece = { .vendor_id = 0x15b3, .options = 1 };

	expect_refusal(vb_query_ece(p.a->qp, &ece), EOPNOTSUPP, "no enhanced connection");
	expect_refusal(vb_set_ece(p.a->qp, &ece), EOPNOTSUPP, "no enhanced connection");
	ck_assert_uint_eq(ece.options, 1);
	check_traffic(p);
}

DAEMON_CASE("ece", .skip = UNLESS(target.has_ece, "the device has no ECE"),
	    .tear_down = expect_release);

TEST(a_connection_has_no_option_that_was_not_offered)
{
	struct peer *a = PEER(), *b = PEER();
	struct ibv_ece offer, answer, agreed;

	expect_ok(vb_query_ece(a->qp, &offer));
	if (offer.options == 0)
		tap_skip("the device offers no option");
	answer = offer;
	expect_ok(vb_set_ece(b->qp, &answer));
	expect_ok(vb_set_ece(a->qp, &answer));
	check_traffic(pair_connect(a, b));
	expect_ok(vb_query_ece(a->qp, &agreed));
	ck_assert_uint_eq(agreed.vendor_id, offer.vendor_id);
	ck_assert_uint_eq(agreed.options & ~offer.options, 0);
}

/* The options mean what their vendor says. */
DAEMON_CASE("soft-ece", .omit_if = target.kind != DEVICE_FULL, .tear_down = expect_release);

TEST(two_ends_agree_on_their_options)
{
	struct peer *a = PEER(), *b = PEER();
	struct ibv_ece offer, agreed;

	expect_ok(vb_query_ece(a->qp, &offer));
	ck_assert_uint_eq(offer.vendor_id, query_device(a->context).vendor_id);
	ck_assert_uint_eq(offer.options, 0xf);

	offer.options = 0xf05;
	expect_ok(vb_set_ece(b->qp, &offer));
	ck_assert_uint_eq(offer.options, 5);
	expect_ok(vb_set_ece(a->qp, &offer));
	check_traffic(pair_connect(a, b));
	expect_ok(vb_query_ece(a->qp, &agreed));
	ck_assert_uint_eq(agreed.options, 5);
}

TEST(the_options_of_another_vendor_are_refused)
{
	struct peer *a = PEER();
	struct ibv_ece ece = { .vendor_id = 0x15b3 };

	expect_refusal(vb_set_ece(a->qp, &ece), EINVAL, "of vendor 0x15b3");
	ece.vendor_id = 0;
	expect_refusal(vb_set_ece(a->qp, &ece), EOPNOTSUPP, "of vendor 0x0");
	expect_ok(vb_query_ece(a->qp, &ece));
	ck_assert_uint_eq(ece.options, 0xf);
	ece.comp_mask = 1;
	expect_refusal(vb_set_ece(a->qp, &ece), EINVAL, "comp_mask");
}

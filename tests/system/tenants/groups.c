/* SPDX-License-Identifier: MIT */
/* A tenant's peers and quota bind the multicast groups that it receives from and sends to. */
#include <poll.h>

#include "tests/system/tenants/blue.h"

#define ALLOWED "239.1.2.3"
#define FORBIDDEN "239.9.9.9"
#define PEERS "peers = 127.0.0.1, 239.1.2.0/24"
#define LENGTH 64

static Vb__McastGroup group_of(union ibv_gid *gid)
{
	return *RAW_MESSAGE(McastGroup, mcast_group, .gid = { sizeof(gid->raw), gid->raw });
}

#define ATTACH(member, of) \
	RAW_MESSAGE(AttachMcast, attach_mcast, .qp = (member)->objects.ud.handle, .group = (of))
#define DETACH(member, of) \
	RAW_MESSAGE(DetachMcast, detach_mcast, .qp = (member)->objects.ud.handle, .group = (of))

SITE_CASE("groups", .omit_if = on_kernel_device());

TEST(peers_say_which_groups_a_qp_is_attached_to_and_sends_to)
{
	union ibv_gid gid = gid_from_text(FORBIDDEN);
	Vb__McastGroup group = group_of(&gid);
	struct member *member;
	Vb__AhAttr path;

	site_start(PEERS);
	member = site_join();
	path = raw_own_address(&member->objects);
	path.dgid.data = gid.raw;
	member_refused(member, ATTACH(member, &group), EPERM, "multicast group " FORBIDDEN);
	member_refused(member,
		       RAW_MESSAGE(CreateAh, create_ah, .pd = member->objects.pd, .attr = &path),
		       EPERM, "may not reach " FORBIDDEN);
	site_await_refusal("peers");
	ck_assert_uint_eq(in_use("memberships"), 0);

	gid = gid_from_text(ALLOWED);
	raw_call(&member->raw, ATTACH(member, &group), -1);
	member_create_ah(member, &path);
	ck_assert_uint_eq(in_use("memberships"), 1);
}

TEST(a_session_that_ends_gives_its_memberships_back)
{
	union ibv_gid gid = gid_from_text(ALLOWED);
	Vb__McastGroup group = group_of(&gid);
	struct member *first, *second;

	site_start("max_memberships = 1");
	first = site_join();
	second = site_join();
	raw_call(&first->raw, ATTACH(first, &group), -1);
	member_refused(second, ATTACH(second, &group), EDQUOT, "max_memberships = 1");
	site_leave(&first->raw);
	raw_call(&second->raw, ATTACH(second, &group), -1);
}

TEST(a_group_needs_a_whole_gid)
{
	union ibv_gid gid = gid_from_text("ff0e::1");
	Vb__McastGroup group = group_of(&gid);
	struct member *member;

	site_start("");
	member = site_join();
	group.gid.len--;
	member_refused(member, ATTACH(member, &group), EINVAL, "16 bytes");
	member_refused(member, DETACH(member, &group), EINVAL, "16 bytes");
}

TEST(a_reload_takes_a_qp_out_of_a_group_for_good)
{
	const union ibv_gid allowed = gid_from_text(ALLOWED), forbidden = gid_from_text(FORBIDDEN);
	struct pair pair;

	site_start("");
	pair = pair_connect(PEER(.type = IBV_QPT_UD), STRANGER("red", .type = IBV_QPT_UD));
	expect_ok(vb_attach_mcast(pair.a->qp, &allowed, 0));
	expect_ok(vb_attach_mcast(pair.a->qp, &forbidden, 0));
	site_reload(PEERS);
	ck_assert_ptr_eq(wait_event(pair.a->context, IBV_EVENT_QP_FATAL).qp, pair.a->qp);
	site_await_refusal("peers");

	peer_move(pair.a, IBV_QPS_RESET);
	expect_ok(vb_connect_qp(pair.a->qp, NULL));
	expect_refusal(vb_attach_mcast(pair.a->qp, &forbidden, 0), EPERM, FORBIDDEN);
	post_recv(pair.a, 2, 0, VB_GRH_SIZE + LENGTH);
	send_to_group(pair.b, &forbidden, 1);
	send_to_group(pair.b, &allowed, LENGTH);
	ck_assert_uint_eq(expect_success(pair.a->recv_cq, 2).byte_len, VB_GRH_SIZE + LENGTH);

	/* Once it is allowed again, an attach brings it back. */
	site_reload("");
	expect_ok(vb_attach_mcast(pair.a->qp, &forbidden, 0));
	post_recv(pair.a, 3, 0, VB_GRH_SIZE + LENGTH);
	send_to_group(pair.b, &forbidden, 1);
	expect_success(pair.a->recv_cq, 3);
	expect_ok(vb_detach_mcast(pair.a->qp, &forbidden, 0));
	ck_assert_uint_eq(in_use("memberships"), 1);
}

TEST(a_device_that_is_taken_away_takes_its_memberships_along)
{
	const union ibv_gid group = gid_from_text(ALLOWED);
	struct peer *peer;

	site_start("");
	peer = PEER(.type = IBV_QPT_UD, .device = "soft0");
	expect_ok(vb_attach_mcast(peer->qp, &group, 0));
	site_reload("devices = other0");
	wait_event(peer->context, IBV_EVENT_DEVICE_FATAL);
	expect_ok(vb_detach_mcast(peer->qp, &group, 0));
	ck_assert_uint_eq(in_use("memberships"), 0);
	peer_destroy_objects(peer);
}

/* Joining */

static int join(struct raw_cm *cm, uint32_t id, const char *group)
{
	const union cm_address address = raw_cm_address(group, 0);
	Vb__CmAddress wire;
	const int r = raw_cm_try(cm, RAW_MESSAGE(JoinCmGroup, join_cm_group, .id = id,
						 .address = cm_address_to_wire(&wire, &address)));

	return r < 0 ? r : (int)cm->raw.reply->value;
}

/* Gives how many of the membership's events have been taken. */
static int leave(struct raw_cm *cm, uint32_t id, int membership)
{
	const int r = raw_cm_try(cm, RAW_MESSAGE(LeaveCmGroup, leave_cm_group, .id = id,
						 .group = (uint32_t)membership));

	return r < 0 ? r : (int)cm->raw.reply->value;
}

static uint32_t bound_id(struct raw_cm *cm, enum cm_port_space space)
{
	const uint32_t id = raw_cm_create(cm, space);

	ck_assert_int_gt(raw_cm_bind(cm, id, raw_cm_address(raw_cm_host(), 0)), 0);
	return id;
}

SITE_CASE("joins");

TEST(a_join_gives_the_way_to_the_group)
{
	const union ibv_gid group = gid_from_text(ALLOWED);
	const Vb__CmEvent *event;
	struct raw_cm *cm;
	int membership;
	uint32_t id;

	site_start(PEERS);
	cm = site_dialer();
	id = bound_id(cm, CM_SPACE_UDP);
	ck_assert_int_eq(join(cm, id, FORBIDDEN), -EPERM);
	site_await_refusal("peers");

	membership = join(cm, id, ALLOWED);
	event = raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_JOIN));
	ck_assert_uint_eq(event->id, id);
	ck_assert_int_eq(event->group, membership);
	ck_assert_uint_eq(event->parameters->qp_num, MULTICAST_QP_NUM);
	ck_assert_mem_eq(event->ah_attr->dgid.data, group.raw, sizeof(group));
	ck_assert_int_eq(leave(cm, id, membership), 1);
	ck_assert_int_eq(leave(cm, id, membership), -ENOENT);
}

TEST(only_a_datagram_identifier_on_a_device_joins_and_only_a_group)
{
	struct raw_cm *cm;

	site_start("");
	cm = site_dialer();
	ck_assert_int_eq(join(cm, raw_cm_create(cm, CM_SPACE_UDP), ALLOWED), -EINVAL);
	ck_assert_int_eq(join(cm, bound_id(cm, CM_SPACE_TCP), ALLOWED), -EINVAL);
	ck_assert_int_eq(join(cm, bound_id(cm, CM_SPACE_UDP), "192.0.2.9"), -EINVAL);
	ck_assert_uint_eq(in_use("memberships"), 0);
}

TEST(joins_count_against_the_quota_until_they_are_left)
{
	struct raw_cm *cm;
	int membership;
	uint32_t id;

	site_start("max_memberships = 2");
	cm = site_dialer();
	id = bound_id(cm, CM_SPACE_UDP);
	membership = join(cm, id, ALLOWED);
	raw_await(cm->pipe, POLLIN);
	ck_assert_int_gt(join(cm, id, FORBIDDEN), 0);
	ck_assert_int_eq(join(cm, id, "239.1.2.4"), -EDQUOT);

	/* Its event goes with it. */
	ck_assert_int_eq(leave(cm, id, membership), 0);
	ck_assert_int_ne(raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_JOIN))->group, membership);
	ck_assert_int_gt(join(cm, id, "239.1.2.4"), 0);
	raw_cm_destroy(cm, id);
	ck_assert_uint_eq(in_use("memberships"), 0);
	ck_assert_ptr_null(raw_cm_take(cm));
}

TEST(a_reload_ends_the_memberships_that_it_forbids)
{
	const Vb__CmEvent *event;
	struct raw_cm *cm;
	int kept, lost;
	uint32_t id;

	site_start("");
	cm = site_dialer();
	id = bound_id(cm, CM_SPACE_UDP);
	kept = join(cm, id, ALLOWED);
	raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_JOIN));
	lost = join(cm, id, FORBIDDEN);
	raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_JOIN));

	site_reload(PEERS);
	event = raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_ERROR));
	ck_assert_int_eq(event->group, lost);
	ck_assert_int_eq(event->status, -EPERM);
	assert_contains(event->reason, FORBIDDEN);
	ck_assert_ptr_null(raw_cm_take(cm));
	ck_assert_int_eq(leave(cm, id, lost), 2);
	ck_assert_int_eq(leave(cm, id, kept), 1);
}

/* The worker undoes a forbidden resolution by replacing the manager's identifier. */
TEST(a_membership_that_goes_with_a_refused_resolution_says_so)
{
	struct raw_cm *cm;
	int membership;
	uint32_t id;

	/* With `lids`, the destination is checked only once it is resolved. */
	site_start("lids = 7\npeers = " ALLOWED);
	cm = site_dialer();
	id = bound_id(cm, CM_SPACE_UDP);
	membership = join(cm, id, ALLOWED);
	raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_JOIN));
	ck_assert_int_eq(raw_cm_resolve(cm, id, raw_cm_address(raw_cm_host(), 7000)), 0);
	raw_cm_expect(cm, RAW_CM_EVENT(ADDR_ERROR));
	ck_assert_int_eq(raw_cm_expect(cm, RAW_CM_EVENT(MULTICAST_ERROR))->group, membership);
	ck_assert_int_eq(leave(cm, id, membership), 2);
}

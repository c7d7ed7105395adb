/* SPDX-License-Identifier: MIT */
/* Multicast groups: attaching UD QPs, and who gets a datagram. */
#include "base/gid.h"
#include "tests/conformance/suite.h"
#include "tests/harness/gid.h"

#define LENGTH 64
#define SLOT (VB_GRH_SIZE + LENGTH)
/* Where a peer's sends come from, beyond its receives. */
#define OUTGOING (60 * KIB)

static const union ibv_gid the_group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };

static int attach(const struct peer *peer, const char *group, uint16_t lid)
{
	const union ibv_gid gid = gid_from_text(group);

	return vb_attach_mcast(peer->qp, &gid, lid);
}

static int detach(const struct peer *peer, const char *group, uint16_t lid)
{
	const union ibv_gid gid = gid_from_text(group);

	return vb_detach_mcast(peer->qp, &gid, lid);
}

/* A UD peer in RTS, whose sends go to itself. */
#define UD_PEER(...) ready(PEER(.type = IBV_QPT_UD, __VA_ARGS__))

static struct peer *ready(struct peer *peer)
{
	expect_ok(vb_connect_qp(peer->qp, NULL));
	expect_ok(vb_qp_endpoint(peer->qp, &peer->remote_endpoint));
	expect_ok(vb_create_ah_to(peer->qp, &peer->remote_endpoint, &peer->ah));
	return peer;
}

/* Soft-RoCE gets only the datagrams of groups that its host has joined, as rdma_cm would. */
static void let_the_group_in(const struct peer *peer)
{
	struct ip_mreq request;

	if (!on_rxe())
		return;
	memcpy(&request.imr_multiaddr, the_group.raw + GID_IPV4_OFFSET, sizeof(struct in_addr));
	memcpy(&request.imr_interface, peer->remote_endpoint.gid + GID_IPV4_OFFSET,
	       sizeof(struct in_addr));
	ck_assert_int_eq(setsockopt(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), IPPROTO_IP,
				    IP_ADD_MEMBERSHIP, &request, sizeof(request)),
			 0);
}

static void post_to(struct peer *sender, struct ibv_ah *ah, uint32_t qp_num, uint32_t length)
{
	struct ibv_sge sge = peer_sge(sender, OUTGOING, length);
	struct ibv_send_wr wr = peer_wr(sender, 1, IBV_WR_SEND, &sge);

	wr.wr.ud.ah = ah;
	wr.wr.ud.remote_qpn = qp_num;
	post_wr(sender, wr);
}

static void expect_datagram(struct peer *member, const struct peer *sender, uint32_t length)
{
	const struct ibv_wc wc = expect_success(member->recv_cq, 2);

	ck_assert_uint_eq(wc.byte_len, VB_GRH_SIZE + length);
	ck_assert_uint_eq(wc.src_qp, vb_qp_num(sender->qp));
	expect_pattern(member->data + VB_GRH_SIZE, length, 1);
}

/* Its one receive is still there for a datagram that the sender sends it afterwards. */
static void expect_passed_over(struct peer *peer, struct peer *sender)
{
	pattern_fill(sender->data + OUTGOING, 1, 1);
	post_to(sender, sender->ah, vb_qp_num(peer->qp), 1);
	expect_success(sender->send_cq, 1);
	expect_datagram(peer, sender, 1);
}

DAEMON_CASE("multicast",
	    .skip = UNLESS(target.attr.orig_attr.max_mcast_grp, "the device has no multicast"),
	    .tear_down = expect_release);

TEST(an_attached_qp_cannot_be_destroyed)
{
	struct peer *peer = PEER(.type = IBV_QPT_UD);

	ck_assert_int_gt(query_device(peer->context).max_mcast_grp, 0);
	expect_ok(attach(peer, "239.1.2.3", 0));
	expect_ok(attach(peer, "ff0e::1", 0));
	expect_refusal(vb_destroy_qp(peer->qp), EBUSY, "239.1.2.3");
	expect_ok(detach(peer, "239.1.2.3", 0));
	expect_refusal(vb_destroy_qp(peer->qp), EBUSY, "ff0e::1");
	expect_ok(detach(peer, "ff0e::1", 0));
	peer_destroy_objects(peer);
}

TEST(a_repeated_attach_needs_one_detach)
{
	struct peer *peer = PEER(.type = IBV_QPT_UD);

	expect_ok(attach(peer, "239.1.2.3", 0));
	expect_ok(attach(peer, "239.1.2.3", 0));
	expect_refusal(detach(peer, "239.1.2.3", 0xc001), EINVAL, "not attached");
	expect_ok(detach(peer, "239.1.2.3", 0));
	expect_refusal(detach(peer, "239.1.2.3", 0), EINVAL, "not attached");
	peer_destroy_objects(peer);
}

TEST(each_lid_is_an_attachment_of_its_own)
{
	struct peer *peer = PEER(.type = IBV_QPT_UD);

	expect_ok(attach(peer, "239.1.2.3", 0xc001));
	expect_ok(attach(peer, "239.1.2.3", 0xc002));
	expect_ok(detach(peer, "239.1.2.3", 0xc001));
	expect_refusal(vb_destroy_qp(peer->qp), EBUSY, "0xc002");
	expect_ok(detach(peer, "239.1.2.3", 0xc002));
	peer_destroy_objects(peer);
}

TEST(only_a_ud_qp_is_attached_and_only_to_a_group)
{
	struct peer *rc = PEER(), *ud = PEER(.type = IBV_QPT_UD, .beside = rc);

	expect_refusal(attach(rc, "239.1.2.3", 0), EINVAL, "use a UD QP");
	expect_refusal(attach(ud, "192.0.2.1", 0), EINVAL, "no multicast group");
	expect_refusal(attach(ud, "240.0.0.1", 0), EINVAL, "no multicast group");
	expect_refusal(attach(ud, "fe80::1", 0), EINVAL, "no multicast group");
}

TEST(attachments_count_against_a_quota)
{
	struct peer *a, *b;

	OWN_DAEMON(.tenant = "max_memberships = 2");
	a = PEER(.type = IBV_QPT_UD);
	b = PEER(.type = IBV_QPT_UD);
	ck_assert_int_eq(query_device(a->context).max_mcast_grp, 2);
	expect_ok(attach(a, "239.1.2.3", 0));
	expect_ok(attach(b, "239.1.2.3", 0));
	expect_ok(attach(b, "239.1.2.3", 0));
	expect_refusal(attach(b, "239.1.2.4", 0), EDQUOT, "max_memberships");
	expect_ok(detach(a, "239.1.2.3", 0));
	expect_ok(attach(b, "239.1.2.4", 0));
	ck_assert_uint_eq(in_use("memberships"), 2);
}

TEST(the_devices_own_limit_refuses_one_more, .omit_if = !on_soft())
{
	union ibv_gid gid = gid_from_text("ff0e::");
	struct peer *peer;
	int limit;

	OWN_DAEMON(.tenant = "max_memberships = 10000");
	peer = PEER(.type = IBV_QPT_UD);
	limit = query_device(peer->context).max_mcast_grp;
	for (int i = 0; i < limit; i++) {
		gid.global.interface_id = htobe64((uint64_t)i);
		expect_ok(vb_attach_mcast(peer->qp, &gid, 0));
	}
	expect_refusal(attach(peer, "239.1.2.3", 0), ENOMEM, "allows 8192 multicast groups");
	ck_assert_uint_eq(in_use("memberships"), limit);
}

TEST(each_attached_qp_of_each_session_gets_one_copy)
{
	struct peer *sender = UD_PEER(), *first = UD_PEER(), *stranger = UD_PEER(.beside = first);
	struct peer *const members[] = { sender, UD_PEER(.beside = sender), first,
					 UD_PEER(.beside = first), UD_PEER() };

	let_the_group_in(sender);
	/* On the soft device, these two groups share a bit of the filter. */
	expect_ok(attach(stranger, "239.1.2.67", 0));
	post_recv(stranger, 2, 0, SLOT);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		expect_ok(attach(members[i], "239.1.2.3", 0));
		post_recv(members[i], 2, 0, SLOT);
		post_recv(members[i], 2, 0, SLOT);
	}
	send_to_group(sender, &the_group, LENGTH);

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		expect_datagram(members[i], sender, LENGTH);
		/* The GRH ends with the destination of its IPv4 header. */
		ck_assert_mem_eq(members[i]->data + VB_GRH_SIZE - 4, "\xef\x01\x02\x03", 4);
		expect_passed_over(members[i], sender);
	}
	expect_passed_over(stranger, sender);
}

TEST(an_attach_and_a_detach_bind_the_next_datagram)
{
	struct peer *sender = UD_PEER(), *member = UD_PEER();

	let_the_group_in(sender);
	for (int round = 0; round < 3; round++) {
		post_recv(member, 2, 0, SLOT);
		send_to_group(sender, &the_group, LENGTH);
		expect_passed_over(member, sender);

		expect_ok(attach(member, "239.1.2.3", 0));
		post_recv(member, 2, 0, SLOT);
		send_to_group(sender, &the_group, LENGTH);
		expect_datagram(member, sender, LENGTH);
		expect_ok(detach(member, "239.1.2.3", 0));
	}
}

TEST(a_burst_arrives_whole_and_in_order, .omit_if = !on_soft())
{
	enum {
		BURST = 500
	};
	const struct ibv_qp_cap cap = { .max_send_wr = BURST, .max_recv_wr = BURST };
	struct peer *sender = UD_PEER(.cap = cap, .cq_entries = BURST);
	struct peer *const members[] = { UD_PEER(.cap = cap, .cq_entries = BURST),
					 UD_PEER(.cap = cap, .cq_entries = BURST) };
	const union ibv_gid group = gid_from_text("ff0e::1");
	struct ibv_ah *ah = group_address(sender, &group);

	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		expect_ok(attach(members[i], "ff0e::1", 0));
		for (int n = 0; n < BURST; n++)
			post_recv(members[i], 2, 0, VB_GRH_SIZE + 4096);
	}
	for (uint32_t n = 0; n < BURST; n++)
		post_to(sender, ah, MULTICAST_QP_NUM, 4096 - n);
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		for (uint32_t n = 0; n < BURST; n++)
			ck_assert_uint_eq(expect_success(members[i]->recv_cq, 2).byte_len,
					  VB_GRH_SIZE + 4096 - n);
		ck_assert_mem_eq(((struct ibv_grh *)members[i]->data)->dgid.raw, group.raw,
				 sizeof(group));
	}
}

TEST(a_datagram_to_a_group_needs_the_multicast_qp_number, .omit_if = !on_soft())
{
	struct peer *sender = UD_PEER(), *member = UD_PEER();

	expect_ok(attach(member, "239.1.2.3", 0));
	post_recv(member, 2, 0, SLOT);
	post_to(sender, group_address(sender, &the_group), vb_qp_num(member->qp), LENGTH);
	expect_success(sender->send_cq, 1);
	expect_passed_over(member, sender);
}

TEST(a_member_that_fails_or_goes_keeps_nothing_from_the_others, .omit_if = !on_soft())
{
	struct peer *sender = UD_PEER(), *leaver = UD_PEER(), *member = UD_PEER();

	expect_ok(attach(sender, "239.1.2.3", 0));
	expect_ok(attach(leaver, "239.1.2.3", 0));
	expect_ok(attach(member, "239.1.2.3", 0));
	post_recv(member, 2, 0, SLOT);
	send_to_group(sender, &the_group, LENGTH);
	expect_datagram(member, sender, LENGTH);

	vb_disconnect(TAKE_PTR(leaver->session));
	post_recv(sender, 2, 0, VB_GRH_SIZE);
	post_recv(member, 2, 0, SLOT);
	send_to_group(sender, &the_group, LENGTH);
	expect_completion(sender->recv_cq, 2, IBV_WC_LOC_LEN_ERR);
	expect_datagram(member, sender, LENGTH);
}

TEST(a_datagram_goes_out_though_its_qp_is_destroyed_at_once, .omit_if = on_rxe())
{
	struct peer *sender = UD_PEER(), *member = UD_PEER();

	expect_ok(attach(member, "239.1.2.3", 0));
	post_recv(member, 2, 0, SLOT);
	post_to(sender, group_address(sender, &the_group), MULTICAST_QP_NUM, LENGTH);
	expect_ok(vb_destroy_qp(sender->qp));
	expect_success(member->recv_cq, 2);
}

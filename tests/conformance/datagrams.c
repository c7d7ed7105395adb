/* SPDX-License-Identifier: MIT */
/* UD: address handles, the routing header, and what is dropped. */
#include "tests/conformance/suite.h"

static struct ibv_wc deliver(struct peer *from, struct peer *to, size_t length)
{
	pattern_fill(from->data, length, 1);
	post_recv(to, 2, 0, 1000);
	post_send(from, 1, 0, length);
	expect_success(from->send_cq, 1);
	return expect_success(to->recv_cq, 2);
}

static bool needs_grh(void)
{
	return on_roce() || target.port.flags & IBV_QPF_GRH_REQUIRED;
}

DAEMON_CASE("datagrams", .tear_down = expect_release);

TEST(a_message_of_64_bytes_takes_104)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	const struct ibv_wc wc = deliver(p.a, p.b, 64);

	ck_assert_uint_eq(wc.byte_len, 104);
	expect_pattern(p.b->data + 40, 64, 1);
	ck_assert_uint_eq(VB_GRH_SIZE, 40);
	/* Within a subnet of InfiniBand, the room for the header stays unused. */
	ck_assert_int_eq(!!(wc.wc_flags & IBV_WC_GRH), needs_grh());
	ck_assert_uint_eq(wc.src_qp, vb_qp_num(p.a->qp));
}

TEST(a_server_answers_each_client_from_the_header)
{
	struct peer *server = PEER(.type = IBV_QPT_UD);
	struct vb_endpoint endpoint;

	expect_ok(vb_connect_qp(server->qp, NULL));
	expect_ok(vb_qp_endpoint(server->qp, &endpoint));
	for (int i = 0; i < 3; i++) {
		struct peer *client = PEER(.type = IBV_QPT_UD);
		struct ibv_ah_attr attr;
		struct ibv_wc wc;

		client->remote_endpoint = endpoint;
		expect_ok(vb_connect_qp(client->qp, NULL));
		expect_ok(vb_create_ah_to(client->qp, &endpoint, &client->ah));
		wc = deliver(client, server, 64);

		expect_ok(vb_init_ah_from_wc(server->context, 1, &wc, (void *)server->data, &attr));
		expect_ok(vb_create_ah(server->pd, &attr, &server->ah));
		if (needs_grh())
			ck_assert_mem_eq(attr.grh.dgid.raw, endpoint.gid, sizeof(endpoint.gid));
		if (!on_roce())
			ck_assert_uint_eq(attr.dlid, be16toh(endpoint.lid));
		server->remote_endpoint.qp_num = htobe32(wc.src_qp);
		server->remote_endpoint.qkey = htobe32(query_qp(client->qp).qkey);
		deliver(server, client, 100);
		expect_pattern(client->data + VB_GRH_SIZE, 100, 1);
		expect_ok(vb_destroy_ah(server->ah));
	}
}

TEST(a_global_address_brings_a_header_on_any_port)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	const struct ibv_ah_attr to_b = peer_path(p.a, p.b).ah_attr;
	struct ibv_ah_attr back;
	struct ibv_wc wc;

	expect_ok(vb_create_ah(p.a->pd, &to_b, &p.a->ah));
	wc = deliver(p.a, p.b, 64);
	ck_assert(wc.wc_flags & IBV_WC_GRH);
	expect_ok(vb_init_ah_from_wc(p.b->context, 1, &wc, (void *)p.b->data, &back));
	ck_assert(back.is_global);
	ck_assert_mem_eq(back.grh.dgid.raw, p.b->remote_endpoint.gid, sizeof(back.grh.dgid));
}

/* On a shared device, a number near ours may be that of another program's QP. */
#define LAST_QP_NUM 0xfffffe

/* The Q_Key is wrong, or there is no such QP. */
TEST_LOOP(a_misaddressed_datagram_is_dropped, 0, 2)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND, NULL);

	if (_i)
		wr.wr.ud.remote_qpn = on_soft() ? wr.wr.ud.remote_qpn ^ 0x5000 : LAST_QP_NUM;
	else
		wr.wr.ud.remote_qkey ^= 1;
	post_recv(p.b, 2, 0, 1000);
	post_wr(p.a, wr);
	post_send(p.a, 3, 0, 10);
	expect_success(p.a->send_cq, 1);
	expect_success(p.a->send_cq, 3);
	ck_assert_uint_eq(expect_success(p.b->recv_cq, 2).byte_len, VB_GRH_SIZE + 10);
}

TEST_LOOP(a_send_that_finds_no_receive_succeeds, 0, 2)
{
	const struct pair p = PAIR(.type = _i ? IBV_QPT_UC : IBV_QPT_UD);

	post_send(p.a, 1, 0, 10);
	expect_success(p.a->send_cq, 1);
	check_send(p.b, 20);
	expect_state(p.a->qp, IBV_QPS_RTS);
	expect_no_completion(p.b->recv_cq);
}

TEST(a_receive_with_no_room_for_the_header)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	struct ibv_wc wc;

	pattern_fill(p.a->data, 64, 1);
	post_recv(p.b, 2, 0, 64);
	post_send(p.a, 1, 0, 64);
	expect_success(p.a->send_cq, 1);
	post_send(p.a, 3, 0, 10);
	wc = wait_completion(p.b->recv_cq);
	ck_assert_uint_eq(wc.wr_id, 2);
	/* A device may drop the datagram and keep the receive for the next, as Soft-RoCE does. */
	if (on_known_device() ? on_rxe() : wc.status == IBV_WC_SUCCESS)
		ck_assert(wc.status == IBV_WC_SUCCESS && wc.byte_len == VB_GRH_SIZE + 10);
	else
		ck_assert_int_eq(wc.status, IBV_WC_LOC_LEN_ERR);
	expect_zeroes(p.b->data + 64, 64);
}

TEST(an_address_on_roce_needs_is_global)
{
	struct peer *a = PEER(.type = IBV_QPT_UD);
	struct ibv_ah_attr attr = peer_path(a, a).ah_attr;
	struct ibv_ah *ah = NULL;

	require_roce();
	attr.is_global = 0;
	expect_refusal(vb_create_ah(a->pd, &attr, &ah), EINVAL, "is_global");
	ck_assert_ptr_null(ah);
}

TEST(an_address_of_another_pd)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	struct peer *other = PEER(.type = IBV_QPT_UD, .beside = p.a);
	struct ibv_send_wr wr = peer_wr(p.a, 1, IBV_WR_SEND, NULL);

	require_verbsd("the check of an AH's PD");
	expect_ok(vb_create_ah_to(other->qp, &p.a->remote_endpoint, &wr.wr.ud.ah));
	post_wr(p.a, wr);
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_QP_OP_ERR);
}

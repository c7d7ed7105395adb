/* SPDX-License-Identifier: MIT */
/* The states of a QP: the way up, and what ERR, RESET and destruction do to its work. */
#include "tests/conformance/suite.h"

static int try_step(struct peer *peer, struct ibv_qp_attr path, enum ibv_qp_state state)
{
	path.qp_state = state;
	return vb_modify_qp(peer->qp, &path, step_mask(peer->type, state));
}

DAEMON_CASE("states", .tear_down = expect_release);

TEST_EACH(connecting_by_hand, all_types)
{
	struct peer *a = PEER(.type = all_types[_i]), *b = PEER(.type = all_types[_i]);
	const struct ibv_qp_attr path = peer_path(a, b);

	for (enum ibv_qp_state state = IBV_QPS_RESET; state <= IBV_QPS_RTS; state++) {
		peer_walk(a, path, state);
		expect_state(a->qp, state);
	}
	peer_walk(b, peer_path(b, a), IBV_QPS_RTR);
	if (a->type == IBV_QPT_UD)
		expect_ok(vb_create_ah(a->pd, &path.ah_attr, &a->ah));
	check_send(a, 1000);
}

TEST_EACH(a_step_cannot_be_skipped, all_types)
{
	struct peer *a = PEER(.type = all_types[_i]);

	expect_refusal(try_step(a, peer_path(a, a), IBV_QPS_RTR), EINVAL, "RESET");
	expect_state(a->qp, IBV_QPS_RESET);
}

TEST(a_missing_or_misplaced_attribute_is_named)
{
	struct peer *a = PEER();
	struct ibv_qp_attr path = peer_path(a, a);
	const int mask = step_mask(IBV_QPT_RC, IBV_QPS_INIT);

	path.qp_state = IBV_QPS_INIT;
	expect_refusal(vb_modify_qp(a->qp, &path, mask & ~IBV_QP_PORT), EINVAL, "IBV_QP_PORT");
	expect_refusal(vb_modify_qp(a->qp, &path, mask | IBV_QP_QKEY), EINVAL, "IBV_QP_QKEY");
	path.port_num = 9;
	expect_refusal(vb_modify_qp(a->qp, &path, mask), EINVAL, "port");
	expect_state(a->qp, IBV_QPS_RESET);
}

TEST(rtr_on_roce_needs_is_global)
{
	struct peer *a = PEER();
	struct ibv_qp_attr path = peer_path(a, a);

	require_roce();
	peer_walk(a, path, IBV_QPS_INIT);
	path.ah_attr.is_global = 0;
	expect_refusal(try_step(a, path, IBV_QPS_RTR), EINVAL, "is_global");
	ck_assert_ptr_nonnull(strchr(vb_last_error(), '1'));
	expect_state(a->qp, IBV_QPS_INIT);
	path.ah_attr.is_global = 1;
	expect_ok(try_step(a, path, IBV_QPS_RTR));
}

TEST(rtr_with_an_mtu_above_the_ports)
{
	struct peer *a = PEER();
	const enum ibv_mtu active = query_port(a->context).active_mtu;
	struct ibv_qp_attr path = peer_path(a, a);
	char bytes[8];

	snprintf(bytes, sizeof(bytes), "%u", 128U << active);
	peer_walk(a, path, IBV_QPS_INIT);
	path.path_mtu = active + 1;
	expect_refusal(try_step(a, path, IBV_QPS_RTR), EINVAL, "path_mtu");
	ck_assert_msg(strstr(vb_last_error(), bytes), "No MTU that works in: %s", vb_last_error());
	path.path_mtu = active;
	expect_ok(try_step(a, path, IBV_QPS_RTR));
}

TEST(rtr_from_an_empty_gid_slot)
{
	struct peer *a = PEER();
	struct ibv_qp_attr path = peer_path(a, a);

	peer_walk(a, path, IBV_QPS_INIT);
	path.ah_attr.grh.sgid_index = empty_gid_slot();
	expect_refusal(try_step(a, path, IBV_QPS_RTR), EINVAL, "sgid_index");
}

TEST(an_endpoint_that_does_not_fit)
{
	struct peer *a = PEER(), *datagram = PEER(.type = IBV_QPT_UD, .beside = a);
	struct vb_endpoint endpoint = {};

	expect_refusal(vb_connect_qp(a->qp, NULL), EINVAL, "peer");
	expect_refusal(vb_connect_qp(a->qp, &endpoint), EINVAL, "endpoint");
	expect_ok(vb_qp_endpoint(datagram->qp, &endpoint));
	expect_refusal(vb_connect_qp(a->qp, &endpoint), EINVAL, "UD");
	expect_state(a->qp, IBV_QPS_RESET);
}

TEST(err_flushes_in_order)
{
	const struct pair p = PAIR();

	for (uint64_t i = 0; i < 5; i++) {
		post_recv(p.a, 10 + i, 0, 8);
		post_send(p.a, i, 0, 8);
	}
	peer_move(p.a, IBV_QPS_ERR);
	for (uint64_t i = 0; i < 5; i++) {
		expect_flush(p.a->send_cq, i);
		expect_flush(p.a->recv_cq, 10 + i);
	}
}

TEST_EACH(posts_in_err_are_flushed, all_types)
{
	const struct pair p = PAIR(.type = all_types[_i]);
	struct ibv_send_wr unsignalled = peer_wr(p.a, 2, IBV_WR_SEND, NULL);

	unsignalled.send_flags = 0;
	peer_move(p.a, IBV_QPS_ERR);
	post_send(p.a, 1, 0, 8);
	post_wr(p.a, unsignalled);
	post_recv(p.a, 3, 0, 100);
	expect_flush(p.a->send_cq, 1);
	expect_flush(p.a->send_cq, 2);
	expect_flush(p.a->recv_cq, 3);
}

static void reconnect(struct pair p)
{
	peer_move(p.a, IBV_QPS_RESET);
	peer_move(p.b, IBV_QPS_RESET);
	pair_connect(p.a, p.b);
}

/* Leaves `b` with a completion in its receive CQ, and with work in both queues. */
static void leave_work(struct pair p)
{
	post_recv(p.b, 1, 0, 8);
	post_recv(p.b, 2, 0, 8);
	expect_ok(vb_req_notify_cq(p.b->recv_cq, 0));
	post_send(p.a, 3, 0, 8);
	expect_success(p.a->send_cq, 3);
	wait_readable(vb_channel_fd(p.b->channel));
	peer_move(p.a, IBV_QPS_ERR);
	post_send(p.b, 4, 0, 8);
	post_send(p.b, 5, 0, 8);
}

TEST(reset_purges_work_and_completions)
{
	const struct pair p = PAIR(.channel = true, .cap = { .max_send_wr = 2, .max_recv_wr = 2 });

	leave_work(p);
	reconnect(p);
	expect_no_completion(p.b->recv_cq);
	expect_no_completion(p.b->send_cq);
	check_traffic(p);
}

TEST(destroy_purges_completions)
{
	const struct pair p = PAIR(.channel = true);

	leave_work(p);
	expect_ok(vb_destroy_qp(p.b->qp));
	expect_ok(vb_create_qp(
		p.b->pd,
		&VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = p.b->send_cq, .recv_cq = p.b->recv_cq),
		&p.b->qp));
	expect_no_completion(p.b->recv_cq);
	reconnect(p);
	check_traffic(p);
}

TEST(a_purge_spares_the_other_qps_of_a_cq)
{
	struct peer *a = PEER();
	struct vb_qp *qps[2];

	for (int i = 0; i < 2; i++) {
		expect_ok(vb_create_qp(a->pd,
				       &VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = a->send_cq,
						   .recv_cq = a->recv_cq),
				       &qps[i]));
		expect_ok(vb_connect_qp(qps[i], NULL));
		expect_ok(vb_modify_qp(qps[i], &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
				       IBV_QP_STATE));
	}
	for (uint64_t i = 0; i < 10; i++)
		expect_ok(vb_post_recv(qps[i % 2], &(struct ibv_recv_wr){ .wr_id = i }, NULL));
	expect_ok(vb_destroy_qp(qps[0]));
	for (uint64_t i = 1; i < 10; i += 2)
		expect_flush(a->recv_cq, i);
	expect_no_completion(a->recv_cq);
}

TEST_EACH(a_failed_qp_works_again_after_reset, all_types)
{
	const struct pair p = PAIR(.type = all_types[_i]);

	breaks_the_rules();
	for (int round = 0; round < 3; round++) {
		post_send(p.a, 1, p.a->size, 8);
		expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
		reconnect(p);
		check_traffic(p);
	}
}

/* The post may still be in the ring at the reset. Taken after it, it would get the message. */
TEST(a_request_comes_after_the_work_posted_before_it)
{
	const struct pair p = PAIR(.qp_flags = VB_QP_NO_RECV_WAIT);

	for (uint64_t i = 0; i < 20; i++) {
		post_recv(p.a, i, 0, 8);
		reconnect(p);
		check_send(p.b, 8);
	}
}

/* UCX sets every bit. In a GRH the label ends where the traffic class starts. */
TEST(a_flow_label_is_cut_to_20_bits)
{
	struct peer *peer = PEER();
	struct ibv_qp_attr path = peer_path(peer, peer);

	path.ah_attr.grh.flow_label = UINT32_MAX;
	peer_walk(peer, path, IBV_QPS_RTR);
	ck_assert_uint_eq(query_qp(peer->qp).ah_attr.grh.flow_label, 0xfffff);
}

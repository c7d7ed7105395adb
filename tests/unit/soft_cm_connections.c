/* SPDX-License-Identifier: MIT */
/* The soft connection manager's connections, within a session and between two. */
#include <dirent.h>

#include "tests/unit/soft_cm_rig.h"

#define INIT_MASK (IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS)
#define RTR_MASK                                                                                \
	(IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER | \
	 IBV_QP_MAX_DEST_RD_ATOMIC)
#define RTS_MASK                                                                         \
	(IBV_QP_SQ_PSN | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC | \
	 IBV_QP_TIMEOUT)

CM_CASE("connections");

static void expect_private_data(const struct cm_event *event, const char *text, size_t length)
{
	uint8_t padded[CM_MAX_PRIVATE_DATA] = {};

	memcpy(padded, text, strlen(text) + 1);
	ck_assert_uint_eq(event->parameters.private_data_len, length);
	ck_assert_mem_eq(event->parameters.private_data, padded, length);
}

TEST_LOOP(each_end_learns_the_others_parameters, 0, PLACES)
{
	const struct id listener = id_listen(_i, CM_SPACE_TCP, "127.0.0.1");
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	struct ibv_qp_attr rtr[2], rts[2];
	struct cm_event event;
	struct id passive;

	ck_assert_uint_eq(id_step(active, IBV_QPS_INIT, INIT_MASK).qp_access_flags, 0);
	DONE(active, connect,
	     PARAMETERS(.qp_num = 11, .responder_resources = 0, .initiator_depth = 5,
			.retry_count = 200, .rnr_retry_count = 3, .flow_control = 1, .srq = 1,
			.ece_vendor_id = 7, .ece_options = 8, .private_data_len = 2,
			.private_data = "hi there"));
	passive = id_take_request(listener, &event);
	expect_private_data(&event, "hi", 56);
	ck_assert_uint_eq(event.parameters.qp_num, 11);
	ck_assert_uint_eq(event.parameters.responder_resources, 5);
	ck_assert_uint_eq(event.parameters.initiator_depth, 0);
	ck_assert_uint_eq(event.parameters.retry_count, 7);
	ck_assert_uint_eq(event.parameters.rnr_retry_count, 3);
	ck_assert(event.parameters.flow_control && event.parameters.srq);
	ck_assert(event.parameters.ece_vendor_id == 7 && event.parameters.ece_options == 8);

	ck_assert_uint_eq(id_step(passive, IBV_QPS_INIT, INIT_MASK).qp_access_flags, RIG_REMOTE);
	rtr[1] = id_step(passive, IBV_QPS_RTR, RTR_MASK);
	rts[1] = id_step(passive, IBV_QPS_RTS, RTS_MASK);
	DONE(passive, accept,
	     PARAMETERS(.qp_num = 22, .responder_resources = 4, .rnr_retry_count = 9,
			.private_data_len = 2, .private_data = "ho"),
	     passive.owner);
	event = EXPECT(active, CONNECT_RESPONSE, 0);
	expect_private_data(&event, "ho", 196);
	ck_assert_uint_eq(event.parameters.initiator_depth, 4);
	ck_assert_uint_eq(event.parameters.responder_resources, 0);

	ck_assert_uint_eq(id_step(active, IBV_QPS_INIT, INIT_MASK).qp_access_flags,
			  IBV_ACCESS_REMOTE_WRITE);
	rtr[0] = id_step(active, IBV_QPS_RTR, RTR_MASK);
	rts[0] = id_step(active, IBV_QPS_RTS, RTS_MASK);
	ck_assert(rtr[0].dest_qp_num == 22 && rtr[1].dest_qp_num == 11);
	ck_assert(rtr[0].rq_psn == rts[1].sq_psn && rtr[1].rq_psn == rts[0].sq_psn);
	ck_assert(rtr[0].max_dest_rd_atomic == 0 && rtr[1].max_dest_rd_atomic == 5);
	ck_assert(rts[0].max_rd_atomic == 4 && rts[1].max_rd_atomic == 0);
	ck_assert(rts[0].retry_cnt == 7 && rts[1].retry_cnt == 7);
	ck_assert(rts[0].rnr_retry == 7 && rts[1].rnr_retry == 3);

	expect_no_events();
	DONE(active, accept, NULL, 0);
	EXPECT(passive, ESTABLISHED, 0);
	expect_no_events();
}

TEST(options_shape_the_path_of_both_ends)
{
	const struct id listener = id_listen(OTHER_SESSION, CM_SPACE_TCP, "::");
	const struct id active = id_new(SAME_SESSION, CM_SPACE_TCP);
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR };
	struct id passive;
	int mask;

	DONE(active, set_option, CM_OPTION_TYPE_OF_SERVICE, 104);
	DONE(active, set_option, CM_OPTION_ACK_TIMEOUT, 9);
	DONE(active, resolve_address, &(union cm_address){}, AT("::1", PORT), 1000);
	DONE(active, resolve_route, 1000);
	DONE(active, connect, PARAMETERS());
	ck_assert_int_eq(DO(active, init_qp_attr, &attr, &mask), -EINVAL);

	passive = id_take_request(listener, NULL);
	attr = id_step(passive, IBV_QPS_RTR, RTR_MASK);
	ck_assert_uint_eq(attr.ah_attr.grh.traffic_class, 104);
	ck_assert_uint_eq(attr.ah_attr.grh.sgid_index, 1);
	ck_assert_uint_eq(attr.path_mtu, IBV_MTU_4096);
	ck_assert_uint_eq(id_step(passive, IBV_QPS_RTS, RTS_MASK).timeout, 9);
}

TEST(a_program_can_choose_its_path_between_the_same_gids)
{
	const struct id listener = id_listen(OTHER_SESSION, CM_SPACE_TCP, "0.0.0.0");
	struct ibv_path_record path =
		id_route(id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1")).paths[0];
	const struct id active = id_new(SAME_SESSION, CM_SPACE_TCP);

	DONE(active, resolve_address, &(union cm_address){}, AT("127.0.0.1", PORT), 1000);
	EXPECT(active, ADDR_RESOLVED, 0);
	path.dgid.raw[15]++;
	ck_assert_int_eq(DO(active, set_path, &path), -EINVAL);
	path.dgid.raw[15]--;
	path.mtu = IBV_MTU_512;
	DONE(active, set_path, &path);
	EXPECT(active, ROUTE_RESOLVED, 0);
	DONE(active, connect, PARAMETERS());
	ck_assert_uint_eq(id_step(id_take_request(listener, NULL), IBV_QPS_RTR, RTR_MASK).path_mtu,
			  IBV_MTU_512);
}

static const struct room {
	enum cm_port_space space;
	uint8_t request, response, rejection;
	Vb__CmEventType rejected;
	int reason, no_listener;
} rooms[] = {
	{ CM_SPACE_TCP, 56, 196, 148, VB__CM_EVENT_TYPE__CM_REJECTED, 28, 8 },
	{ CM_SPACE_UDP, 180, 136, 136, VB__CM_EVENT_TYPE__CM_UNREACHABLE, 2, 1 },
};

TEST_EACH(private_data_and_rejections_are_the_kernels, rooms)
{
	static const uint8_t no[CM_MAX_PRIVATE_DATA] = "no";
	const struct room *room = &rooms[_i];
	struct id active = id_resolve(SAME_SESSION, room->space, "127.0.0.1"), listener, passive;
	struct cm_event event;

	DONE(active, connect, PARAMETERS());
	id_expect(active, room->rejected, room->no_listener);
	ck_assert_int_eq(DO(active, connect, PARAMETERS()), -EINVAL);

	listener = id_listen(OTHER_SESSION, room->space, "0.0.0.0");
	active = id_resolve(SAME_SESSION, room->space, "127.0.0.1");
	ck_assert_int_eq(DO(active, connect, PARAMETERS(.private_data_len = room->request + 1)),
			 -EINVAL);
	DONE(active, connect, PARAMETERS(.private_data_len = room->request));
	passive = id_take_request(listener, &event);
	expect_private_data(&event, "", room->request);
	ck_assert_int_eq(DO(passive, reject, CM_REJECT_BY_PROGRAM, no, room->rejection + 1),
			 -EINVAL);
	DONE(passive, reject, CM_REJECT_BY_PROGRAM, no, room->rejection);
	event = id_expect(active, room->rejected, room->reason);
	expect_private_data(&event, "no", room->rejection);

	/* An accept that fails rejects. */
	active = id_resolve(SAME_SESSION, room->space, "127.0.0.1");
	DONE(active, connect, PARAMETERS());
	passive = id_take_request(listener, NULL);
	ck_assert_int_eq(DO(passive, accept, PARAMETERS(.private_data_len = room->response + 1), 1),
			 -EINVAL);
	id_expect(active, room->rejected, room->reason);
}

TEST_LOOP(a_datagram_service_is_resolved_in_one_exchange, 0, PLACES)
{
	const int mask = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY;
	const struct id listener = id_listen(_i, CM_SPACE_UDP, "0.0.0.0");
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_UDP, "127.0.0.1");
	struct cm_event event;
	struct id passive;

	ck_assert_uint_eq(id_step(active, IBV_QPS_INIT, mask).qkey, 0x01234567);
	DONE(active, connect, PARAMETERS());
	passive = id_take_request(listener, NULL);
	DONE(passive, accept, PARAMETERS(.qp_num = 22, .private_data_len = 2, .private_data = "ho"),
	     passive.owner);
	event = EXPECT(active, ESTABLISHED, 0);
	expect_private_data(&event, "ho", 136);
	ck_assert_uint_eq(event.parameters.qp_num, 22);
	ck_assert_uint_eq(event.parameters.qkey, 0x01234567);
	ck_assert(event.ah_attr.is_global && event.ah_attr.port_num == 1);
	ck_assert_uint_eq(event.ah_attr.grh.sgid_index, RIG_GID_IPV4);
	DONE(passive, destroy_id);
	expect_no_events();
}

TEST_LOOP(a_disconnect_is_answered_and_then_waited_out, 0, 2 * PLACES)
{
	const struct connection c = connection_make(_i % PLACES);
	const struct id first = _i < PLACES ? c.active : c.passive;
	const struct id second = _i < PLACES ? c.passive : c.active;

	DONE(first, disconnect);
	EXPECT(second, DISCONNECTED, 0);
	expect_no_events();
	DONE(second, disconnect);
	EXPECT(first, DISCONNECTED, 0);
	EXPECT(first, TIMEWAIT_EXIT, 0);
	EXPECT(second, TIMEWAIT_EXIT, 0);
	DONE(first, disconnect);
	expect_no_events();
}

TEST(disconnects_that_cross_end_both)
{
	const struct connection c = connection_make(OTHER_SESSION);

	cm_rig_inject(SAME_SESSION, VB__FAULT__KIND__LINK_DOWN);
	DONE(c.active, disconnect);
	DONE(c.passive, disconnect);
	expect_no_events();
	cm_rig_inject(SAME_SESSION, 0);
	EXPECT(c.active, DISCONNECTED, 0);
	EXPECT(c.passive, DISCONNECTED, 0);
}

TEST(a_notice_of_traffic_establishes)
{
	const struct connection c = connection_request(OTHER_SESSION);

	ck_assert_int_eq(DO(c.passive, notify, IBV_EVENT_COMM_EST), -EINVAL);
	DONE(c.passive, accept, PARAMETERS(), c.passive.owner);
	ck_assert_int_eq(DO(c.passive, notify, IBV_EVENT_QP_FATAL), -EINVAL);
	DONE(c.passive, notify, IBV_EVENT_COMM_EST);
	EXPECT(c.passive, ESTABLISHED, 0);
	ck_assert_int_eq(DO(c.passive, notify, IBV_EVENT_COMM_EST), -EISCONN);

	EXPECT(c.active, CONNECT_RESPONSE, 0);
	DONE(c.active, accept, NULL, 0);
	DONE(c.active, disconnect);
	EXPECT(c.passive, DISCONNECTED, 0);
}

TEST_LOOP(a_destroyed_identifier_tells_its_peer, 0, PLACES)
{
	struct connection c = connection_make(_i);

	DONE(c.active, destroy_id);
	EXPECT(c.passive, DISCONNECTED, 0);
	DONE(c.listener, destroy_id);

	c = connection_request(_i);
	DONE(c.passive, destroy_id);
	EXPECT(c.active, REJECTED, CM_REJECT_BY_PROGRAM);
	DONE(c.listener, destroy_id);

	c = connection_request(_i);
	DONE(c.passive, accept, PARAMETERS(), c.passive.owner);
	EXPECT(c.active, CONNECT_RESPONSE, 0);
	DONE(c.active, destroy_id);
	EXPECT(c.passive, REJECTED, CM_REJECT_BY_PROGRAM);

	/* And a listener tells those whose requests nobody has taken. */
	c.active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	DONE(c.active, connect, PARAMETERS());
	await_readable(c.listener.cm->fd);
	DONE(c.listener, destroy_id);
	EXPECT(c.active, REJECTED, CM_REJECT_BY_PROGRAM);
	expect_no_events();
}

TEST(requests_beyond_the_backlog_come_again)
{
	const struct id listener = id_new(OTHER_SESSION, CM_SPACE_TCP);
	const struct id barrier = id_new(OTHER_SESSION, CM_SPACE_UDP);
	const struct id last = id_new(SAME_SESSION, CM_SPACE_UDP);
	struct cm_event event;
	unsigned int seen = 0;

	DONE(listener, bind, AT("0.0.0.0", PORT));
	DONE(listener, listen, 1);
	DONE(barrier, bind, AT("0.0.0.0", PORT));
	DONE(barrier, listen, 1);
	for (uint32_t i = 0; i < 3; i++) {
		const struct id id = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");

		DONE(id, connect, PARAMETERS(.qp_num = i));
	}
	DONE(last, resolve_address, &(union cm_address){}, AT("127.0.0.1", PORT), 1000);
	DONE(last, resolve_route, 1000);
	DONE(last, connect, PARAMETERS());
	id_take_request(barrier, NULL);

	for (int i = 0; i < 3; i++) {
		id_take_request(listener, &event);
		seen |= 1U << event.parameters.qp_num;
	}
	ck_assert_uint_eq(seen, 7);
}

static size_t count_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	size_t count = 0;

	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

TEST(thousands_of_connections_share_one_line)
{
	enum {
		COUNT = 3000
	};
	const struct connection first = connection_make(OTHER_SESSION);
	const size_t descriptors = count_descriptors();
	struct cm *far_cm = managers[OTHER_SESSION];
	struct cm_event event;

	for (int i = 0; i < COUNT; i++) {
		const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
		struct id passive;

		DONE(active, connect, PARAMETERS());
		passive = id_take_request(first.listener, NULL);
		DONE(passive, accept, PARAMETERS(), passive.owner);
		EXPECT(active, CONNECT_RESPONSE, 0);
		DONE(active, accept, NULL, 0);
		EXPECT(passive, ESTABLISHED, 0);
	}
	ck_assert_uint_le(count_descriptors(), descriptors);

	/* Far more goodbyes than the socket has room for. */
	managers[SAME_SESSION]->ops->close(managers[SAME_SESSION]);
	for (int i = 0; i < COUNT + 1; i++) {
		await_readable(far_cm->fd);
		ck_assert_int_eq(far_cm->ops->take_event(far_cm, &event), 0);
		ck_assert_int_eq(event.type, VB__CM_EVENT_TYPE__CM_DISCONNECTED);
	}
}

TEST_LOOP(a_request_waits_out_a_dropped_link, 0, PLACES)
{
	const struct id listener = id_listen(OTHER_SESSION, CM_SPACE_TCP, "0.0.0.0");
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");

	cm_rig_inject(_i, VB__FAULT__KIND__LINK_DOWN);
	DONE(active, connect, PARAMETERS());
	expect_no_events();
	cm_rig_inject(_i, 0);
	id_take_request(listener, NULL);
}

TEST(nothing_resolves_on_a_port_that_is_down)
{
	const struct id id = id_new(SAME_SESSION, CM_SPACE_TCP);

	cm_rig_inject(SAME_SESSION, VB__FAULT__KIND__PORT_DOWN);
	DONE(id, resolve_address, &(union cm_address){}, AT("127.0.0.1", PORT), 1000);
	EXPECT(id, ADDR_ERROR, -ENETUNREACH);
}

TEST(a_removed_device_ends_its_identifiers_and_leaves_a_wildcard_listener)
{
	const struct connection c = connection_make(OTHER_SESSION);
	struct id again;

	cm_rig_inject(OTHER_SESSION, VB__FAULT__KIND__VANISH);
	EXPECT(c.passive, DEVICE_REMOVAL, 0);
	EXPECT(c.active, DISCONNECTED, 0);
	ck_assert_int_eq(DO(c.passive, disconnect), -EINVAL);

	again = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	DONE(again, connect, PARAMETERS());
	EXPECT(again, REJECTED, CM_REJECT_NO_LISTENER);
	cm_rig_inject(OTHER_SESSION, 0);
	again = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	DONE(again, connect, PARAMETERS());
	id_take_request(c.listener, NULL);
}

TEST(a_peer_that_has_vanished_answers_no_work)
{
	const struct id listener = id_listen(OTHER_SESSION, CM_SPACE_TCP, "0.0.0.0");
	const struct id active = id_resolve(SAME_SESSION, CM_SPACE_TCP, "127.0.0.1");
	struct id passive;

	rig_pair(OTHER_SESSION, IBV_QPT_RC);
	DONE(active, connect, PARAMETERS(.qp_num = near.qp->qp_num));
	passive = id_take_request(listener, NULL);
	DONE(passive, accept, PARAMETERS(.qp_num = far.qp->qp_num), passive.owner);
	EXPECT(active, CONNECT_RESPONSE, 0);
	DONE(active, accept, NULL, 0);
	rig_start(IBV_WR_RDMA_WRITE, 1, 8);
	end_expect(&near, 1, IBV_WC_SUCCESS);

	cm_rig_inject(SAME_SESSION, VB__FAULT__KIND__PEER_VANISH);
	EXPECT(active, DISCONNECTED, 0);
	rig_start(IBV_WR_RDMA_WRITE, 2, 8);
	end_expect(&near, 2, IBV_WC_RETRY_EXC_ERR);
}

TEST(connections_outlive_the_fabric)
{
	const struct connection c = connection_make(OTHER_SESSION);
	const struct id id = id_new(SAME_SESSION, CM_SPACE_TCP);

	rig_stop_fabric();
	ck_assert_int_lt(DO(id, listen, 1), 0);
	DONE(c.active, destroy_id);
	EXPECT(c.passive, DISCONNECTED, 0);
}

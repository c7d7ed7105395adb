/* SPDX-License-Identifier: MIT */
/* Queries of devices, ports, GIDs, features and QPs, and the limits that they advertise. */
#include "proto/port_attr.h"
#include "tests/conformance/suite.h"

DAEMON_CASE("queries", .tear_down = expect_release);

TEST(the_device_is_listed)
{
	struct peer *a = PEER();
	const struct vb_device *opened = vb_context_device(a->context);
	struct vb_device **list;
	const int count = expect_ok(vb_get_device_list(a->session, &list));
	int i = 0;

	ck_assert_ptr_null(list[count]);
	while (i < count && strcmp(vb_device_name(list[i]), target.device) != 0)
		i++;
	ck_assert_int_lt(i, count);
	ck_assert_uint_ne(vb_device_guid(list[i]), 0);
	ck_assert_uint_eq(vb_device_guid(list[i]), query_device(a->context).node_guid);
	ck_assert_int_eq(vb_device_is_soft(list[i]), on_soft());
	if (on_known_device())
		ck_assert_int_eq(vb_device_numa_node(list[i]), -1);
	ck_assert_str_eq(vb_device_name(opened), target.device);

	vb_disconnect(TAKE_PTR(a->session));
	ck_assert_str_eq(vb_device_name(list[i]), target.device);
	vb_free_device_list(list);
}

TEST(a_missing_device_is_refused_with_those_that_exist)
{
	struct vb_context *context = NULL;

	expect_refusal(vb_open_device(PEER()->session, "absent0", &context), ENODEV, target.device);
	ck_assert_ptr_null(context);
}

TEST(the_port_is_active)
{
	struct peer *a = PEER();
	struct ibv_port_attr port = query_port(a->context);
	__be16 pkey;

	ck_assert_int_eq(port.state, IBV_PORT_ACTIVE);
	ck_assert(on_roce() ||
		  (on_nic() && port.link_layer == IBV_LINK_LAYER_INFINIBAND && port.lid != 0));
	ck_assert(port.active_mtu >= IBV_MTU_1024 && port.active_mtu <= port.max_mtu);
	expect_ok(vb_query_pkey(a->context, 1, 0, &pkey));
	ck_assert(on_known_device() ? pkey == 0xffff : (be16toh(pkey) & 0x7fff) != 0);

	expect_refusal(vb_query_pkey(a->context, 1, port.pkey_tbl_len, &pkey), EINVAL, "P_Key");
	expect_refusal(vb_query_port(a->context, 0, &port, sizeof(port)), EINVAL, "port");
	expect_refusal(vb_query_port(a->context, target.attr.orig_attr.phys_port_cnt + 1, &port,
				     sizeof(port)),
		       EINVAL, "port");
}

/* As for a program built with an older or a newer rdma-core. */
TEST(a_query_fills_exactly_the_size_that_it_is_given)
{
	const size_t shorter = offsetof(struct ibv_port_attr, gid_tbl_len);
	struct peer *a = PEER();
	union {
		struct ibv_port_attr attr;
		union port_attr known;
		uint8_t bytes[sizeof(union port_attr) + 16];
	} port;

	memset(&port, 0xff, sizeof(port));
	expect_ok(vb_query_port(a->context, 1, &port.attr, shorter));
	ck_assert_int_eq(port.attr.state, IBV_PORT_ACTIVE);
	ck_assert_int_eq(port.attr.gid_tbl_len, -1);
	expect_ok(vb_query_port(a->context, 1, &port.attr, sizeof(port)));
	ck_assert_uint_ne(port.known.active_speed_ex, UINT32_MAX);
	expect_zeroes(port.bytes + sizeof(port.known), 16);
}

TEST(the_gid_queries_agree)
{
	struct vb_context *context = PEER()->context;
	struct ibv_gid_entry table[1024], entry;
	const int count =
		expect_ok(vb_query_gid_table(context, table, ARRAY_SIZE(table), sizeof(entry)));
	union ibv_gid gid;

	ck_assert_int_gt(count, 0);
	for (int i = 0; i < count; i++) {
		expect_ok(vb_query_gid(context, table[i].port_num, table[i].gid_index, &gid));
		expect_ok(vb_query_gid_ex(context, table[i].port_num, table[i].gid_index, &entry,
					  sizeof(entry)));
		ck_assert_mem_eq(&gid, &table[i].gid, sizeof(gid));
		ck_assert_mem_eq(&entry, &table[i], sizeof(entry));
	}
	ck_assert_int_eq(vb_query_gid_table(context, table, count - 1, sizeof(entry)), -EINVAL);

	expect_ok(vb_query_gid_ex(context, 1, expect_ok(vb_query_best_gid(context, 1)), &entry,
				  sizeof(entry)));
	ck_assert_int_eq(entry.gid_type == IBV_GID_TYPE_IB, !on_roce());
	if (on_roce() && on_known_device()) {
		ck_assert_int_eq(entry.gid_type, IBV_GID_TYPE_ROCE_V2);
		ck_assert_uint_ne(entry.gid.raw[0], 0xfe);
	}
}

TEST(an_empty_gid_slot_and_one_past_the_table)
{
	struct vb_context *context = PEER()->context;
	const uint32_t length = query_port(context).gid_tbl_len;
	struct ibv_gid_entry entry;
	union ibv_gid gid = { .raw = { 1 } };

	expect_ok(vb_query_gid(context, 1, empty_gid_slot(), &gid));
	expect_zeroes(&gid, sizeof(gid));
	expect_refusal(vb_query_gid_ex(context, 1, empty_gid_slot(), &entry, sizeof(entry)),
		       ENODATA, "GID");
	expect_refusal(vb_query_gid(context, 1, length, &gid), EINVAL, "GID");
}

TEST(each_feature_is_native_emulated_or_absent)
{
	struct vb_context *context = PEER()->context;
	const enum vb_feature unknown = VB_FEATURE_SRQ + 1;

	for (enum vb_feature feature = 0; feature <= VB_FEATURE_PREFETCH; feature++)
		ck_assert_int_ne(vb_query_feature(context, feature), VB_ABSENT);
	for (enum vb_feature feature = VB_FEATURE_DATA_IN_ORDER; feature < unknown; feature++)
		ck_assert_int_ne(vb_query_feature(context, feature), VB_EMULATED);
	ck_assert_str_eq(vb_feature_str(VB_FEATURE_THREAD_DOMAIN), "thread_domain");
	ck_assert_ptr_null(vb_feature_str(unknown));
}

/* Other tests follow what a device says that it has. This one holds it to what it should say. */
TEST(a_known_device_has_what_it_should, .omit_if = !on_known_device())
{
	const bool is_full = target.kind == DEVICE_FULL, is_rich = is_full || on_model();

	for (enum vb_feature feature = 0; feature <= VB_FEATURE_PREFETCH; feature++)
		ck_assert_int_eq(target.support[feature], is_rich ? VB_NATIVE : VB_EMULATED);
	ck_assert_int_eq(target.support[VB_FEATURE_DATA_IN_ORDER], is_rich ? VB_NATIVE : VB_ABSENT);
	ck_assert(is_native(VB_FEATURE_ATOMICS) && is_native(VB_FEATURE_SRQ));
	ck_assert(target.has_uc && target.has_ud && target.empty_gid_slot >= 0);
	ck_assert_int_eq(target.has_ece, is_rich);
	ck_assert_int_eq(target.has_rereg, is_rich);
	ck_assert_int_eq(target.attr.completion_timestamp_mask != 0, is_rich);
	ck_assert_int_eq(target.has_dmabuf, is_full);
	ck_assert_int_eq(UNLESS_WINDOWS == NULL, target.kind != DEVICE_BARE);
	ck_assert_int_eq(target_has(IBV_DEVICE_SRQ_RESIZE), is_full || on_rxe());
}

#define expect_same(got, set, field) ck_assert_uint_eq((got).field, (set).field)

TEST(a_qp_gives_back_its_attributes)
{
	struct peer *a = PEER(), *b = PEER();
	struct ibv_qp_attr set = peer_path(a, b), got;

	set.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	set.path_mtu = IBV_MTU_512;
	set.sq_psn = 0x123456;
	set.rq_psn = 0x654321;
	set.max_rd_atomic = 2;
	set.max_dest_rd_atomic = 4;
	set.retry_cnt = 5;
	set.rnr_retry = 6;
	set.ah_attr.grh.hop_limit = 9;
	peer_walk(a, set, IBV_QPS_RTS);

	got = query_qp(a->qp);
	ck_assert_int_eq(got.qp_state, IBV_QPS_RTS);
	expect_same(got, set, qp_access_flags);
	expect_same(got, set, path_mtu);
	expect_same(got, set, sq_psn);
	expect_same(got, set, rq_psn);
	expect_same(got, set, dest_qp_num);
	expect_same(got, set, max_rd_atomic);
	expect_same(got, set, max_dest_rd_atomic);
	expect_same(got, set, min_rnr_timer);
	expect_same(got, set, timeout);
	expect_same(got, set, retry_cnt);
	expect_same(got, set, rnr_retry);
	expect_same(got, set, port_num);
	expect_same(got, set, ah_attr.is_global);
	expect_same(got, set, ah_attr.grh.sgid_index);
	/* On RoCE v2, the kernel takes the hop limit from the route. */
	if (on_known_device())
		ck_assert_uint_eq(got.ah_attr.grh.hop_limit, on_roce() && !on_soft() ? 64 : 9);
	ck_assert_mem_eq(got.ah_attr.grh.dgid.raw, set.ah_attr.grh.dgid.raw, 16);
}

TEST_EACH(a_qp_gives_back_how_it_was_made, rc_and_ud)
{
	struct peer *a = PEER(.type = rc_and_ud[_i], .qp_flags = VB_QP_SIGNAL_ALL,
			      .srq_depth = _i ? 4 : 0, .cap.max_send_wr = 10);
	struct vb_qp_attr made = VB_QP_ATTR();
	struct ibv_qp_attr attr;

	pair_connect(a, a);
	expect_ok(vb_query_qp(a->qp, &attr, sizeof(attr), &made));
	ck_assert_int_eq(made.type, a->type);
	ck_assert_uint_eq(made.flags, VB_QP_SIGNAL_ALL);
	ck_assert_ptr_eq(made.send_cq, a->send_cq);
	ck_assert_ptr_eq(made.recv_cq, a->recv_cq);
	ck_assert_ptr_eq(made.srq, a->srq);
	ck_assert_ptr_eq(made.qp_context, a);
	ck_assert_ptr_eq(vb_qp_context(a->qp), a);
	ck_assert_uint_eq(made.port, 1);
	ck_assert_uint_eq(made.cap.max_send_wr, 10);
	ck_assert_uint_eq(made.cap.max_send_sge, 4);
	ck_assert_uint_eq(made.cap.max_recv_wr, a->srq ? 0 : 128);
	ck_assert_mem_eq(&attr.cap, &made.cap, sizeof(attr.cap));
}

TEST(an_endpoint_describes_its_qp)
{
	const struct pair p = PAIR(.type = IBV_QPT_UD);
	const struct vb_endpoint *endpoint = &p.a->remote_endpoint;
	union ibv_gid gid;

	expect_ok(vb_query_gid(p.b->context, 1, vb_query_best_gid(p.b->context, 1), &gid));
	ck_assert_uint_eq(sizeof(*endpoint), 64);
	ck_assert_mem_eq(endpoint->magic, "vb", 2);
	ck_assert_uint_eq(endpoint->version, VB_ENDPOINT_VERSION);
	ck_assert_uint_eq(endpoint->qp_type, IBV_QPT_UD);
	ck_assert_uint_eq(endpoint->mtu, query_port(p.b->context).active_mtu);
	ck_assert_uint_eq(be32toh(endpoint->qp_num), vb_qp_num(p.b->qp));
	ck_assert_uint_eq(be32toh(endpoint->qkey), query_qp(p.b->qp).qkey);
	ck_assert_mem_eq(endpoint->gid, gid.raw, sizeof(gid));
	expect_zeroes(endpoint->reserved3, sizeof(endpoint->reserved3));
}

static int try_qp(struct peer *peer, enum ibv_qp_type type, struct ibv_qp_cap cap)
{
	const struct vb_qp_attr attr = VB_QP_ATTR(.type = type, .send_cq = peer->send_cq,
						  .recv_cq = peer->recv_cq, .cap = cap);
	struct vb_qp *qp;
	const int r = vb_create_qp(peer->pd, &attr, &qp);

	return r < 0 ? r : vb_destroy_qp(qp);
}

#define try_cap(peer, ...) try_qp(peer, IBV_QPT_RC, (struct ibv_qp_cap){ __VA_ARGS__ })

TEST(the_advertised_limits_hold_exactly)
{
	struct peer *a = PEER();
	const struct ibv_device_attr limit = query_device(a->context);
	struct vb_srq *srq;
	struct vb_cq *cq;

	/* A NIC's limits are upper bounds: how many sends fit depends on how large each may be. */
	if (!on_nic())
		expect_ok(
			try_cap(a, .max_send_wr = limit.max_qp_wr, .max_recv_wr = limit.max_qp_wr));
	if (on_known_device()) {
		expect_ok(try_cap(a, .max_recv_wr = limit.max_qp_wr));
		expect_ok(try_cap(a, .max_send_sge = limit.max_sge, .max_recv_sge = limit.max_sge));
	}
	expect_refusal(try_cap(a, .max_send_wr = limit.max_qp_wr + 1), EINVAL, "max_send_wr");
	expect_refusal(try_cap(a, .max_recv_wr = limit.max_qp_wr + 1), EINVAL, "max_recv_wr");
	expect_refusal(try_cap(a, .max_send_sge = limit.max_sge + 1), EINVAL, "max_send_sge");
	expect_refusal(try_cap(a, .max_recv_sge = limit.max_sge + 1), EINVAL, "max_recv_sge");
	expect_refusal(try_cap(a, .max_inline_data = 1025), EINVAL, "max_inline_data");

	expect_ok(vb_create_srq(a->pd, &VB_SRQ_ATTR(.max_wr = limit.max_srq_wr), &srq));
	expect_refusal(vb_create_srq(a->pd, &VB_SRQ_ATTR(.max_wr = limit.max_srq_wr + 1), &srq),
		       EINVAL, "max_wr");
	expect_refusal(vb_create_cq(a->context, &VB_CQ_ATTR(.entries = limit.max_cqe + 1), &cq),
		       EINVAL, "entries");
	expect_refusal(vb_create_cq(a->context,
				    &VB_CQ_ATTR(.comp_vector = vb_context_comp_vectors(a->context)),
				    &cq),
		       EINVAL, "vector");
}

TEST(attributes_that_make_no_qp)
{
	struct peer *a = PEER(), *stranger = PEER();
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = a->send_cq);
	struct vb_qp *qp = NULL;

	expect_refusal(try_qp(a, IBV_QPT_RAW_PACKET, attr.cap), EOPNOTSUPP, "RC");
	expect_refusal(vb_create_qp(a->pd, &attr, &qp), EINVAL, "CQ");
	attr.recv_cq = stranger->recv_cq;
	expect_refusal(vb_create_qp(a->pd, &attr, &qp), EINVAL, "context");
	attr.recv_cq = a->recv_cq;
	attr.flags = 1U << 30;
	expect_refusal(vb_create_qp(a->pd, &attr, &qp), EINVAL, "flag");
	attr.flags = 0;
	attr.size = 0;
	expect_refusal(vb_create_qp(a->pd, &attr, &qp), EINVAL, "size");
	ck_assert_ptr_null(qp);
}

/* SPDX-License-Identifier: MIT */
/* Tenants on the kernel's devices: rxe0 at 192.0.2.1, and rxe1 at 198.51.100.1. */
#include "tests/system/tenants/blue.h"

static const struct {
	const char *name, *address;
} devices[] = { { "rxe0", "192.0.2.1" }, { "rxe1", "198.51.100.1" } };

/* These tests name their devices, or rely on the default. */
static void forget_device(void)
{
	unsetenv("VERBSD_TEST_DEVICE");
}

SITE_CASE("tenants on Soft-RoCE", .set_up = forget_device);

TEST_EACH(a_tenant_has_only_the_device_that_it_was_given, devices)
{
	const char *given = devices[_i].name, *hidden = devices[!_i].name;
	_cleanup_(freep) char *line = format_string("devices = %s%s", given, _i ? "*" : "");
	struct vb_device **list;
	struct pair pair;

	/* So that it is the view that hides it. */
	site_start("");
	PEER(.device = hidden);
	peers_close();
	site_reload(line);

	pair = PAIR();
	ck_assert_str_eq(vb_device_name(vb_context_device(pair.a->context)), given);
	ck_assert_int_eq(vb_get_device_list(pair.a->session, &list), 1);
	ck_assert_str_eq(vb_device_name(list[0]), given);
	vb_free_device_list(list);
	expect_refusal(vb_open_device(pair.a->session, hidden, &(struct vb_context *){ NULL }),
		       ENODEV, given);
	check_traffic(pair);
}

/* A program that takes GID 0 without looking, with a peer that sees the whole table. */
TEST_EACH(with_gid_auto_index_0_is_routable, devices)
{
	const union ibv_gid routable = gid_from_text(devices[_i].address);
	struct peer *plain, *tenant;
	struct ibv_qp_attr path;
	union ibv_gid gid;

	site_start("");
	plain = PEER(.device = devices[_i].name);
	ck_assert_int_gt(vb_query_best_gid(plain->context, 1), 0);
	site_reload("gid = auto");
	tenant = PEER(.device = devices[_i].name);
	ck_assert_int_eq(query_port(tenant->context).gid_tbl_len, 1);
	expect_ok(vb_query_gid(tenant->context, 1, 0, &gid));
	ck_assert_mem_eq(&gid, &routable, sizeof(gid));

	path = peer_path(tenant, plain);
	path.ah_attr.grh.sgid_index = 1;
	expect_refusal(vb_create_ah(tenant->pd, &path.ah_attr, &(struct ibv_ah *){ NULL }), EINVAL,
		       "sgid_index");
	path.ah_attr.grh.sgid_index = 0;
	peer_walk(tenant, path, IBV_QPS_RTS);
	peer_walk(plain, peer_path(plain, tenant), IBV_QPS_RTS);
	check_traffic((struct pair){ tenant, plain });
	ck_assert_uint_eq(query_qp(tenant->qp).ah_attr.grh.sgid_index, 0);
}

TEST_LOOP(only_listed_peers_are_reached, 0, 2)
{
	struct peer *near, *far;
	struct vb_endpoint endpoint;

	site_start("peers = 192.0.2.0/24\nservice_levels = 3\ntraffic_classes = 104");
	check_traffic(PAIR(.device = "rxe0", .type = _i ? IBV_QPT_UD : IBV_QPT_RC));

	near = PEER(.device = "rxe0", .type = _i ? IBV_QPT_UD : IBV_QPT_RC);
	far = PEER(.device = "rxe1", .type = near->type);
	expect_ok(vb_qp_endpoint(far->qp, &endpoint));
	expect_refusal(_i ? vb_create_ah_to(near->qp, &endpoint, &(struct ibv_ah *){ NULL })
			  : vb_connect_qp(near->qp, &endpoint),
		       EPERM, "may not reach 198.51.100.1");
}

/* Soft-RoCE would send it as it is, and the peer would drop it. */
TEST(a_qkey_with_bit_31_is_not_sent)
{
	struct ibv_send_wr wr;
	struct pair pair;

	site_start("");
	pair = PAIR(.device = "rxe0", .type = IBV_QPT_UD);
	wr = peer_wr(pair.a, 1, IBV_WR_SEND, NULL);
	wr.wr.ud.remote_qkey = 0x80010000;
	post_recv(pair.b, 2, 0, VB_GRH_SIZE);
	post_wr(pair.a, wr);
	expect_success(pair.b->recv_cq, 2);
}

#define MESSAGES 16
#define MESSAGE_BYTES (4 * KIB)

/* The limit is far below what even an emulated CPU moves. */
TEST_LOOP(a_bandwidth_limit_holds_and_loses_nothing, 0, 2)
{
	struct pair pair;
	uint64_t start;

	site_start("max_bandwidth = 64 KiB/s");
	pair = PAIR(.device = "rxe0", .size = MESSAGES * MESSAGE_BYTES, .thread_domain = _i);
	pattern_fill(pair.a->data, pair.a->size, 1);
	for (size_t i = 0; i < MESSAGES; i++)
		post_recv(pair.b, i, i * MESSAGE_BYTES, MESSAGE_BYTES);

	start = clock_now();
	for (size_t i = 0; i < MESSAGES; i++)
		post_send(pair.a, i, i * MESSAGE_BYTES, MESSAGE_BYTES);
	for (size_t i = 0; i < MESSAGES; i++) {
		expect_success(pair.a->send_cq, i);
		expect_success(pair.b->recv_cq, i);
	}
	assert_paced(start, MESSAGES, 64 * KIB / MESSAGE_BYTES);
	expect_pattern(pair.b->data, pair.b->size, 1);
}

TEST(waiting_sends_are_flushed_in_order)
{
	struct pair pair;

	site_start("max_bandwidth = 1 B/s");
	pair = PAIR(.device = "rxe0");
	check_send(pair.a, MESSAGE_BYTES);
	for (size_t i = 0; i < MESSAGES; i++)
		post_send(pair.a, i, 0, 1);
	query_qp(pair.a->qp);
	ck_assert_uint_eq(site_throttled(), MESSAGES);

	peer_move(pair.a, IBV_QPS_ERR);
	for (size_t i = 0; i < MESSAGES; i++)
		expect_flush(pair.a->send_cq, i);
}

TEST(a_memlock_limit_below_the_quota_is_named)
{
	struct peer *peer;
	uint64_t pinned;
	void *data;

	site_start_with_memlock("max_pinned = 1 GiB", MIB);
	peer = PEER(.device = "rxe0");
	pinned = ledger_read(verbsd).of[VB__RESOURCE__PINNED];
	expect_ok(vb_alloc_buffer(peer->session, 2 * MIB, 0, &data));
	expect_refusal(vb_reg_mr(peer->pd, data, 2 * MIB, ACCESS_ALL, &(struct vb_mr *){ NULL }),
		       ENOMEM, "LimitMEMLOCK");
	ck_assert_uint_eq(ledger_read(verbsd).of[VB__RESOURCE__PINNED], pinned);
	expect_ok(vb_reg_mr(peer->pd, data, MIB / 2, ACCESS_ALL, &(struct vb_mr *){ NULL }));
}

SITE_CASE("listeners on Soft-RoCE");

TEST(a_listener_on_all_addresses_hears_nothing_from_a_hidden_device)
{
	struct raw_cm *blue, *red;

	site_start("devices = rxe1");
	blue = site_dialer();
	red = site_job_dialer("red", "");
	ck_assert_int_eq(raw_cm_serve(blue, CM_SPACE_TCP, 7000), 7000);
	raw_cm_call(red, 7000);
	raw_cm_expect(red, RAW_CM_EVENT(REJECTED));
	ck_assert_ptr_null(raw_cm_take(blue));
	site_await_refusal("devices");
	expect_cm_refusal(blue,
			  raw_cm_bind(blue, raw_cm_create(blue, CM_SPACE_TCP),
				      raw_cm_address(devices[0].address, 0)),
			  ENODEV, "no device, port and GID of tenant blue");
}

/* The cases of tests/system/tenants that are linked in run on rxe0. */
int main(void)
{
	setenv("VERBSD_TEST_DEVICE", "rxe0", 1);
	return tap_main();
}

/* SPDX-License-Identifier: MIT */
/* Which of the connection manager's ports a tenant gets, with a client that checks nothing. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "tests/system/tenants/blue.h"

#define PORT 7000
#define OF_BLUE "'tenant': 'blue'"
/* The kernel's RDMA_IB_IP_PS_TCP. */
#define TCP_SERVICES UINT64_C(0x1060000)

static int serve(struct raw_cm *cm, uint16_t port)
{
	return raw_cm_serve(cm, CM_SPACE_TCP, port);
}

/* An identifier that asks for all the sharing that the kernel has. */
static uint32_t create_sharing(struct raw_cm *cm, enum cm_port_space space)
{
	const uint32_t id = raw_cm_create(cm, space);

	raw_call(&cm->raw,
		 RAW_MESSAGE(SetCmOption, set_cm_option, .id = id,
			     .option_case = VB__SET_CM_OPTION__OPTION_REUSE_ADDRESS,
			     .reuse_address = true),
		 -1);
	raw_call(&cm->raw,
		 RAW_MESSAGE(SetCmOption, set_cm_option, .id = id,
			     .option_case = VB__SET_CM_OPTION__OPTION_FAMILY_ONLY,
			     .family_only = true),
		 -1);
	return id;
}

static union cm_address service_address(uint64_t service_id, uint64_t mask)
{
	return (union cm_address){ .ib = { AF_IB, .pkey = 0xffff, .service_id = htobe64(service_id),
					   .service_id_mask = htobe64(mask) } };
}

/* Gives the port from which a new connection would start. */
static uint32_t source_port(struct raw_cm *cm)
{
	const uint32_t id = raw_cm_create(cm, CM_SPACE_TCP);
	uint32_t port;

	ck_assert_int_eq(raw_cm_resolve(cm, id, raw_cm_address(raw_cm_host(), PORT)), 0);
	port = raw_cm_expect(cm, RAW_CM_EVENT(ADDR_RESOLVED))->route->source->port;
	raw_cm_destroy(cm, id);
	return port;
}

SITE_CASE("ports", .set_up = site_omit_other_device);

TEST(a_privileged_port_must_be_listed)
{
	struct raw_cm *blue;

	site_start("");
	blue = site_dialer();
	expect_cm_refusal(blue, serve(blue, 1023), EACCES, "privileged");
	ck_assert_int_eq(serve(blue, 1024), 1024);
	expect_refusal(apply("{'name': 'job', " OF_BLUE ", 'ports': 1023}"), EPERM, "ports");

	site_reload("ports = 1023");
	blue = site_dialer();
	ck_assert_int_eq(serve(blue, 1023), 1023);
	raw_cm_join(site_dialer(), blue, 1023);

	site_reload("");
	ck_assert_int_eq(find_tenant("blue")->listeners, 0);
}

TEST(the_kernel_wants_a_capability_for_a_privileged_port)
{
	struct raw_cm *blue;

	if (geteuid() == 0 && prctl(PR_CAPBSET_DROP, CAP_NET_BIND_SERVICE) < 0)
		tap_skip("root cannot give up CAP_NET_BIND_SERVICE here");
	site_start("ports = 445");
	ck_assert_ptr_nonnull(find_warning("lacks CAP_NET_BIND_SERVICE"));
	if (!on_kernel_device())
		return;
	blue = site_dialer();
	expect_cm_refusal(blue, serve(blue, 445), EACCES, "lacks CAP_NET_BIND_SERVICE");
}

/* The kernel allows each of these beside a sharing identifier at the device's IPv4 address. */
static const struct {
	enum cm_port_space space;
	/* NULL is an AF_IB address. */
	const char *address;
} ways_in[] = {
	{ CM_SPACE_TCP, "0.0.0.0" }, { CM_SPACE_TCP, "::" }, { CM_SPACE_UDP, "0.0.0.0" },
	{ CM_SPACE_IB, "0.0.0.0" },  { CM_SPACE_IB, NULL },
};

TEST(a_port_that_a_stranger_has_bound_cannot_be_shared)
{
	struct raw_cm *blue, *colleague, *red;
	uint32_t server;

	site_start("");
	blue = site_dialer();
	colleague = site_dialer();
	red = site_job_dialer("red", "");
	server = create_sharing(blue, CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_bind(blue, server, raw_cm_address(raw_cm_host(), PORT)), PORT);

	for (size_t i = 0; i < ARRAY_SIZE(ways_in); i++) {
		const union cm_address address =
			ways_in[i].address ? raw_cm_address(ways_in[i].address, PORT)
					   : service_address(TCP_SERVICES | PORT, UINT64_MAX);
		const uint32_t id = create_sharing(colleague, ways_in[i].space);

		expect_cm_refusal(red,
				  raw_cm_bind(red, create_sharing(red, ways_in[i].space), address),
				  EADDRINUSE, "another user or tenant");
		ck_assert_msg(raw_cm_bind(colleague, id, address) == PORT, "way %zu: %s", i,
			      colleague->raw.reason);
		raw_cm_destroy(colleague, id);
	}

	ck_assert_int_eq(raw_cm_listen(blue, server), PORT);
	raw_cm_destroy(blue, server);
	ck_assert_int_eq(serve(red, PORT), PORT);
	expect_cm_refusal(blue, serve(blue, PORT), EADDRINUSE, "another user or tenant");
	raw_cm_close(red);
	ck_assert_int_eq(serve(blue, PORT), PORT);
}

TEST(a_reload_stops_what_came_through_a_port_that_it_takes)
{
	struct raw_cm *blue, *red;
	struct raw_cm_connection lost;
	Vb__QueryQp *query;

	site_start("ports = 7000-7001");
	blue = site_dialer();
	red = site_job_dialer("red", "");
	ck_assert_int_eq(serve(blue, 7000), 7000);
	ck_assert_int_eq(serve(blue, 7001), 7001);
	lost = raw_cm_join(red, blue, 7000);
	raw_cm_join(red, blue, 7001);

	site_reload("ports = 7001");
	assert_contains(raw_cm_expect(blue, RAW_CM_EVENT(DEVICE_REMOVAL))->reason, "port 7000");
	ck_assert_uint_eq(raw_cm_expect(blue, RAW_CM_EVENT(DISCONNECTED))->id, lost.accepted);
	ck_assert_uint_eq(raw_cm_expect(red, RAW_CM_EVENT(DISCONNECTED))->id, lost.caller);
	query = RAW_MESSAGE(QueryQp, query_qp, .qp = blue->objects.rc.handle);
	ck_assert_uint_eq(raw_call(&blue->raw, query, -1)->qp_attr->qp_state, IBV_QPS_ERR);
	ck_assert_uint_eq(find_tenant("blue")->listeners, 1);
	ck_assert_uint_eq(find_tenant("blue")->connections, 1);
	site_await_refusal("ports");

	ck_assert_int_eq(serve(red, 7000), 7000);
	raw_cm_join(red, blue, 7001);
}

SITE_CASE("lists of ports", .set_up = site_omit_other_device_or_skip);

TEST(a_tenant_listens_only_on_its_ports)
{
	struct raw_cm *blue;

	site_start("ports = 7000-7001, 65535");
	blue = site_dialer();
	expect_cm_refusal(blue, serve(blue, 6999), EPERM, "not among the ports of tenant blue");
	expect_cm_refusal(blue, serve(blue, 7002), EPERM, "which has 7000-7001 and more");
	ck_assert_int_eq(serve(blue, 7000), 7000);
	ck_assert_int_eq(serve(blue, 7001), 7001);
	ck_assert_int_eq(serve(blue, 65535), 65535);
	site_await_refusal("ports");

	/* Bits outside the mask do not count, so this is port 7002. */
	expect_cm_refusal(
		blue,
		raw_cm_bind(blue, raw_cm_create(blue, CM_SPACE_IB),
			    service_address(TCP_SERVICES | 0x8000 | 7002, ~UINT64_C(0x8000))),
		EPERM, "port 7002");
}

TEST(two_users_of_one_tenant_are_strangers)
{
	_cleanup_(freep) char *parent = NULL;
	struct raw_cm *other;

	if (geteuid() != 0)
		tap_skip("only root can connect as another user");
	site_start("  64001");
	parent = format_string("%s/..", verbsd->directory);
	ck_assert(chmod(parent, 0711) == 0 && chmod(verbsd->directory, 0711) == 0);
	ck_assert_int_eq(seteuid(64001), 0);
	other = site_dialer();
	ck_assert_int_eq(seteuid(0), 0);
	ck_assert_int_eq(serve(site_dialer(), PORT), PORT);
	expect_cm_refusal(other, raw_cm_serve(other, CM_SPACE_UDP, PORT), EADDRINUSE,
			  "another user");
}

TEST(a_source_port_is_checked_like_any_other)
{
	const union cm_address source = raw_cm_address(raw_cm_host(), PORT);
	struct raw_cm *blue;
	Vb__CmAddress wire;

	site_start("[tenant red]\nports = 7000");
	blue = site_dialer();
	cm_address_to_wire(&wire, &source);
	expect_cm_refusal(blue,
			  raw_cm_try(blue, RAW_MESSAGE(ResolveCmAddress, resolve_cm_address,
						       .id = raw_cm_create(blue, CM_SPACE_TCP),
						       .source = &wire, .destination = &wire)),
			  EADDRINUSE, "in the ports of another");
}

TEST(a_listed_port_is_kept_while_its_server_is_down)
{
	struct raw_cm *blue;

	site_start("[tenant red]\nports = 7000");
	blue = site_dialer();
	expect_ok(apply("{'name': 'job', 'ports': 7001}"));
	expect_cm_refusal(blue, serve(blue, 7000), EADDRINUSE, "in the ports of another");
	expect_cm_refusal(blue, serve(blue, 7001), EADDRINUSE, "in the ports of another");
	ck_assert_int_eq(serve(blue, 7002), 7002);
	delete_job();
	ck_assert_int_eq(serve(blue, 7001), 7001);
}

TEST(tenants_that_list_the_same_port_need_addresses_of_their_own)
{
	struct raw_cm *blue, *red;

	site_start("ports = 7000");
	blue = site_dialer();
	red = site_job_dialer("red", "'ports': 7000");
	ck_assert_int_eq(raw_cm_bind(blue, create_sharing(blue, CM_SPACE_TCP),
				     raw_cm_address(raw_cm_host(), PORT)),
			 PORT);
	expect_cm_refusal(red,
			  raw_cm_bind(red, create_sharing(red, CM_SPACE_TCP),
				      raw_cm_address(raw_cm_host(), PORT)),
			  EADDRINUSE, "another user or tenant");
	expect_cm_refusal(
		red,
		raw_cm_bind(red, create_sharing(red, CM_SPACE_TCP), raw_cm_address("::", PORT)),
		EADDRINUSE, "another user or tenant");
	/* The soft device has only loopback addresses, each of which stands for all. */
	if (on_kernel_device())
		ck_assert_int_eq(raw_cm_bind(red, raw_cm_create(red, CM_SPACE_TCP),
					     raw_cm_address("198.51.100.1", PORT)),
				 PORT);
}

TEST(provisions_of_one_tenant_are_strangers)
{
	struct raw_cm *blue, *first, *second, *naming;

	site_start("ports = 7000-7003\n[tenant red]\nports = 8000");
	blue = site_dialer();
	first = site_job_dialer("first", OF_BLUE);
	second = site_job_dialer("second", OF_BLUE ", 'ports': 'any'");
	naming = site_job_dialer("naming", OF_BLUE ", 'ports': 7003");

	ck_assert_int_eq(serve(first, 7000), 7000);
	expect_cm_refusal(second, raw_cm_serve(second, CM_SPACE_UDP, 7000), EADDRINUSE,
			  "has bound");
	expect_cm_refusal(blue, raw_cm_serve(blue, CM_SPACE_UDP, 7000), EADDRINUSE, "has bound");
	ck_assert_int_eq(serve(second, 7001), 7001);
	expect_cm_refusal(second, serve(second, 7004), EPERM, "not among");
	expect_cm_refusal(second, serve(second, 7003), EADDRINUSE, "in the ports of another");
	expect_cm_refusal(blue, serve(blue, 7003), EADDRINUSE, "in the ports of another");
	expect_cm_refusal(naming, serve(naming, 7002), EPERM, "not among");
	ck_assert_int_eq(serve(naming, 7003), 7003);
}

TEST(a_provision_cannot_list_its_way_to_a_port_that_its_tenant_lacks)
{
	struct raw_cm *job;

	site_start("[tenant red]\nports = 7000");
	job = site_job_dialer("job", OF_BLUE ", 'ports': '7000-7001'");
	expect_cm_refusal(job, serve(job, 7000), EADDRINUSE, "ports of tenant blue");
	ck_assert_int_eq(serve(job, 7001), 7001);
}

TEST(port_0_gives_one_of_the_tenants_ports)
{
	struct raw_cm *blue, *job;
	uint32_t id;

	site_start("ports = 7000-7003");
	blue = site_dialer();
	job = site_job_dialer("job", OF_BLUE);
	expect_ok(apply("{'name': 'naming', " OF_BLUE ", 'ports': 7000}"));
	ck_assert_int_eq(serve(job, 7001), 7001);
	/* The second is bound by its listen. */
	ck_assert_int_eq(serve(blue, 0) + raw_cm_listen(blue, raw_cm_create(blue, CM_SPACE_UDP)),
			 7002 + 7003);

	/* With none left, an identifier can still connect. */
	id = raw_cm_create(blue, CM_SPACE_TCP);
	ck_assert_int_gt(raw_cm_bind(blue, id, raw_cm_address("0.0.0.0", 0)), 7003);
	expect_cm_refusal(blue, raw_cm_listen(blue, id), EPERM, "not among");
	ck_assert_int_eq(raw_cm_resolve(blue, id, raw_cm_address(raw_cm_host(), 7001)), 0);
	raw_cm_expect(blue, RAW_CM_EVENT(ADDR_RESOLVED));
}

TEST(no_port_that_is_picked_is_in_anothers_list)
{
	struct raw_cm *blue;

	site_start("");
	blue = site_dialer();
	/* The session was there first. */
	expect_ok(apply("{'name': 'job', 'ports': '1024-40000, 40065-65535'}"));
	site_throttled();
	for (int i = 0; i < 8; i++) {
		const uint32_t source = source_port(blue);
		const int listening = serve(blue, 0);

		ck_assert_msg(source > 40000 && source < 40065, "it connects from %u", source);
		ck_assert_msg(listening > 40000 && listening < 40065, "it listens on %d",
			      listening);
	}
}

TEST(a_picked_source_port_is_none_that_a_stranger_has_bound)
{
	struct raw_cm *blue, *red;
	uint32_t server;

	site_start("");
	expect_ok(apply("{'name': 'job', 'ports': '1024-40000, 40002-65535'}"));
	blue = site_dialer();
	red = site_job_dialer("red", "");
	server = create_sharing(red, CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_bind(red, server, raw_cm_address("0.0.0.0", 40001)), 40001);
	ck_assert_int_eq(raw_cm_resolve(blue, create_sharing(blue, CM_SPACE_TCP),
					raw_cm_address(raw_cm_host(), PORT)),
			 -EADDRNOTAVAIL);
	ck_assert_int_eq(raw_cm_listen(red, server), 40001);
}

TEST(a_tenant_with_no_ports_connects_out)
{
	struct raw_cm *blue, *red;

	site_start("ports = none");
	blue = site_dialer();
	red = site_job_dialer("red", "'ports': '1024-65535'");
	expect_cm_refusal(blue, serve(blue, PORT), EPERM, "which has none");
	expect_cm_refusal(blue, serve(blue, 0), EPERM, "which has none");
	ck_assert_int_eq(serve(red, PORT), PORT);
	raw_cm_join(blue, red, PORT);
}

/* By a reload, and by an apply. Each returns when the port is free. */
TEST_LOOP(a_port_that_another_comes_to_list_is_given_up, 0, 2)
{
	struct raw_cm *blue, *job;

	site_start(_i ? "" : "[tenant red]");
	blue = site_dialer();
	job = site_job_dialer("job", _i ? "" : "'tenant': 'red'");
	ck_assert_int_eq(serve(blue, 7000), 7000);
	ck_assert_int_eq(serve(blue, 7001), 7001);
	if (_i) {
		expect_ok(apply("{'name': 'job', 'ports': 7000}"));
	} else {
		_cleanup_(freep) char *config = site_config("[tenant red]\nports = 7000");

		reload_with(config);
	}
	ck_assert_int_eq(serve(job, 7000), 7000);
	assert_contains(raw_cm_expect(blue, RAW_CM_EVENT(DEVICE_REMOVAL))->reason, "port 7000");
	ck_assert_ptr_null(raw_cm_take(blue));
}

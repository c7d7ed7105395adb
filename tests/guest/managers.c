/* SPDX-License-Identifier: MIT */
/*
 * Which connection manager serves an address, for a session that sees soft0 and rxe0. The guest has
 * rxe1 too. A second daemon, with real devices alone, plays a program that uses the kernel's.
 */
#include <net/if.h>

#include "tests/harness/fixture.h"
#include "tests/harness/raw_cm.h"

#define ON_RXE0 "192.0.2.1"
#define ON_RXE1 "198.51.100.1"
#define PORT 7471

static struct test_daemon *other_daemon;
static struct raw_cm both, kernel;

static void start_other_daemon(const char *lines)
{
	ck_assert_int_eq(
		test_daemon_start(&(struct test_daemon_options){ .config = blue_tenant(lines) },
				  &other_daemon),
		0);
	kernel = raw_cm_open(other_daemon->socket);
}

static void set_up(void)
{
	start_daemon(blue_tenant("devices = soft0, rxe0"));
	both = raw_cm_open(verbsd->socket);
	start_other_daemon("");
}

static void tear_down(void)
{
	raw_cm_close(&both);
	raw_cm_close(&kernel);
	ck_assert_int_eq(test_daemon_stop(other_daemon), 0);
	expect_release();
}

DAEMON_CASE("managers", .set_up = set_up, .tear_down = tear_down);

static const struct place {
	const char *address, *device;
} places[] = {
	{ "127.0.0.1", "soft0" },
	{ "::1", "soft0" },
	{ ON_RXE0, "rxe0" },
	{ ON_RXE1, "soft0" },
};

TEST(each_address_goes_to_its_manager)
{
	for (const struct place *place = places; place < places + ARRAY_SIZE(places); place++) {
		const union cm_address address = raw_cm_address(place->address, PORT);
		uint32_t id = raw_cm_create(&both, CM_SPACE_TCP);

		ck_assert_int_eq(raw_cm_bind(&both, id, address), PORT);
		ck_assert_str_eq(both.raw.reply->cm_route->device, place->device);
		raw_cm_destroy(&both, id);

		id = raw_cm_create(&both, CM_SPACE_TCP);
		ck_assert_int_eq(raw_cm_resolve(&both, id, address), 0);
		ck_assert_str_eq(raw_cm_expect(&both, RAW_CM_EVENT(ADDR_RESOLVED))->route->device,
				 place->device);
	}
}

TEST(an_address_that_did_not_resolve_leaves_the_choice_open)
{
	const uint32_t id = raw_cm_create(&both, CM_SPACE_TCP);
	uint64_t fault;

	expect_ok(vb_admin_set_fault(
		the_admin(), &VB_FAULT(.kind = VB_FAULT_PORT_DOWN, .device = "soft0"), &fault));
	ck_assert_int_eq(raw_cm_resolve(&both, id, raw_cm_address("127.0.0.1", PORT)), 0);
	raw_cm_expect(&both, RAW_CM_EVENT(ADDR_ERROR));
	ck_assert_int_eq(raw_cm_resolve(&both, id, raw_cm_address(ON_RXE0, PORT)), 0);
	ck_assert_str_eq(raw_cm_expect(&both, RAW_CM_EVENT(ADDR_RESOLVED))->route->device, "rxe0");
}

/* With each of these but the first, the worker binds an identifier before it resolves. */
static const char *const sources[] = { "", "ports = 7471", "gid = fe80::/10" };

TEST_EACH(a_link_local_destination_keeps_its_interface, sources)
{
	static const char *const links[][2] = { { "net0", "rxe0" }, { "net1", "rxe1" } };
	/* A dummy interface asks for no neighbour, so any address on its link resolves. */
	union cm_address address = raw_cm_address("fe80::99", PORT);

	raw_cm_close(&kernel);
	ck_assert_int_eq(test_daemon_stop(other_daemon), 0);
	start_other_daemon(sources[_i]);
	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		address.in6.sin6_scope_id = if_nametoindex(links[i][0]);
		ck_assert_int_eq(
			raw_cm_resolve(&kernel, raw_cm_create(&kernel, CM_SPACE_TCP), address), 0);
		ck_assert_str_eq(raw_cm_expect(&kernel, RAW_CM_EVENT(ADDR_RESOLVED))->route->device,
				 links[i][1]);
	}
}

/* `device` is where raw_cm_call() goes, and where its QP is made. */
static void expect_heard(struct raw_cm *client, const char *device, uint16_t port)
{
	const Vb__CmEvent *event;

	setenv("VERBSD_TEST_DEVICE", device, 1);
	raw_cm_call(client, port);
	event = raw_cm_expect(&both, RAW_CM_EVENT(CONNECT_REQUEST));
	ck_assert_str_eq(event->route->device, device);
	raw_cm_destroy(&both, event->id);
	ck_assert_int_eq(raw_cm_expect(client, RAW_CM_EVENT(REJECTED))->status,
			 CM_REJECT_BY_PROGRAM);
}

TEST(a_wildcard_listener_hears_both)
{
	const int port = raw_cm_listen(&both, raw_cm_create(&both, CM_SPACE_TCP));

	ck_assert_int_gt(port, 0);
	expect_heard(&kernel, "rxe0", (uint16_t)port);
	expect_heard(&both, "soft0", (uint16_t)port);
}

TEST(a_wildcard_that_the_kernel_refuses_leaves_the_soft_port_free)
{
	const uint32_t id = raw_cm_create(&both, CM_SPACE_TCP);

	ck_assert_int_eq(raw_cm_serve(&kernel, CM_SPACE_TCP, PORT), PORT);
	ck_assert_int_eq(raw_cm_bind(&both, id, raw_cm_address("0.0.0.0", PORT)), -EADDRNOTAVAIL);
	ck_assert_int_eq(raw_cm_bind(&both, id, raw_cm_address("127.0.0.1", PORT)), PORT);
}

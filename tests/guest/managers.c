/* SPDX-License-Identifier: MIT */
/*
 * Which connection manager serves an address, for a session that sees soft0 and rxe0. The guest has
 * rxe1 too. A second daemon, with real devices alone, plays a program that uses the kernel's.
 */
#include "tests/harness/fixture.h"
#include "tests/harness/raw_cm.h"

#define ON_RXE0 "192.0.2.1"
#define ON_RXE1 "198.51.100.1"
#define PORT 7471

static struct test_daemon *other_daemon;
static struct raw_cm both, kernel;

static void set_up(void)
{
	start_daemon(blue_tenant("devices = soft0, rxe0"));
	ck_assert_int_eq(
		test_daemon_start(&(struct test_daemon_options){ .config = blue_tenant("") },
				  &other_daemon),
		0);
	both = raw_cm_open(verbsd->socket);
	kernel = raw_cm_open(other_daemon->socket);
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

/* SPDX-License-Identifier: MIT */
/* Listeners and connections outlive a supervisor, and so do the claims to their ports. */
#include "tests/harness/raw_cm.h"
#include "tests/system/supervisor/restart.h"

#define PORT 7000

static const int signals[] = { SIGUSR2, SIGKILL };

MANAGED_CASE("connections");

TEST_EACH(a_port_stays_with_its_listener, signals)
{
	struct raw_cm_connection connection;
	struct raw_cm server, stranger;
	pid_t worker;
	uint32_t id;

	start_with_workers("");
	expect_ok(apply("{'name': 'job'}"));
	server = raw_cm_open("socket");
	stranger = raw_cm_open("provisions/job/socket");
	ck_assert_int_eq(raw_cm_serve(&server, CM_SPACE_TCP, PORT), PORT);
	id = raw_cm_create(&server, CM_SPACE_TCP);
	ck_assert_int_eq(raw_cm_bind(&server, id, raw_cm_address("0.0.0.0", PORT + 1)), PORT + 1);
	raw_cm_destroy(&server, id);
	connection = raw_cm_join(&stranger, &server, PORT);

	/* The server's worker cannot speak up, so only the records protect its port. */
	worker = list_sessions(2)[0]->worker_pid;
	stop_process(worker);
	restart(signals[_i]);
	ck_assert_int_eq(raw_cm_serve(&stranger, CM_SPACE_UDP, PORT), -EADDRINUSE);
	ck_assert_int_eq(raw_cm_serve(&stranger, CM_SPACE_TCP, PORT + 1), PORT + 1);
	ck_assert_int_eq(kill(worker, SIGCONT), 0);
	ck_assert_uint_eq(find_tenant("blue")->listeners, 1);
	ck_assert_uint_eq(find_tenant("blue")->connections, 1);
	assert_use(VB_QUOTA_CM_IDS, 2);

	raw_cm_join(&stranger, &server, PORT);
	raw_cm_destroy(&stranger, connection.caller);
	ck_assert_uint_eq(raw_cm_expect(&server, RAW_CM_EVENT(DISCONNECTED))->id,
			  connection.accepted);
	raw_cm_close(&server);
	raw_cm_expect(&stranger, RAW_CM_EVENT(DISCONNECTED));
	ck_assert_int_eq(raw_cm_serve(&stranger, CM_SPACE_TCP, PORT), PORT);
	raw_cm_close(&stranger);
	expect_empty_ledger();
	ck_assert_int_eq(stored("claims"), -1);
}

TEST(a_port_that_the_next_configuration_lacks_is_given_up)
{
	_cleanup_(freep) char *config =
		format_string("%s[device soft0]\nsoft = full\n", blue_tenant("ports = 7001"));
	struct raw_cm server;

	start_with_workers("");
	server = raw_cm_open("socket");
	ck_assert_int_eq(raw_cm_serve(&server, CM_SPACE_TCP, PORT), PORT);
	write_text_file("conf", config);
	restart(SIGUSR2);
	assert_contains(raw_cm_expect(&server, RAW_CM_EVENT(DEVICE_REMOVAL))->reason, "port 7000");
	raw_cm_close(&server);
}

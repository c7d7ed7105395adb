/* SPDX-License-Identifier: MIT */
/* The ports and connections of the soft device's connection manager, over a restart. */
#include "tests/harness/raw_cm.h"
#include "tests/system/supervisor/restart.h"

#define PORT 7471

MANAGED_CASE("soft ports");

TEST_LOOP(soft_ports_and_connections_outlive_the_supervisor, 0, 2)
{
	struct raw_cm server, client, gone, late;
	struct raw_cm_connection connection;

	start_with_workers("");
	server = raw_cm_open(getenv("VERBSD_SOCKET"));
	client = raw_cm_open(getenv("VERBSD_SOCKET"));
	gone = raw_cm_open(getenv("VERBSD_SOCKET"));
	ck_assert_int_eq(raw_cm_serve(&gone, CM_SPACE_TCP, PORT + 1), PORT + 1);
	ck_assert_int_eq(raw_cm_serve(&server, CM_SPACE_TCP, PORT), PORT);
	raw_cm_close(&gone);
	connection = raw_cm_join(&client, &server, PORT);

	halt(_i ? SIGKILL : SIGUSR2);
	raw_call(&client.raw,
		 RAW_MESSAGE(DisconnectCmId, disconnect_cm_id, .id = connection.caller), -1);
	raw_cm_expect(&server, RAW_CM_EVENT(DISCONNECTED));
	go_on();
	/* What a supervisor has taken over, it must hand on too. */
	restart(SIGKILL);

	late = raw_cm_open(getenv("VERBSD_SOCKET"));
	ck_assert_int_eq(raw_cm_serve(&late, CM_SPACE_TCP, PORT), -EADDRNOTAVAIL);
	ck_assert_int_eq(raw_cm_serve(&late, CM_SPACE_TCP, PORT + 1), PORT + 1);
	raw_cm_join(&late, &server, PORT);
	raw_cm_close(&server);
	ck_assert_int_eq(raw_cm_serve(&client, CM_SPACE_TCP, PORT), PORT);
	raw_cm_close(&client);
	raw_cm_close(&late);
	expect_empty_ledger();
}

/* SPDX-License-Identifier: MIT */
/* What faults do to connections that are made by address on the soft device. */
#include <signal.h>

#include "tests/harness/raw_cm.h"
#include "tests/system/faults/harm.h"

#define PORT 7471

enum {
	CLIENT,
	SERVER,
	ENDS
};

static struct raw_cm ends[ENDS], *const client = &ends[CLIENT], *const server = &ends[SERVER];
static uint64_t sessions[ENDS];
static pid_t workers[ENDS];

static void set_up(void)
{
	rig_start(NULL);
	for (size_t i = 0; i < ENDS; i++) {
		ends[i] = raw_cm_open(verbsd->socket);
		sessions[i] = newest_session();
		workers[i] = newest_worker();
	}
	ck_assert_int_eq(raw_cm_serve(server, CM_SPACE_TCP, PORT), PORT);
}

static void tear_down(void)
{
	for (size_t i = 0; i < ENDS; i++)
		raw_cm_close(&ends[i]);
	faults_tear_down();
}

DAEMON_CASE("connections", .set_up = set_up, .tear_down = tear_down, .omit_if = interface);

static void expect_call_to_fail(Vb__CmEventType type, int status)
{
	raw_cm_call(client, PORT);
	ck_assert_int_eq(raw_cm_expect(client, type)->status, status);
	ck_assert_ptr_null(raw_cm_take(server));
}

/* In each of these, `_i` is the end that has the fault. */
TEST_LOOP(so_many_requests_are_rejected, 0, ENDS)
{
	INJECT(REJECT_CONNECTIONS, .count = 2, .session = sessions[_i]);
	expect_call_to_fail(RAW_CM_EVENT(REJECTED), CM_REJECT_BY_PROGRAM);
	expect_call_to_fail(RAW_CM_EVENT(REJECTED), CM_REJECT_BY_PROGRAM);
	raw_cm_join(client, server, PORT);
}

TEST_LOOP(a_request_times_out, 0, ENDS)
{
	INJECT(TIMEOUT_CONNECTIONS, .session = sessions[_i]);
	expect_call_to_fail(RAW_CM_EVENT(UNREACHABLE), -ETIMEDOUT);
	raw_cm_join(client, server, PORT);
}

TEST_LOOP(peers_vanish_and_return, 0, ENDS)
{
	const struct raw_cm_connection connection = raw_cm_join(client, server, PORT);

	INJECT(PEER_VANISH, .session = sessions[_i]);
	ck_assert_uint_eq(raw_cm_expect(client, RAW_CM_EVENT(DISCONNECTED))->id, connection.caller);
	ck_assert_uint_eq(raw_cm_expect(server, RAW_CM_EVENT(DISCONNECTED))->id,
			  connection.accepted);
	expect_call_to_fail(RAW_CM_EVENT(REJECTED), CM_REJECT_NO_LISTENER);

	clear_faults();
	raw_cm_join(client, server, PORT);
}

TEST_LOOP(a_removed_device_takes_its_connections, 0, ENDS)
{
	raw_cm_join(client, server, PORT);
	INJECT(VANISH, .session = sessions[_i]);
	raw_cm_expect(&ends[_i], RAW_CM_EVENT(DEVICE_REMOVAL));
	raw_cm_expect(&ends[!_i], RAW_CM_EVENT(DISCONNECTED));
	ck_assert_ptr_null(raw_cm_take(&ends[_i]));
}

TEST(a_dead_worker_disconnects_its_peers_and_frees_its_ports)
{
	raw_cm_join(client, server, PORT);
	verbsd->workers_may_die = true;
	ck_assert_int_eq(kill(workers[SERVER], SIGKILL), 0);
	raw_cm_expect(client, RAW_CM_EVENT(DISCONNECTED));

	raw_cm_close(server);
	raw_cm_call(client, PORT);
	ck_assert_int_eq(raw_cm_expect(client, RAW_CM_EVENT(REJECTED))->status,
			 CM_REJECT_NO_LISTENER);
	ck_assert_int_eq(raw_cm_serve(client, CM_SPACE_TCP, PORT), PORT);
}

TEST(a_stopped_worker_hears_its_requests_when_it_runs_again)
{
	struct raw_cm callers[100];

	ck_assert_int_eq(kill(workers[SERVER], SIGSTOP), 0);
	/* More than the supervisor can offer it meanwhile. */
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++) {
		callers[i] = raw_cm_open(verbsd->socket);
		raw_cm_call(&callers[i], PORT);
	}
	ck_assert_int_eq(kill(workers[SERVER], SIGCONT), 0);
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		raw_cm_expect(server, RAW_CM_EVENT(CONNECT_REQUEST));
	for (size_t i = 0; i < ARRAY_SIZE(callers); i++)
		raw_cm_close(&callers[i]);
}

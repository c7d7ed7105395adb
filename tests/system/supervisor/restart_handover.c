/* SPDX-License-Identifier: MIT */
/* What a restart keeps, and what ends a session all the same. */
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "proto/fabric.h"
#include "tests/system/supervisor/restart.h"

#define MAX_SESSIONS 2048

static const int endings[] = { SIGUSR2, SIGKILL };

/* All that an operator sees of the sessions, for free(). */
static char *describe_sessions(int count)
{
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	for (struct vb_session_info **each = list_sessions(count); *each; each++) {
		const struct vb_session_info *session = *each;

		fprintf(stream, "%" PRIu64 " %s %u %d %s %s %d %d %" PRIu64 " %" PRIu64,
			session->id, session->tenant, session->uid, session->pid, session->process,
			session->cgroup, session->worker_pid, session->stale, session->started_usec,
			session->traffic->sent_bytes);
		for (enum vb_quota quota = 0; vb_quota_str(quota); quota++)
			fprintf(stream, " %" PRIu64 "/%" PRIu64, vb_amount(session->used, quota),
				tenant_use(quota));
		fputc('\n', stream);
	}
	fclose(stream);
	return text;
}

static int try_cq(const struct peer *peer)
{
	struct vb_cq *cq;

	return vb_create_cq(peer->context,
			    &(struct vb_cq_attr){ .size = sizeof(struct vb_cq_attr), .entries = 1 },
			    &cq);
}

MANAGED_CASE("handover");

TEST_LOOP(sessions_charges_and_traffic_go_on, 0, 2)
{
	_cleanup_(freep) char *before = NULL;
	_cleanup_(freep) char *after = NULL;
	struct vb_object_info **objects;
	struct pair pair;

	start_with_workers("max_cqs = 5");
	pair = PAIR();
	check_traffic(pair);
	halt(endings[_i]);
	check_traffic(pair);
	go_on();
	before = describe_sessions(2);
	ck_assert_uint_gt(list_sessions(2)[0]->traffic->sent_bytes, 0);
	ck_assert_int_eq(list_sessions(2)[0]->pid, getpid());
	assert_use(VB_QUOTA_QPS, 2);
	restart(endings[_i]);
	after = describe_sessions(2);
	ck_assert_str_eq(after, before);

	expect_ok(try_cq(pair.a));
	expect_refusal(try_cq(pair.b), EDQUOT, "max_cqs = 5, uses 5");
	ck_assert_int_ge(vb_admin_list_objects(the_admin(), 1, &objects), 7);
	vb_admin_free_objects(objects);
	check_traffic(pair);

	peers_close();
	expect_empty_ledger();
	/* The records, and the tenant's clocks. */
	ck_assert_uint_eq(stored_count(), 2);
}

TEST_LOOP(a_new_session_gets_new_numbers_and_reaches_an_old_one, 0, 2)
{
	struct peer *old, *new;

	start_with_workers("");
	old = PEER();
	PEER();
	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 2), 1);
	restart(endings[_i]);
	new = PEER();
	ck_assert_uint_eq(list_sessions(2)[1]->id, 3);
	ck_assert_uint_ne(vb_qp_num(new->qp) / FABRIC_BLOCK_QPS,
			  vb_qp_num(old->qp) / FABRIC_BLOCK_QPS);
	check_traffic(pair_connect(old, new));
}

TEST_LOOP(multicast_goes_on_during_a_restart_and_after_it, 0, 2)
{
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct pair pair;

	start_with_workers("");
	pair = PAIR(.type = IBV_QPT_UD);
	expect_ok(vb_attach_mcast(pair.b->qp, &group, 0));
	pair.a->ah = group_address(pair.a, &group);
	pair.a->remote_endpoint.qp_num = htobe32(MULTICAST_QP_NUM);
	check_send(pair.a, 64);
	if (_i) {
		restart(SIGKILL);
		check_send(pair.a, 64);
	} else {
		halt(SIGUSR2);
		check_send(pair.a, 64);
		go_on();
	}
	assert_use(VB_QUOTA_MEMBERSHIPS, 1);
}

TEST(the_new_configuration_applies)
{
	struct vb_tenant *tenant;
	struct pair pair;

	start_with_workers("");
	pair = PAIR();
	halt(SIGUSR2);
	write_text_file("conf", blue_tenant("max_cqs = 1\n[device soft0]\nsoft = full"));
	go_on();
	assert_use(VB_QUOTA_CQS, 4);
	expect_refusal(try_cq(pair.a), EDQUOT, "max_cqs = 1, uses 4");
	expect_ok(vb_query_tenant(pair.a->session, &tenant));
	ck_assert_uint_eq(vb_amount(tenant->limits, VB_QUOTA_CQS), 1);
	vb_free_tenant(tenant);
	check_traffic(pair);
}

TEST(a_tenant_that_is_gone_loses_its_sessions)
{
	struct peer *peer;

	start_with_workers("");
	peer = PEER();
	write_text_file("conf", "[tenant red]\nusers = 64999\n");
	restart(SIGUSR2);
	expect_refusal(try_cq(peer), ECONNRESET, "the operator removed tenant blue");
	peers_close();
	list_tenants(1);
	ck_assert_uint_eq(stored_count(), 1);
}

TEST(a_narrower_tenant_loses_its_connections)
{
	struct pair pair;

	start_with_workers("");
	pair = PAIR();
	write_text_file("conf", blue_tenant("peers = 192.0.2.7\n[device soft0]\nsoft = full"));
	restart(SIGUSR2);
	wait_event(pair.a->context, IBV_EVENT_QP_FATAL);
	expect_state(pair.a->qp, IBV_QPS_ERR);
}

TEST_LOOP(strangers_are_still_kept_apart, 0, 2)
{
	static const char document[] = "{\"name\": \"red\"}";
	struct vb_provision_info *provision;
	struct peer *early, *late;
	struct pair connected, pair;
	struct vb_endpoint endpoint;

	start_with_workers("");
	connected = PAIR();
	pair = (struct pair){ PEER(), PEER() };
	expect_ok(vb_admin_apply_provision(the_admin(), document, strlen(document), &provision));
	setenv("VERBSD_SOCKET", provision->socket, 1);
	vb_admin_free_provision(provision);
	early = PEER();
	late = PEER();
	peer_walk(early, peer_path(early, pair.b), IBV_QPS_RTS);
	restart(_i ? SIGKILL : SIGUSR2);

	expect_ok(vb_qp_endpoint(connected.a->qp, &endpoint));
	expect_refusal(vb_connect_qp(late->qp, &endpoint), EPERM, "connected to another QP");
	check_traffic(pair_connect(pair.a, pair.b));
	expect_state(early->qp, IBV_QPS_ERR);
	check_traffic(connected);
}

TEST(a_start_that_fails_loses_nothing)
{
	struct pair pair;

	start_with_workers("");
	pair = PAIR();
	halt(SIGUSR2);
	ck_assert_int_eq(rename("conf", "good"), 0);
	write_text_file("conf", "nonsense");
	start_next();
	ck_assert_int_eq(manager_reap(), W_EXITCODE(1, 0));

	/* This one gets as far as to resume them. */
	ck_assert_int_eq(rename("good", "conf"), 0);
	ck_assert_int_eq(mkdir(".admin", 0700), 0);
	manager_start(BUILD_DIRECTORY "/daemon/verbsd", NULL, NULL, 0);
	ck_assert_int_eq(manager_reap(), W_EXITCODE(1, 0));
	expect_managed_log("sessions resumed: 2");

	go_on();
	expect_ok(try_cq(pair.a));
	check_traffic(pair);
}

TEST(old_and_new_workers_share_the_clocks)
{
	struct puppet old, new;

	start_with_puppets("max_bandwidth = 1 Mbit/s\nmax_message_rate = 10/s");
	old = puppet_attach(dial("socket"));
	old.clocks->spent_until[VB__RATE__BANDWIDTH] = 7;
	old.clocks->spent_until[VB__RATE__MESSAGE_RATE] = 8;
	write_text_file("conf", blue_tenant("max_bandwidth = 1 Mbit/s\nmax_message_rate = 20/s"));
	restart(SIGKILL);
	new = puppet_attach(dial("socket"));
	ck_assert_uint_eq(new.clocks->spent_until[VB__RATE__BANDWIDTH], 7);
	ck_assert_uint_eq(new.clocks->spent_until[VB__RATE__MESSAGE_RATE], 0);
	new.clocks->spent_until[VB__RATE__BANDWIDTH] = 9;
	ck_assert_uint_eq(old.clocks->spent_until[VB__RATE__BANDWIDTH], 9);
	puppet_leave(&old);
	puppet_leave(&new);
}

TEST(a_stop_ends_an_earlier_supervisors_sessions)
{
	struct peer *peer;
	pid_t worker;

	start_with_workers("");
	peer = PEER();
	worker = newest_worker();
	restart(SIGKILL);
	halt(SIGTERM);
	ck_assert_int_eq(waitpid(worker, NULL, WNOHANG), worker);
	expect_refusal(try_cq(peer), ECONNRESET, "verbsd is stopping");
	ck_assert_uint_eq(stored_count(), 2);
}

TEST_LOOP(workers_exit_when_the_store_is_emptied, 0, 2)
{
	struct peer *peer;
	pid_t worker;
	int status;

	start_with_workers("");
	peer = PEER();
	worker = newest_worker();
	halt(endings[_i]);
	stored_lose(NULL);
	ck_assert_int_eq(waitpid(worker, &status, 0), worker);
	ck_assert_int_eq(status, 0);
	ck_assert_int_eq(try_cq(peer), -ECONNRESET);
}

TEST(an_earlier_supervisors_worker_can_be_revoked)
{
	struct peer *peer;

	start_with_workers("");
	peer = PEER();
	restart(SIGUSR2);
	kill(newest_worker(), SIGSTOP);
	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 1), 1);
	expect_empty_ledger();
	expect_refusal(try_cq(peer), ECONNRESET, "revoked");
}

/* After the restart, and then during it. */
TEST_LOOP(the_death_of_an_earlier_supervisors_worker_is_noticed, 0, 2)
{
	struct puppet puppet;
	pid_t worker;

	start_with_puppets("");
	puppet = puppet_attach(dial("socket"));
	worker = newest_worker();
	halt(SIGKILL);
	if (!_i)
		go_on();
	kill(worker, SIGKILL);
	ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
	if (_i)
		go_on();
	puppet_expect_farewell(&puppet, "worker has ended");
	expect_empty_ledger();
	expect_managed_log("the worker ended unasked");
}

TEST(injected_faults_end_with_their_supervisor)
{
	struct pair pair;

	start_with_workers("");
	pair = PAIR();
	succeed(vb_admin_set_fault(the_admin(), &VB_FAULT(.kind = VB_FAULT_PORT_DOWN), NULL));
	restart(SIGKILL);
	wait_event(pair.a->context, IBV_EVENT_PORT_ACTIVE);
	wait_event(pair.b->context, IBV_EVENT_PORT_ACTIVE);
	check_traffic(pair);

	succeed(vb_admin_set_fault(the_admin(), &VB_FAULT(.kind = VB_FAULT_VANISH), NULL));
	wait_event(pair.a->context, IBV_EVENT_DEVICE_FATAL);
}

static const char *const essentials[] = { "L0", "W0", "T0", "C0" };

TEST_EACH(a_session_whose_descriptor_was_lost_ends_alone, essentials)
{
	struct peer *lost, *kept;
	pid_t worker;

	start_with_workers("");
	lost = PEER();
	worker = newest_worker();
	kept = PEER();
	halt(SIGKILL);
	stored_lose(essentials[_i]);
	go_on();
	ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
	ck_assert_int_eq(try_cq(lost), -ECONNRESET);
	expect_managed_log("FileDescriptorStoreMax");
	assert_use(VB_QUOTA_QPS, 1);
	expect_ok(try_cq(kept));
	ck_assert_uint_eq(stored_count(), 3 + 6);
}

/* The worker stands still, and the supervisor has lost the means to kill it. */
TEST(a_lost_session_is_not_hung_up_before_its_worker_has_gone)
{
	struct puppet puppet;
	pid_t worker;

	start_with_puppets("");
	puppet = puppet_attach(dial("socket"));
	worker = newest_worker();
	halt(SIGKILL);
	stored_lose("W0");
	ck_assert_int_eq(kill(worker, SIGSTOP), 0);
	go_on();
	ck_assert_int_eq(poll(&(struct pollfd){ puppet.connection, POLLRDHUP }, 1, 0), 0);
	ck_assert_int_eq(kill(worker, SIGKILL), 0);
	puppet_expect_farewell(&puppet, "lost this session");
}

TEST(records_in_another_format_end_the_sessions)
{
	struct peer *peer;

	start_with_workers("");
	peer = PEER();
	halt(SIGUSR2);
	ck_assert_int_eq(pwrite(stored("records"), &(uint32_t){ 2 }, 4, 0), 4);
	go_on();
	expect_managed_log("a format that this version cannot read");
	ck_assert_int_eq(try_cq(peer), -ECONNRESET);
	ck_assert_uint_eq(stored_count(), 1);
	check_traffic(PAIR());
}

/* The manager may be the last to close it, and a descriptor in there could make that wait. */
TEST(the_store_is_left_no_unread_packet)
{
	_cleanup_(closep) int copy = -1;
	struct puppet puppet;
	char byte;

	start_with_puppets("");
	puppet = puppet_attach(dial("socket"));
	copy = dup(stored("C0"));
	kill(newest_worker(), SIGSTOP);
	for (size_t size = 0; size < 6; size++)
		ck_assert_int_ge(send(puppet.connection, "x", size % 2, 0), 0);
	ck_assert_int_eq(vb_admin_revoke_session(the_admin(), 1), 1);
	for (int i = 0; i < 6; i++)
		ck_assert_int_eq(recv(copy, &byte, 1, MSG_DONTWAIT), 0);
	puppet_expect_farewell(&puppet, "revoked");
}

TEST(without_a_manager_a_restart_is_a_stop)
{
	struct peer *peer;

	unsetenv("NOTIFY_SOCKET");
	write_text_file("conf", "[device soft0]\nsoft = full\n");
	manager_start(BUILD_DIRECTORY "/daemon/verbsd", "client",
		      (const int[]){ bind_socket(SOCK_SEQPACKET, "socket") }, 1);
	peer = PEER();
	halt(SIGUSR2);
	expect_refusal(try_cq(peer), ECONNRESET, "verbsd is stopping");
}

TEST(the_most_sessions_survive_and_one_more_is_refused)
{
	const char *program = daemon_with_idle_workers();
	struct rlimit processes;

	need_descriptors(8 * MAX_SESSIONS);
	ck_assert_int_eq(getrlimit(RLIMIT_NPROC, &processes), 0);
	if (processes.rlim_cur < 2 * MAX_SESSIONS)
		tap_skip("the limit on processes is too low");
	start_program(program, blue_tenant("max_sessions = 4096\n[device soft0]\nsoft = full\n"
					   "[daemon]\nworker_timeout = never"));
	for (int i = 0; i < MAX_SESSIONS; i++)
		dial("socket");
	expect_farewell(dial("socket"), EUSERS, "2048 sessions");

	restart(SIGUSR2);
	list_sessions(MAX_SESSIONS);
	expect_farewell(dial("socket"), EUSERS, "2048 sessions");
	halt(SIGKILL);
}

/* SPDX-License-Identifier: MIT */
/* The supervisor and its workers, good and bad. The test speaks for the worker. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/memfd.h"
#include "tests/harness/linger.h"
#include "tests/harness/puppets.h"

DAEMON_CASE("link");

TEST(a_worker_is_told_the_policy)
{
	const Vb__Link__Start *start;
	struct puppet puppet;

	start_daemon_with_puppets(
		blue_tenant("max_qps = 7\n[daemon]\npoll = sleep\n[device rxe0]\nodp = off"));
	puppet = puppet_connect();
	start = ((const Vb__Link__ToWorker *)puppet.start.message)->start;
	ck_assert_uint_eq(start->session, 1);
	ck_assert_str_eq(start->policy->tenant, "blue");
	ck_assert_uint_eq(start->policy->limits[VB__RESOURCE__QPS], 7);
	ck_assert_int_eq(start->policy->poll, VB__LINK__POLL_MODE__SLEEP);
	ck_assert_uint_eq(start->policy->n_devices, 1);
	ck_assert_str_eq(start->policy->devices[0]->name, "rxe0");
	ck_assert_int_eq(start->policy->devices[0]->odp, VB__LINK__ODP_MODE__OFF);
	ck_assert(!start->policy->devices[0]->has_soft);
	puppet_leave(&puppet);
}

static size_t count_descriptors(pid_t pid)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/fd", pid);

	return count_entries(path);
}

static bool has_variable(pid_t pid, const char *prefix)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/environ", pid);
	_cleanup_(freep) char *variable = NULL;
	FILE *file = fopen(path, "re");
	bool found = false;
	size_t size;

	ck_assert_ptr_nonnull(file);
	while (!found && getdelim(&variable, &size, '\0', file) > 0)
		found = strncmp(variable, prefix, strlen(prefix)) == 0;
	fclose(file);
	return found;
}

TEST(a_worker_starts_clean)
{
	_cleanup_(closep) int stray = fcntl(STDERR_FILENO, F_DUPFD, 100);
	_cleanup_(freep) char *path = NULL;
	_cleanup_(freep) char *status = NULL;
	struct puppet puppet;
	sigset_t blocked;
	pid_t worker;

	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGHUP, SIG_IGN);
	setenv("PASSED_ON", "1", 1);
	setenv("LISTEN_FDNAMES", "client", 1);
	setenv("WATCHDOG_USEC", "60000000", 1);
	start_daemon_with_puppets(NULL);
	puppet = puppet_connect();
	worker = newest_worker();

	path = format_string("/proc/%d/status", worker);
	status = read_text_file(path);
	assert_contains(status, "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
	ck_assert_int_eq(getpgid(worker), worker);
	/* The standard three, the link, the connection and two pages. */
	ck_assert_uint_eq(count_descriptors(worker), 7);
	ck_assert(has_variable(worker, "PASSED_ON="));
	ck_assert(!has_variable(worker, "NOTIFY_SOCKET="));
	ck_assert(!has_variable(worker, "LISTEN_") && !has_variable(worker, "WATCHDOG_"));
	puppet_leave(&puppet);
}

TEST_LOOP(a_limit_is_shared_by_sessions, VB__RESOURCE__SESSIONS + 1, RESOURCE_COUNT)
{
	_cleanup_(freep) char *key = format_string("max_%s = 10", resource_name(_i));
	struct puppet first, second;

	start_daemon_with_puppets(blue_tenant(key));
	first = greeted_puppet();
	second = greeted_puppet();
	ck_assert_int_eq(puppet_charge(&first, _i, 9), 0);
	ck_assert_int_eq(puppet_charge(&second, _i, 2), EDQUOT);
	ck_assert_int_eq(puppet_charge(&second, _i, UINT64_MAX - 8), EDQUOT);
	ck_assert_int_eq(puppet_charge(&second, _i, 1), 0);
	ck_assert_uint_eq(tenant_use(_i), 10);
	expect_log(key);

	puppet_leave(&first);
	ck_assert_int_eq(puppet_charge(&second, _i, 10), 0);
	puppet_leave(&second);
	expect_empty_ledger();
}

static void send_garbage(const struct puppet *puppet)
{
	ck_assert_int_eq(send(puppet->link, "\xff\xff\xff", 3, 0), 3);
}

static void send_too_much(const struct puppet *puppet)
{
	static const char bytes[FRAME_MAX_BYTES + 1];

	ck_assert_int_eq(send(puppet->link, bytes, sizeof(bytes), 0), sizeof(bytes));
}

static void send_nothing_known(const struct puppet *puppet)
{
	puppet_send(puppet, &(Vb__Link__ToSupervisor)VB__LINK__TO_SUPERVISOR__INIT);
}

static void send_descriptor(const struct puppet *puppet)
{
	const Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;

	ck_assert_int_eq(frame_send(puppet->link, &message, &puppet->connection, 1, 0), 0);
}

static void send_version_0(const struct puppet *puppet)
{
	puppet_hello(puppet, 0);
}

static void greet_twice(const struct puppet *puppet)
{
	puppet_hello(puppet, 1);
	puppet_hello(puppet, 1);
}

static void send_aim(const struct puppet *puppet, size_t address_size)
{
	static uint8_t address[16];
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__Link__Route route = VB__LINK__ROUTE__INIT;
	Vb__Link__QpName qp = VB__LINK__QP_NAME__INIT;
	Vb__Link__Aim aim = VB__LINK__AIM__INIT;

	route.source = route.target = (ProtobufCBinaryData){ address_size, address };
	aim.qp = &qp;
	aim.device = (char *)"rxe0";
	aim.routes = (Vb__Link__Route *[]){ &route };
	aim.n_routes = 1;
	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_AIM;
	message.aim = &aim;
	puppet_hello(puppet, LINK_VERSION);
	puppet_send(puppet, &message);
}

static void aim_at_half_an_address(const struct puppet *puppet)
{
	send_aim(puppet, 8);
}

static void aim_a_qp_that_is_not_held(const struct puppet *puppet)
{
	send_aim(puppet, 16);
}

static void send_claim(const struct puppet *puppet, uint32_t port, size_t address_size)
{
	static uint8_t address[16];
	Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	Vb__Link__Claim claim = VB__LINK__CLAIM__INIT;

	claim.has_port = claim.has_address = true;
	claim.port = port;
	claim.address = (ProtobufCBinaryData){ address_size, address };
	message.body_case = VB__LINK__TO_SUPERVISOR__BODY_CLAIM;
	message.claim = &claim;
	puppet_hello(puppet, LINK_VERSION);
	puppet_send(puppet, &message);
}

static void claim_half_an_address(const struct puppet *puppet)
{
	send_claim(puppet, 7000, 8);
}

static void claim_too_high_a_port(const struct puppet *puppet)
{
	send_claim(puppet, 65536, 16);
}

static void claim_with_no_identifier(const struct puppet *puppet)
{
	send_claim(puppet, 7000, 16);
}

static void hold_no_session(const struct puppet *puppet)
{
	ck_assert_int_eq(puppet_ask(puppet, (struct amounts){}), 0);
}

static void give_the_session_back(const struct puppet *puppet)
{
	puppet_hello(puppet, 1);
	hold_no_session(puppet);
}

static void never_read(const struct puppet *puppet)
{
	puppet_hello(puppet, 1);
	while (puppet_ask(puppet, (struct amounts){ { 1, 1 } }) == 0)
		;
}

static void hang_up_and_stay(const struct puppet *puppet)
{
	shutdown(puppet->link, SHUT_WR);
}

static void crash(_unused_ const struct puppet *puppet)
{
	kill(newest_worker(), SIGTERM);
}

static void exit_with_3(const struct puppet *puppet)
{
	ck_assert_int_eq(send(puppet->connection, "\3", 1, 0), 1);
}

static const struct {
	void (*commit)(const struct puppet *puppet);
	const char *told;
} faults[] = {
	{ aim_at_half_an_address, "routes wrongly" },
	{ aim_a_qp_that_is_not_held, "more QPs than it holds" },
	{ claim_half_an_address, "a port wrongly" },
	{ claim_too_high_a_port, "a port wrongly" },
	{ claim_with_no_identifier, "more ports than it has identifiers" },
	{ send_garbage, "did not parse" },
	{ send_too_much, "larger than" },
	{ send_nothing_known, "unknown message" },
	{ send_descriptor, "sent a descriptor" },
	{ send_version_0, "version 0" },
	{ greet_twice, "hello twice" },
	{ hold_no_session, "before it said hello" },
	{ give_the_session_back, "one session" },
	{ never_read, "did not read its link" },
	{ hang_up_and_stay, "did not exit" },
	{ crash, "signal 15" },
	{ exit_with_3, "status 3" },
};

TEST_EACH(a_bad_worker_ends_its_own_session, faults)
{
	struct puppet good, bad;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	good = greeted_puppet();
	bad = puppet_connect();

	faults[_i].commit(&bad);
	puppet_expect_farewell(&bad, faults[_i].told);
	expect_log(faults[_i].told);
	ck_assert_uint_eq(tenant_use(VB_QUOTA_SESSIONS), 1);
	ck_assert_int_eq(puppet_charge(&good, VB__RESOURCE__QPS, 1), 0);
	puppet_leave(&good);
	expect_empty_ledger();
}

/* Sends the only copy of a socket that is slow to close. */
static void send_lingering_socket(int over, int *listener)
{
	const Vb__Link__ToSupervisor message = VB__LINK__TO_SUPERVISOR__INIT;
	_cleanup_(closep) int fd = linger_open(listener);

	ck_assert_int_eq(frame_send(over, &message, &fd, 1, 0), 0);
}

TEST(a_refused_clients_descriptor_holds_up_nobody)
{
	_cleanup_(closep) int listener = -1;
	int connection;

	start_daemon_with_puppets(blue_tenant("max_sessions = 0"));
	kill(verbsd->pid, SIGSTOP);
	connection = dial(getenv("VERBSD_SOCKET"));
	send_lingering_socket(connection, &listener);
	kill(verbsd->pid, SIGCONT);
	expect_farewell(connection, EDQUOT, "max_sessions");
	expect_empty_ledger();
}

/* On the connection, which the worker leaves unread, and then on the link. */
TEST_LOOP(a_sessions_descriptor_holds_up_nobody, 0, 2)
{
	_cleanup_(closep) int listener = -1;
	struct puppet puppet;
	pid_t worker;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	puppet = greeted_puppet();
	worker = newest_worker();
	kill(worker, SIGSTOP);
	kill(verbsd->pid, SIGSTOP);
	send_lingering_socket(_i ? puppet.link : puppet.connection, &listener);
	if (!_i)
		kill(worker, SIGKILL);
	kill(verbsd->pid, SIGCONT);
	puppet_expect_farewell(&puppet, _i ? "sent a descriptor" : "signal 9");
	expect_empty_ledger();
}

TEST(a_workers_lines_are_escaped_and_limited)
{
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	puppet = puppet_connect();
	puppet_log(&puppet, "%s\nverbsd: forged\033[2J\xff");
	for (int i = 0; i < 100; i++)
		puppet_log(&puppet, "again");
	puppet_leave(&puppet);

	expect_log("verbsd: session 1: %s\\x0averbsd: forged\\x1b[2J\\xff\n");
	expect_log("lines were left out of the log");
}

TEST(a_workers_last_words_are_read)
{
	_cleanup_(closep) int worker = -1;
	struct puppet puppet;

	start_daemon_with_puppets(NULL);
	puppet = puppet_connect();
	worker = (int)syscall(SYS_pidfd_open, newest_worker(), 0);
	ck_assert_int_ge(worker, 0);

	/* The supervisor wakes to find the worker gone, and its lines unread. */
	kill(verbsd->pid, SIGSTOP);
	for (int i = 0; i < 10; i++)
		puppet_log(&puppet, i < 9 ? "more" : "the end");
	shutdown(puppet.connection, SHUT_WR);
	poll(&(struct pollfd){ worker, POLLIN }, 1, -1);
	kill(verbsd->pid, SIGCONT);
	puppet_leave(&puppet);
	expect_log("session 1: the end\n");
}

TEST(stopping_ends_even_a_stuck_worker)
{
	struct puppet puppet;
	pid_t worker;

	start_daemon_with_puppets(NULL);
	verbsd->workers_may_die = true;
	puppet = puppet_connect();
	worker = newest_worker();
	kill(worker, SIGSTOP);

	stop_daemon();
	puppet_expect_farewell(&puppet, "verbsd is stopping");
	ck_assert_int_eq(kill(worker, 0), -1);
}

/* A real worker gets the Start that a puppet got, less a part of its policy. */
TEST_LOOP(a_policy_that_lacks_a_part_grants_nothing, 0, 3)
{
	char *const arguments[] = { (char *)BUILD_DIRECTORY "/daemon/verbsd-worker", NULL };
	Vb__Link__ToWorker message = VB__LINK__TO_WORKER__INIT;
	posix_spawn_file_actions_t actions;
	Vb__Link__Policy policy;
	Vb__Link__Start start;
	struct puppet puppet;
	int link[2], client[2], fds[3];
	pid_t worker;

	start_daemon_with_puppets(NULL);
	puppet = puppet_connect();
	start = *((const Vb__Link__ToWorker *)puppet.start.message)->start;
	policy = *start.policy;
	policy.view = _i == 0 ? NULL : policy.view;
	policy.reach = _i == 1 ? NULL : policy.reach;
	policy.n_rates = _i == 2 ? 0 : policy.n_rates;
	start.policy = &policy;
	message.body_case = VB__LINK__TO_WORKER__BODY_START;
	message.start = &start;

	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link), 0);
	ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, client), 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, link[1], LINK_FD);
	ck_assert_int_eq(posix_spawn(&worker, *arguments, &actions, NULL, arguments, environ), 0);
	posix_spawn_file_actions_destroy(&actions);

	ck_assert_uint_eq(start.n_descriptors, ARRAY_SIZE(fds));
	fds[0] = client[1];
	fds[1] = fds[2] = memfd_new_sealed("page", &(size_t){ LINK_PAGE_BYTES }, false);
	ck_assert_int_eq(frame_send(link[0], &message, fds, ARRAY_SIZE(fds), 0), 0);
	close(client[1]);
	expect_farewell(client[0], EIO, "grants nothing");
	ck_assert_int_eq(waitpid(worker, NULL, 0), worker);
	puppet_leave(&puppet);
}

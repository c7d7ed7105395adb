/* SPDX-License-Identifier: MIT */
/* The worker that is started before its session. */
#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "tests/harness/expect.h"
#include "tests/harness/ledger.h"
#include "tests/system/supervisor/operator.h"

/* Returns the worker of a session that has come and gone. */
static pid_t serve_one(void)
{
	struct vb_session *session;
	struct vb_context *context;
	pid_t worker;

	expect_ok(vb_connect(NULL, &session));
	expect_ok(vb_open_device(session, "soft0", &context));
	worker = newest_worker();
	vb_disconnect(session);
	return worker;
}

static pid_t start_with_spare(void)
{
	stage_start(blue_tenant("max_sessions = 1"));
	serve_one();
	return ledger_await_spare(verbsd);
}

static bool is_reaped(pid_t pid)
{
	return kill(pid, 0) < 0 && errno == ESRCH;
}

START_TEST(each_spare_serves_one_session_and_costs_no_tenant)
{
	pid_t spare = start_with_spare();

	for (int i = 0; i < 3; i++) {
		expect_empty_ledger();
		ck_assert_int_eq(serve_one(), spare);
		ck_assert(is_reaped(spare));
		spare = ledger_await_spare(verbsd);
	}
}
END_TEST

START_TEST(it_is_confined_and_has_the_newest_policy)
{
	const pid_t spare = start_with_spare();
	_cleanup_(freep) char *path = format_string("/proc/%d/status", spare);
	_cleanup_(freep) char *status = NULL;
	struct vb_session *session;
	struct vb_context *context;

	reload_with(blue_tenant("devices = elsewhere"));
	expect_ok(vb_connect(NULL, &session));
	ck_assert_int_eq(newest_worker(), spare);
	status = read_text_file(path);
	assert_contains(status, "NoNewPrivs:\t1\nSeccomp:\t2\n");
	expect_refusal(vb_open_device(session, "soft0", &context), ENODEV, "tenant blue");
	vb_disconnect(session);
}
END_TEST

START_TEST(its_death_costs_no_session)
{
	pid_t spare = start_with_spare();

	ck_assert_int_eq(kill(spare, SIGKILL), 0);
	for (struct patience patience = {}; !is_reaped(spare);)
		patience_wait(&patience, "the spare to be reaped");
	serve_one();
	spare = ledger_await_spare(verbsd);
	ck_assert_int_eq(serve_one(), spare);
}
END_TEST

/* From a puppet, which could not say hello, to the real worker. */
START_TEST(an_upgrade_reaches_the_next_session)
{
	_cleanup_(freep) char *program = stage_copy_daemon();
	_cleanup_(freep) char *worker = format_string("%s-worker", program);
	struct vb_session *session;
	struct puppet puppet;
	pid_t spare;

	setenv("VERBSD_TEST_DAEMON", program, 1);
	stage_start_with(&(const struct test_daemon_options){});
	puppet = puppet_connect();
	puppet_leave(&puppet);
	spare = ledger_await_spare(verbsd);

	ck_assert_int_eq(unlink(worker), 0);
	ck_assert_int_eq(symlink(BUILD_DIRECTORY "/daemon/verbsd-worker", worker), 0);
	expect_ok(vb_connect(NULL, &session));
	ck_assert(is_reaped(spare));
	vb_disconnect(session);
}
END_TEST

START_TEST(a_new_limit_reaches_the_next_session)
{
	static const struct rlimit lower = { 500, 500 };
	const pid_t spare = start_with_spare();
	struct vb_session *session;
	struct rlimit limit;

	ck_assert_int_eq(prlimit(verbsd->pid, RLIMIT_NOFILE, &lower, NULL), 0);
	expect_ok(vb_connect(NULL, &session));
	ck_assert_int_eq(prlimit(newest_worker(), RLIMIT_NOFILE, NULL, &limit), 0);
	ck_assert_uint_eq(limit.rlim_max, lower.rlim_max);
	ck_assert(is_reaped(spare));
	vb_disconnect(session);
}
END_TEST

START_TEST(new_cpus_reach_the_next_session)
{
	struct vb_session *session;
	cpu_set_t cpus;

	ck_assert_int_eq(sched_getaffinity(0, sizeof(cpus), &cpus), 0);
	if (CPU_COUNT(&cpus) < 2)
		tap_skip("it needs two CPUs");
	start_with_spare();

	CPU_ZERO(&cpus);
	CPU_SET((size_t)sched_getcpu(), &cpus);
	ck_assert_int_eq(sched_setaffinity(verbsd->pid, sizeof(cpus), &cpus), 0);
	expect_ok(vb_connect(NULL, &session));
	ck_assert_int_eq(sched_getaffinity(newest_worker(), sizeof(cpus), &cpus), 0);
	ck_assert_int_eq(CPU_COUNT(&cpus), 1);
	vb_disconnect(session);
}
END_TEST

static const int endings[] = { SIGTERM, SIGUSR2, SIGKILL };

START_TEST(it_ends_with_its_supervisor)
{
	const pid_t spare = start_with_spare();
	_cleanup_(closep) int process = (int)syscall(SYS_pidfd_open, spare, 0);

	ck_assert_int_ge(process, 0);
	test_daemon_halt(verbsd, endings[_i]);
	if (endings[_i] == SIGKILL)
		wait_readable(process);
	else
		ck_assert(is_reaped(spare));
	ck_assert_int_eq(test_daemon_start_again(verbsd), 0);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("supervisor");
	TCase *tests = operator_case(suite, "spare");

	tcase_add_test(tests, each_spare_serves_one_session_and_costs_no_tenant);
	tcase_add_test(tests, it_is_confined_and_has_the_newest_policy);
	tcase_add_test(tests, its_death_costs_no_session);
	tcase_add_test(tests, an_upgrade_reaches_the_next_session);
	tcase_add_test(tests, a_new_limit_reaches_the_next_session);
	tcase_add_test(tests, new_cpus_reach_the_next_session);
	tcase_add_loop_test(tests, it_ends_with_its_supervisor, 0, ARRAY_SIZE(endings));
	return tap_run(suite);
}

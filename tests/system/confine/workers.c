/* SPDX-License-Identifier: MIT */
/* Real workers are confined before they answer, and nobody is left to guess when they cannot be. */
#include <errno.h>
#include <linux/capability.h>

#include "base/cleanup.h"
#include "base/landlock.h"
#include "tests/harness/ledger.h"
#include "tests/harness/raw.h"
#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"
#include "tests/harness/traffic.h"
#include "tests/system/confine/old_kernel.h"

#define TIMEOUT_SECONDS 120
#define NO_LANDLOCK "Landlock is not available"

static struct test_daemon *verbsd;
/* The guest names one on the command line. */
static const char *real_device;

static void start_daemon(void)
{
	ck_assert_int_eq(test_daemon_start(&(struct test_daemon_options){ .soft = true }, &verbsd),
			 0);
}

static void stop_daemon(void)
{
	ck_assert_int_eq(test_daemon_stop(verbsd), 0);
}

static unsigned long long status_field(pid_t pid, const char *name)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/status", pid);
	_cleanup_(freep) char *status = read_text_file(path);

	ck_assert_ptr_nonnull(status);
	assert_contains(status, name);
	return strtoull(strstr(status, name) + strlen(name), NULL, 16);
}

/* Filters are counted, because a container gives every process one. One is the thread gate. */
static void assert_new_worker_is_confined(void)
{
	struct raw client = raw_open(verbsd->socket);
	const pid_t worker = ledger_newest_worker(verbsd);
	struct rlimit locked;

	ck_assert_int_eq(prlimit(worker, RLIMIT_MEMLOCK, NULL, &locked), 0);
	ck_assert_uint_eq(status_field(worker, "Seccomp_filters:"),
			  status_field(verbsd->pid, "Seccomp_filters:") + 2);
	ck_assert_uint_eq(status_field(worker, "NoNewPrivs:"), 1);
	ck_assert_uint_eq(
		status_field(worker, "CapPrm:"),
		status_field(verbsd->pid, "CapPrm:") &
			(locked.rlim_max == RLIM_INFINITY ? 0 : CAP_TO_MASK(CAP_IPC_LOCK)));
	raw_close(&client);
}

static int count_in_log(const char *words)
{
	_cleanup_(freep) char *log = read_text_file(verbsd->log);
	int count = 0;

	for (const char *rest = log; (rest = strstr(rest, words)); rest++)
		count++;
	return count;
}

START_TEST(a_worker_is_confined_by_its_first_reply)
{
	start_daemon();
	assert_new_worker_is_confined();
	ck_assert_int_eq(count_in_log(NO_LANDLOCK), landlock_abi() == 0);
}
END_TEST

START_TEST(a_kernel_without_landlock_is_logged_once)
{
	remove_call(SCMP_SYS(landlock_create_ruleset));
	start_daemon();
	assert_new_worker_is_confined();
	assert_new_worker_is_confined();
	ck_assert_int_eq(count_in_log(NO_LANDLOCK), 1);
}
END_TEST

static void start_without_landlock(const char *config)
{
	const struct test_daemon_options options = { .soft = true, .config = config };

	remove_call(SCMP_SYS(landlock_create_ruleset));
	ck_assert_int_eq(test_daemon_start(&options, &verbsd), 0);
	setenv("VERBSD_SOCKET", verbsd->socket, 1);
}

START_TEST(without_landlock_only_the_soft_device_serves)
{
	struct vb_context *context;
	struct pair soft;

	start_without_landlock(NULL);
	ck_assert_int_eq(count_in_log("refuses real devices"), 1);
	soft = PAIR(.device = "soft0");
	check_traffic(soft);
	ck_assert_int_eq(vb_open_device(soft.a->session, "absent0", &context), -ENODEV);
	if (real_device)
		expect_refusal(vb_open_device(soft.a->session, real_device, &context), EPERM,
			       "landlock = optional");
	peers_close();
}
END_TEST

START_TEST(the_operator_can_do_without_landlock)
{
	start_without_landlock("[daemon]\nlandlock = optional\n");
	ck_assert_int_eq(count_in_log("a worker can open whatever"), 1);
	check_traffic(PAIR(.device = real_device ?: "soft0"));
	peers_close();
}
END_TEST

static void assert_worker_refuses(const char *words)
{
	struct raw client = raw_connect(verbsd->socket);

	verbsd->workers_may_die = true;
	ck_assert_int_eq(raw_receive(&client), RAW_ENDED);
	assert_contains(client.reason, words);
	raw_close(&client);
}

START_TEST(a_worker_does_not_serve_without_seccomp)
{
	remove_call(SCMP_SYS(seccomp));
	start_daemon();
	assert_worker_refuses("cannot install its seccomp filter");
}
END_TEST

START_TEST(a_worker_does_not_serve_if_landlock_fails)
{
	remove_call(SCMP_SYS(landlock_restrict_self));
	start_daemon();
	if (landlock_abi() == 0)
		tap_skip("the kernel has no Landlock");
	assert_worker_refuses("cannot apply its Landlock rules");
}
END_TEST

int main(int argc, char **argv)
{
	Suite *suite = suite_create("confinement");
	TCase *tcase = tcase_create("workers");

	real_device = argc > 1 ? argv[1] : NULL;
	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tcase, NULL, stop_daemon);
	tcase_add_test(tcase, without_landlock_only_the_soft_device_serves);
	tcase_add_test(tcase, the_operator_can_do_without_landlock);
	suite_add_tcase(suite, tcase);
	if (real_device)
		return tap_run(suite);
	tcase_add_test(tcase, a_worker_is_confined_by_its_first_reply);
	tcase_add_test(tcase, a_kernel_without_landlock_is_logged_once);
	tcase_add_test(tcase, a_worker_does_not_serve_without_seccomp);
	tcase_add_test(tcase, a_worker_does_not_serve_if_landlock_fails);
	return tap_run(suite);
}

/* SPDX-License-Identifier: MIT */
/* Real workers are confined before they answer, and nobody is left to guess when they cannot be. */
#include <errno.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "base/landlock.h"
#include "tests/harness/ledger.h"
#include "tests/harness/raw.h"
#include "tests/harness/scratch.h"
#include "tests/harness/tap.h"
#include "tests/harness/text.h"

#define TIMEOUT_SECONDS 120
#define NO_LANDLOCK "Landlock is not available"

static struct test_daemon *verbsd;

static void start_daemon(void)
{
	ck_assert_int_eq(test_daemon_start(&(struct test_daemon_options){ .soft = true }, &verbsd),
			 0);
}

static void stop_daemon(void)
{
	ck_assert_int_eq(test_daemon_stop(verbsd), 0);
}

/* From now on the kernel seems to lack the call, to this test and to its daemon. */
static void remove_call(int call)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	ck_assert_int_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0), 0);
	if (call == SCMP_SYS(seccomp))
		ck_assert_int_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(prctl),
						  1, SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP)),
				 0);
	ck_assert_int_eq(seccomp_load(filter), 0);
	seccomp_release(filter);
}

static unsigned long long status_field(pid_t pid, const char *name)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/status", pid);
	_cleanup_(freep) char *status = read_text_file(path);

	ck_assert_ptr_nonnull(status);
	assert_contains(status, name);
	return strtoull(strstr(status, name) + strlen(name), NULL, 16);
}

/* Filters are counted, because a container gives every process one. */
static void assert_new_worker_is_confined(void)
{
	struct raw client = raw_open(verbsd->socket);
	const pid_t worker = ledger_newest_worker(verbsd);

	ck_assert_uint_eq(status_field(worker, "Seccomp_filters:"),
			  status_field(verbsd->pid, "Seccomp_filters:") + 1);
	ck_assert_uint_eq(status_field(worker, "NoNewPrivs:"), 1);
	ck_assert_uint_eq(status_field(worker, "CapPrm:"),
			  status_field(verbsd->pid, "CapPrm:") & CAP_TO_MASK(CAP_IPC_LOCK));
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

int main(void)
{
	Suite *suite = suite_create("confinement");
	TCase *tcase = tcase_create("workers");

	tcase_set_timeout(tcase, TIMEOUT_SECONDS);
	tcase_add_checked_fixture(tcase, NULL, stop_daemon);
	tcase_add_test(tcase, a_worker_is_confined_by_its_first_reply);
	tcase_add_test(tcase, a_kernel_without_landlock_is_logged_once);
	tcase_add_test(tcase, a_worker_does_not_serve_without_seccomp);
	tcase_add_test(tcase, a_worker_does_not_serve_if_landlock_fails);
	suite_add_tcase(suite, tcase);
	return tap_run(suite);
}

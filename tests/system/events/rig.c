/* SPDX-License-Identifier: MIT */
#include "tests/system/events/rig.h"

#include <glob.h>
#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "tests/harness/ledger.h"
#include "tests/harness/scratch.h"

#define TIMEOUT_SECONDS 120

static struct test_daemon *verbsd;

void rig_start(const char *program, const char *poll)
{
	_cleanup_(freep) char *config =
		format_string("[daemon]\nworker_timeout = never\npoll = %s\n", poll);
	const struct test_daemon_options options = { config, .soft = true, .program = program };

	ck_assert_int_eq(test_daemon_start(&options, &verbsd), 0);
	setenv("VERBSD_SOCKET", verbsd->socket, 1);
	setenv("VERBSD_TEST_DEVICE", "soft0", 1);
}

static void rig_stop(void)
{
	peers_close();
	ck_assert_int_eq(test_daemon_stop(TAKE_PTR(verbsd)), 0);
}

pid_t newest_worker(void)
{
	return ledger_newest_worker(verbsd);
}

void stop_worker(pid_t worker)
{
	_cleanup_(freep) char *pattern = format_string("/proc/%d/task/*/stat", worker);
	struct patience patience = {};
	glob_t threads;

	ck_assert_int_eq(kill(worker, SIGSTOP), 0);
	ck_assert_int_eq(glob(pattern, 0, NULL, &threads), 0);
	for (size_t i = 0; i < threads.gl_pathc;) {
		_cleanup_(freep) char *status = read_text_file(threads.gl_pathv[i]);

		if (strstr(status, ") T "))
			i++;
		else
			patience_wait(&patience, "the worker to stop");
	}
	globfree(&threads);
}

void continue_worker(pid_t worker)
{
	ck_assert_int_eq(kill(worker, SIGCONT), 0);
}

int main(void)
{
	Suite *suite = suite_create("events");
	TCase *tcase = tap_case("events", TIMEOUT_SECONDS, NULL, rig_stop);

	add_order_tests(tcase);
	add_refusal_tests(tcase);
	suite_add_tcase(suite, tcase);
	return tap_run(suite);
}

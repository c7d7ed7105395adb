/* SPDX-License-Identifier: MIT */
/*
 * verbsctl selftest. The host's running daemon gets one small job, like any tenant's. All else runs
 * on private daemons, because the tests change configurations and break rules on purpose.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "client/core/account.h"
#include "client/core/locate.h"
#include "client/selftest/compare.h"
#include "client/selftest/report.h"
#include "client/selftest/scrub.h"
#include "client/selftest/suite.h"
#include "client/selftest/task.h"

#define DEFAULT_SECONDS 120
#define MIN_SECONDS 10
#define MAX_SECONDS 3600
/* Of that time, for ending the processes and printing the report. */
#define RESERVE_SECONDS 8
#define START_POLL_NSEC (5 * NSEC_PER_MSEC)

#define NO_ACCESS "run it as root, or as a member of the group rdma-direct"
#define NO_IWARP "the tests connect QPs without a connection manager, which iWARP cannot do"

enum {
	FLAG_CASES,
	FLAG_SECONDS
};

/* They would change the tests, or lead a private daemon to a service manager. */
static void clear_environment(void)
{
	static const char *const prefixes[] = { "CK_",		 "JOURNAL_STREAM", "LISTEN_",
						"NOTIFY_SOCKET", "VERBSD_",	   "WATCHDOG_" };
	char **kept = environ;

	for (char **variable = environ; *variable; variable++) {
		bool is_foreign = false;

		for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
			is_foreign |= strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0;
		if (!is_foreign)
			*kept++ = *variable;
	}
	*kept = NULL;
}

static void raise_memlock(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
		setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static bool host_has_devices(void)
{
	_cleanup_(globfree) glob_t devices = {};

	return glob("/sys/class/infiniband/*", 0, NULL, &devices) == 0;
}

_printf_(2, 3) static struct survey failed_survey(int error, const char *format, ...)
{
	struct survey survey = { .error = error };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(survey.reason, sizeof(survey.reason), format, arguments);
	va_end(arguments);
	return survey;
}

/* Starts a private daemon, which lasts until tasks_end(), and surveys the device through it. */
static struct survey survey_privately(const char *socket, const char *device)
{
	const uint64_t limit = clock_now() + TASK_PATIENCE_SECONDS * NSEC_PER_SEC;
	char program[PATH_MAX], config[PATH_MAX];
	_cleanup_(freep) char *words = NULL;
	_cleanup_(closep) int fd = -1;
	const struct task *daemon;

	if (locate_daemon(program) != EXIT_SUCCESS)
		return failed_survey(-EIO, "the daemon's program is missing");
	snprintf(config, sizeof(config), "%s/verbsd.conf", tasks_directory());
	fd = open(config, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	/* With no real device to choose, the default is soft0. */
	if (fd < 0 || dprintf(fd, "[tenant selftest]\nusers = %u\n%s%s", geteuid(),
			      device || !host_has_devices() ? "[device soft0]\nsoft = full\n" : "",
			      device ? "[device bare0]\nsoft = bare\n" : "") < 0)
		return failed_survey(-EIO, "cannot write in TMPDIR: %m");

	daemon = task_start((const char *[]){ program, "--config", config, "--runtime-dir",
					      tasks_directory(), NULL },
			    (const char *[]){ NULL });
	/* The socket appears only when it accepts connections. */
	while (!daemon->has_ended && clock_now() < limit) {
		if (!tasks_have_time())
			return failed_survey(-ETIME, "there was no time for it");
		if (access(socket, F_OK) == 0)
			return survey_take(socket, device);
		tasks_wait(clock_now() + START_POLL_NSEC);
	}
	words = task_last_words(daemon);
	return failed_survey(-EIO, "a private daemon did not start: %s", words);
}

static struct survey test_service(const char *socket, const char *device)
{
	const struct survey survey = survey_take(socket, device);
	const int error = -survey.error;
	/* The host need not run a daemon, nor lend this device to the caller. */
	const bool is_no_fault = survey.was_admitted
					 ? error == ENODEV || error == EDQUOT || error == ETIME
					 : error != ETIMEDOUT && error != EIO;

	scrub_learn(survey.tenant, "<tenant>");
	if (error)
		results_add_check("service", is_no_fault ? OUTCOME_SKIPPED : OUTCOME_FAILED, "%s",
				  survey.reason);
	else if (survey.is_iwarp)
		results_add_check("service", OUTCOME_SKIPPED, NO_IWARP);
	else
		check_service(socket, &survey);
	return survey;
}

/* A soft device exists only in its daemon, so one with the same profile stands in for it. */
static const char *private_name(const struct survey *service, const char *asked)
{
	if (service->error < 0)
		return asked;
	if (service->is_soft)
		return service->has_paging ? "soft0" : "bare0";
	return service->device;
}

static bool nodes_are_closed(void)
{
	_cleanup_(globfree) glob_t nodes = {};

	glob("/dev/infiniband/uverbs*", 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		if (access(nodes.gl_pathv[i], R_OK | W_OK) < 0)
			return true;
	return false;
}

static void report_unreachable(const struct survey *own)
{
	static const char *const checks[] = { "comparison", "conformance" };

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (own->error == 0)
			results_add_check(checks[i], OUTCOME_SKIPPED, NO_IWARP);
		else if (own->error == -ETIME)
			results_add_check(checks[i], OUTCOME_SKIPPED, "%s", own->reason);
		else if (own->was_admitted && own->error != -ETIMEDOUT && nodes_are_closed())
			results_add_check(checks[i], OUTCOME_SKIPPED,
					  "/dev/infiniband is closed to you; " NO_ACCESS);
		else
			results_add_check(checks[i], OUTCOME_FAILED, "%s", own->reason);
}

static void test(const char *service_socket, const char *device, const char *cases)
{
	struct survey service, own;
	char socket[PATH_MAX];

	tell("trying the running daemon");
	service = test_service(service_socket, device);

	tell("comparing with direct use");
	snprintf(socket, sizeof(socket), "%s/socket", tasks_directory());
	own = survey_privately(socket, private_name(&service, device));
	survey_report(service.error < 0 ? &own : &service);
	if (own.error < 0 || own.is_iwarp) {
		report_unreachable(&own);
		return;
	}
	check_comparison(socket, &own);

	tell("running the conformance tests");
	if (own.first_port.state == IBV_PORT_ACTIVE)
		check_conformance(own.device, cases);
	else
		results_add_check("conformance", OUTCOME_SKIPPED,
				  "the tests use port 1, which is not active");
}

static int conduct(const struct call *call, uint64_t start, uint64_t seconds)
{
	char socket[PATH_MAX];

	snprintf(socket, sizeof(socket), "%s", locate_socket());
	scrub_learn_host();
	scrub_learn(user_name(geteuid()).text, "<user>");
	if (strchr(socket, '/'))
		scrub_learn(socket, "<socket>");
	clear_environment();
	raise_memlock();
	if (tasks_begin(start + (seconds - RESERVE_SECONDS) * NSEC_PER_SEC) != EXIT_SUCCESS)
		return EXIT_FAILURE;

	results_begin();
	test(socket, call->operands[0], call->flags[FLAG_CASES]);
	tasks_end();
	return results_print(call->json, tasks_were_interrupted(), clock_now() - start);
}

/*
 * A child conducts the test. It can clean up even if we are killed, and it has no children but the
 * test's, whereas we may have inherited some.
 */
static int run(const struct call *call)
{
	const uint64_t start = clock_now();
	uint64_t seconds = DEFAULT_SECONDS;
	int status = read_number(call, FLAG_SECONDS, MIN_SECONDS, MAX_SECONDS, &seconds);
	pid_t child;

	if (status != EXIT_SUCCESS)
		return status;
	signal(SIGCHLD, SIG_DFL);
	child = fork();
	if (child < 0)
		return fail("cannot start a process: %m");
	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGTERM);
		return conduct(call, start, seconds);
	}

	/* A terminal sends it to the child too, which still prints what it has found. */
	signal(SIGINT, SIG_IGN);
	if (waitpid(child, &status, 0) < 0)
		return fail("cannot wait for the test: %m");
	if (WIFSIGNALED(status))
		return fail("the test died: %s", strsignal(WTERMSIG(status)));
	return WEXITSTATUS(status);
}

const struct command selftest_command = {
	.name = "selftest",
	.summary = "test verbsd on a device of this host, for a bug report",
	.help = "Usage: verbsctl selftest [DEVICE] [--cases NAME,...] [--seconds N] [--json]\n"
		"\n"
		"Runs a small job through the running daemon, compares that job with direct use of\n"
		"the device, and runs verbsd's conformance tests. The last two use private daemons,\n"
		"so on a real device they need root or the group rdma-direct. The report has no\n"
		"addresses, host names or user names. The exit status is 0 if it passed, 1 if\n"
		"something failed, and 3 if it was interrupted or no conformance test could run.\n"
		"\n"
		"  --cases NAME,...  run only these cases of the conformance tests\n"
		"  --seconds N       end within this time, from 10 to 3600 (default 120)\n"
		"\n"
		"Example:\n"
		"  sudo verbsctl selftest mlx5_0 >report.txt\n",
	.flags = { [FLAG_CASES] = { "cases", .takes_value = true },
		   [FLAG_SECONDS] = { "seconds", .takes_value = true } },
	.max_operands = 1,
	.run = run,
};

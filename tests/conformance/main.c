/* SPDX-License-Identifier: MIT */
/*
 * One suite for every device:
 *
 *     [CK_RUN_CASE=threads] conformance [soft0 | bare0 | rxe0 [adaptive | busy | sleep]]
 *     conformance --cases
 */
#include <err.h>
#include <verbsd/admin.h>

#include "tests/conformance/suite.h"
#include "tests/harness/daemon.h"
#include "tests/harness/ledger.h"
#include "tests/harness/scratch.h"

#define TIMEOUT_SECONDS 120

static const struct {
	const char *name;
	void (*add_tests)(TCase *tcase);
} cases[] = {
	{ "queries", add_query_tests },	    { "memory", add_memory_tests },
	{ "states", add_state_tests },	    { "opcodes", add_opcode_tests },
	{ "requests", add_request_tests },  { "posting", add_posting_tests },
	{ "errors", add_error_tests },	    { "datagrams", add_datagram_tests },
	{ "srq", add_srq_tests },	    { "channels", add_channel_tests },
	{ "resize", add_resize_tests },	    { "events", add_event_tests },
	{ "lifetime", add_lifetime_tests }, { "quotas", add_quota_tests },
	{ "polling", add_polling_tests },   { "threads", add_thread_tests },
	{ "domains", add_domain_tests },    { "allocators", add_allocator_tests },
	{ "odp", add_odp_tests },	    { "implicit", add_implicit_tests },
	{ "staging", add_staging_tests },   { "order", add_order_tests },
};

struct target target = { .device = "soft0", .poll = "adaptive" };

static struct test_daemon *own_daemon;

static struct test_daemon *start_daemon(const struct setup *setup)
{
	static const char *const profiles[] = {
		[DEVICE_FULL] = "soft = full",
		[DEVICE_BARE] = "soft = bare",
		[DEVICE_KERNEL] = "",
	};
	/* The supervisor's checks would wake a server that had slept through a post. */
	_cleanup_(freep) char *config = format_string(
		"[daemon]\nworker_timeout = never\npoll = %s\n[device %s]\n%s\n%s\n[tenant suite]\nusers = %u\n%s\n",
		setup->poll ? setup->poll : target.poll, target.device, profiles[target.kind],
		setup->device ? setup->device : "", geteuid(), setup->tenant ? setup->tenant : "");
	const struct test_daemon_options options = { .config = config, .memlock = setup->memlock };
	struct test_daemon *daemon;

	if (test_daemon_start(&options, &daemon) < 0)
		exit(EXIT_FAILURE);
	setenv("VERBSD_SOCKET", daemon->socket, 1);
	return daemon;
}

void use_own_daemon(const struct setup *setup)
{
	own_daemon = start_daemon(setup);
}

uint64_t in_use(const char *resource)
{
	enum vb_quota quota = 0;

	while (strcmp(vb_quota_str(quota), resource) != 0)
		ck_assert_msg(vb_quota_str(++quota), "There is no quota of %s", resource);
	return ledger_read(own_daemon).of[quota];
}

static void teardown(void)
{
	struct amounts left;

	peers_close();
	if (!own_daemon)
		return;
	left = ledger_read(own_daemon);
	for (enum vb_quota quota = 0; vb_quota_str(quota); quota++)
		ck_assert_msg(left.of[quota] == 0, "The ledger keeps some %s", vb_quota_str(quota));
	ck_assert_int_eq(test_daemon_stop(TAKE_PTR(own_daemon)), 0);
}

/* A Suite for each case, so that results are printed as they come. */
static void run_case(const char *name, void (*add_tests)(TCase *tcase))
{
	Suite *suite = suite_create("conformance");
	TCase *tcase = tap_case(name, TIMEOUT_SECONDS, NULL, teardown);

	add_tests(tcase);
	suite_add_tcase(suite, tcase);
	tap_run_suite(suite);
}

static void choose_target(int argc, char **argv)
{
	if (argc > 3 || (argc > 1 && argv[1][0] == '-'))
		errx(2, "usage: conformance [soft0 | bare0 | rxe0 [adaptive | busy | sleep]]");
	if (argc > 1)
		target.device = argv[1];
	if (argc > 2)
		target.poll = argv[2];

	if (strcmp(target.device, "soft0") == 0)
		target.kind = DEVICE_FULL;
	else if (strcmp(target.device, "bare0") == 0)
		target.kind = DEVICE_BARE;
	else
		target.kind = DEVICE_KERNEL;
	setenv("VERBSD_TEST_DEVICE", target.device, 1);
}

int main(int argc, char **argv)
{
	static struct test_daemon *daemon;

	if (argc == 2 && strcmp(argv[1], "--cases") == 0) {
		for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
			puts(cases[i].name);
		return EXIT_SUCCESS;
	}

	choose_target(argc, argv);
	daemon = start_daemon(&(struct setup){});
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		run_case(cases[i].name, cases[i].add_tests);
	tap_report(test_daemon_stop(daemon) == 0, "the daemon and its workers end cleanly");
	return tap_finish();
}

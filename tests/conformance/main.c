/* SPDX-License-Identifier: MIT */
/*
 * One suite for every device:
 *
 *     [CK_RUN_CASE=threads] conformance [soft0 | bare0 | DEVICE [adaptive | busy | sleep]]
 *     conformance --cases
 *
 * VERBSD_TEST_HABITS is the key `habits` of a soft device.
 */
#include <err.h>
#include <pthread.h>

#include "tests/conformance/suite.h"

/* Valid until the next call. */
static const char *configure(const struct setup *setup)
{
	static const char *const profiles[] = {
		[DEVICE_FULL] = "soft = full",
		[DEVICE_BARE] = "soft = bare",
		[DEVICE_KERNEL] = "",
	};
	static char *config;

	free(config);
	/* The supervisor's checks would wake a poller that had slept through a post. */
	config = format_string(
		"[daemon]\nworker_timeout = never\npoll = %s\n[device %s]\n%s\nhabits = %s\n%s\n[tenant suite]\nusers = %u\ndevices = %s\n%s\n",
		setup->poll ?: target.poll, target.device, profiles[target.kind], target.habits,
		setup->device ?: "", geteuid(), target.device, setup->tenant ?: "");
	return config;
}

void use_own_daemon(const struct setup *setup)
{
	require_verbsd("a daemon of its own");
	START_DAEMON(.config = configure(setup), .memlock = setup->memlock);
}

static void vet_peer(const struct peer_options *options)
{
	if (options->type == IBV_QPT_UC && !target.has_uc)
		tap_skip("the device has no UC");
	if (options->type == IBV_QPT_UD && !target.has_ud)
		tap_skip("the device has no UD");
	if (options->srq_depth && !is_native(VB_FEATURE_SRQ))
		tap_skip("the device has no SRQs");
}

static void choose_target(int argc, char **argv)
{
	if (argc > 3 || (argc > 1 && argv[1][0] == '-'))
		errx(2, "usage: conformance [soft0 | bare0 | DEVICE [adaptive | busy | sleep]]");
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
	target.habits = getenv("VERBSD_TEST_HABITS") ?: "none";
	setenv("VERBSD_TEST_DEVICE", target.device, 1);
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--cases") == 0) {
		tap_list_cases();
		return EXIT_SUCCESS;
	}

	choose_target(argc, argv);
	peer_vet = vet_peer;
	if (!through_verbsd()) {
		target_survey();
		/* Each test is a child, and the model in it has no complaint that outlasts it. */
		pthread_atfork(NULL, NULL, drop_complaints);
		return tap_main();
	}
	return run_with_shared_daemon_after(
		&(struct test_daemon_options){ .config = configure(&(struct setup){}) },
		target_survey);
}

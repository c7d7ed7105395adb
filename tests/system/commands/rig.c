/* SPDX-License-Identifier: MIT */
#include "tests/system/commands/rig.h"

struct firmware *firmware;

void rig_start(const char *config)
{
	firmware = firmware_create();
	START_DAEMON(.config = config, .soft = true, .program = FIRMWARE_DAEMON);
	setenv("VERBSD_TEST_DEVICE", "soft0", 1);
}

void await_stalled(uint32_t count)
{
	struct patience patience = {};

	while (firmware->stalled < count)
		patience_wait(&patience, "a command to stall");
}

void release(uint32_t tickets)
{
	firmware->stalled = 0;
	firmware->tickets = tickets;
	firmware->releases++;
}

static void *run_errand(void *argument)
{
	struct errand *errand = argument;

	errand->result = errand->run(errand->argument);
	snprintf(errand->reason, sizeof(errand->reason), "%s", vb_last_error());
	errand->is_done = true;
	return NULL;
}

void errand_start(struct errand *errand, int (*run)(void *argument), void *argument)
{
	*errand = (struct errand){ run, argument };
	ck_assert_int_eq(pthread_create(&errand->thread, NULL, run_errand, errand), 0);
}

bool errand_stalls(struct errand *errand)
{
	struct patience patience = {};

	while (!errand->is_done && firmware->stalled == 0)
		patience_wait(&patience, "a call to return or to stall");
	return !errand->is_done;
}

void errand_stall(struct errand *errand, int (*run)(void *argument), void *argument)
{
	firmware->tickets = 1;
	errand_start(errand, run, argument);
	ck_assert_msg(errand_stalls(errand), "it made no command: %s", errand->reason);
}

int errand_finish(struct errand *errand)
{
	ck_assert_int_eq(pthread_join(errand->thread, NULL), 0);
	return errand->result;
}

void errand_succeed(struct errand *errand)
{
	ck_assert_msg(errand_finish(errand) == 0, "%s", errand->reason);
}

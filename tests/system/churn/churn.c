/* SPDX-License-Identifier: MIT */
/*
 * Clients connect to servers by address, and both are killed at random: churn [DEVICE].
 *
 * VERBSD_TEST_SEED chooses the programs' steps, and after how many of them which program dies. The
 * scheduler decides where in its next step that program is.
 */
#include <err.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/harness/fixture.h"
#include "tests/system/churn/program.h"

#define FEW_CONNECTIONS 300
#define ALL_CONNECTIONS 10000
/* A connection takes about six steps. */
#define MOST_STEPS_BETWEEN_KILLS 300
#define KILLS_PER_REPORT 5

static unsigned int seed;
static struct setting setting;
static pid_t programs[PROGRAMS];
/* The reading end of `setting.steps`. */
static int steps;

static void start_program(unsigned int place)
{
	const unsigned int own_seed = (unsigned int)rand_r(&seed);

	programs[place] = fork();
	ck_assert_int_ge(programs[place], 0);
	if (programs[place] == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		program_run(&setting, place, own_seed);
	}
}

static void kill_program(unsigned int place)
{
	int status;

	/* Odd from before the program can vanish until its successor starts. */
	setting.board->lives[place]++;
	ck_assert_int_eq(kill(programs[place], SIGKILL), 0);
	ck_assert_int_eq(waitpid(programs[place], &status, 0), programs[place]);
	ck_assert_msg(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL,
		      "program %u had ended by itself", place);
	setting.board->ports[place] = 0;
	setting.board->lives[place]++;
}

static enum step await_step(void)
{
	uint8_t step;

	wait_readable(steps);
	ck_assert_int_eq(read(steps, &step, 1), 1);
	ck_assert_msg(step != STEP_FAILED, "a program has failed, and said why above");
	return step;
}

static void make_setting(void)
{
	int ends[2];

	ck_assert_int_eq(pipe(ends), 0);
	steps = ends[0];
	setting.steps = ends[1];
	setting.board = mmap(NULL, sizeof(*setting.board), PROT_READ | PROT_WRITE,
			     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	ck_assert_ptr_ne(setting.board, MAP_FAILED);
}

/* The servers destroy a QP when they hear that its peer has gone. */
static void await_disconnects(void)
{
	for (struct patience patience = {}; in_use("qps") > 0 || in_use("cm_ids") > SERVERS;) {
		while (is_readable(steps))
			await_step();
		patience_wait(&patience, "the servers to hear of each client's death");
	}
}

DAEMON_CASE("churn", .timeout = 3600);

TEST(nothing_is_left_of_connections_whose_ends_are_killed)
{
	const unsigned int wanted = is_full_run() ? ALL_CONNECTIONS : FEW_CONNECTIONS;
	unsigned int connections = 0, kills = 0;

	start_daemon(NULL);
	make_setting();
	for (unsigned int place = 0; place < PROGRAMS; place++)
		start_program(place);

	while (connections < wanted) {
		const unsigned int victim = (unsigned int)rand_r(&seed) % PROGRAMS;

		for (int left = rand_r(&seed) % MOST_STEPS_BETWEEN_KILLS; left >= 0; left--)
			connections += await_step() == STEP_CONNECTED;
		kill_program(victim);
		start_program(victim);
		if (++kills % KILLS_PER_REPORT == 0)
			printf("# %u connections so far\n", connections);
	}
	printf("# %u connections and %u kills\n", connections, kills);

	for (unsigned int place = SERVERS; place < PROGRAMS; place++)
		kill_program(place);
	await_disconnects();
	for (unsigned int place = 0; place < SERVERS; place++)
		kill_program(place);
	await_empty_ledger();
}

int main(int argc, char **argv)
{
	seed = (unsigned int)strtoul(getenv("VERBSD_TEST_SEED") ?: "1", NULL, 10);
	setting.device = argc > 1 ? argv[1] : "soft0";
	setlinebuf(stdout);
	printf("# VERBSD_TEST_SEED=%u\n", seed);
	return tap_main();
}

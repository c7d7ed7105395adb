/* SPDX-License-Identifier: MIT */
/* The benchmark: a table of comparisons, each measured in interleaved pairs within one run. */
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macro.h"
#include "tests/bench/bench.h"
#include "tests/harness/scratch.h"

#define MAX_PAIRS 999
#define MAX_MILLISECONDS 60000
#define MAX_HELD_MIB 4096
#define MAX_SESSIONS 2000
#define EXIT_USAGE 2

struct side {
	const char *name;
	measurement *measure;
};

static const struct row {
	const char *name;
	const char *what;
	struct side subject, against;
	obstacle *obstacle;
} rows[] = {
	/* clang-format off */
	{ "round-trip", "ns from post to completion of an 8-byte write",
	  { "verbsd", round_trip }, { "bare rings", bare_round_trip }, unless_soft },
	{ "rate", "million 8-byte writes a second, at depth 128",
	  { "verbsd", rate_in_domain }, { "bare rings", bare_rate }, unless_soft },
	{ "query", "us for a QP query",
	  { "verbsd", qp_query }, { "echo", socket_echo } },
	{ "start", "us to connect, open, set up QPs and complete a write, on a daemon at rest",
	  { "verbsd", session_at_rest }, { "fork, exec", program_at_rest } },
	{ "start-again", "us for the same, back to back",
	  { "verbsd", session_back_to_back }, { "fork, exec", program_back_to_back } },
	{ "sessions-pss", "KiB of PSS in the daemon for each of many idle sessions",
	  { "verbsd", crowd_memory }, { "target", mebibyte } },
	{ "sessions-wake", "wake-ups of the daemon each second, with those sessions",
	  { "verbsd", crowd_wakeups }, { "target", none } },
	{ "thread-domain", "million 8-byte writes a second, at depth 128",
	  { "with", rate_in_domain }, { "without", rate_without_domain } },
	{ "staging", "million 4 KiB writes a second under an implicit MR, at depth 128",
	  { "staged", rate_staged }, { "zero-copy", rate_zero_copy } },
	{ "registration", "us to register a fresh buffer of 64 MiB",
	  { "ODP", register_odp }, { "pinned", register_pinned }, unless_native_odp },
	{ "attach", "us until a restarted program has its pinned MR, of 1 GiB unless --held says otherwise",
	  { "anew", start_anew }, { "attached", start_attached } },
	{ "syscalls", "system calls of a busy client for each operation",
	  { "write", syscalls_per_write }, { "QP query", syscalls_per_query }, unless_traceable },
	{ "idle-cpu", "us of the worker's CPU each second; a trickle is a write every 5 ms",
	  { "idle", idle_cpu }, { "trickle", trickle_cpu } },
	{ "idle-wakeups", "wake-ups of the worker each second",
	  { "idle", idle_wakeups }, { "trickle", trickle_wakeups } },
	{ "limit", "Mbit/s of 4 KiB writes under max_bandwidth, from one session",
	  { "reached", bandwidth_of_one }, { "limit", bandwidth_limit } },
	{ "limit-shared", "Mbit/s of 4 KiB writes under max_bandwidth, from two sessions together",
	  { "reached", bandwidth_of_two }, { "limit", bandwidth_limit } },
	{ "flood-write", "ns for the round trip, while another tenant floods connections and requests",
	  { "flooded", flooded_round_trip }, { "alone", round_trip }, unless_root },
	{ "flood-call", "us to allocate or free a PD, in the same flood",
	  { "flooded", flooded_control_call }, { "alone", control_call }, unless_root },
	{ "control", "the round trip against itself: how far noise alone moves a ratio",
	  { "verbsd", round_trip }, { "verbsd", round_trip } },
	/* clang-format on */
};

struct options {
	const char *device;
	const char *odp;
	unsigned int pairs;
	unsigned int milliseconds;
	unsigned int held_mib;
	unsigned int sessions;
	bool selected[ARRAY_SIZE(rows)];
};

static _Noreturn void usage(FILE *to, int status)
{
	fputs("usage: bench [OPTION...] [ROW...]\n\n"
	      "  --device NAME   the device to run on (soft0)\n"
	      "  --odp MODE      its odp setting: auto, native or off (auto)\n"
	      "  --pairs N       how many times each side is measured (13)\n"
	      "  --time MS       how long each measurement lasts (100)\n"
	      "  --sessions N    how many idle sessions are opened (1000)\n"
	      "  --held MIB      the size of the attach row's MR (1024)\n\n"
	      "The rows, all of which run by default:\n",
	      to);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		fprintf(to, "  %-15s %s\n", rows[i].name, rows[i].what);
	exit(status);
}

static unsigned int parse_count(const char *option, const char *text, unsigned int max)
{
	char *end;
	const unsigned long count = strtoul(text, &end, 10);

	if (*end || count < 1 || count > max)
		errx(EXIT_USAGE, "%s takes a number from 1 to %u, not \"%s\"", option, max, text);
	return (unsigned int)count;
}

static size_t find_row(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (strcmp(rows[i].name, name) == 0)
			return i;
	errx(EXIT_USAGE, "there is no row \"%s\"; --help lists them", name);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "odp", required_argument, NULL, 'o' },
		{ "pairs", required_argument, NULL, 'p' },
		{ "time", required_argument, NULL, 't' },
		{ "held", required_argument, NULL, 'm' },
		{ "sessions", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct options options = { "soft0",	     "auto",
				   .pairs = 13,	     .milliseconds = 100,
				   .held_mib = 1024, .sessions = 1000 };

	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) >= 0;) {
		if (option == 'd')
			options.device = optarg;
		else if (option == 'o')
			options.odp = optarg;
		else if (option == 'p')
			options.pairs = parse_count("--pairs", optarg, MAX_PAIRS);
		else if (option == 't')
			options.milliseconds = parse_count("--time", optarg, MAX_MILLISECONDS);
		else if (option == 'm')
			options.held_mib = parse_count("--held", optarg, MAX_HELD_MIB);
		else if (option == 's')
			options.sessions = parse_count("--sessions", optarg, MAX_SESSIONS);
		else if (option == 'h')
			usage(stdout, EXIT_SUCCESS);
		else
			usage(stderr, EXIT_USAGE);
	}
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		options.selected[i] = optind == argc;
	for (int i = optind; i < argc; i++)
		options.selected[find_row(argv[i])] = true;
	return options;
}

static int compare_doubles(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* Sorts the values. */
static double quartile(double *values, unsigned int count, unsigned int quarters)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return values[(count - 1) * quarters / 4];
}

static void run_row(const struct row *row, const struct bench *bench, unsigned int pairs)
{
	const char *reason = row->obstacle ? row->obstacle(bench) : NULL;
	double subject[MAX_PAIRS], against[MAX_PAIRS], ratio[MAX_PAIRS];

	if (reason) {
		printf("%-14s skipped: %s\n", row->name, reason);
		return;
	}

	/* The sides take turns to go first, so that a drift favours neither. */
	for (unsigned int i = 0; i < pairs; i++) {
		if (i % 2 == 0)
			subject[i] = row->subject.measure(bench);
		against[i] = row->against.measure(bench);
		if (i % 2 == 1)
			subject[i] = row->subject.measure(bench);
		/* Counts can both be 0. */
		ratio[i] = subject[i] == against[i] ? 1 : subject[i] / against[i];
	}

	printf("%-14s %-7s %10.5g   %-10s %10.5g   %8.3g   %.3g to %.3g\n%-14s (%s)\n", row->name,
	       row->subject.name, quartile(subject, pairs, 2), row->against.name,
	       quartile(against, pairs, 2), quartile(ratio, pairs, 2), quartile(ratio, pairs, 1),
	       quartile(ratio, pairs, 3), "", row->what);
}

static struct test_daemon *start_daemon(const struct options *options)
{
	/* An emulated CPU may take longer to pin 1 GiB than a worker is given. */
	_cleanup_(freep) char *config = format_string(
		"[daemon]\nworker_timeout = never\n[device %s]\nodp = %s\n"
		"[tenant bench]\nusers = %u\nmax_sessions = 4096\nmax_contexts = 4096\n"
		"max_threads = 4096\nmax_request_rate = 100000000/s\n",
		options->device, options->odp, geteuid());
	struct test_daemon *daemon;

	if (test_daemon_start(&(struct test_daemon_options){ .config = config, .soft = true },
			      &daemon) < 0)
		exit(EXIT_FAILURE);
	return daemon;
}

int main(int argc, char **argv)
{
	const struct options options = parse_options(argc, argv);
	struct test_daemon *daemon = start_daemon(&options);
	const struct bench bench = { daemon, options.device, options.milliseconds * NSEC_PER_MSEC,
				     options.sessions, options.held_mib * MIB };

	/* A child that fails must not print what its parent had buffered. */
	setlinebuf(stdout);
	printf("Medians of %u interleaved pairs on %s. The spread is the middle half of the ratios.\n\n",
	       options.pairs, options.device);
	printf("%-14s %-18s   %-21s   %8s   %s\n", "row", "subject", "against", "ratio", "spread");
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		if (options.selected[i])
			run_row(&rows[i], &bench, options.pairs);
	return test_daemon_stop(daemon) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

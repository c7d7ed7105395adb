/* SPDX-License-Identifier: MIT */
/* The benchmark's command line. doc/performance.md has the method. */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/daemons.h"
#include "tests/bench/report.h"

#define USUAL_PAIRS 13
#define USUAL_MILLISECONDS 100
#define MAX_PAIRS 999
#define MAX_MILLISECONDS 60000
#define MAX_SIZE (8 << 20)
#define EXIT_USAGE 2

struct options {
	struct bench bench;
	unsigned int pairs; /* This and the bench's size are 0 to leave them to each row. */
	const char *records;
};

static _Noreturn void usage(FILE *to, int status)
{
	fputs("usage: bench [OPTION...] [ROW...]\n\n"
	      "  --device NAME   the device to run on (" BENCH_SOFT_DEVICE ")\n"
	      "  --odp MODE      its odp setting: auto, native or off (auto)\n"
	      "  --pairs N       how many times each side is measured (13, or fewer in slow rows)\n"
	      "  --time MS       how long a short measurement lasts (100)\n"
	      "  --size N        another number for the one in brackets below\n"
	      "  --record DIR    also append the results to files there, for tests/bench/publish.sh\n"
	      "  --rehearse      run each direct side through verbsd too, as a test of its row\n"
	      "\nThe rows, all of which run by default. ROW may have wildcards.\n",
	      to);
	for (const struct row *row = rows; row->name; row++) {
		fprintf(to, "  %-17s %s", row->name, row->what);
		if (row->size.of)
			fprintf(to, " (%u %s)", row->size.value, row->size.of);
		fputc('\n', to);
	}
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

static void check_pattern(const char *pattern)
{
	for (const struct row *row = rows; row->name; row++)
		if (fnmatch(pattern, row->name, 0) == 0)
			return;
	errx(EXIT_USAGE, "there is no row \"%s\"; --help lists them", pattern);
}

static struct options parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "odp", required_argument, NULL, 'o' },
		{ "pairs", required_argument, NULL, 'p' },
		{ "time", required_argument, NULL, 't' },
		{ "size", required_argument, NULL, 's' },
		{ "record", required_argument, NULL, 'r' },
		{ "rehearse", no_argument, NULL, 'R' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct options options = { { .device = BENCH_SOFT_DEVICE,
				     .odp = "auto",
				     .duration = USUAL_MILLISECONDS * NSEC_PER_MSEC } };
	struct bench *bench = &options.bench;

	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) >= 0;) {
		if (option == 'd')
			bench->device = optarg;
		else if (option == 'o')
			bench->odp = optarg;
		else if (option == 'p')
			options.pairs = parse_count("--pairs", optarg, MAX_PAIRS);
		else if (option == 't')
			bench->duration =
				parse_count("--time", optarg, MAX_MILLISECONDS) * NSEC_PER_MSEC;
		else if (option == 's')
			bench->size = parse_count("--size", optarg, MAX_SIZE);
		else if (option == 'r')
			options.records = optarg;
		else if (option == 'R')
			bench->rehearsal = true;
		else if (option == 'h')
			usage(stdout, EXIT_SUCCESS);
		else
			usage(stderr, EXIT_USAGE);
	}
	if (bench->rehearsal && options.records)
		errx(EXIT_USAGE, "a rehearsal's ratios mean nothing, so leave out --record");
	for (int i = optind; i < argc; i++)
		check_pattern(argv[i]);
	return options;
}

static void run_row(const struct row *row, const struct options *options)
{
	_cleanup_(comparison_clear) struct comparison comparison = {};
	struct bench bench = options->bench;
	const char *reason;

	bench.size = bench.size ?: row->size.value;
	reason = row->obstacle ? row->obstacle(&bench) : NULL;
	if (reason) {
		printf("%s: skipped: %s\n", row->name, reason);
		return;
	}

	comparison = compare(row, &bench, options->pairs ?: row->pairs ?: USUAL_PAIRS);
	report_print(&comparison);
	if (options->records)
		report_record(&comparison, options->records);
}

static void run_rows(const char *pattern, const struct options *options)
{
	for (const struct row *row = rows; row->name; row++)
		if (fnmatch(pattern, row->name, 0) == 0)
			run_row(row, options);
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct test_daemon *daemon = daemon_start(&options.bench, "");

	options.bench.daemon = daemon;
	/* A child that fails must not print what its parent had buffered. */
	setlinebuf(stdout);
	report_print_heading();
	if (optind == argc)
		run_rows("*", &options);
	for (int i = optind; i < argc; i++)
		run_rows(argv[i], &options);
	daemon_stop(daemon);
	return EXIT_SUCCESS;
}

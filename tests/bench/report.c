/* SPDX-License-Identifier: MIT */
/* Lays out results for a terminal, and for the manual. */
#include "tests/bench/report.h"

#include <err.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "tests/harness/scratch.h"

#define TERMINAL_LINE "  %-12s %12s %12s %12s %9s  %7s  %-16s %s\n"
#define MARKDOWN_LINE "| %s | %s | %s | %s | %s | %s | %s | %s | %s |\n"
#define CELLS(line)                                                                         \
	(line).side, (line).figure.text, (line).p50.text, (line).p99.text, (line).cpu.text, \
		(line).ratio.text, (line).spread.text, (line).verdict.text

/* The subject, what it is against, and the control. */
#define MAX_LINES 3

struct cell {
	char text[160];
};

struct line {
	const char *side;
	struct cell figure, p50, p99, cpu, ratio, spread, verdict;
};

static const struct scale {
	double step;
	const char *names[5];
	bool higher_is_faster;
} scales[] = {
	[UNIT_NANOSECONDS] = { 1000, { " ns", " us", " ms", " s" } },
	[UNIT_PER_SECOND] = { 1000, { "/s", " k/s", " M/s" }, true },
	[UNIT_BITS_PER_SECOND] = { 1000, { " bit/s", " kbit/s", " Mbit/s", " Gbit/s" }, true },
	[UNIT_BYTES] = { 1024, { " B", " KiB", " MiB" } },
	[UNIT_COUNT] = { 1000, { "" } },
};

static _printf_(1, 2) struct cell cell(const char *format, ...)
{
	struct cell result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

/* Three digits, and no exponent for a large number. */
static struct cell number(double value)
{
	return value >= 100 ? cell("%.0f", value) : cell("%.3g", value);
}

static struct cell quantity(double value, enum unit unit)
{
	const struct scale *scale = &scales[unit];
	size_t i = 0;

	for (; value >= scale->step && scale->names[i + 1]; i++)
		value /= scale->step;
	return cell("%s%s", number(value).text, scale->names[i]);
}

static struct line describe_side(const char *side, struct tally *tally, enum unit unit)
{
	struct line line = { side, quantity(series_quantile(&tally->figures, 0.5), unit) };

	if (tally->samples.count) {
		const double slow_end = scales[unit].higher_is_faster ? 0.01 : 0.99;

		line.p50 = quantity(series_quantile(&tally->samples, 0.5), unit);
		line.p99 = quantity(series_quantile(&tally->samples, slow_end), unit);
	}
	if (tally->operations > 0)
		line.cpu = quantity(tally->cpu / tally->operations, UNIT_NANOSECONDS);
	return line;
}

static void describe_ratios(struct line *line, struct series *ratios)
{
	line->ratio = number(series_quantile(ratios, 0.5));
	line->spread = cell("%s to %s", number(series_quantile(ratios, 0.25)).text,
			    number(series_quantile(ratios, 0.75)).text);
}

static struct cell describe_target(struct comparison *comparison)
{
	const struct row *row = comparison->row;

	return cell(
		"%s %s: %s", row->target.kind == AT_MOST ? "at most" : "at least",
		quantity(row->target.bound, row->method == METHOD_SURVEY ? row->unit : UNIT_COUNT)
			.text,
		comparison_meets_target(comparison) ? "met" : "MISSED");
}

/* Returns how many lines it made. */
static size_t describe(struct comparison *comparison, struct line lines[static MAX_LINES])
{
	const struct row *row = comparison->row;

	lines[0] = describe_side(row->subject.name, &comparison->subject, row->unit);
	lines[1] = describe_side(row->against.name, &comparison->against, row->unit);
	if (row->method != METHOD_SURVEY)
		describe_ratios(&lines[0], &comparison->ratios);
	if (row->target.kind != NO_TARGET)
		lines[0].verdict = describe_target(comparison);
	if (row->method != METHOD_CONTROLLED)
		return 2;

	lines[2] = describe_side("control", &comparison->control, row->unit);
	describe_ratios(&lines[2], &comparison->control_ratios);
	lines[2].verdict = cell("%s", comparison_is_steady(comparison) ? "steady" : "NOT STEADY");
	return 3;
}

static struct cell describe_row(const struct comparison *comparison)
{
	const struct row *row = comparison->row;

	return row->size.of ? cell("%s, %u %s", row->what, comparison->size, row->size.of)
			    : cell("%s", row->what);
}

static struct cell describe_method(const struct comparison *comparison)
{
	const struct row *row = comparison->row;
	const size_t count = comparison->ratios.count;
	const struct cell pairs = cell(", %zu pair%s", count, count == 1 ? "" : "s");
	const struct cell samples = cell(", samples by %s", row->sample ?: "");

	return cell("%s%s%s", comparison->device, row->method == METHOD_SURVEY ? "" : pairs.text,
		    row->sample ? samples.text : "");
}

void report_print_heading(void)
{
	puts("Figures and ratios are medians, and the spread is the middle half of the ratios. p99 is\n"
	     "the slow end of the samples. CPU is for one operation, in all processes together.\n");
	printf(TERMINAL_LINE, "", "figure", "p50", "p99", "CPU", "ratio", "spread", "target");
}

void report_print(struct comparison *comparison)
{
	struct line lines[MAX_LINES];
	const size_t count = describe(comparison, lines);

	printf("%s: %s (%s)\n", comparison->row->name, describe_row(comparison).text,
	       describe_method(comparison).text);
	for (size_t i = 0; i < count; i++)
		printf(TERMINAL_LINE, CELLS(lines[i]));
}

static _printf_(3, 4) void append(const char *directory, const char *name, const char *format, ...)
{
	_cleanup_(freep) char *path = format_string("%s/%s", directory, name);
	FILE *file = fopen(path, "ae");
	va_list arguments;

	va_start(arguments, format);
	if (!file || vfprintf(file, format, arguments) < 0 || fclose(file) != 0)
		err(EXIT_FAILURE, "cannot write to %s", path);
	va_end(arguments);
}

/* The size, both sides in bits a second, and the quartiles of the ratios. */
static void record_point(struct comparison *comparison, const char *directory)
{
	const double bits =
		comparison->row->unit == UNIT_PER_SECOND ? (double)comparison->size * CHAR_BIT : 1;
	struct series *ratios = &comparison->ratios;

	append(directory, "sizes.tsv", "%u\t%g\t%g\t%g\t%g\t%g\t%s\n", comparison->size,
	       series_quantile(&comparison->subject.figures, 0.5) * bits,
	       series_quantile(&comparison->against.figures, 0.5) * bits,
	       series_quantile(ratios, 0.5), series_quantile(ratios, 0.25),
	       series_quantile(ratios, 0.75), comparison->device);
}

void report_record(struct comparison *comparison, const char *directory)
{
	const struct row *row = comparison->row;
	const bool has_target = row->target.kind != NO_TARGET;
	const struct cell labels[MAX_LINES] = {
		cell("**`%s`**: %s", row->name, describe_row(comparison).text),
		describe_method(comparison),
	};
	struct line lines[MAX_LINES];
	const size_t count = describe(comparison, lines);

	if (row->plotted)
		record_point(comparison, directory);
	if (row->plotted && !has_target)
		return;
	for (size_t i = 0; i < count; i++)
		append(directory, has_target ? "targets.md" : "others.md", MARKDOWN_LINE,
		       labels[i].text, CELLS(lines[i]));
}

/* SPDX-License-Identifier: MIT */
/* Interleaves the measurements, and decides when there are enough. */
#include "tests/bench/compare.h"

#define CONTROL_TOLERANCE 0.03
/* A control that stays far from 1 makes a row take this many times its pairs, and no more. */
#define CONTROL_PATIENCE 3

static double measure(const struct side *side, const struct bench *bench, struct tally *tally)
{
	struct bench own = *bench;
	double figure;

	own.tally = tally;
	figure = side->measure(&own);
	series_add(&tally->figures, figure);
	return figure;
}

/* Counts can both be 0. */
static double ratio(double a, double b)
{
	return a == b ? 1 : a / b;
}

/*
 * The subject and the control each run right beside the second side. They take turns to go first,
 * so that a drift favours neither.
 */
static void add_pair(struct comparison *comparison, const struct bench *bench)
{
	const struct row *row = comparison->row;
	const bool controlled = row->method == METHOD_CONTROLLED;
	const bool subject_first = comparison->ratios.count % 2 == 0;
	double subject = 0, against, control = 0;

	if (subject_first)
		subject = measure(&row->subject, bench, &comparison->subject);
	else if (controlled)
		control = measure(&row->against, bench, &comparison->control);
	against = measure(&row->against, bench, &comparison->against);
	if (!subject_first)
		subject = measure(&row->subject, bench, &comparison->subject);
	else if (controlled)
		control = measure(&row->against, bench, &comparison->control);

	series_add(&comparison->ratios, ratio(subject, against));
	if (controlled)
		series_add(&comparison->control_ratios, ratio(control, against));
}

struct comparison compare(const struct row *row, const struct bench *bench, unsigned int pairs)
{
	struct comparison comparison = { row, bench->device, bench->size };

	if (row->method == METHOD_SURVEY) {
		measure(&row->subject, bench, &comparison.subject);
		measure(&row->against, bench, &comparison.against);
		return comparison;
	}

	while (comparison.ratios.count < pairs)
		add_pair(&comparison, bench);
	while (row->method == METHOD_CONTROLLED && !comparison_is_steady(&comparison) &&
	       comparison.ratios.count < (size_t)CONTROL_PATIENCE * pairs)
		add_pair(&comparison, bench);
	return comparison;
}

void comparison_clear(struct comparison *comparison)
{
	tally_clear(&comparison->subject);
	tally_clear(&comparison->against);
	tally_clear(&comparison->control);
	series_clear(&comparison->ratios);
	series_clear(&comparison->control_ratios);
}

bool comparison_is_steady(struct comparison *comparison)
{
	const double median = series_quantile(&comparison->control_ratios, 0.5);

	return median >= 1 - CONTROL_TOLERANCE && median <= 1 + CONTROL_TOLERANCE;
}

bool comparison_meets_target(struct comparison *comparison)
{
	const struct row *row = comparison->row;
	const double median = series_quantile(
		row->method == METHOD_SURVEY ? &comparison->subject.figures : &comparison->ratios,
		0.5);

	return row->target.kind == AT_MOST ? median <= row->target.bound
					   : median >= row->target.bound;
}

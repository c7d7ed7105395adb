/* SPDX-License-Identifier: MIT */
/* Keeps figures, and finds their quantiles. */
#include "tests/bench/tally.h"

#include <err.h>
#include <stdlib.h>

void series_add(struct series *series, double value)
{
	if (series->count == series->room) {
		series->room = 2 * series->room + 16;
		series->values = reallocarray(series->values, series->room, sizeof(value));
		if (!series->values)
			err(EXIT_FAILURE, "cannot keep %zu figures", series->room);
	}
	series->values[series->count++] = value;
}

static int compare_doubles(const void *left, const void *right)
{
	const double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double series_quantile(struct series *series, double fraction)
{
	const double place = fraction * (double)(series->count - 1);
	const size_t below = (size_t)place;
	const double past = place - (double)below;
	double *values = series->values;

	qsort(values, series->count, sizeof(*values), compare_doubles);
	return past > 0 ? (1 - past) * values[below] + past * values[below + 1] : values[below];
}

void series_clear(struct series *series)
{
	free(series->values);
	*series = (struct series){};
}

void tally_charge(struct tally *tally, double cpu, double operations)
{
	tally->cpu += cpu;
	tally->operations += operations;
}

void tally_clear(struct tally *tally)
{
	series_clear(&tally->figures);
	series_clear(&tally->samples);
}

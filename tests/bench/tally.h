/* SPDX-License-Identifier: MIT */
/* What one side of a row gathers, over all of its measurements. */
#pragma once

#include <stddef.h>

struct series {
	double *values;
	size_t count, room;
};

struct tally {
	struct series figures; /* One from each measurement. */
	struct series samples; /* In the figures' unit, and as fine as the row can take them. */
	double cpu; /* The nanoseconds that `operations` took, in all processes together. */
	double operations;
};

void series_add(struct series *series, double value);
/* The value below which this fraction lies. The series is not empty, and gets sorted. */
double series_quantile(struct series *series, double fraction);
void series_clear(struct series *series);

void tally_charge(struct tally *tally, double cpu, double operations);
void tally_clear(struct tally *tally);

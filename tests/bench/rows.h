/* SPDX-License-Identifier: MIT */
/* What the benchmark compares. */
#pragma once

#include "tests/bench/bench.h"

enum unit {
	UNIT_NANOSECONDS,
	UNIT_PER_SECOND,
	UNIT_BITS_PER_SECOND,
	UNIT_BYTES,
	UNIT_COUNT,
};

enum method {
	METHOD_PAIRS,
	/* The second side is also measured against itself, until that ratio is close to 1. */
	METHOD_CONTROLLED,
	/* The sides are two parts of one survey. The target is for the first, and not a ratio. */
	METHOD_SURVEY,
};

struct target {
	enum {
		NO_TARGET,
		AT_MOST,
		AT_LEAST,
	} kind;
	double bound;
};

struct side {
	const char *name;
	measurement *measure;
};

struct row {
	const char *name;
	const char *what;
	enum unit unit;
	const char *sample; /* What one sample is of, if there are any. */
	struct side subject, against;
	struct target target;
	obstacle *obstacle;
	enum method method;
	unsigned int pairs; /* If it is too slow for the usual number. */
	struct {
		unsigned int value;
		const char *of;
	} size;
	bool plotted; /* It is a point of the plot by message size. */
};

/* Ends with one that has no name. */
extern const struct row rows[];

/* SPDX-License-Identifier: MIT */
/* Measures the sides of a row in turn. */
#pragma once

#include "tests/bench/rows.h"

struct comparison {
	const struct row *row;
	const char *device;
	unsigned int size;
	struct tally subject, against;
	struct series ratios; /* One for each pair. A survey has none. */
	/* The second side once more, and its ratios to the second side. */
	struct tally control;
	struct series control_ratios;
};

struct comparison compare(const struct row *row, const struct bench *bench, unsigned int pairs);
void comparison_clear(struct comparison *comparison);

/* Whether the control's median ratio is close to 1. */
bool comparison_is_steady(struct comparison *comparison);
bool comparison_meets_target(struct comparison *comparison);

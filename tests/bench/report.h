/* SPDX-License-Identifier: MIT */
/* Shows a row's results. */
#pragma once

#include "tests/bench/compare.h"

void report_print_heading(void);
void report_print(struct comparison *comparison);

/*
 * Appends to the files in a directory from which tests/bench/publish.sh makes the manual's tables
 * and plot: targets.md or others.md, and sizes.tsv.
 */
void report_record(struct comparison *comparison, const char *directory);

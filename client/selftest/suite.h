/* SPDX-License-Identifier: MIT */
/* Runs the conformance tests, each case in a process of its own, and reads their TAP. */
#pragma once

/* Adds the results to the report. `cases` is NULL for all, or names with commas between. */
void check_conformance(const char *device, const char *cases);

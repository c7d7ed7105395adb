/* SPDX-License-Identifier: MIT */
/* The checks that run the job of plain libibverbs. Each adds its result to the report. */
#pragma once

#include "client/selftest/survey.h"

/* Through the daemon at `socket`, as any tenant's program would run. */
void check_service(const char *socket, const struct survey *survey);
/* Through the private daemon at `socket`, and directly. */
void check_comparison(const char *socket, const struct survey *survey);

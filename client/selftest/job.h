/* SPDX-License-Identifier: MIT */
/* What the selftest's job tells verbsctl. */
#pragma once

/* The kinds of line in its results. */
#define JOB_LIBRARY "library" /* The name of a library's file. */
#define JOB_ANSWER "answer" /* A number that must not depend on verbsd. */
#define JOB_SPEED "speed" /* Nanoseconds for each work request. */

/* A tenant's policy or quota does not allow the job. */
#define JOB_EXIT_FORBIDDEN 77

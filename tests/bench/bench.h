/* SPDX-License-Identifier: MIT */
/* What the benchmark's table and its measurements share. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tests/harness/daemon.h"

#define BENCH_DEPTH 128

struct bench {
	const struct test_daemon *daemon;
	const char *device;
	uint64_t duration; /* Of one measurement, in nanoseconds. */
	unsigned int sessions; /* How many the idle rows open. */
	uint64_t held_bytes; /* What the attach row registers. */
};

/* Sets up, warms up, takes one figure, and leaves nothing running. A failure ends the program. */
typedef double measurement(const struct bench *bench);

/* Returns why a row cannot be measured here, or NULL. */
typedef const char *obstacle(const struct bench *bench);

/* bare.c: nanoseconds, and millions of messages a second. */
measurement bare_round_trip, bare_rate;

/* rate.c: the same units. */
measurement round_trip, rate_in_domain, rate_without_domain, rate_staged, rate_zero_copy;
obstacle unless_soft;

/* query.c and start.c: microseconds. */
measurement qp_query, socket_echo;
measurement session_at_rest, program_at_rest, session_back_to_back, program_back_to_back;

/* syscalls.c: system calls for each operation. */
measurement syscalls_per_write, syscalls_per_query;
obstacle unless_traceable;

/* idle.c: microseconds of CPU, and wake-ups, each second. */
measurement idle_cpu, trickle_cpu, idle_wakeups, trickle_wakeups;
/* KiB for each of many sessions, and their wake-ups each second. */
measurement crowd_memory, crowd_wakeups, mebibyte, none;

/* registration.c: microseconds. */
measurement register_odp, register_pinned;
obstacle unless_native_odp;
measurement start_anew, start_attached;

/* tenants.c: megabits a second; nanoseconds; and microseconds for a control call. */
measurement bandwidth_limit, bandwidth_of_one, bandwidth_of_two;
measurement flooded_round_trip;
measurement control_call, flooded_control_call;
obstacle unless_root;

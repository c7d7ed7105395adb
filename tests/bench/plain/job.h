/* SPDX-License-Identifier: MIT */
/* What a job of this program is given. */
#pragma once

#include <err.h>
#include <infiniband/verbs.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macro.h"

#define PAGE ((size_t)getpagesize())

/* For a call that gives a pointer, and for one that gives 0. A failure ends the program. */
#define MADE(call) check_made(call, #call)
#define DONE(call) ((call) == 0 ? (void)0 : errx(EXIT_FAILURE, "%s has failed", #call))

static inline void *check_made(void *result, const char *call)
{
	if (!result)
		err(EXIT_FAILURE, "%s", call);
	return result;
}

struct work {
	struct ibv_pd *pd;
	unsigned int size;
	uint64_t duration; /* Of a job that repeats an operation. */
};

/* Sets up, calls job_begin(), does the work, and returns a time in nanoseconds. */
typedef double job(const struct work *work);

/* The benchmark counts CPU time from here. It returns the time. */
uint64_t job_begin(void);

/* Private, and already in memory. */
uint8_t *map_touched(size_t length);
struct ibv_mr *reg(const struct work *work, void *memory, size_t length);
pthread_t start_thread(void *(*function)(void *), void *argument);

/* registering.c */
job register_again, register_pages, threads_register_again, threads_register_fresh;
/* neighbours.c */
job time_reg, time_dereg, stall_in_reg, stall_in_dereg;
job fork_registered, fork_unregistered, spawn_registered, spawn_unregistered;
/* queues.c */
job query_qp, make_cqs, make_cqs_and_qps;
/* connecting.c. These return how many connections are made in a second. */
job connect_many, connect_and_hang_up;

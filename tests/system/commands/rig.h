/* SPDX-License-Identifier: MIT */
/* A daemon whose device stalls when a test says so, and a second thread to wait for it. */
#pragma once

#include <pthread.h>

#include "tests/harness/fixture.h"
#include "tests/harness/traffic.h"
#include "tests/system/commands/firmware.h"

#define COMMAND_CASE(name, ...) DAEMON_CASE(name, .timeout = 300, __VA_ARGS__)

extern struct firmware *firmware;

/* `config` may be NULL. */
void rig_start(const char *config);

/* Returns when so many commands stand still. */
void await_stalled(uint32_t count);
/* Lets them go on. The next `tickets` waits stall in their turn. */
void release(uint32_t tickets);

/* A call in a thread of its own, which makes no assertions. */
struct errand {
	int (*run)(void *argument);
	void *argument;
	pthread_t thread;
	atomic_bool is_done;
	int result;
	char reason[512];
};

void errand_start(struct errand *errand, int (*run)(void *argument), void *argument);
/* The same, and returns when its first command has stalled, before it takes effect. */
void errand_stall(struct errand *errand, int (*run)(void *argument), void *argument);
/* Waits until it is done or has stalled. Returns whether it has stalled. */
bool errand_stalls(struct errand *errand);
/* Waits for its result. The second requires 0. */
int errand_finish(struct errand *errand);
void errand_succeed(struct errand *errand);

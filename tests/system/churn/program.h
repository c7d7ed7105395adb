/* SPDX-License-Identifier: MIT */
/* The servers and clients that the test kills. Each is a process with a session of its own. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* Each program has a place. Those of the servers come first. */
#define SERVERS 2
#define PROGRAMS (SERVERS + 3)

enum step {
	STEP_OTHER,
	/* A client has a connection, and the right server has answered. */
	STEP_CONNECTED,
	STEP_FAILED,
};

/* Shared by all. A connection may fail only if the life of its other end has changed. */
struct board {
	_Atomic uint32_t lives[PROGRAMS];
	/* Of each server, or 0 while it does not listen. */
	_Atomic uint16_t ports[PROGRAMS];
};

struct setting {
	const char *device;
	struct board *board;
	/* A pipe, which gets an enum step in one byte for each thing that a program has done. */
	int steps;
};

_Noreturn void program_run(const struct setting *setting, unsigned int place, unsigned int seed);

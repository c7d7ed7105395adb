/* SPDX-License-Identifier: MIT */
/*
 * A noisy tenant of a private daemon: processes of another user that connect and ask as fast as
 * they can. Each gives up after 2 minutes, or 10 million tries. It needs root, and not Check.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tests/harness/daemon.h"

#define FLOOD_UID 64242
/* The start of its section in the daemon's configuration. */
#define FLOOD_TENANT "[tenant noisy]\nusers = 64242\n"

struct flood;

struct flood_counts {
	uint64_t connections, requests;
};

/* Takes two sessions for its requests, and returns when they and the connections are under way. */
struct flood *flood_start(const struct test_daemon *daemon);

struct flood_counts flood_count(const struct flood *flood);

/* Ends and frees it. Returns whether all of it was still going. */
bool flood_stop(struct flood *flood);

/* SPDX-License-Identifier: MIT */
/* A valid request of each kind, for a test to spoil in one way. */
#pragma once

#include "base/cleanup.h"
#include "tests/system/offender.h"

/* These have no samples: tests/system/held spoils them. */
#define FIRST_HELD_REQUEST VB__REQUEST__BODY_NAME_OBJECT
#define HELD_REQUESTS (VB__REQUEST__BODY_FINISH_ATTACH - FIRST_HELD_REQUEST + 1)

/* Every other kind but Hello. A sample's name is that of its field in Request. */
#define SAMPLE_COUNT ((int)REQUEST_KINDS - 1 - HELD_REQUESTS)
const char *sample_name(int index);

/* It is valid only for an identifier in the right state. bad_cm.c shows that it then is. */
bool sample_needs_cm_state(const char *name);

struct sample {
	void *body;
	int fd; /* Or -1. */
};

/* It refers to the scene's `objects`. */
struct sample sample_make(const char *name);
void sample_clear(struct sample *sample);

/* Sets a number, cut to its width. The path "steps.attr.port_num" reaches every step. */
void sample_set(struct sample *sample, const char *path, uint64_t value);

struct paths {
	char of[64][64];
	size_t count;
};

/* The paths of all the numbers in a sample. */
struct paths sample_paths(const char *name);

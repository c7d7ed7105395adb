/* SPDX-License-Identifier: MIT */
/*
 * Small records of one kind, for the next supervisor, in one memfd in the store. Each is written
 * whole, and before its worker is answered. Without a store, nothing is kept.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It divides a page, so one write cannot be cut short. */
#define SLOT_BYTES 256

struct slots {
	/* In the store. */
	const char *name;
	size_t record_size;
	/* Starts as -1. */
	int fd;
};

/* Takes the last supervisor's from the store, if there are any. */
void slots_open(struct slots *slots);
void slots_close(struct slots *slots);
/* Takes them out of the store too. */
void slots_drop(struct slots *slots);

/* False past the last slot. */
bool slots_read(const struct slots *slots, uint32_t slot, void *record);

/* It can fail only the first time that a slot is written. */
int slots_write(struct slots *slots, uint32_t slot, const void *record);

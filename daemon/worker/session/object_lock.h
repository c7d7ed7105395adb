/* SPDX-License-Identifier: MIT */
/*
 * Keeping requests that overlap off each other's objects.
 *
 * A request has a read lock on each object that it has looked up, and a write lock on one that it
 * makes, changes or destroys. It keeps them until it ends. Nobody waits for such a lock: a request
 * that cannot have one is refused, which changes nothing, and the loop runs it again later. So a
 * handler takes its locks before it changes anything.
 *
 * The write locks that it had or wanted are reserved for it until then. So later requests neither
 * pass it on the same QP, nor starve it with one read lock after another.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Part of an object. Starts as zeroes. */
struct object_lock {
	/* The writer is one of them. */
	uint32_t readers;
	bool has_writer;
	/* It is reserved while this round lasts. */
	uint64_t reserved_in;
};

/* This thread begins a request. Only one that `overlaps` lets others run before it ends. */
void object_locks_begin(bool overlaps);
void object_locks_end(void);

/* Ends all reservations. The requests that were put aside must run again, oldest first. */
void object_locks_next_round(void);

/* Whether this thread is in a request, and whether in one that overlaps. */
bool request_is_running(void);
bool request_overlaps(void);

/* Each returns 0, or refuse_for_now(). */
int object_lock_read(struct object_lock *lock);
int object_lock_write(struct object_lock *lock);

/* Its object is about to be freed. */
void object_lock_forget(const struct object_lock *lock);

/* The refusal that has the request run again when another has ended. No client hears of it. */
int refuse_for_now(void);

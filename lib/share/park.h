/* SPDX-License-Identifier: MIT */
/*
 * Stopping the process's other threads. They wait in a handler of the signal that glibc keeps for
 * setuid(), which no program can block through it. One thread at a time may call these.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

#define PARK_SIGNAL 33

/* Before the first use. Returns 0 or a negative errno, and sets no sentence. */
int park_init(void);

/*
 * These two are bare, and want every signal blocked. The first returns 0, or a negative errno with
 * nobody left parked: -ETIMEDOUT if a second has passed in which no thread stopped.
 */
int park_others(void);
void park_release(void);

/*
 * A parked thread may hold a lock that the caller needs. From now on, whenever the caller has gone
 * to sleep, `function` is called on its thread in a signal handler. It must unblock PARK_SIGNAL.
 * -ENOBUFS if RLIMIT_SIGPENDING leaves no room for a timer.
 */
int park_watch(void (*function)(void *argument), void *argument);
/* A child of fork() has no timer to delete. */
void park_unwatch(bool in_child);

/* Ends a spell of the above, and puts the signal's handler back. */
void park_finish(void);

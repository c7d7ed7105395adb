/* SPDX-License-Identifier: MIT */
/*
 * The baton: the right to act as the worker's main thread.
 *
 * One thread at a time has it, and that one runs the event loop, the requests and the supervisor's
 * orders. So none of those needs a lock. A thread puts the baton down only to wait for the device
 * (see datapath/command.h), and nearly always finds it still lying there afterwards. If it lies for
 * a millisecond, a spare thread picks it up and goes on with the loop.
 */
#pragma once

#include <stdbool.h>

struct event_base;

/* The caller has the baton. A spare thread that picks it up calls `serve`, which never returns. */
void baton_init(struct event_base *events, void (*serve)(void *data), void *data);

/* In the middle of a request. The thread keeps the baton if no spare one can be started. */
void baton_put_down(void);

/* Waits for it, and keeps errno. Returns false if the thread had it all along. */
bool baton_pick_up(void);

/* Between requests: hands it to a thread that waits for it. The caller is then a spare one. */
void baton_offer(void);

/* Whether other threads are in the middle of requests. */
bool baton_has_rivals(void);

/* Between requests: lets those threads finish. The event loop stands still meanwhile. */
void baton_await_requests(void);

/* Keeps the baton, and waits only until the device has answered each of those threads. */
void baton_await_device(void);

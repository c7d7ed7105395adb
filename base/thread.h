/* SPDX-License-Identifier: MIT */
/* Threads that nobody waits for. */
#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/macro.h"

/* The default is RLIMIT_STACK, which a job may have set to gigabytes, or to next to nothing. */
#define THREAD_STACK_BYTES (8 * MIB)

/* It has every signal blocked, so those go to the main thread. Returns 0 or a negative errno. */
static inline int thread_start_detached(void *(*run)(void *argument), void *argument)
{
	sigset_t all, before;
	pthread_attr_t attr;
	pthread_t thread;
	int error;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK_BYTES);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, &attr, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attr);
	if (error == 0)
		pthread_detach(thread);
	return -error;
}

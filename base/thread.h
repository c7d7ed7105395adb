/* SPDX-License-Identifier: MIT */
/* Threads that nobody waits for. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* It has every signal blocked, so those go to the main thread. Returns 0 or a negative errno. */
static inline int thread_start_detached(void *(*run)(void *argument), void *argument)
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error == 0)
		pthread_detach(thread);
	return -error;
}

/* SPDX-License-Identifier: MIT */
/*
 * A part of the worker in a build with --coverage, and in no other.
 *
 * A confined worker cannot write its counters. Confinement binds only the thread that asks for it
 * and those that it then starts, so a thread that is older than main() writes them at the exit.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macro.h"

/* From gcc's <gcov.h>, which clang lacks. */
void gcov_dump(void) __asm__("__gcov_dump");

static pthread_t writer;
static sem_t exiting;

static void *write_counters(_unused_ void *data)
{
	TEMP_FAILURE_RETRY(sem_wait(&exiting));
	gcov_dump();
	return NULL;
}

static void wait_for_writer(void)
{
	sem_post(&exiting);
	pthread_join(writer, NULL);
}

__attribute__((constructor)) static void start_writer(void)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	if (sem_init(&exiting, 0, 0) < 0 || pthread_attr_init(&attributes) != 0 ||
	    pthread_attr_setsigmask_np(&attributes, &all) != 0 ||
	    pthread_create(&writer, &attributes, write_counters, NULL) != 0 ||
	    atexit(wait_for_writer) != 0)
		abort();
	pthread_attr_destroy(&attributes);
}

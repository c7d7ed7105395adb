/* SPDX-License-Identifier: MIT */
/*
 * A part of the worker in a build with --coverage, and in no other.
 *
 * A confined worker cannot write its counters. Confinement binds only the thread that asks for it
 * and those that it then starts, so one that starts just before it writes them at the exit.
 */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macro.h"
#include "daemon/worker/confine/confine.h"

/* From gcc's <gcov.h>, which clang lacks. */
void gcov_dump(void) __asm__("__gcov_dump");

/* The linker sends the worker's call of confine() to the first, and the second to confine(). */
__typeof__(confine) confine_but_for_writer __asm__("__wrap_confine");
__typeof__(confine) real_confine __asm__("__real_confine");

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

int confine_but_for_writer(const Vb__Link__Policy *policy, const char **step)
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
	return real_confine(policy, step);
}

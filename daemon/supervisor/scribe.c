/* SPDX-License-Identifier: MIT */
/* A thread that writes the log. */
#include "daemon/supervisor/scribe.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "base/lock.h"

#define PATIENCE_SECONDS 1

static struct {
	pthread_mutex_t lock;
	pthread_cond_t has_work, caught_up;
	/* NULL until the thread runs. */
	void (*report)(uint64_t dropped);
	struct list waiting;
	unsigned int n_waiting;
	uint64_t dropped;
	bool is_busy, is_behind;
} scribe = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.has_work = PTHREAD_COND_INITIALIZER,
	.caught_up = PTHREAD_COND_INITIALIZER,
	.waiting = { &scribe.waiting, &scribe.waiting },
};

/* These two give up the lock while they write. */
static void write_first(void)
{
	struct scroll *scroll = container_of(scribe.waiting.next, struct scroll, link);

	list_remove(&scroll->link);
	scribe.n_waiting--;
	pthread_mutex_unlock(&scribe.lock);
	scroll->write(scroll);
	pthread_mutex_lock(&scribe.lock);
}

static void report_dropped(void)
{
	const uint64_t dropped = scribe.dropped;

	scribe.dropped = 0;
	pthread_mutex_unlock(&scribe.lock);
	scribe.report(dropped);
	pthread_mutex_lock(&scribe.lock);
}

static void *run(_unused_ void *argument)
{
	pthread_mutex_lock(&scribe.lock);
	for (;;) {
		if (scribe.n_waiting > 0) {
			write_first();
		} else if (scribe.dropped > 0) {
			report_dropped();
		} else {
			scribe.is_busy = scribe.is_behind = false;
			pthread_cond_broadcast(&scribe.caught_up);
			pthread_cond_wait(&scribe.has_work, &scribe.lock);
		}
	}
	return NULL;
}

int scribe_start(void (*report)(uint64_t dropped))
{
	sigset_t all, before;
	pthread_t thread;
	int error;

	HOLD(&scribe.lock);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	error = pthread_create(&thread, NULL, run, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (error != 0)
		return -error;
	pthread_detach(thread);
	scribe.report = report;
	return 0;
}

bool scribe_write(struct scroll *scroll)
{
	struct timespec deadline;

	HOLD(&scribe.lock);

	if (!scribe.report) {
		scroll->write(scroll);
		return true;
	}
	if (scribe.n_waiting == SCRIBE_MAX_WAITING) {
		scribe.dropped++;
		return false;
	}
	list_append(&scribe.waiting, &scroll->link);
	scribe.n_waiting++;
	scribe.is_busy = true;
	pthread_cond_signal(&scribe.has_work);

	clock_gettime(CLOCK_MONOTONIC, &deadline);
	deadline.tv_sec += PATIENCE_SECONDS;
	while (scribe.is_busy && !scribe.is_behind)
		if (pthread_cond_clockwait(&scribe.caught_up, &scribe.lock, CLOCK_MONOTONIC,
					   &deadline) != 0)
			scribe.is_behind = scribe.is_busy;
	return true;
}

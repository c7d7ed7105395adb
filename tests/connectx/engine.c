/* SPDX-License-Identifier: MIT */
#include "tests/connectx/engine.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/thread.h"
#include "tests/connectx/doorbell.h"
#include "tests/connectx/fabric.h"
#include "tests/connectx/requester.h"
#include "tests/connectx/responder.h"

/*
 * A write that has opened the doorbell lands only when its thread runs again, and more tend to
 * follow. So the engine takes some short naps before it shuts the doorbell.
 */
#define NAP_NS (20 * NSEC_PER_USEC)
#define NAPS 4
#define SOON_NS (5 * NSEC_PER_MSEC)

pthread_mutex_t engine_lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t deadline;

void engine_come_back_at(uint64_t time)
{
	deadline = MIN(deadline, time);
}

void engine_come_back_soon(void)
{
	engine_come_back_at(clock_now() + SOON_NS);
}

/* Returns whether it got anything done. */
static bool make_round(void)
{
	SCOPED_LOCK(&engine_lock);
	bool worked = fabric_serve(responder_answer);
	struct qp *qp;
	struct cq *cq;

	deadline = UINT64_MAX;
	list_for_each(qp, objects_of(KIND_QP), object.in_kind) {
		worked |= requester_step(qp);
		worked |= responder_flush(qp);
	}
	list_for_each(cq, objects_of(KIND_CQ), object.in_kind)
		cq_notify(cq);
	return worked;
}

static void *run(_unused_ void *argument)
{
	for (unsigned int naps = 0;;) {
		const uint32_t wakes = fabric_wakes();

		if (make_round()) {
			naps = 0;
		} else if (!doorbell_is_open()) {
			fabric_sleep(wakes, deadline);
		} else if (naps++ < NAPS) {
			fabric_sleep(wakes, clock_now() + NAP_NS);
		} else {
			naps = 0;
			doorbell_shut();
		}
	}
	return NULL;
}

static void lock(void)
{
	pthread_mutex_lock(&engine_lock);
}

static void unlock(void)
{
	pthread_mutex_unlock(&engine_lock);
}

/* A child can open the device, and gets an engine of its own, if its parent had closed it. */
__attribute__((constructor)) static void watch_forks(void)
{
	pthread_atfork(lock, unlock, unlock);
}

int engine_start(void)
{
	int r;

	if (fabric_is_joined())
		return 0;
	r = fabric_join();
	if (r == 0)
		r = doorbell_start();
	return r < 0 ? r : thread_start_detached(run, NULL);
}

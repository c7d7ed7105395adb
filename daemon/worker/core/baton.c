/* SPDX-License-Identifier: MIT */
#include "daemon/worker/core/baton.h"

#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <syslog.h>

#include "base/clock.h"
#include "base/lock.h"
#include "daemon/worker/core/link.h"

/* To pass the baton on and back costs several wake-ups, which a quick command is not worth. */
#define PATIENCE_NS (1 * NSEC_PER_MSEC)

#define STACK_BYTES (512 * KIB)

/* These belong to whoever has the baton. */
static struct {
	struct event_base *events;
	void (*serve)(void *data);
	void *data;
	/* Spare threads wait for the alarm. The bell brings a thread out of the event loop. */
	int alarm, bell;
	struct event *rung;
	unsigned int spares;
} crew = { .alarm = -1, .bell = -1 };

static struct {
	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool is_down;
	/* Threads that have put it down, and wait for the device or are back from it. */
	unsigned int away, back;
	/* A thread is in baton_await_requests(). */
	bool is_awaited;
} baton = { PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER };

static _Thread_local bool is_away;

void baton_init(struct event_base *events, void (*serve)(void *data), void *data)
{
	crew.events = events;
	crew.serve = serve;
	crew.data = data;
}

/* 0 stops it. */
static void set_alarm(long nanoseconds)
{
	(void)timerfd_settime(crew.alarm, 0,
			      &(struct itimerspec){ .it_value.tv_nsec = nanoseconds }, NULL);
}

/* Under the lock. */
static bool is_wanted(void)
{
	return baton.back > 0 || baton.is_awaited;
}

/* Under the lock. */
static void let_go(void)
{
	baton.is_down = true;
	pthread_cond_broadcast(&baton.changed);
}

static bool take_if_unwanted(void)
{
	SCOPED_LOCK(&baton.lock);

	if (!baton.is_down || is_wanted())
		return false;
	baton.is_down = false;
	return true;
}

/* Returns with the baton. */
static void stand_by(int alarm)
{
	uint64_t expirations;

	while (read(alarm, &expirations, sizeof(expirations)) < 0 || !take_if_unwanted())
		continue;
	crew.spares--;
}

static void *run_spare(_unused_ void *argument)
{
	stand_by(crew.alarm);
	crew.serve(crew.data);
	return NULL;
}

static void on_bell(evutil_socket_t bell, _unused_ short what, _unused_ void *argument)
{
	eventfd_t count;

	(void)eventfd_read(bell, &count);
}

/* Each step is done once, whichever has failed before. */
static int equip_crew(void)
{
	if (crew.alarm < 0)
		crew.alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (crew.bell < 0)
		crew.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (crew.alarm < 0 || crew.bell < 0)
		return -errno;
	if (!crew.rung)
		crew.rung = event_new(crew.events, crew.bell, EV_READ | EV_PERSIST, on_bell, NULL);
	return crew.rung && event_add(crew.rung, NULL) == 0 ? 0 : -ENOMEM;
}

static int start_spare(void)
{
	pthread_attr_t attr;
	pthread_t thread;
	int r = equip_crew();

	if (r < 0)
		return r;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, STACK_BYTES);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	r = -pthread_create(&thread, &attr, run_spare, NULL);
	pthread_attr_destroy(&attr);
	crew.spares += r == 0;
	return r;
}

static void note_lack_of_spare(int error)
{
	static bool is_noted;

	if (!is_noted)
		link_log(
			LOG_WARNING,
			"the worker cannot start a spare thread (%s), so a slow request holds up the others; raise the daemon's TasksMax and LimitNOFILE",
			strerror(error));
	is_noted = true;
}

void baton_put_down(void)
{
	const int r = crew.spares > 0 ? 0 : start_spare();

	if (r < 0) {
		note_lack_of_spare(-r);
		return;
	}
	is_away = true;

	SCOPED_LOCK(&baton.lock);
	baton.away++;
	set_alarm(PATIENCE_NS);
	let_go();
}

static void come_back(void)
{
	SCOPED_LOCK(&baton.lock);

	baton.away--;
	baton.back++;
	if (!baton.is_down) {
		pthread_cond_broadcast(&baton.changed);
		(void)eventfd_write(crew.bell, 1);
	}
	while (!baton.is_down)
		pthread_cond_wait(&baton.changed, &baton.lock);
	baton.is_down = false;
	baton.back--;
	set_alarm(0);
}

bool baton_pick_up(void)
{
	const int error = errno;

	if (!is_away)
		return false;
	come_back();
	is_away = false;
	errno = error;
	return true;
}

static bool let_go_if_wanted(void)
{
	SCOPED_LOCK(&baton.lock);

	if (!is_wanted())
		return false;
	crew.spares++;
	let_go();
	return true;
}

void baton_offer(void)
{
	if (let_go_if_wanted())
		stand_by(crew.alarm);
}

bool baton_has_rivals(void)
{
	SCOPED_LOCK(&baton.lock);

	return baton.away + baton.back > 0;
}

void baton_await_requests(void)
{
	SCOPED_LOCK(&baton.lock);

	baton.is_awaited = true;
	let_go();
	while (!baton.is_down || baton.away + baton.back > 0)
		pthread_cond_wait(&baton.changed, &baton.lock);
	baton.is_down = baton.is_awaited = false;
}

void baton_await_device(void)
{
	SCOPED_LOCK(&baton.lock);

	while (baton.away > 0)
		pthread_cond_wait(&baton.changed, &baton.lock);
}

/* SPDX-License-Identifier: MIT */
/* Letting go of descriptors that others have sent, without waiting for them. */
#include "daemon/supervisor/hurry.h"

#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/macro.h"

#define PATIENCE_USEC 1000

static void on_alarm(_unused_ int signal)
{
}

int hurry_install(void)
{
	const struct sigaction action = { .sa_handler = on_alarm, .sa_flags = SA_RESTART };

	return sigaction(SIGALRM, &action, NULL);
}

/* It repeats, since the first signal may come before the wait has begun. */
static void set_alarm(suseconds_t usec)
{
	const struct itimerval timer = { .it_interval.tv_usec = usec, .it_value.tv_usec = usec };

	setitimer(ITIMER_REAL, &timer, NULL);
}

void hurry_begin(void)
{
	set_alarm(PATIENCE_USEC);
}

void hurry_end(void)
{
	set_alarm(0);
}

void hurry_close(int socket)
{
	hurry_begin();
	close(socket);
	hurry_end();
}

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/farewell.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <syslog.h>

#include "daemon/worker/link.h"
#include "daemon/worker/refusal.h"
#include "proto/client.h"
#include "proto/frame.h"

static int client_fd = -1;

/* Never unlocked: a second thread that comes to the end waits for the exit. */
static pthread_mutex_t leaving = PTHREAD_MUTEX_INITIALIZER;

void farewell_init(int client)
{
	client_fd = client;
}

static _noreturn_ void leave(int status)
{
	pthread_mutex_lock(&leaving);
	exit(status);
}

void farewell_quietly(void)
{
	leave(EXIT_SUCCESS);
}

static _printf_(4, 0) void say(int priority, int error, const char *prefix, const char *format,
			       va_list arguments)
{
	Vb__Refusal refusal = VB__REFUSAL__INIT;
	Vb__Reply reply = VB__REPLY__INIT;
	char cause[REASON_MAX_BYTES / 2], reason[REASON_MAX_BYTES];

	(void)vsnprintf(cause, sizeof(cause), format, arguments);
	(void)snprintf(reason, sizeof(reason), "%s: %s", prefix, cause);
	link_log(priority, reason);

	refusal.error = (uint32_t)error;
	refusal.reason = reason;
	reply.refusal = &refusal;
	reply.has_farewell = reply.farewell = true;
	(void)frame_send(client_fd, &reply, NULL, 0, MSG_DONTWAIT);
}

void violation(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(LOG_WARNING, EPROTO, "the client broke the protocol", format, arguments);
	va_end(arguments);
	farewell_quietly();
}

void give_up(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	say(LOG_ERR, EIO, "the worker cannot go on", format, arguments);
	va_end(arguments);
	leave(EXIT_FAILURE);
}

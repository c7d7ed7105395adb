/* SPDX-License-Identifier: MIT */
/* The daemon's log: the journal if that is where stderr goes, or else stderr. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <syslog.h>

#include "base/macro.h"

/* Whom some lines are about, and how many of them there have lately been. Starts as zeroes. */
struct log_source {
	/* 0 if they are about no session. The next three then go unused. */
	uint64_t session;
	const char *tenant;
	uid_t uid;
	pid_t pid;

	uint64_t window_start;
	uint64_t lines;
};

void log_open(void);

/* Every line is escaped. LOG_DEBUG goes to the journal only. */
void log_line(int priority, const char *format, ...) _printf_(2, 3);

/* Writes at most 20 lines in 10 seconds, and counts the rest. */
void log_limited(struct log_source *source, int priority, const char *format, ...) _printf_(3, 4);

/* Says how many lines were left out, and starts to count again. */
void log_flush(struct log_source *source);

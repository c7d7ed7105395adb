/* SPDX-License-Identifier: MIT */
/* The daemon's log. */
#include "daemon/supervisor/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "base/clock.h"
#include "base/text.h"

#define LINE_MAX_BYTES 1024
#define WINDOW_NS (10 * NSEC_PER_SEC)
#define LINES_PER_WINDOW 20

static bool to_journal;

void log_open(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	struct stat status;
	char ours[48];

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return;
	snprintf(ours, sizeof(ours), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
	to_journal = strcmp(stream, ours) == 0;
}

static int send_to_journal(const struct log_source *source, int priority, const char *text)
{
	if (!source || !source->session)
		return sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority, NULL);
	return sd_journal_send("MESSAGE=%s", text, "PRIORITY=%d", priority,
			       "VERBSD_SESSION=%" PRIu64, source->session, "VERBSD_TENANT=%s",
			       source->tenant, "VERBSD_CLIENT_UID=%u", source->uid,
			       "VERBSD_CLIENT_PID=%d", source->pid, NULL);
}

static _printf_(3, 0) void write_line(const struct log_source *source, int priority,
				      const char *format, va_list arguments)
{
	char line[LINE_MAX_BYTES], text[TEXT_ESCAPED_SIZE(LINE_MAX_BYTES)];
	size_t used = 0;

	if (source && source->session)
		used = (size_t)snprintf(line, sizeof(line), "session %" PRIu64 ": ",
					source->session);
	vsnprintf(line + used, sizeof(line) - used, format, arguments);
	text_escape(line, text, sizeof(text));

	if (to_journal && send_to_journal(source, priority, text) >= 0)
		return;
	if (priority < LOG_DEBUG)
		fprintf(stderr, "verbsd: %s\n", text);
}

static _printf_(2, 3) void warn_about(const struct log_source *source, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(source, LOG_WARNING, format, arguments);
	va_end(arguments);
}

void log_line(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	write_line(NULL, priority, format, arguments);
	va_end(arguments);
}

void log_limited(struct log_source *source, int priority, const char *format, ...)
{
	va_list arguments;

	if (clock_coarse() - source->window_start >= WINDOW_NS)
		log_flush(source);
	if (++source->lines > LINES_PER_WINDOW)
		return;

	va_start(arguments, format);
	write_line(source, priority, format, arguments);
	va_end(arguments);
}

void log_flush(struct log_source *source)
{
	if (source->lines > LINES_PER_WINDOW)
		warn_about(source, "%" PRIu64 " lines were left out of the log",
			   source->lines - LINES_PER_WINDOW);
	source->lines = 0;
	source->window_start = clock_coarse();
}

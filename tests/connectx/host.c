/* SPDX-License-Identifier: MIT */
#include "tests/connectx/host.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int complaints, command_us;
static bool has_roce;

const char *host_directory(void)
{
	const char *directory = getenv("CONNECTX_DIR");

	if (!directory)
		errx(EXIT_FAILURE, "the model ConnectX runs only under with-connectx");
	return directory;
}

int host_open(const char *name, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", host_directory(), name);
	fd = open(path, flags | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot open %s", path);
	return fd;
}

__attribute__((constructor)) static void open_files(void)
{
	const int link = host_open("link", O_RDONLY);
	char initial = 0;

	has_roce = read(link, &initial, 1) == 1 && initial == 'r';
	close(link);
	complaints = host_open("complaints", O_WRONLY | O_APPEND);
	command_us = host_open("command_us", O_RDONLY);
}

bool host_has_roce(void)
{
	return has_roce;
}

void host_wait_for_firmware(void)
{
	char text[16] = "";

	if (pread(command_us, text, sizeof(text) - 1, 0) > 0)
		usleep((useconds_t)strtoul(text, NULL, 10));
}

void complain(const char *format, ...)
{
	char what[256], line[sizeof(what) + 64];
	va_list arguments;
	int length;

	va_start(arguments, format);
	vsnprintf(what, sizeof(what), format, arguments);
	va_end(arguments);
	length = snprintf(line, sizeof(line), "%.32s: %s\n", program_invocation_short_name, what);
	if (write(complaints, line, (size_t)length) != length)
		abort();
}

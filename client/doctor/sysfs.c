/* SPDX-License-Identifier: MIT */
/* What the kernel shows to everyone. */
#include "client/doctor/sysfs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

struct attribute sysfs_read(const char *format, ...)
{
	_cleanup_(closep) int fd = -1;
	struct attribute attribute = {};
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, attribute.text, sizeof(attribute.text) - 1) > 0)
		*strchrnul(attribute.text, '\n') = '\0';
	return attribute;
}

glob_t sysfs_find(const char *format, ...)
{
	char pattern[PATH_MAX];
	glob_t found = {};
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(pattern, sizeof(pattern), format, arguments);
	va_end(arguments);

	glob(pattern, 0, NULL, &found);
	return found;
}

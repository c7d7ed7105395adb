/* SPDX-License-Identifier: MIT */
/* What the kernel shows to everyone. */
#pragma once

#include <glob.h>

#include "base/macro.h"

#define SYSFS_DEVICES "/sys/class/infiniband"
#define SYSFS_NODES "/sys/class/infiniband_verbs"

struct attribute {
	char text[128];
};

/* The first line of a file, or "" if it cannot be read. */
struct attribute sysfs_read(const char *format, ...) _printf_(1, 2);

/* The paths that match, sorted. The result is for globfree(), even if it is empty. */
glob_t sysfs_find(const char *format, ...) _printf_(1, 2);

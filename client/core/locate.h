/* SPDX-License-Identifier: MIT */
/* Where the other parts of verbsd are: in the build tree that verbsctl is in, or installed. */
#pragma once

#include <limits.h>

/* The one that vb_connect() uses by default. */
const char *locate_socket(void);

/* Each gives an absolute path and returns an exit status. After a failure it has told why. */
int locate_daemon(char path[PATH_MAX]);
int locate_drop_in(char path[PATH_MAX]);
int locate_conformance(char path[PATH_MAX]);
int locate_selftest_job(char path[PATH_MAX]);

/* One that verbsctl has loaded, such as "libverbsd" or "libprotobuf-c". It ends in the soname. */
int locate_library(const char *name, char path[PATH_MAX]);

/* SPDX-License-Identifier: MIT */
/* The file that a command line names, and whether the drop-in can be loaded into it. */
#pragma once

#include <limits.h>

/* As a shell has them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

/* These return an exit status, and tell why if it is not 0. */
int program_find(const char *name, char path[PATH_MAX]);
int program_check(const char *path);
/* It returns only if it failed. */
int program_exec(const char *path, char *const *arguments);

/* SPDX-License-Identifier: MIT */
/* Temporary directories, and the text in them. What cannot be made ends the program. */
#pragma once

#include "base/macro.h"

/* $TMPDIR, or /tmp. */
const char *scratch_parent(void);

/* Makes a directory that other users can enter, and returns its path, for free(). */
char *scratch_create(const char *prefix);
void scratch_remove(const char *directory);

/* The result is for free(). */
_printf_(1, 2) char *format_string(const char *format, ...);

/* The result is for free(), or NULL if the file cannot be opened. */
char *read_text_file(const char *path);
void write_text_file(const char *path, const char *text);

/* Without "." and "..". */
size_t count_entries(const char *directory);

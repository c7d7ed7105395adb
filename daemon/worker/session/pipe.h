/* SPDX-License-Identifier: MIT */
/* The ends of a pipe that a client has made. It may change their flags at any moment. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/macro.h"

/* The largest pipe that an unprivileged program can have, by default. */
#define MAX_PIPE_BYTES MIB

/* Whether it is one, and non-blocking. */
bool pipe_is_writing_end(int fd);
bool pipe_is_reading_end(int fd);

/* False if the pipe is full. */
bool pipe_put(int writing_end, const void *bytes, size_t size);

/* As read(), but it never waits. */
ssize_t pipe_take(int reading_end, void *bytes, size_t size);

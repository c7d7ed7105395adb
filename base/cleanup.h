/* SPDX-License-Identifier: MIT */
/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <stdlib.h>
#include <unistd.h>

#define _cleanup_(function) __attribute__((cleanup(function)))

/* Defines functionp(), for _cleanup_(functionp) on a pointer that may be NULL. */
#define DEFINE_CLEANUP(type, function)                            \
	static inline void function##p(__typeof__(type) *pointer) \
	{                                                         \
		if (*pointer)                                     \
			function(*pointer);                       \
	}

static inline void freep(void *pointer)
{
	free(*(void **)pointer);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

/* These two hand the value on, and leave nothing to clean up. */
#define TAKE_PTR(variable)                                \
	__extension__({                                   \
		__typeof__(variable) taken_ = (variable); \
		(variable) = NULL;                        \
		taken_;                                   \
	})

static inline int take_fd(int *fd)
{
	const int taken = *fd;

	*fd = -1;
	return taken;
}

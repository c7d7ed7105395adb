/* SPDX-License-Identifier: MIT */
/* The names of devices, as a tenant's `devices` gives them. */
#pragma once

#include <stdbool.h>
#include <string.h>
#include <strings.h>

/*
 * A pattern is a name, or the start of one and "*". Letter case does not matter. `name` may be a
 * pattern too, and then the answer is for all that it matches.
 */
static inline bool device_name_matches(const char *pattern, const char *name)
{
	const size_t stem = strcspn(pattern, "*");

	return pattern[stem] ? strncasecmp(pattern, name, stem) == 0
			     : strcasecmp(pattern, name) == 0;
}

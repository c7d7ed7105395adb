/* SPDX-License-Identifier: MIT */
/* For code that runs outside Check too: a call of libverbsd that fails ends the program. */
#pragma once

#include <err.h>
#include <stdlib.h>
#include <verbsd/verbsd.h>

/* Gives the call's result. */
#define MUST(call) must_succeed((call), #call)

static inline int must_succeed(int result, const char *call)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", call, vb_last_error());
	return result;
}

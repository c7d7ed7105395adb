/* SPDX-License-Identifier: MIT */
/* The build makes a line of this for each function that libverbsd exports. */
#pragma once

#include "tests/harness/tap.h"

#define LACKS(function)                                          \
	void function(void);                                     \
	__attribute__((weak)) void function(void)                \
	{                                                        \
		tap_skip("it needs verbsd for %s()", #function); \
	}

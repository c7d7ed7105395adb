/* SPDX-License-Identifier: MIT */
/* Assertions on text, for tests that use Check. */
#pragma once

#include <check.h>
#include <string.h>

#define assert_contains(text, part)                                                            \
	do {                                                                                   \
		const char *const text_ = (text), *const part_ = (part);                       \
		ck_assert_msg(strstr(text_, part_), "\"%.1500s\" lacks \"%s\"", text_, part_); \
	} while (0)

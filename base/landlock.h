/* SPDX-License-Identifier: MIT */
/* What the running kernel has of Landlock. Workers use it, and the supervisor reports on it. */
#pragma once

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The version of its ABI, or 0 and an errno if it is missing, switched off or forbidden to us. */
static inline int landlock_abi(void)
{
	const long abi =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	return abi < 0 ? 0 : (int)abi;
}

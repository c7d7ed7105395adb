/* SPDX-License-Identifier: MIT */
/* What the running kernel has of Landlock. Workers use it, and the supervisor reports on it. */
#pragma once

#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

/* For the operator of a host that lacks it. */
#define LANDLOCK_CURE "boot Linux 5.13 or later with landlock in its lsm= list"
#define LANDLOCK_WAIVER "accept the risk with \"landlock = optional\" under [daemon] in verbsd.conf"

/* The version of its ABI, or 0 and an errno if it is missing, switched off or forbidden to us. */
static inline int landlock_abi(void)
{
	const long abi =
		syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);

	return abi < 0 ? 0 : (int)abi;
}

/* SPDX-License-Identifier: MIT */
/* Making the kernel seem older than it is. */
#pragma once

#include <check.h>
#include <errno.h>
#include <seccomp.h>
#include <sys/prctl.h>

/* From now on the kernel seems to lack the call, to this test and to its daemon. */
static inline void remove_call(int call)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	ck_assert_int_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), call, 0), 0);
	if (call == SCMP_SYS(seccomp))
		ck_assert_int_eq(seccomp_rule_add(filter, SCMP_ACT_ERRNO(EINVAL), SCMP_SYS(prctl),
						  1, SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP)),
				 0);
	ck_assert_int_eq(seccomp_load(filter), 0);
	seccomp_release(filter);
}

/* SPDX-License-Identifier: MIT */
/* Which system calls a worker may make. */
#pragma once

#include <seccomp.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/cleanup.h"

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/*
 * `self` is the one process that may be signalled. Without `has_devices` no file can be opened for
 * writing, and no verb reaches the kernel.
 */
int confine_rules_build(pid_t self, bool has_devices, scmp_filter_ctx *out);

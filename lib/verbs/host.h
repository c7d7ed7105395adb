/* SPDX-License-Identifier: MIT */
/* The IP addresses of the session's devices, and how they differ from those of this process. */
#pragma once

#include "lib/core/session.h"
#include "proto/cm.h"

DEFINE_CLEANUP(struct vb_host **, vb_free_host_list)

/*
 * Whether this process has the address in a network namespace of its own, and no device has it: 1,
 * 0 or a negative errno. Such an address means nothing to the daemon. A loopback address is taken
 * to be the daemon's.
 */
int host_is_only_ours(struct vb_session *session, const union cm_address *address);

/* The refusal of such an address. `what` is "bind to" or the like. */
int fail_only_ours(const union cm_address *address, const char *what);

/* SPDX-License-Identifier: MIT */
/* Changing a QP. Devices answer nearly every mistake with a bare EINVAL, so we look first. */
#pragma once

#include "daemon/worker/session/call.h"

/* What a QP's qp_access_flags may have. */
#define QP_ACCESS                                                                    \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
	 IBV_ACCESS_REMOTE_ATOMIC)

handler_fn on_modify_qp;

/* SPDX-License-Identifier: MIT */
/* The connection manager for the devices that a worker can open. */
#pragma once

#include "daemon/device/provider/cm.h"
#include "proto/link.h"

/* The kernel's, the soft devices' or both, for the kinds of device that the session sees now. */
int cm_open(const Vb__Link__Policy *policy, struct cm **cm);

/* SPDX-License-Identifier: MIT */
/* The connection manager for the devices that a worker can open. */
#pragma once

#include "daemon/device/provider/cm.h"
#include "proto/link.h"

int cm_open(const Vb__Link__Policy *policy, struct cm **cm);

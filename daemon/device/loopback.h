/* SPDX-License-Identifier: MIT */
/* A QP of the worker's own, which talks to itself. */
#pragma once

#include "daemon/device/device.h"

/* Takes an RC QP from RESET to RTS, on the first active port. Returns whether that worked. */
bool loopback_connect(const struct device *device, struct ibv_qp *qp);

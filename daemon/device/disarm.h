/* SPDX-License-Identifier: MIT */
/* Verbs cannot take back the arming of a CQ, or narrow it. Only a completion uses it up. */
#pragma once

#include "daemon/device/device.h"

/*
 * Has the device complete work of a temporary QP on a CQ that is armed for any completion, and
 * waits until an event can be read from the CQ's channel. The CQ may keep that completion, which
 * has `wr_id`.
 */
int device_disarm_cq(const struct device *device, struct ibv_cq *cq, uint64_t wr_id);

/* SPDX-License-Identifier: MIT */
/* The kernel's connection manager, which serves every real device. */
#pragma once

#include "daemon/device/provider/cm.h"

/*
 * The kernel takes commands only with the very credentials that opened its node. So nobody can open
 * it for the worker, and the worker cannot before it has confined itself.
 */
int kernel_cm_open(const char *node, struct cm **cm);

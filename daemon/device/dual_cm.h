/* SPDX-License-Identifier: MIT */
/*
 * The connection manager of a session that sees both soft and real devices. Each identifier starts
 * in both the kernel's manager and the soft one, and its first address that is not a wildcard
 * decides which serves it. So a wildcard listener hears both.
 */
#pragma once

#include "daemon/device/provider/cm.h"
#include "proto/link.h"

/* Takes over the two managers, unless it fails. The view outlasts it. */
int dual_cm_open(const Vb__Link__View *view, struct cm *kernel, struct cm *soft, struct cm **cm);

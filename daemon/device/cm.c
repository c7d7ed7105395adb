/* SPDX-License-Identifier: MIT */
#include "daemon/device/cm.h"

#include "base/macro.h"
#include "daemon/device/kernel_cm.h"

int cm_open(_unused_ const Vb__Link__Policy *policy, struct cm **cm)
{
	return kernel_cm_open(cm);
}

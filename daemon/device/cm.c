/* SPDX-License-Identifier: MIT */
#include "daemon/device/cm.h"

#include "base/cleanup.h"
#include "base/macro.h"
#include "daemon/device/device.h"
#include "daemon/device/dual_cm.h"
#include "daemon/device/kernel_cm.h"
#include "daemon/device/soft/cm.h"
#include "proto/node.h"

static void close_manager(struct cm *cm)
{
	cm->ops->close(cm);
}

DEFINE_CLEANUP(struct cm *, close_manager)

/* One that a fault has removed counts, since it can return. */
static bool sees_soft_device(const Vb__Link__Policy *policy)
{
	for (size_t i = 0; i < policy->n_devices; i++)
		if (policy->devices[i]->has_soft &&
		    link_device_view(policy->view, policy->devices[i]->name))
			return true;
	return false;
}

/* Returns 1, 0 or an error. */
static int sees_real_device(const Vb__Link__Policy *policy)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	const int count = device_list(policy, &devices);

	for (int i = 0; i < count; i++)
		if (!devices[i].soft && link_device_view(policy->view, devices[i].name))
			return 1;
	return MIN(count, 0);
}

int cm_open(const Vb__Link__Policy *policy, struct cm **cm)
{
	_cleanup_(close_managerp) struct cm *kernel = NULL, *soft = NULL;
	int r;

	if (!sees_soft_device(policy))
		return kernel_cm_open(NODE_CM_PATH, cm);
	r = sees_real_device(policy);
	if (r > 0)
		r = kernel_cm_open(NODE_CM_PATH, &kernel);
	if (r < 0)
		return r;
	if (!kernel)
		return soft_cm_open(policy, cm);

	r = soft_cm_open(policy, &soft);
	if (r == 0)
		r = dual_cm_open(policy->view, kernel, soft, cm);
	if (r == 0)
		kernel = soft = NULL;
	return r;
}

/* SPDX-License-Identifier: MIT */
/* The worker's main() under another name, and what it must do without in a fuzzer's process. */
#include <infiniband/verbs.h>

#include "tests/fuzz/host.h"

#define main worker_main
#include "daemon/worker/main.c" /* NOLINT(bugprone-suspicious-include) */

/* A sanitizer could not report from inside the filter. */
int confine(_unused_ const Vb__Link__Policy *policy, _unused_ const char **step)
{
	return 0;
}

void late_devices_set_opener(_unused_ file_opener *opener)
{
}

/* No input may reach a real device. This is what a kernel without RDMA gives. */
struct ibv_device **(ibv_get_device_list)(_unused_ int *num_devices)
{
	errno = ENOSYS;
	return NULL;
}

/* SPDX-License-Identifier: MIT */
/* The doctor's checks of the kernel: modules and Landlock. */
#include <errno.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/landlock.h"
#include "client/doctor/checks.h"
#include "client/doctor/sysfs.h"
#include "client/words.h"

void check_modules(struct report *report)
{
	_cleanup_(globfree) glob_t devices = sysfs_find(SYSFS_DEVICES "/*");
	const struct topic topic = { report, "modules" };

	/* Not an error: the daemon may have a soft device, or see more than this container does. */
	if (devices.gl_pathc == 0)
		report_add(
			&topic, STATUS_WARNING, "the kernel shows no RDMA device here",
			"load your adapter's driver, or for Soft-RoCE run \"rdma link add rxe0 type rxe netdev INTERFACE\"; a soft device or a container needs neither");
	else if (access(SYSFS_NODES "/abi_version", F_OK) < 0)
		report_add(&topic, STATUS_ERROR,
			   "ib_uverbs is not loaded, so no program can open an RDMA device",
			   "run \"modprobe ib_uverbs\", and list it in /etc/modules-load.d");
	else
		found_ok(&topic, "ib_uverbs is loaded, and the kernel has %zu RDMA device%s",
			 devices.gl_pathc, plural(devices.gl_pathc));
}

void check_landlock(struct report *report)
{
	const int version = landlock_abi();
	const int error = errno;
	const struct topic topic = { report, "landlock" };

	if (version > 0)
		found_ok(&topic, "the kernel has Landlock, version %d", version);
	else if (error == EOPNOTSUPP)
		report_add(&topic, STATUS_WARNING,
			   "Landlock is turned off, so it cannot keep workers from files",
			   "add landlock to lsm= on the kernel's command line");
	else if (error == ENOSYS)
		report_add(&topic, STATUS_WARNING,
			   "the kernel has no Landlock to keep workers from files",
			   "use Linux 5.13 or later, built with CONFIG_SECURITY_LANDLOCK");
	else
		report_add(&topic, STATUS_SKIPPED,
			   SAY("cannot ask the kernel about Landlock: %s", strerror(error)),
			   "run this outside the sandbox or container");
}

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/confine/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "daemon/worker/confine/calls.h"
#include "daemon/worker/confine/files.h"
#include "proto/link.h"

/*
 * CAP_IPC_LOCK defeats the supervisor's bound on locked memory. It stays only where the operator
 * has given it to pass a hard limit that the supervisor could not lift.
 */
static bool needs_ipc_lock(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_max != RLIM_INFINITY;
}

static bool has_privileged_port(const Vb__Link__Reach *reach)
{
	for (size_t i = 0; reach && i < reach->n_port_list; i++)
		if (reach->port_list[i]->first < LINK_FIRST_UNPRIVILEGED_PORT)
			return true;
	return false;
}

static uint32_t needed_capabilities(const Vb__Link__Policy *policy)
{
	return (needs_ipc_lock() ? CAP_TO_MASK(CAP_IPC_LOCK) : 0) |
	       (has_privileged_port(policy->reach) ? CAP_TO_MASK(CAP_NET_BIND_SERVICE) : 0);
}

/*
 * For a daemon that runs as root. With CAP_NET_ADMIN a netlink socket could reconfigure the host
 * and write to other processes, and with CAP_NET_RAW a device would give out raw QPs.
 */
static int drop_capabilities(uint32_t needed)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {};
	struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {};

	if (syscall(SYS_capget, &header, held) < 0)
		return -errno;
	kept[0].effective = held[0].effective & needed;
	kept[0].permitted = held[0].permitted & needed;
	kept[0].inheritable = held[0].inheritable & needed;

	/* A service manager that has taken them already may forbid the call. */
	if (memcmp(held, kept, sizeof(held)) == 0)
		return 0;
	return syscall(SYS_capset, &header, kept) < 0 ? -errno : 0;
}

int confine(const Vb__Link__Policy *policy, const char **step)
{
	int r;

	*step = "give up its privileges";
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return -errno;
	r = drop_capabilities(needed_capabilities(policy));
	if (r < 0)
		return r;

	*step = "apply its Landlock rules";
	r = confine_files(policy);
	if (r < 0)
		return r;

	*step = "install its seccomp filter";
	return confine_calls((confine_allows_devices(policy) ? GRANT_DEVICES : 0) |
			     (policy->attaches_segments ? GRANT_SEGMENTS : 0));
}

/*
 * Replaces the C library's, which libibverbs calls to find a neighbour for hns, mlx4 and
 * vmw_pvrdma. That one asks through a Unix or UDP socket, with which a worker could send to any
 * address. It is in this file so that the linker takes it whenever it takes confine().
 */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
unsigned int if_nametoindex(const char *name)
{
	_cleanup_(closep) int fd = -1;
	struct ifreq request = {};

	if (strlen(name) >= sizeof(request.ifr_name)) {
		errno = ENODEV;
		return 0;
	}
	memcpy(request.ifr_name, name, strlen(name));

	fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd < 0 || ioctl(fd, SIOCGIFINDEX, &request) < 0)
		return 0;
	return (unsigned int)request.ifr_ifindex;
}

/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/session/bounds.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macro.h"

/* The program, every provider, the soft device's thread, and what malloc() keeps. */
#define BASE_ADDRESS_SPACE (256 * MIB)
#define BASE_LOCKED (8 * MIB)
/* Most grants then change neither limit. */
#define ADDRESS_SPACE_STEP (64 * MIB)
#define LOCKED_STEP (8 * MIB)

/*
 * The ledger estimates a device's queues, and a provider may need three times as much. A CQ that
 * is resized exists twice for a moment.
 */
#define MEMORY_FACTOR 4
#define LARGEST_QUEUE GIB
/* The device may have an MR under two iovas, and the kernel then counts the same pages twice. */
#define PINNED_FACTOR 2

/* What an object may take beyond what it is charged as memory. */
static const uint64_t overhead[RESOURCE_COUNT] = {
	[VB__RESOURCE__CONTEXTS] = 4 * MIB,  [VB__RESOURCE__THREADS] = MIB,
	[VB__RESOURCE__PDS] = 16 * KIB,	     [VB__RESOURCE__MRS] = KIB,
	[VB__RESOURCE__CQS] = 32 * KIB,	     [VB__RESOURCE__CHANNELS] = 4 * KIB,
	[VB__RESOURCE__QPS] = 32 * KIB,	     [VB__RESOURCE__SRQS] = 32 * KIB,
	[VB__RESOURCE__AHS] = KIB,	     [VB__RESOURCE__BUFFERS] = KIB,
	[VB__RESOURCE__MWS] = KIB,	     [VB__RESOURCE__CM_IDS] = 8 * KIB,
	[VB__RESOURCE__CM_EVENTS] = 2 * KIB, [VB__RESOURCE__MEMBERSHIPS] = KIB,
};

/* More than any host has, and so small that no sum of them overflows. */
static uint64_t bytes_for(uint64_t count, uint64_t each)
{
	return each == 0 ? 0 : MIN(count, (UINT64_C(1) << 58) / each) * each;
}

static struct bounds bounds_for(const struct amounts *charged)
{
	const uint64_t memory = bytes_for(charged->of[VB__RESOURCE__MEMORY], MEMORY_FACTOR);
	const uint64_t queues = bytes_for(charged->of[VB__RESOURCE__CQS], LARGEST_QUEUE) +
				bytes_for(charged->of[VB__RESOURCE__QPS], LARGEST_QUEUE) +
				bytes_for(charged->of[VB__RESOURCE__SRQS], LARGEST_QUEUE);
	const uint64_t pinned = bytes_for(charged->of[VB__RESOURCE__PINNED], PINNED_FACTOR);
	uint64_t objects = 0;

	for (size_t i = 0; i < RESOURCE_COUNT; i++)
		objects += bytes_for(charged->of[i], overhead[i]);

	/* A device pins its queues too. */
	return (struct bounds){
		BASE_ADDRESS_SPACE + align_down(objects + memory, ADDRESS_SPACE_STEP),
		BASE_LOCKED + align_up(objects + MIN(memory, queues) + pinned, LOCKED_STEP),
	};
}

/* It sets the soft limit alone, since only a capability could raise a hard one again. */
static int set_limit(pid_t worker, __rlimit_resource_t resource, rlim_t value, bool may_lower)
{
	struct rlimit limit, own;

	if (prlimit(worker, resource, NULL, &limit) < 0 || getrlimit(resource, &own) < 0)
		return -errno;
	value = MIN(value, MIN(limit.rlim_max, own.rlim_cur));
	if (value < limit.rlim_cur && !may_lower)
		return 0;
	limit.rlim_cur = value;
	return prlimit(worker, resource, &limit, NULL) < 0 ? -errno : 0;
}

int bounds_start(struct bounds *bounds, pid_t worker)
{
	int r;

	*bounds = bounds_for(&(const struct amounts){});
	r = set_limit(worker, RLIMIT_MEMLOCK, bounds->locked, true);
	/* A sanitizer reserves terabytes. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
	if (r == 0)
		r = set_limit(worker, RLIMIT_AS, bounds->address_space, true);
#endif
	return r;
}

int bounds_follow(struct bounds *bounds, pid_t worker, const struct amounts *charged)
{
	const struct bounds wanted = bounds_for(charged);
	int r = 0;

	/* To the kernel, 0 is this process. */
	if (worker == 0)
		return 0;
	if (wanted.locked != bounds->locked)
		r = set_limit(worker, RLIMIT_MEMLOCK, wanted.locked, true);
	/* This one never falls, since a heap need not shrink when its objects go. */
	if (r == 0 && wanted.address_space > bounds->address_space)
		r = set_limit(worker, RLIMIT_AS, wanted.address_space, false);
	if (r < 0)
		return r == -ESRCH ? 0 : r;
	*bounds =
		(struct bounds){ MAX(wanted.address_space, bounds->address_space), wanted.locked };
	return 0;
}

void bounds_prepare(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};

	if (syscall(SYS_capget, &header, sets) == 0 &&
	    (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)))
		(void)setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
}

/* SPDX-License-Identifier: MIT */
/*
 * The ways to a device that go around the drop-in. Each would mix the kernel's objects with ours,
 * so each is closed where it starts.
 */
#include <infiniband/verbs.h>
#include <unistd.h>

#include "dropin/core/report.h"
#include "dropin/core/version.h"
#include "dropin/verbs/helpers.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

/*
 * The real libibverbs, should a program reach it after all. It opens a device through the first of
 * these, and every provider makes its context through the second.
 */

struct ibv_context *verbs_open_device(struct ibv_device *device, void *private_data);
void *_verbs_init_and_alloc_context(struct ibv_device *device, int cmd_fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id);

static void *refuse_real_device(void)
{
	refuse_aloud(
		"ibv_open_device", EOPNOTSUPP,
		"the program went around verbsd, to the real libibverbs; link it with libibverbs.so, or dlopen() that by its name");
	return NULL;
}

struct ibv_context *verbs_open_device(struct ibv_device *device, void *private_data)
{
	return refuse_real_device();
}

void *_verbs_init_and_alloc_context(struct ibv_device *device, int cmd_fd, size_t size,
				    struct verbs_context *offset, uint32_t driver_id)
{
	close(cmd_fd);
	return refuse_real_device();
}

/* These are for providers, and none has a device. */

int ibv_dontfork_range(void *address, size_t length)
{
	return 0;
}

int ibv_dofork_range(void *address, size_t length)
{
	return 0;
}

/* The ABI of libibverbs 1.0, whose structs are not today's. Its other calls need a device. */

struct ibv_device **get_device_list_1_0(int *count);

OLD_VERSION(get_device_list_1_0, "ibv_get_device_list@IBVERBS_1.0")
struct ibv_device **get_device_list_1_0(int *count)
{
	if (count)
		*count = 0;
	refuse_aloud(
		"ibv_get_device_list", EOPNOTSUPP,
		"the program was linked with libibverbs 1.0, or without it; link it with a later one");
	return NULL;
}
/* NOLINTEND(misc-unused-parameters) */

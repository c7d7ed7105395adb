/* SPDX-License-Identifier: MIT */
/* Which devices a confined process can use. It needs two of Soft-RoCE, rxe0 and rxe1. */
#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/supervisor/session/device_files.h"
#include "proto/node.h"
#include "tests/harness/tap.h"
#include "tests/system/confine/old_kernel.h"
#include "tests/system/confine/trial.h"

/* Where the guest has its IPv4 address. */
#define GID_INDEX 1

static const char *const names[] = { "rxe0", "rxe1" };

static const char *wanted;
static char node[sizeof("/dev/infiniband/") + IBV_SYSFS_NAME_MAX];

/* Each attempt runs in a child that ends with it, and so frees nothing. */
static struct ibv_device *find_wanted(void)
{
	for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++)
		if (strcmp(ibv_get_device_name(*device), wanted) == 0)
			return *device;
	errno = ENODEV;
	return NULL;
}

/* Without libibverbs, so that each child has to load the provider itself. */
static void want(const char *name)
{
	wanted = name;
	for (int i = 0; i < 64; i++) {
		char path[64], text[IBV_SYSFS_NAME_MAX] = "";
		FILE *file;

		snprintf(path, sizeof(path), "/sys/class/infiniband_verbs/uverbs%d/ibdev", i);
		file = fopen(path, "re");
		if (!file)
			continue;
		ck_assert_int_eq(fscanf(file, "%63s", text), 1);
		fclose(file);
		snprintf(node, sizeof(node), "/dev/infiniband/uverbs%d", i);
		if (strcmp(text, name) == 0)
			return;
	}
	ck_abort_msg("There is no %s", name);
}

static long open_node(void)
{
	return open(node, O_RDWR);
}

static long alloc_pd(void)
{
	struct ibv_device *device = find_wanted();
	struct ibv_context *context = device ? ibv_open_device(device) : NULL;

	return context && ibv_alloc_pd(context) ? 0 : -1;
}

/* Providers such as hns do this for each address handle. Our own address is always known. */
static long resolve_neighbour(void)
{
	struct ibv_ah_attr attr = { .grh.sgid_index = GID_INDEX, .is_global = 1, .port_num = 1 };
	struct ibv_device *device = find_wanted();
	struct ibv_context *context = device ? ibv_open_device(device) : NULL;
	struct ibv_pd *pd = context ? ibv_alloc_pd(context) : NULL;
	uint8_t mac[ETHERNET_LL_SIZE];

	if (!pd || ibv_query_gid(context, 1, GID_INDEX, &attr.grh.dgid) != 0 ||
	    !ibv_create_ah(pd, &attr))
		return -1;
	errno = abs(ibv_resolve_eth_l2_from_gid(context, &attr, mac, NULL));
	return errno ? -1 : 0;
}

TEST_CASE("confined devices");

TEST_EACH(a_device_in_the_view_works, names)
{
	want(names[_i]);
	ck_assert_int_eq(try_confined(open_node, wanted), 0);
	ck_assert_int_eq(try_confined(alloc_pd, wanted), 0);
	ck_assert_int_eq(try_confined(alloc_pd, NULL), 0);
}

TEST_EACH(a_device_outside_the_view_cannot_be_opened, names)
{
	need_landlock(1);
	want(names[_i]);
	ck_assert_int_eq(try_unconfined(open_node), 0);
	ck_assert_int_eq(try_confined(open_node, names[1 - _i]), EACCES);
	ck_assert_int_eq(try_confined(open_node, "absent0"), EACCES);
}

static long write_to_cm(void)
{
	/* The kernel checks the caller's credentials first, and then finds this too short. */
	const int fd = open(NODE_CM_PATH, O_WRONLY);

	return fd < 0 || write(fd, "", 1) >= 0 || errno != EINVAL ? -1 : 0;
}

static long read_cm(void)
{
	return open(NODE_CM_PATH, O_RDONLY);
}

TEST(the_connection_manager_takes_commands_from_a_worker_with_real_devices)
{
	Vb__Link__DeviceSettings soft = VB__LINK__DEVICE_SETTINGS__INIT, *devices[] = { &soft };
	Vb__Link__Policy only_soft = *policy_showing("soft0");

	need_landlock(1);
	soft.name = (char *)"soft0";
	soft.has_soft = true;
	only_soft.devices = devices;
	only_soft.n_devices = ARRAY_SIZE(devices);
	ck_assert_int_eq(try_in_child(write_to_cm, &only_soft), EACCES);
	ck_assert_int_eq(try_confined(write_to_cm, "rxe0"), 0);
	ck_assert_int_eq(try_confined(read_cm, "rxe0"), EACCES);
}

static int open_for_view(const char *path, const char *device)
{
	return device_file_open(policy_showing(device), path);
}

TEST(the_supervisor_opens_only_the_files_of_the_view)
{
	static const char pkey[] = "/sys/class/infiniband/rxe0/ports/1/pkeys/0";
	static const char *const others[] = {
		"/dev/infiniband/rdma_cm",
		"/dev/infiniband/uverbs0/../../null",
		"/sys/class/infiniband/rxe0/node_desc",
		"/sys/class/infiniband/rxe0/ports/1/pkeys/..",
		"/sys/class/infiniband/rxe0/../rxe1/ports/1/pkeys/0",
		"/etc/passwd",
		"",
	};

	want("rxe0");
	ck_assert_int_ge(open_for_view(node, "rxe0"), 0);
	ck_assert_int_ge(open_for_view(node, NULL), 0);
	ck_assert_int_ge(open_for_view(pkey, "rxe0"), 0);
	ck_assert_int_eq(open_for_view(node, "rxe1"), -EACCES);
	ck_assert_int_eq(open_for_view(pkey, "rxe1"), -EACCES);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		ck_assert_int_eq(open_for_view(others[i], NULL), -EACCES);
}

TEST(without_landlock_no_node_can_be_opened)
{
	want("rxe0");
	remove_call(SCMP_SYS(landlock_create_ruleset));
	ck_assert_int_eq(try_unconfined(open_node), 0);
	ck_assert_int_eq(try_confined(open_node, NULL), ENOSYS);
}

TEST(a_provider_can_look_up_a_neighbour)
{
	want("rxe0");
	ck_assert_int_eq(try_unconfined(resolve_neighbour), 0);
	ck_assert_int_eq(try_confined(resolve_neighbour, wanted), 0);
}

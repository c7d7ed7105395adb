/* SPDX-License-Identifier: MIT */
#include "daemon/worker/confine/files.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/landlock.h"
#include "base/macro.h"
#include "daemon/worker/confine/confine.h"
#include "daemon/worker/policy/view.h"
#include "proto/node.h"

#define VERBS_CLASS "/sys/class/infiniband_verbs"

/* The kernel that runs us may be newer than the headers that built us. */
#define FS_OF_ABI_1 ((UINT64_C(1) << 13) - 1)
#define FS_REFER (UINT64_C(1) << 13)
#define FS_TRUNCATE (UINT64_C(1) << 14)
#define FS_IOCTL_DEV (UINT64_C(1) << 15)
#define FS_RESOLVE_UNIX (UINT64_C(1) << 16)
#define NET_TCP UINT64_C(0x3)
#define NET_UDP UINT64_C(0xc)
#define SCOPE_ABSTRACT_UNIX_SOCKET UINT64_C(0x1)
#define SCOPE_SIGNAL UINT64_C(0x2)

#define READ_FILE LANDLOCK_ACCESS_FS_READ_FILE
#define READ_TREE (READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define USE_DEVICE (READ_FILE | LANDLOCK_ACCESS_FS_WRITE_FILE | FS_IOCTL_DEV)

/* The kernel's struct landlock_ruleset_attr: what is denied unless a rule grants it. */
struct denied {
	uint64_t fs, net, scopes;
};

struct ruleset {
	int fd;
	struct denied denied;
	/* The first failure, after which the set must not be used. */
	int error;
};

DEFINE_CLEANUP(DIR *, closedir)

/* The rights on sockets matter because a client can pass its worker a socket of any kind. */
static struct denied all_rights_of(int abi)
{
	static const struct denied added_in[] = {
		[1] = { .fs = FS_OF_ABI_1 },
		[2] = { .fs = FS_REFER },
		[3] = { .fs = FS_TRUNCATE },
		[4] = { .net = NET_TCP },
		[5] = { .fs = FS_IOCTL_DEV },
		[6] = { .scopes = SCOPE_ABSTRACT_UNIX_SOCKET | SCOPE_SIGNAL },
		[9] = { .fs = FS_RESOLVE_UNIX },
		[10] = { .net = NET_UDP },
	};
	struct denied all = {};

	for (int i = 1; i <= abi && i < (int)ARRAY_SIZE(added_in); i++) {
		all.fs |= added_in[i].fs;
		all.net |= added_in[i].net;
		all.scopes |= added_in[i].scopes;
	}
	return all;
}

/* What is not there, or is closed to us anyway, needs no rule. */
static void note_failure(struct ruleset *set)
{
	if (set->error == 0 && errno != ENOENT && errno != ENOTDIR && errno != EACCES)
		set->error = -errno;
}

static _printf_(3, 4) void grant(struct ruleset *set, uint64_t rights, const char *format, ...)
{
	struct landlock_path_beneath_attr rule = { .allowed_access = rights & set->denied.fs };
	_cleanup_(closep) int fd = -1;
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	(void)vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	fd = open(path, O_PATH | O_CLOEXEC);
	rule.parent_fd = fd;
	if (fd < 0 ||
	    syscall(SYS_landlock_add_rule, set->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
		note_failure(set);
}

/* Providers lie beside libibverbs or below it, wherever that is installed. */
static void grant_providers(struct ruleset *set)
{
	const char *slash;
	Dl_info library;
	int length;

	grant(set, READ_TREE, "/etc/libibverbs.d");
	grant(set, READ_FILE, "/etc/ld.so.cache");
	/* mlx5 tunes its polling to the CPU's model. */
	grant(set, READ_FILE, "/proc/cpuinfo");

	if (!dladdr(dlsym(RTLD_NEXT, "ibv_get_device_list"), &library))
		return;
	slash = strrchr(library.dli_fname, '/');
	if (!slash)
		return;
	length = (int)(slash - library.dli_fname);
	grant(set, READ_FILE, "%.*s", length, library.dli_fname);
	grant(set, READ_TREE, "%.*s/../etc/libibverbs.d", length, library.dli_fname);
}

static bool in_view(const Vb__Link__Policy *policy, const char *name)
{
	/* A soft device hides a real one of its name. */
	for (size_t i = 0; i < policy->n_devices; i++)
		if (policy->devices[i]->has_soft && strcasecmp(policy->devices[i]->name, name) == 0)
			return false;
	return !policy->view || view_has_device(policy->view, name);
}

static void grant_device_if_in_view(struct ruleset *set, const Vb__Link__Policy *policy,
				    const char *node)
{
	char path[sizeof(VERBS_CLASS "//ibdev") + NAME_MAX], name[NAME_MAX] = "";
	_cleanup_(closep) int fd = -1;

	(void)snprintf(path, sizeof(path), VERBS_CLASS "/%s/ibdev", node);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0) {
		note_failure(set);
		return;
	}
	/* This fails for a device that is being removed. */
	if (read(fd, name, sizeof(name) - 1) <= 0)
		return;
	name[strcspn(name, "\n")] = '\0';
	if (!in_view(policy, name))
		return;

	grant(set, USE_DEVICE, "/dev/infiniband/%s", node);
	grant(set, READ_TREE, VERBS_CLASS "/%s", node);
	grant(set, READ_TREE, "/sys/class/infiniband/%s", name);
	grant(set, READ_TREE, "/sys/class/infiniband/%s/device", name);
}

static void grant_devices(struct ruleset *set, const Vb__Link__Policy *policy)
{
	_cleanup_(closedirp) DIR *nodes = opendir(VERBS_CLASS);

	if (!nodes) {
		note_failure(set);
		return;
	}
	/* It holds only links, and a rule does not reach through those. */
	grant(set, READ_TREE, VERBS_CLASS);
	/* cppcheck-suppress readdirCalled ; no other thread has this stream */
	for (const struct dirent *entry; (entry = readdir(nodes));)
		if (strncmp(entry->d_name, "uverbs", strlen("uverbs")) == 0)
			grant_device_if_in_view(set, policy, entry->d_name);
}

/* Also one that appears later: nobody could open the connection manager's node for the worker. */
static bool may_see_real_device(const Vb__Link__Policy *policy)
{
	if (!policy->view || policy->view->n_devices == 0)
		return true;
	for (size_t i = 0; i < policy->view->n_devices; i++)
		if (in_view(policy, policy->view->devices[i]->name))
			return true;
	return false;
}

int confine_files(const Vb__Link__Policy *policy)
{
	const int abi = landlock_abi();
	struct ruleset set = { .denied = all_rights_of(abi) };

	if (abi == 0)
		return 0;
	set.fd = (int)syscall(SYS_landlock_create_ruleset, &set.denied, sizeof(set.denied), 0);
	if (set.fd < 0)
		return -errno;

	grant_devices(&set, policy);
	if (may_see_real_device(policy))
		grant(&set, LANDLOCK_ACCESS_FS_WRITE_FILE, NODE_CM_PATH);
	grant_providers(&set);
	grant(&set, READ_TREE, "/sys/devices/system/cpu");
	grant(&set, READ_TREE, "/sys/devices/system/node");
	if (CONFINE_ADMITS_SANITIZER) {
		grant(&set, READ_TREE, "/proc");
		grant(&set, READ_FILE, "/proc/self/exe");
	}

	if (set.error == 0 && syscall(SYS_landlock_restrict_self, set.fd, 0) < 0)
		set.error = -errno;
	close(set.fd);
	return set.error;
}

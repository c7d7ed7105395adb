/* SPDX-License-Identifier: MIT */
/* With it, the headers would have an open() of their own. */
#undef _FORTIFY_SOURCE

#include "daemon/worker/confine/late_devices.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "proto/link.h"

/* The headers turn the plain names into others, by how a program is built. */
#define DEFINES(symbol) __asm__(symbol)
#define ALIASES(symbol, target) __asm__(symbol) __attribute__((alias(target)))

int late_open(const char *path, int flags, ...) DEFINES("open");
int late_open64(const char *path, int flags, ...) ALIASES("open64", "open");
int late_openat(int directory, const char *path, int flags, ...) DEFINES("openat");
int late_openat64(int directory, const char *path, int flags, ...) ALIASES("openat64", "openat");
ssize_t late_write(int fd, const void *data, size_t size) DEFINES("write");

/* What Soft-RoCE's provider writes to its node after it has queued sends. */
struct doorbell {
	struct ib_uverbs_cmd_hdr header;
	struct ib_uverbs_post_send command;
};

static _Thread_local file_opener *thread_opener;

void late_devices_set_opener(file_opener *opener)
{
	thread_opener = opener;
}

/* The function that ours stands in front of: the C library's, or that of a preloaded one. */
#define NEXT(name)                                                           \
	__extension__({                                                      \
		static __typeof__(name) *_Atomic next_;                      \
                                                                             \
		if (!next_)                                                  \
			next_ = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
		atomic_load(&next_);                                         \
	})

static mode_t mode_for(int flags, va_list rest)
{
	return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
}

/* `fd` is what came of opening `path` ourselves. */
static int ask_if_denied(int fd, const char *path)
{
	if (fd >= 0 || errno != EACCES || !thread_opener ||
	    !(link_is_device_node(path) || link_is_device_attribute(path)))
		return fd;
	fd = thread_opener(path);
	if (fd >= 0)
		return fd;
	errno = -fd;
	return -1;
}

int late_open(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = NEXT(open64)(path, flags, mode_for(flags, rest));
	va_end(rest);
	return ask_if_denied(fd, path);
}

int late_openat(int directory, const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = NEXT(openat64)(directory, path, flags, mode_for(flags, rest));
	va_end(rest);
	return ask_if_denied(fd, path);
}

static int ring_by_ioctl(int node, const struct doorbell *doorbell)
{
	const struct ib_uverbs_attr attrs[] = {
		{ .attr_id = UVERBS_ATTR_WRITE_CMD,
		  .len = sizeof(uint64_t),
		  .data = IB_USER_VERBS_CMD_POST_SEND },
		{ .attr_id = UVERBS_ATTR_CORE_IN,
		  .len = sizeof(doorbell->command),
		  .data = (uintptr_t)&doorbell->command },
		{ .attr_id = UVERBS_ATTR_CORE_OUT,
		  .len = sizeof(struct ib_uverbs_post_send_resp),
		  .data = doorbell->command.response },
	};
	union {
		struct ib_uverbs_ioctl_hdr header;
		char bytes[sizeof(struct ib_uverbs_ioctl_hdr) + sizeof(attrs)];
	} call = { .header = { .length = sizeof(call),
			       .object_id = UVERBS_OBJECT_DEVICE,
			       .method_id = UVERBS_METHOD_INVOKE_WRITE,
			       .num_attrs = sizeof(attrs) / sizeof(*attrs),
			       .driver_id = RDMA_DRIVER_RXE } };

	memcpy(call.bytes + sizeof(call.header), attrs, sizeof(attrs));
	return ioctl(node, RDMA_VERBS_IOCTL, &call);
}

/*
 * The kernel takes write() on a node only from the process that opened it, and the verbs ioctl
 * from any. libibverbs uses the ioctl for everything but this doorbell.
 */
ssize_t late_write(int fd, const void *data, size_t size)
{
	const ssize_t written = NEXT(write)(fd, data, size);
	struct doorbell doorbell;

	if (written >= 0 || errno != EACCES || size != sizeof(doorbell))
		return written;
	memcpy(&doorbell, data, size);
	if (doorbell.header.command != IB_USER_VERBS_CMD_POST_SEND)
		return written;
	return ring_by_ioctl(fd, &doorbell) < 0 ? -1 : (ssize_t)size;
}

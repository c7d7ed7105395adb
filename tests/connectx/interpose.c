/* SPDX-License-Identifier: MIT */
/* The functions of libc through which libibverbs and libmlx5 would reach the kernel. */

/* With it, the headers would have an open() of their own. */
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/netlink.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/connectx/clock.h"
#include "tests/connectx/command.h"
#include "tests/connectx/doorbell.h"
#include "tests/connectx/host.h"

/* Each has a name of its own in C, so that no header's declaration or macro gets in the way. */
#define DEFINES(symbol) __asm__(symbol) __attribute__((visibility("default")))
#define ALIASES(symbol, target) DEFINES(symbol) __attribute__((alias(target)))

typedef int entry_filter(const struct dirent *entry);
typedef int entry_order(const struct dirent **a, const struct dirent **b);

int model_open(const char *path, int flags, ...) DEFINES("open");
int model_open64(const char *path, int flags, ...) ALIASES("open64", "open");
int model_openat(int directory, const char *path, int flags, ...) DEFINES("openat");
int model_openat64(int directory, const char *path, int flags, ...) ALIASES("openat64", "openat");
DIR *model_opendir(const char *path) DEFINES("opendir");
int model_scandir(const char *path, struct dirent ***entries, entry_filter *filter,
		  entry_order *order) DEFINES("scandir");
int model_scandir64(const char *path, struct dirent ***entries, entry_filter *filter,
		    entry_order *order) ALIASES("scandir64", "scandir");
int model_stat(const char *path, struct stat *status) DEFINES("stat");
int model_stat64(const char *path, struct stat *status) ALIASES("stat64", "stat");
int model_xstat(int version, const char *path, struct stat *status) DEFINES("__xstat");
int model_xstat64(int version, const char *path, struct stat *status)
	ALIASES("__xstat64", "__xstat");
int model_socket(int domain, int type, int protocol) DEFINES("socket");
int model_ioctl(int fd, unsigned long request, void *argument) DEFINES("ioctl");
int model_close(int fd) DEFINES("close");
void *model_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
	DEFINES("mmap");
void *model_mmap64(void *address, size_t length, int protection, int flags, int fd, off_t offset)
	ALIASES("mmap64", "mmap");
int model_munmap(void *address, size_t length) DEFINES("munmap");
int model_sigmask(int how, const sigset_t *set, sigset_t *old) DEFINES("pthread_sigmask");

#define NEXT(name)                                                           \
	__extension__({                                                      \
		static __typeof__(name) *_Atomic next_;                      \
                                                                             \
		if (!next_)                                                  \
			next_ = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
		(__typeof__(name) *)next_;                                   \
	})

/* A worker's Landlock rules are made through this too, and so cover the model's files. */
static const char *redirect(const char *path, char moved[PATH_MAX])
{
	static const char *const trees[] = { "/sys/class/infiniband", "/dev/infiniband" };

	for (size_t i = 0; i < ARRAY_SIZE(trees); i++) {
		if (strncmp(path, trees[i], strlen(trees[i])) == 0) {
			snprintf(moved, PATH_MAX, "%s%s", host_directory(), path);
			return moved;
		}
	}
	return path;
}
#define REDIRECT(path) redirect(path, (char[PATH_MAX]){})

static int open_at(int directory, const char *path, int flags, va_list rest)
{
	const bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;

	return NEXT(openat)(directory, REDIRECT(path), flags, has_mode ? va_arg(rest, mode_t) : 0);
}

int model_open(const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_at(AT_FDCWD, path, flags, rest);
	va_end(rest);
	return fd;
}

int model_openat(int directory, const char *path, int flags, ...)
{
	va_list rest;
	int fd;

	va_start(rest, flags);
	fd = open_at(directory, path, flags, rest);
	va_end(rest);
	return fd;
}

DIR *model_opendir(const char *path)
{
	return NEXT(opendir)(REDIRECT(path));
}

int model_scandir(const char *path, struct dirent ***entries, entry_filter *filter,
		  entry_order *order)
{
	return scandirat(AT_FDCWD, REDIRECT(path), entries, filter, order);
}

int model_stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, REDIRECT(path), status, 0);
}

/* conda-forge builds for a C library in which stat() is this. */
int model_xstat(_unused_ int version, const char *path, struct stat *status)
{
	return model_stat(path, status);
}

/* Without netlink, libibverbs looks in /sys, and so finds none of the host's own devices. */
int model_socket(int domain, int type, int protocol)
{
	if (domain != AF_NETLINK || protocol != NETLINK_RDMA)
		return NEXT(socket)(domain, type, protocol);
	errno = EPROTONOSUPPORT;
	return -1;
}

int model_ioctl(int fd, unsigned long request, void *argument)
{
	int r;

	if (request != RDMA_VERBS_IOCTL)
		return NEXT(ioctl)(fd, request, argument);
	r = command_execute(fd, argument);
	if (r == 0)
		return 0;
	errno = -r;
	return -1;
}

int model_close(int fd)
{
	if (context_is_open(fd))
		command_close(fd);
	return NEXT(close)(fd);
}

void *model_mmap(void *address, size_t length, int protection, int flags, int fd, off_t offset)
{
	if (!(flags & MAP_ANONYMOUS) && context_is_open(fd))
		return clock_is_at(offset) ? clock_map() : doorbell_page();
	return NEXT(mmap)(address, length, protection, flags, fd, offset);
}

int model_munmap(void *address, size_t length)
{
	return address == doorbell_page() ? 0 : NEXT(munmap)(address, length);
}

/* Any thread may ring the doorbell, which works by SIGSEGV. */
int model_sigmask(int how, const sigset_t *set, sigset_t *old)
{
	sigset_t others;

	if (set && how != SIG_UNBLOCK) {
		others = *set;
		sigdelset(&others, SIGSEGV);
		set = &others;
	}
	return NEXT(pthread_sigmask)(how, set, old);
}

/* SPDX-License-Identifier: MIT */
#include "dropin/machine/proxy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/fd_path.h"
#include "base/macro.h"
#include "proto/node.h"

/* A name ends in the mark, a letter for the type, and the path with SLASH for each slash. */
#define MARK "verbsd:"
#define SLASH '|'
#define DELETED " (deleted)"

#define SEALS (F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)

/* Neither is ever taken back, since a child of vfork() would do that for its parent too. */
static atomic_bool has_descriptors;
static atomic_bool has_entered;

/* The program may have been started in a proxy, or in the host's own directory of a device. */
__attribute__((constructor)) static void set_up(void)
{
	const int error = errno;
	char path[PATH_MAX];

	if (proxy_locate(AT_FDCWD, path) >= 0 &&
	    (strstr(path, "/infiniband") || strstr(path, "/" NODE_CM)))
		has_entered = true;
	errno = error;
}

static void replace(char *text, char from, char to)
{
	while ((text = strchr(text, from)))
		*text = to;
}

static int spell(char *name, size_t size, const char *path, unsigned char type)
{
	if ((size_t)snprintf(name, size, MARK "%c%s", 'a' + type, path) >= size) {
		errno = ENAMETOOLONG;
		return -1;
	}
	replace(name, '/', SLASH);
	return 0;
}

/* For a process whose RLIMIT_FSIZE forbids the memfd. It reads the same, and cannot seek. */
static int fill_pipe(const char *data, size_t size, bool cloexec)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;
	if (write(ends[1], data, size) < 0 || (!cloexec && fcntl(ends[0], F_SETFD, 0) < 0))
		closep(&ends[0]);
	closep(&ends[1]);
	return ends[0];
}

int proxy_open(const char *path, unsigned char type, const char *data, size_t size, bool cloexec)
{
	char name[NAME_MAX + 1 - sizeof("memfd:") + 1];
	_cleanup_(closep) int fd = -1;
	struct rlimit limit;

	if (size > 0 && getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size)
		return fill_pipe(data, size, cloexec);
	if (spell(name, sizeof(name), path, type) < 0)
		return -1;
	has_descriptors = true;
	fd = memfd_create(name, MFD_ALLOW_SEALING | (cloexec ? MFD_CLOEXEC : 0));
	if (fd < 0 || (size > 0 && pwrite(fd, data, size, 0) < 0) ||
	    fcntl(fd, F_ADD_SEALS, SEALS) < 0)
		return -1;
	return take_fd(&fd);
}

/* Only a directory can be entered, and a new one has a name until the call after the next. */
int proxy_enter(const char *path)
{
	static const char *const homes[] = { "/dev/shm", "/tmp" };
	char name[NAME_MAX + 1 - sizeof("4294967295")], directory[PATH_MAX];

	if (spell(name, sizeof(name), path, DT_DIR) < 0)
		return -1;
	has_entered = true;
	for (size_t i = 0; i < ARRAY_SIZE(homes); i++) {
		long r;

		(void)snprintf(directory, sizeof(directory), "%s/%ld-%s", homes[i],
			       syscall(SYS_gettid), name);
		if (mkdir(directory, 0700) < 0)
			continue;
		r = syscall(SYS_chdir, directory);
		(void)rmdir(directory);
		return (int)r;
	}
	return -1;
}

bool proxy_is_likely(int fd)
{
	int error, seals;

	if (fd == AT_FDCWD)
		return atomic_load_explicit(&has_entered, memory_order_relaxed);
	if (!atomic_load_explicit(&has_descriptors, memory_order_relaxed))
		return false;
	error = errno;
	seals = fcntl(fd, F_GET_SEALS);
	errno = error;
	return seals >= 0 && (seals & SEALS) == SEALS;
}

int proxy_locate(int fd, char path[static PATH_MAX])
{
	const char *link;
	char *name, *end;
	long length;
	int type;

	if (fd == AT_FDCWD && syscall(SYS_getcwd, path, PATH_MAX) > 0)
		return *path == '/' ? DT_UNKNOWN : -1;
	link = fd == AT_FDCWD ? "/proc/thread-self/cwd" : FD_PATH(fd);
	length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
	if (length <= 0 || *path != '/')
		return -1;
	path[length] = '\0';

	name = strstr(strrchr(path, '/'), MARK);
	end = name ? strstr(name, DELETED) : NULL;
	if (!end || end < name + strlen(MARK) + 2)
		return DT_UNKNOWN;
	*end = '\0';
	name += strlen(MARK);
	type = *name++ - 'a';
	replace(memmove(path, name, strlen(name) + 1), SLASH, '/');
	return type;
}

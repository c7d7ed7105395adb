/* SPDX-License-Identifier: MIT */
/* The runtime directory, which one daemon has to itself. */
#include "daemon/supervisor/runtime.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* Makes every directory above the last component. */
static int make_parents(char *path)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		int r;

		*slash = '\0';
		r = mkdir(path, 0755);
		*slash = '/';
		if (r < 0 && errno != EEXIST)
			return -errno;
	}
	return 0;
}

/* A file that only we can open: anyone who can read the directory could lock that. */
static int take_lock(const char *path)
{
	for (;;) {
		_cleanup_(closep) int fd =
			open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
		struct stat status;

		if (fd < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0)
			return -errno;
		/* Its last owner may have removed it between our open and our lock. */
		if (status.st_nlink > 0)
			return take_fd(&fd);
	}
}

int runtime_claim(struct runtime *runtime, const char *directory, struct reason *reason)
{
	int r = -ENAMETOOLONG;

	if (snprintf(runtime->lock_path, PATH_MAX, "%s/lock", directory) < PATH_MAX)
		r = make_parents(runtime->lock_path);
	if (r == 0)
		r = take_lock(runtime->lock_path);

	if (r == -EWOULDBLOCK)
		return explain(
			reason, EBUSY,
			"another verbsd is running in %s; stop it, or choose another --runtime-dir",
			directory);
	if (r < 0)
		return explain(
			reason, -r,
			"cannot use %.512s: %s; choose a --runtime-dir that uid %u may write",
			directory, strerror(-r), geteuid());
	runtime->lock = r;
	return 0;
}

void runtime_release(struct runtime *runtime)
{
	if (runtime->lock >= 0)
		unlink(runtime->lock_path);
	closep(&runtime->lock);
}

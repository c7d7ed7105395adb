/* SPDX-License-Identifier: MIT */
#include "lib/share/tasks.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/share/bare.h"

/* Among a task's flags: the kernel made it, for io_uring or vhost, and it takes no signals. */
#define TASK_IS_WORKER (0x10 | 0x4000)
#define STAT_FLAGS_FIELD 9

#define MAX_DIGITS 10

/* A thread has an id in each PID namespace, from that of /proc down to its own. */
struct ids {
	uint32_t count, innermost;
};

_bare_ int tasks_open(struct tasks *tasks)
{
	tasks->fd = (int)BARE(openat, AT_FDCWD, "/proc/self/task", O_RDONLY | O_CLOEXEC);
	return tasks->fd < 0 ? tasks->fd : 0;
}

_bare_ void tasks_close(struct tasks *tasks)
{
	BARE(close, tasks->fd);
}

_bare_ long tasks_count_others(const struct tasks *tasks)
{
	struct stat status;
	const long r = BARE(fstat, tasks->fd, &status);

	return r < 0 ? r : (long)status.st_nlink - 3;
}

/* `file` is "/stat" or "/status". */
_bare_ static long open_of_task(const struct tasks *tasks, uint32_t task, const char *file)
{
	/* Or the compiler would call the C library for the copy. */
	volatile char path[MAX_DIGITS + sizeof("/status")];
	size_t start = MAX_DIGITS, end = MAX_DIGITS;

	for (; task > 0; task /= 10)
		path[--start] = (char)('0' + task % 10);
	do
		path[end++] = *file;
	while (*file++);
	return BARE(openat, tasks->fd, path + start, O_RDONLY | O_CLOEXEC);
}

/* Takes the descriptor of a status file, or an error. A kernel without namespaces lists no ids. */
_bare_ static int read_ids(long fd, struct ids *ids)
{
	static const char key[] = "\nNSpid:";
	size_t matched = 0;
	char text[1024];
	long size;

	*ids = (struct ids){};
	if (fd < 0)
		return (int)fd;

	/* The list of groups comes first, and may be of any length. */
	while ((size = BARE(read, fd, text, sizeof(text))) > 0) {
		for (const char *c = text; c < text + size; c++) {
			if (key[matched])
				matched = *c == key[matched] ? matched + 1 : *c == '\n';
			else if (*c == '\n')
				matched = 0;
			else if (*c == '\t')
				*ids = (struct ids){ ids->count + 1, 0 };
			else
				ids->innermost = ids->innermost * 10 + (uint32_t)(*c - '0');
		}
	}
	BARE(close, fd);
	return (int)size;
}

_bare_ int tasks_rewind(struct tasks *tasks)
{
	struct ids ids;
	const int r = read_ids(
		BARE(openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC), &ids);

	tasks->is_foreign = ids.count > 1;
	tasks->used = tasks->filled = 0;
	BARE(lseek, tasks->fd, 0, SEEK_SET);
	return r;
}

_bare_ uint32_t tasks_next(struct tasks *tasks)
{
	uint32_t task = 0;

	while (task == 0) {
		const struct dirent64 *entry;

		if (tasks->used >= tasks->filled) {
			tasks->used = 0;
			tasks->filled =
				BARE(getdents64, tasks->fd, tasks->entries, sizeof(tasks->entries));
		}
		if (tasks->filled <= 0)
			return 0;
		entry = (const void *)(tasks->entries + tasks->used);
		tasks->used += entry->d_reclen;
		for (const char *c = entry->d_name; *c >= '0' && *c <= '9'; c++)
			task = task * 10 + (uint32_t)(*c - '0');
	}
	return task;
}

_bare_ long task_own_id(const struct tasks *tasks, uint32_t task)
{
	struct ids ids;
	int r;

	if (!tasks->is_foreign)
		return task;
	r = read_ids(open_of_task(tasks, task, "/status"), &ids);
	if (r < 0)
		return r == -ENOENT || r == -ESRCH ? 0 : r;
	return ids.innermost;
}

_bare_ bool task_is_inert(const struct tasks *tasks, uint32_t task)
{
	const long fd = open_of_task(tasks, task, "/stat");
	char text[256];
	const long size = BARE(read, fd, text, sizeof(text));
	long at = size, flags = 0;
	int field = 2;

	BARE(close, fd);

	/* "PID (NAME) STATE ...", where the name may hold anything. */
	while (at > 0 && text[at - 1] != ')')
		at--;
	if (at <= 0 || at + 1 >= size)
		return false;
	if (text[at + 1] == 'Z')
		return true;
	for (; at < size && field <= STAT_FLAGS_FIELD; at++) {
		if (text[at] == ' ')
			field++;
		else if (field == STAT_FLAGS_FIELD)
			flags = flags * 10 + text[at] - '0';
	}
	return flags & TASK_IS_WORKER;
}

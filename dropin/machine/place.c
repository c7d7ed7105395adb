/* SPDX-License-Identifier: MIT */
#include "dropin/machine/place.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/macro.h"
#include "dropin/machine/ask.h"
#include "dropin/machine/proxy.h"
#include "proto/node.h"

#define WORD "infiniband"

/* As in the kernel. */
#define MAX_SYMLINKS 40
#define ATTRIBUTE_BYTES 4096

/* The last of the numbers that the kernel gives to file systems with no disk. */
#define FILE_SYSTEM makedev(0, 0xfffff)

/* A path that is being followed. The part that is done is the place's, and "" for the root. */
struct trip {
	struct place *place;
	size_t length;
	/* What is left lies at the buffer's end, so that a symlink's target can go before it. */
	char buffer[PATH_MAX], *left;
	bool has_been_ours;
	unsigned int symlinks;
};

static bool begins(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

static bool begins_with_name(const char *text, const char *name)
{
	return begins(text, name) && strchr("/", text[strlen(name)]);
}

/* The length of the part of a plain path at which the tenant's files begin, or 0. */
static size_t find_border(const char *path)
{
	static const char *const classes[] = { "/" WORD, "/" WORD "_verbs", "/" WORD "_soft",
					       "/" WORD "_mad", "/" WORD "_cm" };
	static const char *const tops[] = { "/dev/" WORD, "/sys/class/misc/" NODE_CM,
					    "/sys/devices/virtual/misc/" NODE_CM };

	for (size_t i = 0; i < ARRAY_SIZE(tops); i++)
		if (begins_with_name(path, tops[i]))
			return strlen(tops[i]);
	if (!begins(path, "/sys/class/" WORD) && !begins(path, "/sys/devices/"))
		return 0;
	for (const char *at = path; (at = strstr(at, "/" WORD)); at++)
		for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
			if (begins_with_name(at, classes[i]))
				return (size_t)(at - path) + strlen(classes[i]);
	return 0;
}

bool place_may_be_ours(int directory, const char *path)
{
	return path && (strstr(path, WORD) || strstr(path, NODE_CM) ||
			(*path != '/' && proxy_is_likely(directory)));
}

/* It spares a compiler the walk to /usr/include/infiniband. */
static bool stays_away(const char *start, const char *path)
{
	const char *top = *start ? start : path;

	top += strspn(top, "/.");
	return !begins_with_name(top, "sys") && !begins_with_name(top, "dev") &&
	       !strstr(path, "..");
}

static int put_back(struct trip *trip, const char *text, size_t length)
{
	if (length > (size_t)(trip->left - trip->buffer))
		return ENAMETOOLONG;
	trip->left = memcpy(trip->left - length, text, length);
	return 0;
}

static void cut(struct trip *trip, size_t length)
{
	trip->length = length;
	trip->place->path[length] = '\0';
}

static void go_up(struct trip *trip)
{
	const char *slash = strrchr(trip->place->path, '/');

	cut(trip, slash ? (size_t)(slash - trip->place->path) : 0);
	trip->place->file.type = DT_DIR;
}

static int append(struct trip *trip, const char *text, size_t length)
{
	if (trip->length + 1 + length >= PATH_MAX)
		return ENAMETOOLONG;
	trip->place->path[trip->length] = '/';
	memcpy(trip->place->path + trip->length + 1, text, length);
	cut(trip, trip->length + 1 + length);
	return 0;
}

static const char *next_name(const struct trip *trip)
{
	return trip->left + strspn(trip->left, "/");
}

static bool next_is_plain(const struct trip *trip)
{
	const char *name = next_name(trip);

	return *name && !begins_with_name(name, ".") && !begins_with_name(name, "..");
}

static int go_down(struct trip *trip)
{
	const char *name = next_name(trip);
	const size_t length = strcspn(name, "/");

	trip->left += name - trip->left + (ptrdiff_t)length;
	return append(trip, name, length);
}

/* Takes all the names that the worker can, and stops at the first symlink among them. */
static int look_at_ours(struct trip *trip, size_t border)
{
	struct place *place = trip->place;
	struct vbi_file *file = &place->file;
	int error = 0;

	trip->has_been_ours = true;
	while (!error && next_is_plain(trip))
		error = go_down(trip);
	/* It is always there, and librdmacm opens it for each event channel. */
	if (!error && strcmp(place->path, NODE_CM_PATH) == 0) {
		file->type = DT_CHR;
		return 0;
	}
	if (error || (error = ask_worker(place->path, false, file)))
		return error;

	/* A directory of the host's that has nothing of the tenant's is there, and empty. */
	if (file->path_length < border) {
		if (trip->length > border ||
		    syscall(SYS_faccessat, AT_FDCWD, place->path, F_OK) < 0)
			return ENOENT;
		file->type = DT_DIR;
		return 0;
	}
	if (file->path_length < trip->length && file->type == DT_DIR)
		return ENOENT;
	error = put_back(trip, place->path + file->path_length, trip->length - file->path_length);
	cut(trip, file->path_length);
	return error;
}

/* Returns whether it is worth going on. */
static bool look_at_hosts(struct trip *trip)
{
	struct place *place = trip->place;
	const long length = syscall(SYS_readlinkat, AT_FDCWD, place->path, place->data, PATH_MAX);

	place->file.type = length > 0 ? DT_LNK : DT_UNKNOWN;
	place->file.size = length > 0 ? (size_t)length : 0;
	/* The tenant's files are there even in a sandbox that has no /sys. */
	return length > 0 || errno == EINVAL || (errno == ENOENT && next_is_plain(trip));
}

static int follow_symlink(struct trip *trip)
{
	const struct vbi_file *file = &trip->place->file;

	if (++trip->symlinks > MAX_SYMLINKS)
		return ELOOP;
	go_up(trip);
	if (*file->data == '/')
		cut(trip, 0);
	return put_back(trip, file->data, file->size);
}

/* Leaves the rest for the kernel, which will fail or make the file. */
static int give_to_host(struct trip *trip)
{
	trip->place->host_path = trip->place->path;
	return *trip->left ? append(trip, trip->left + 1, strlen(trip->left + 1)) : 0;
}

static int travel(struct trip *trip, bool follows)
{
	struct place *place = trip->place;
	int error = 0;

	while (!error && *trip->left) {
		size_t border;

		if (place->file.type != DT_DIR && place->file.type != DT_UNKNOWN)
			return ENOTDIR;
		if (!next_is_plain(trip)) {
			const char *dots = next_name(trip);

			if (begins(dots, ".."))
				go_up(trip);
			trip->left += dots - trip->left + (ptrdiff_t)strspn(dots, ".");
			continue;
		}
		error = go_down(trip);
		border = find_border(place->path);
		if (!error && border)
			error = look_at_ours(trip, border);
		else if (!error && (!look_at_hosts(trip) || (place->file.type == DT_UNKNOWN &&
							     *trip->left && !*next_name(trip))))
			return give_to_host(trip);
		if (!error && place->file.type == DT_LNK && (follows || *trip->left))
			error = follow_symlink(trip);
	}
	if (!find_border(place->path))
		place->host_path = trip->length ? place->path : "/";
	return error;
}

void place_find(struct place *place, int directory, const char *path, int flags)
{
	const int saved = errno;
	struct trip trip;
	int type = DT_DIR;

	*place->path = '\0';
	if (*path != '/')
		type = proxy_locate(directory, place->path);
	if (type < 0 || strcmp(place->path, "/") == 0)
		*place->path = '\0';
	place->error = 0;
	place->host_path = NULL;
	place->file = (struct vbi_file){ .type = type > 0 ? (unsigned char)type : DT_DIR,
					 .data = place->data,
					 .room = sizeof(place->data) };

	trip = (struct trip){ .place = place,
			      .length = strlen(place->path),
			      .left = &trip.buffer[PATH_MAX - 1],
			      .has_been_ours = find_border(place->path) > 0 };
	if (type < 0 || (!*path && !(flags & AT_EMPTY_PATH)) || stays_away(place->path, path))
		trip.has_been_ours = false;
	else
		place->error = put_back(&trip, path, strlen(path))
				       ?: travel(&trip, !(flags & AT_SYMLINK_NOFOLLOW));

	if (!trip.has_been_ours) {
		place->error = 0;
		place->host_path = path;
	} else if (place->error) {
		place->host_path = NULL;
	}
	errno = saved;
}

ino_t place_inode(const char *path, const char *name)
{
	const uint64_t value = hash_text(HASH_START, path);

	return (ino_t)((name ? hash_text(hash_text(value, "/"), name) : value) >> 1);
}

void place_stat(const struct place *place, struct stat *status)
{
	static const mode_t rights[] = {
		[DT_DIR] = 0555, [DT_REG] = 0444, [DT_LNK] = 0777, [DT_CHR] = 0666
	};
	const unsigned char type = place->file.type;

	/* With one link, a directory does not claim to know how many it has in it. */
	*status = (struct stat){
		.st_dev = FILE_SYSTEM,
		.st_ino = place_inode(place->path, NULL),
		.st_mode = DTTOIF(type) | (type < ARRAY_SIZE(rights) ? rights[type] : 0),
		.st_nlink = 1,
		.st_rdev = type == DT_CHR ? makedev(NODE_MAJOR, NODE_MINOR) : 0,
		.st_size = type == DT_REG ? ATTRIBUTE_BYTES : 0,
		/* With none, cp takes the end of the text for a hole, and fills it with zeros. */
		.st_blocks = type == DT_REG ? ATTRIBUTE_BYTES / S_BLKSIZE : 0,
		.st_blksize = ATTRIBUTE_BYTES,
	};
}

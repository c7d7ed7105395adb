/* SPDX-License-Identifier: MIT */
#include "lib/share/store.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "lib/error.h"
#include "lib/mapping.h"
#include "lib/share/bare.h"

#define MAX_STORE_BYTES (UINT64_C(1) << 62)

/* Only the last one has room. */
static struct list stores = { &stores, &stores };

static uint64_t file_size_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur > MAX_STORE_BYTES)
		return MAX_STORE_BYTES;
	return align_down(limit.rlim_cur, (uint64_t)getpagesize());
}

static int fail_file_size(void)
{
	return fail(EFBIG,
		    "shared memory is kept in a memfd, and files may have only %" PRIu64
		    " bytes; raise RLIMIT_FSIZE",
		    file_size_limit());
}

static struct store *last_store(void)
{
	return container_of(stores.prev, struct store, link);
}

static int store_append(size_t size)
{
	_cleanup_(closep) int fd = memfd_new("verbsd-shared", &size, false);
	struct store *store;
	struct stat status;

	if (fd < 0)
		return fd;
	if (fstat(fd, &status) < 0)
		return fail(errno, "cannot examine a memfd: %m");
	store = malloc(sizeof(*store));
	if (!store)
		return fail_no_memory();

	*store = (struct store){
		.fd = take_fd(&fd),
		.inode = status.st_ino,
		.major = major(status.st_dev),
		.minor = minor(status.st_dev),
		.size = size,
	};
	list_append(&stores, &store->link);
	return 0;
}

static bool has_room(const struct store *store, uint64_t size, uint64_t limit)
{
	return store->used + size + STORE_GAP <= MIN(store->size, limit) && store_is_open(store);
}

int store_allocate(uint64_t size, struct store **out, uint64_t *offset)
{
	const uint64_t limit = file_size_limit();
	struct store *store;

	if (size > limit)
		return fail_file_size();
	if (list_is_empty(&stores) || !has_room(last_store(), size, limit)) {
		const int r = store_append(limit);

		if (r < 0)
			return r;
	}

	store = last_store();
	*offset = store->used;
	store->used += size + STORE_GAP;
	store->users++;
	*out = store;
	return 0;
}

static void store_free(struct store *store)
{
	if (store_is_open(store))
		close(store->fd);
	list_remove(&store->link);
	free(store);
}

void store_put(struct store *store)
{
	if (--store->users == 0)
		store_free(store);
}

int store_check(const struct store *store, uint64_t end)
{
	if (!store_is_open(store))
		return fail(
			EBADF,
			"the program has closed descriptor %d, which holds its shared memory; leave the library's descriptors open",
			store->fd);
	return end > file_size_limit() ? fail_file_size() : 0;
}

void stores_forget(bool have_heap)
{
	while (have_heap && !list_is_empty(&stores))
		store_free(container_of(stores.next, struct store, link));
	list_init(&stores);
}

_bare_ bool store_is_open(const struct store *store)
{
	struct stat status;

	return BARE(fstat, store->fd, &status) == 0 && status.st_ino == store->inode &&
	       (uint64_t)status.st_size == store->size;
}

_bare_ bool store_backs(const struct store *store, const struct vma *vma)
{
	return vma->shared && vma->inode == store->inode && vma->major == store->major &&
	       vma->minor == store->minor;
}

_bare_ const struct store *store_of(const struct vma *vma)
{
	const struct store *store;

	list_for_each(store, &stores, link)
		if (store_backs(store, vma))
			return store;
	return NULL;
}

_bare_ bool stores_exist(void)
{
	return stores.next != &stores;
}

_bare_ int store_read(int fd, uint64_t offset, uint64_t address, uint64_t size)
{
	const uint64_t end = offset + size;

	for (uint64_t at = offset; at < end;) {
		const long data = BARE(lseek, fd, at, SEEK_DATA);
		long hole, done;

		if (data == -ENXIO || (data >= 0 && (uint64_t)data >= end))
			return 0;
		hole = data < 0 ? data : BARE(lseek, fd, data, SEEK_HOLE);
		if (hole < 0)
			return (int)hole;

		for (at = (uint64_t)data; at < MIN((uint64_t)hole, end); at += (uint64_t)done) {
			done = BARE(pread64, fd, address + (at - offset),
				    MIN((uint64_t)hole, end) - at, at);
			if (done <= 0)
				return done < 0 ? (int)done : -EIO;
		}
	}
	return 0;
}

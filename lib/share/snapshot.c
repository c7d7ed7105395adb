/* SPDX-License-Identifier: MIT */
#include "lib/share/snapshot.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/share/bare.h"
#include "lib/share/store.h"

/* No page is larger. */
#define TABLE_UNIT (64 * KIB)

struct copy {
	uint64_t address, size;
	int protection;
};

/* Finds the next mapping of a store above `vma`, wherever the program may have moved it. */
_bare_ static int next_shared(struct maps *maps, struct vma *vma)
{
	int r;

	while ((r = maps_find(maps, vma->end, vma)) > 0)
		if (store_of(vma))
			break;
	return r;
}

_bare_ static int copy_pages(const struct vma *vma, uint64_t *to)
{
	const struct store *store = store_of(vma);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const volatile uint64_t *from = (const uint64_t *)vma->start;

	if (store_is_open(store))
		return store_read(store->fd, vma->offset, (uintptr_t)to, vma->end - vma->start);

	/* The program has closed every descriptor, as daemons do. */
	if (!(vma->protection & PROT_READ))
		return -EFAULT;
	for (size_t i = 0; i < (vma->end - vma->start) / sizeof(*to); i++)
		to[i] = from[i];
	return 0;
}

_bare_ static int make_room(struct snapshot *snapshot, struct maps *maps)
{
	struct vma vma = { .end = 0 };
	size_t count = 0, bytes = 0;
	long r;

	for (; (r = next_shared(maps, &vma)) > 0; count++)
		bytes += vma.end - vma.start;
	if (r < 0)
		return (int)r;

	snapshot->table_bytes = (count * sizeof(struct copy) / TABLE_UNIT + 1) * TABLE_UNIT;
	snapshot->bytes = snapshot->table_bytes + bytes;
	r = bare_map_unlocked(snapshot->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE);
	if (r < 0)
		return (int)r;
	snapshot->copies = (struct copy *)r; /* NOLINT(performance-no-int-to-ptr) */
	return 0;
}

_bare_ static int fill(struct snapshot *snapshot, struct maps *maps)
{
	char *to = (char *)snapshot->copies + snapshot->table_bytes;
	struct vma vma = { .end = 0 };
	int r;

	while ((r = next_shared(maps, &vma)) > 0) {
		snapshot->copies[snapshot->count++] =
			(struct copy){ vma.start, vma.end - vma.start, vma.protection };
		r = copy_pages(&vma, (uint64_t *)(void *)to);
		if (r < 0)
			break;
		to += vma.end - vma.start;
	}
	return r;
}

_bare_ int snapshot_take(struct snapshot *snapshot)
{
	struct maps maps;
	int r = maps_open(&maps);

	if (r < 0)
		return r;
	r = make_room(snapshot, &maps);
	if (r == 0)
		r = fill(snapshot, &maps);
	maps_close(&maps);
	return r;
}

_bare_ int snapshot_restore(struct snapshot *snapshot)
{
	const char *from = (char *)snapshot->copies + snapshot->table_bytes;

	for (size_t i = 0; i < snapshot->count; i++) {
		const struct copy *copy = &snapshot->copies[i];
		long r = BARE(mremap, from, copy->size, copy->size, MREMAP_MAYMOVE | MREMAP_FIXED,
			      copy->address);

		if (r >= 0)
			r = BARE(mprotect, copy->address, copy->size, copy->protection);
		if (r < 0)
			return (int)r;
		from += copy->size;
	}

	snapshot->bytes = snapshot->table_bytes;
	snapshot_drop(snapshot);
	return 0;
}

_bare_ void snapshot_drop(struct snapshot *snapshot)
{
	if (snapshot->copies)
		BARE(munmap, snapshot->copies, snapshot->bytes);
	snapshot->copies = NULL;
	snapshot->count = 0;
}

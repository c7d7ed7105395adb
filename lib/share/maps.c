/* SPDX-License-Identifier: MIT */
#include "lib/share/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/share/bare.h"

/* The kernel's struct procmap_query, as far as we need it. Older headers lack it. */
struct query {
	uint64_t size, flags, address;
	uint64_t start, end, vma_flags, page_size, offset, inode;
	uint32_t major, minor;
};
#define QUERY_IOCTL _IOC(_IOC_READ | _IOC_WRITE, 'f', 17, 104)
#define QUERY_SHARED 0x08
#define QUERY_OR_NEXT 0x10

_bare_ int maps_open(struct maps *maps)
{
	/* /proc/self/maps is empty once the main thread has exited. */
	maps->fd = (int)BARE(openat, AT_FDCWD, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
	maps->as_text = false;
	maps->last_address = UINT64_MAX;
	return maps->fd < 0 ? maps->fd : 0;
}

_bare_ void maps_close(struct maps *maps)
{
	BARE(close, maps->fd);
}

_bare_ static int ask(const struct maps *maps, uint64_t address, struct vma *vma)
{
	struct query query = { .size = sizeof(query), .flags = QUERY_OR_NEXT, .address = address };
	const int r = (int)BARE(ioctl, maps->fd, QUERY_IOCTL, &query);

	if (r < 0)
		return r == -ENOENT ? 0 : r;
	vma->start = query.start;
	vma->end = query.end;
	/* The query's bits have the values of these. */
	vma->protection = (int)query.vma_flags & (PROT_READ | PROT_WRITE | PROT_EXEC);
	vma->shared = query.vma_flags & QUERY_SHARED;
	vma->offset = query.offset;
	vma->inode = query.inode;
	vma->major = query.major;
	vma->minor = query.minor;
	return 1;
}

/* Gives a newline at the end, where `filled` is 0 or an error. */
_bare_ static char next_char(struct maps *maps)
{
	if (maps->used >= maps->filled) {
		maps->used = 0;
		maps->filled = BARE(read, maps->fd, maps->text, sizeof(maps->text));
	}
	return maps->filled > 0 ? maps->text[maps->used++] : '\n';
}

/* Takes the character after the number too. */
_bare_ static uint64_t next_number(struct maps *maps, unsigned int base)
{
	for (uint64_t value = 0;;) {
		const char c = next_char(maps);

		if (c >= '0' && c <= '9')
			value = value * base + (uint64_t)(c - '0');
		else if (c >= 'a' && c <= 'f')
			value = value * base + (uint64_t)(c - 'a' + 10);
		else
			return value;
	}
}

/* A line is "START-END rwxs OFFSET MAJOR:MINOR INODE NAME", with the space even if no name. */
_bare_ static int next_line(struct maps *maps, struct vma *vma)
{
	vma->start = next_number(maps, 16);
	vma->end = next_number(maps, 16);
	vma->protection = next_char(maps) == 'r' ? PROT_READ : 0;
	vma->protection |= next_char(maps) == 'w' ? PROT_WRITE : 0;
	vma->protection |= next_char(maps) == 'x' ? PROT_EXEC : 0;
	vma->shared = next_char(maps) == 's';
	next_char(maps);
	vma->offset = next_number(maps, 16);
	vma->major = (uint32_t)next_number(maps, 16);
	vma->minor = (uint32_t)next_number(maps, 16);
	vma->inode = next_number(maps, 10);
	while (next_char(maps) != '\n')
		;
	return maps->filled > 0 ? 1 : (int)maps->filled;
}

_bare_ static int read_up_to(struct maps *maps, uint64_t address, struct vma *vma)
{
	if (address <= maps->last_address) {
		BARE(lseek, maps->fd, 0, SEEK_SET);
		maps->used = maps->filled = 0;
		maps->last.end = 0;
	}
	maps->last_address = address;

	while (maps->last.end <= address) {
		const int r = next_line(maps, &maps->last);

		if (r <= 0)
			return r;
	}
	*vma = maps->last;
	return 1;
}

_bare_ int maps_find(struct maps *maps, uint64_t address, struct vma *vma)
{
	if (!maps->as_text) {
		const int r = ask(maps, address, vma);

		if (r >= 0)
			return r;
		maps->as_text = true;
	}
	return read_up_to(maps, address, vma);
}

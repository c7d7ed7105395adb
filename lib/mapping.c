/* SPDX-License-Identifier: MIT */
#include "lib/mapping.h"

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/memfd.h"
#include "lib/descriptor.h"
#include "lib/error.h"

int memfd_new(const char *name, size_t *size, bool huge)
{
	RESERVE_STDIO();
	int fd = memfd_new_sealed(name, size, huge);

	if (fd < 0)
		errno = -fd;
	fd = fd_lift(fd);
	if (fd >= 0)
		return fd;
	return fail(errno, "cannot make a memfd of %zu bytes%s: %m%s", *size,
		    huge ? " in huge pages" : "", errno == EMFILE ? "; raise RLIMIT_NOFILE" : "");
}

int mapping_map(struct mapping *mapping, int fd, size_t size, uint64_t address)
{
	void *data = mmap(address_to_pointer(address), size, PROT_READ | PROT_WRITE,
			  MAP_SHARED | (address ? MAP_FIXED_NOREPLACE : 0), fd, 0);

	if (data == MAP_FAILED)
		return fail(errno, "cannot map %zu bytes: %m", size);

	/* Old kernels, and sanitizers, take the address as a hint. */
	if (address && (uintptr_t)data != address) {
		munmap(data, size);
		return fail(EEXIST, "cannot map %zu bytes at %p", size,
			    address_to_pointer(address));
	}

	/* A child that wrote to these pages would write to its parent's. */
	(void)madvise(data, size, MADV_DONTFORK);
	*mapping = (struct mapping){ data, size };
	return 0;
}

int mapping_new_ring(struct mapping *mapping, size_t size)
{
	_cleanup_(closep) int fd = memfd_new("verbsd-ring", &size, false);
	int r;

	if (fd < 0)
		return fd;
	r = mapping_map(mapping, fd, size, 0);
	return r < 0 ? r : take_fd(&fd);
}

void *map_anonymous(size_t size, int protection, int flags)
{
	/* cppcheck-suppress invalidFunctionArg */
	void *data = mmap(NULL, size, protection, flags | MAP_ANONYMOUS, -1, 0);

	return data == MAP_FAILED ? NULL : data;
}

void mapping_clear(struct mapping *mapping)
{
	if (mapping->data)
		munmap(mapping->data, mapping->size);
	*mapping = (struct mapping){};
}

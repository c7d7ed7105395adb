/* SPDX-License-Identifier: MIT */
/* A page that is shared with workers. */
#include "daemon/supervisor/page.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "proto/link.h"

int page_map(int fd, void **page)
{
	void *mapping = mmap(NULL, LINK_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (mapping == MAP_FAILED)
		return -errno;
	*page = mapping;
	return 0;
}

int page_new(const char *name, void **page)
{
	_cleanup_(closep) int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int r;

	if (fd < 0 || ftruncate(fd, LINK_PAGE_BYTES) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return -errno;
	r = page_map(fd, page);
	return r < 0 ? r : take_fd(&fd);
}

void page_free(void *page)
{
	if (page)
		munmap(page, LINK_PAGE_BYTES);
}

/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/record/slots.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "daemon/supervisor/systemd/store.h"

void slots_open(struct slots *slots)
{
	slots->fd = store_take(slots->name);
}

void slots_close(struct slots *slots)
{
	closep(&slots->fd);
}

void slots_drop(struct slots *slots)
{
	if (slots->fd >= 0)
		store_drop(slots->name);
	slots_close(slots);
}

bool slots_read(const struct slots *slots, uint32_t slot, void *record)
{
	memset(record, 0, slots->record_size);
	return slots->fd >= 0 &&
	       pread(slots->fd, record, slots->record_size, (off_t)slot * SLOT_BYTES) > 0;
}

static int make_file(struct slots *slots)
{
	_cleanup_(closep) int fd = memfd_create(slots->name, MFD_CLOEXEC);
	const int r = fd < 0 ? -errno : store_put(slots->name, fd);

	if (r == 0)
		slots->fd = take_fd(&fd);
	return r;
}

int slots_write(struct slots *slots, uint32_t slot, const void *record)
{
	int r;

	if (!store_is_offered())
		return 0;
	r = slots->fd < 0 ? make_file(slots) : 0;
	if (r < 0)
		return r;
	return pwrite(slots->fd, record, slots->record_size, (off_t)slot * SLOT_BYTES) < 0 ? -errno
											   : 0;
}

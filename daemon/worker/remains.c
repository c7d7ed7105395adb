/* SPDX-License-Identifier: MIT */
#include "daemon/worker/remains.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "daemon/worker/queue.h"
#include "daemon/worker/server.h"

static uint64_t start_of(const struct remains *remains)
{
	return (uintptr_t)remains->memory.data;
}

static uint64_t end_of(const struct remains *remains)
{
	return start_of(remains) + remains->memory.size;
}

static bool is_reached(const struct session *session, const struct remains *remains)
{
	const struct server *server;
	const struct queue *queue;

	list_for_each(server, &session->servers, link)
		list_for_each(queue, &server->queues, link)
			if (queue_reaches(queue, start_of(remains), remains->memory.size))
				return true;
	return false;
}

static void remains_free(struct remains *remains)
{
	receipt_refund(&remains->receipt);
	list_remove(&remains->link);
	free(remains);
}

void remains_reap(struct session *session)
{
	struct remains *remains;

	if (list_is_empty(&session->retiring_buffers))
		return;

	servers_pause(session, NULL);
	list_for_each(remains, &session->retiring_buffers, link) {
		if (is_reached(session, remains))
			continue;
		shared_unmap(&remains->memory);
		remains_free(remains);
	}
}

/* The lowest that has any of [at, end), or NULL. */
static struct remains *first_in(const struct session *session, uint64_t at, uint64_t end)
{
	struct remains *remains, *first = NULL;

	list_for_each(remains, &session->retiring_buffers, link)
		if (start_of(remains) < end && at < end_of(remains) &&
		    (!first || start_of(remains) < start_of(first)))
			first = remains;
	return first;
}

static bool reserve(uint64_t address, uint64_t size)
{
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
	/* cppcheck-suppress invalidFunctionArg */
	void *data = mmap(address_to_pointer(address), size, PROT_NONE, flags, -1, 0);

	if (data != MAP_FAILED && (uintptr_t)data != address)
		munmap(data, size);
	return (uintptr_t)data == address;
}

static bool release(uint64_t address, uint64_t size)
{
	munmap(address_to_pointer(address), size);
	return true;
}

/* Acts on each part of [at, end) that no remains have. Returns where it failed, or `end`. */
static uint64_t for_each_gap(const struct session *session, uint64_t at, uint64_t end,
			     bool (*act)(uint64_t address, uint64_t size))
{
	while (at < end) {
		const struct remains *next = first_in(session, at, end);
		const uint64_t stop = next ? start_of(next) : end;

		if (at < stop && !act(at, stop - at))
			return at;
		at = next ? end_of(next) : end;
	}
	return end;
}

/* Takes [start, end) out of `remains`. If that leaves two parts, the upper one is `*spare`. */
static void cut(struct remains *remains, uint64_t start, uint64_t end, struct remains **spare)
{
	const uint64_t below = start > start_of(remains) ? start - start_of(remains) : 0;
	const uint64_t above = end < end_of(remains) ? end_of(remains) - end : 0;
	const struct shared upper = { address_to_pointer(end), above };

	receipt_reduce(&remains->receipt, VB__RESOURCE__MEMORY,
		       remains->memory.size - below - above);
	if (below && above && *spare) {
		**spare = (struct remains){ .memory = upper };
		(*spare)->receipt.of[VB__RESOURCE__MEMORY] = above;
		remains->receipt.of[VB__RESOURCE__MEMORY] -= above;
		list_append(&remains->link, &TAKE_PTR(*spare)->link);
	}

	if (below)
		remains->memory.size = below;
	else if (above)
		remains->memory = upper;
	else
		remains_free(remains);
}

int remains_map_over(struct session *session, struct shared *shared, int fd, uint64_t offset,
		     uint64_t size, uint64_t address)
{
	_cleanup_(shared_unmap) struct shared aside = {};
	_cleanup_(freep) struct remains *spare = NULL;
	const uint64_t end = address + size;
	struct remains *remains;
	uint64_t reserved;
	int r;

	if (!first_in(session, address, end))
		return shared_map_part(shared, fd, offset, size, address);

	spare = malloc(sizeof(*spare));
	if (!spare)
		return refuse_no_memory();

	reserved = for_each_gap(session, address, end, reserve);
	r = reserved < end ? -EEXIST : shared_map_part(&aside, fd, offset, size, 0);
	if (r == 0 && mremap(aside.data, size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
			     address_to_pointer(address)) == MAP_FAILED)
		r = refuse(errno, "the daemon cannot map %" PRIu64 " bytes of the memfd: %m", size);
	if (r < 0) {
		for_each_gap(session, address, reserved, release);
		return r;
	}

	aside = (struct shared){};
	while ((remains = first_in(session, address, end)))
		cut(remains, address, end, &spare);
	*shared = (struct shared){ address_to_pointer(address), size };
	return 0;
}

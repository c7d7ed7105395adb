/* SPDX-License-Identifier: MIT */
#include "daemon/worker/memory/buffer.h"

#include <inttypes.h>
#include <search.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/memfd.h"
#include "daemon/worker/confine/hole_guard.h"
#include "daemon/worker/memory/freed_buffer.h"
#include "daemon/worker/memory/opener.h"
#include "daemon/worker/memory/segment.h"

/* A null pointer must go on faulting, even in a daemon that may map page 0. */
#define LOWEST_ADDRESS (64 * KIB)

struct buffer {
	struct object object;
	/* Made first, so that destroying cannot fail. It collects the posters of the buffer's MRs.
	 */
	struct freed_buffer *freed;
	struct shared memory;
	/* See hole_guard_map_twin(). Most buffers need none. */
	struct shared twin;
	uint64_t page_size;
	/* How many registrations are running with a guard on some of its pages. */
	uint32_t guards;
	bool read_only;
	const struct backing *backing;
	/* For the later clients of a held session, or else -1. */
	int memfd;
};

/* What a buffer's pages are. */
struct backing {
	/* Maps `source` as `buffer->memory`. */
	int (*map)(struct buffer *buffer, const Vb__MapBuffer *request,
		   const struct shared_source *source);
	/* Why a held session cannot keep an MR there, and the cure. NULL if it can. */
	const char *not_kept;
};

static int map_where_free(struct buffer *buffer, const Vb__MapBuffer *request,
			  const struct shared_source *source)
{
	return shared_map_part(&buffer->memory, source, request->length, request->address);
}

/* A sealed memfd of the buffer's own, which the library maps elsewhere if the address is taken. */
static const struct backing own_memfd = { map_where_free, NULL };

/* A part of a file that the program has, which others may map too. */
static const struct backing file = {
	map_where_free,
	"the MR lies in a file that the program mapped, which a held session does not keep; use vb_alloc_buffer()",
};

static int map_in_place(struct buffer *buffer, const Vb__MapBuffer *request,
			const struct shared_source *source)
{
	const int r =
		freed_buffers_map_over(buffer->object.session, &buffer->memory, source,
				       request->length, request->address, &buffer->freed->posters);

	if (r == -EEXIST)
		return refuse(
			EEXIST,
			"the worker has memory of its own among the %" PRIu64 " bytes at 0x%" PRIx64
			", and needs the program's at the same address; use vb_alloc_buffer(), or a new session",
			request->length, request->address);
	return r;
}

/* The program's heap, stack or data, which the library has moved into a part of its store. */
static const struct backing shared_in_place = {
	map_in_place,
	"the MR lies in memory that vb_share_memory() shared, whose address no later program could have; use vb_alloc_buffer()",
};

static struct buffer *buffer_at(const struct session *session, uint64_t address)
{
	const struct shared key = { address_to_pointer(address), 1 };
	struct shared **found = tfind(&key, &session->buffers, shared_compare);

	return found ? container_of(*found, struct buffer, memory) : NULL;
}

static uint64_t end_of(const struct buffer *buffer)
{
	return (uintptr_t)buffer->memory.data + buffer->memory.size;
}

/* Goes through the buffers of a covered range. */
#define buffers_for_each(buffer, session, address, length)                       \
	for (uint64_t at_ = (address);                                           \
	     at_ < (address) + (length) && ((buffer) = buffer_at(session, at_)); \
	     at_ = end_of(buffer))

bool buffers_cover(const struct session *session, uint64_t address, uint64_t length)
{
	const struct buffer *buffer;
	uint64_t covered = address;

	if (!range_within(address, length, 0, HIGHEST_ADDRESS))
		return false;
	buffers_for_each(buffer, session, address, length)
		covered = end_of(buffer);
	return covered >= address + length;
}

bool buffers_are_writable(const struct session *session, uint64_t address, uint64_t length)
{
	const struct buffer *buffer;

	buffers_for_each(buffer, session, address, length)
		if (buffer->read_only)
			return false;
	return true;
}

bool buffers_have_file(const struct session *session, uint64_t address, uint64_t length)
{
	const struct buffer *buffer;

	buffers_for_each(buffer, session, address, length)
		if (buffer->backing == &file)
			return true;
	return false;
}

void buffers_use(const struct session *session, uint64_t address, uint64_t length)
{
	struct buffer *buffer;

	buffers_for_each(buffer, session, address, length)
		buffer->object.users++;
}

void buffers_stop_using(const struct session *session, uint64_t address, uint64_t length,
			const struct posters *posters)
{
	struct buffer *buffer;

	buffers_for_each(buffer, session, address, length) {
		buffer->object.users--;
		posters_add_all(&buffer->freed->posters, posters);
	}
}

/* The buffer's whole pages that have any of the range. */
static struct shared pages_of(const struct buffer *buffer, uint64_t address, uint64_t length)
{
	const uint64_t start =
		MAX(align_down(address, buffer->page_size), (uintptr_t)buffer->memory.data);
	const uint64_t end = MIN(align_up(address + length, buffer->page_size), end_of(buffer));

	return (struct shared){ address_to_pointer(start), end - start };
}

static int guard_holes(const struct buffer *buffer, struct shared pages)
{
	const ptrdiff_t offset = (char *)pages.data - (char *)buffer->memory.data;
	int r;

	if (buffer->twin.data)
		return hole_guard_check_twin((char *)buffer->twin.data + offset, pages.size);
	r = hole_guard_set((uintptr_t)pages.data, pages.size);
	/* A file on a disk takes no guard. Nor does a segment that its own user attached to read.
	 */
	return buffer->backing == &file && (r == -EINVAL || r == -EPERM) ? 0 : r;
}

int buffers_refuse_holes(uint64_t address, uint64_t length)
{
	return refuse(
		EFAULT,
		"not all of the %" PRIu64 " bytes at 0x%" PRIx64
		" have been allocated, and the daemon does not pay for a job's pages; make them accessible, touch each, and punch no holes in them",
		length, address);
}

int buffers_guard_holes(const struct session *session, uint64_t address, uint64_t length)
{
	struct buffer *buffer;

	buffers_for_each(buffer, session, address, length)
		buffer->guards++;
	buffers_for_each(buffer, session, address, length) {
		const int r = guard_holes(buffer, pages_of(buffer, address, length));

		if (r == 0)
			continue;
		buffers_unguard_holes(session, address, length);
		if (r == -EFAULT)
			return buffers_refuse_holes(address, length);
		return refuse(
			-r,
			"the daemon cannot check the pages to pin: %s; have the operator raise vm.max_map_count",
			strerror(-r));
	}
	return 0;
}

void buffers_unguard_holes(const struct session *session, uint64_t address, uint64_t length)
{
	struct buffer *buffer;

	/* Their ranges may overlap, so the last one clears them all. */
	buffers_for_each(buffer, session, address, length)
		if (--buffer->guards == 0)
			hole_guard_clear((uintptr_t)buffer->memory.data, buffer->memory.size);
}

int buffers_check_keep(const struct session *session, uint64_t address, uint64_t length)
{
	const struct buffer *buffer;

	buffers_for_each(buffer, session, address, length)
		if (buffer->backing->not_kept)
			return refuse(EINVAL, "%s", buffer->backing->not_kept);
	return 0;
}

static void buffer_finish(struct object *object)
{
	struct buffer *buffer = (struct buffer *)object;

	closep(&buffer->memfd);
	shared_unmap(&buffer->twin);
	if (!buffer->memory.data) {
		free(buffer->freed);
		return;
	}

	tdelete(&buffer->memory, &object->session->buffers, shared_compare);
	buffer->freed->memory = buffer->memory;
	buffer->freed->receipt = object->receipt;
	object->receipt = (struct amounts){};
	freed_buffers_add(object->session, buffer->freed);
}

static void buffer_describe(struct object *object, struct description *description)
{
	const struct shared *memory = &((struct buffer *)object)->memory;

	SET(&description->info, address, (uintptr_t)memory->data);
	SET(&description->info, length, memory->size);
}

static bool buffer_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	const struct buffer *buffer = (struct buffer *)object;

	if (buffer->backing->not_kept)
		return false;
	SET(kept, address, (uintptr_t)buffer->memory.data);
	SET(kept, length, buffer->memory.size);
	call->lent = &buffer->memfd;
	return true;
}

static const struct object_type buffer_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_BUFFER,
	.size = sizeof(struct buffer),
	.rank = RANK_BUFFER,
	.resource = VB__RESOURCE__BUFFERS,
	.finish = buffer_finish,
	.describe = buffer_describe,
	.lose = NULL,
	.review = NULL,
	.check_keep = NULL,
	.detach = NULL,
	.attach = buffer_attach,
});

static int check_range(uint64_t address, uint64_t length)
{
	if (length == 0 || (address | length) % (uint64_t)getpagesize() != 0 ||
	    !range_within(address, length, LOWEST_ADDRESS, HIGHEST_ADDRESS - LOWEST_ADDRESS))
		return refuse(EINVAL,
			      "%" PRIu64 " bytes at 0x%" PRIx64
			      " cannot be a buffer; use whole pages between 64 KiB and 2^56",
			      length, address);
	return 0;
}

static int add_twin(struct buffer *buffer, const struct shared_source *source)
{
	const struct shared *memory = &buffer->memory;
	const int r = hole_guard_map_twin(memory->data, memory->size, source->fd, source->offset,
					  &buffer->twin.data);

	buffer->twin.size = memory->size;
	return r < 0 ? refuse(-r,
			      "the daemon cannot map the file to look for holes: %s; have the operator raise vm.max_map_count",
			      strerror(-r))
		     : 0;
}

static int map_descriptor(struct buffer *buffer, const Vb__MapBuffer *request, int fd)
{
	const struct shared_source source = { fd, request->offset, request->file,
					      request->read_only };
	int r = shared_page_size(fd, &buffer->page_size);

	if (r < 0)
		return r;
	if (request->read_only && !request->file && !request->has_offset)
		return refuse(EINVAL,
			      "a buffer with a memfd of its own is writable; pass it as a file");
	buffer->read_only = request->read_only;
	buffer->backing = request->file		? &file
			  : request->has_offset ? &shared_in_place
						: &own_memfd;
	r = buffer->backing->map(buffer, request, &source);
	return r < 0 || !request->read_only ? r : add_twin(buffer, &source);
}

/* `fd` is what the mapping came with. */
static int map_mapping(struct buffer *buffer, const Vb__MapBuffer *request,
		       const Vb__Mapping *mapping, int fd)
{
	_cleanup_(closep) int opened = -1;

	if (mapping->has_segment && buffer->object.session->policy.settings->attaches_segments &&
	    segments_are_in_reach(fd)) {
		buffer->page_size = mapping->page_size;
		buffer->read_only = request->read_only;
		buffer->backing = &file;
		return segment_map(&buffer->memory, mapping, request);
	}
	opened = opener_open(mapping, fd);
	return opened < 0 ? opened : map_descriptor(buffer, request, opened);
}

/* Without a `mapping`, the call's descriptor is the file. */
static int make_buffer(struct session *session, struct call *call, const Vb__MapBuffer *request,
		       const Vb__Mapping *mapping)
{
	_cleanup_(object_freep) struct buffer *buffer = NULL;
	int r;

	r = check_range(request->address, request->length);
	if (r < 0)
		return r;

	freed_buffers_reap(session);
	r = object_new(session, &buffer_type, NULL,
		       AMOUNTS([VB__RESOURCE__MEMORY] = request->length), &buffer);
	if (r < 0)
		return r;

	buffer->memfd = -1;
	buffer->freed = calloc(1, sizeof(*buffer->freed));
	if (!buffer->freed)
		return refuse_no_memory();
	r = mapping ? map_mapping(buffer, request, mapping, call->frame->fds[0])
		    : map_descriptor(buffer, request, call->frame->fds[0]);
	if (r < 0)
		return r;
	if (!tsearch(&buffer->memory, &session->buffers, shared_compare))
		return refuse_no_memory();

	if (session->held && !buffer->backing->not_kept)
		buffer->memfd = take_fd(&call->frame->fds[0]);
	call_answer_created(call, &TAKE_PTR(buffer)->object);
	return 0;
}

int on_map_buffer(struct session *session, struct call *call)
{
	return make_buffer(session, call, call->request->map_buffer, NULL);
}

int on_open_buffer(struct session *session, struct call *call)
{
	const Vb__OpenBuffer *request = call->request->open_buffer;

	if (!request->buffer->file ||
	    request->mapping->has_segment == request->mapping->has_address)
		return refuse(EINVAL,
			      "a buffer to open is a file, with either a segment or an address");
	return make_buffer(session, call, request->buffer, request->mapping);
}

/* For a client whose RLIMIT_FSIZE forbids the size. No page is allocated, so nothing is charged. */
int on_size_memfd(_unused_ struct session *session, struct call *call)
{
	const int fd = call->frame->fds[0], seals = fcntl(fd, F_GET_SEALS);
	const uint64_t size = call->request->size_memfd->size;
	struct stat status;
	int r;

	/* Any other file has no seals to tell, or has F_SEAL_SEAL. */
	if (seals < 0 || (seals & F_SEAL_SEAL) || fstat(fd, &status) < 0 || status.st_size != 0)
		return refuse(EINVAL,
			      "the descriptor is not an empty memfd that can be sealed; make one");

	r = size > INT64_MAX ? -EINVAL : memfd_set_size(fd, size);
	if (r == -EFBIG) {
		refusal_set(NULL, "its own RLIMIT_FSIZE is %" PRIu64 " bytes", file_size_limit());
		last_refusal.unremarkable = true;
		return r;
	}
	return r < 0 ? refuse(-r, "the memfd cannot have %" PRIu64 " bytes: %s", size, strerror(-r))
		     : 0;
}

/* SPDX-License-Identifier: MIT */
#include "lib/memory/range.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/bare/bare.h"
#include "lib/file/file.h"
#include "lib/memory/buffer.h"
#include "lib/memory/zone.h"
#include "lib/park/park.h"
#include "lib/share/follow.h"
#include "lib/share/fork.h"
#include "lib/share/linger.h"
#include "lib/share/loan.h"
#include "lib/share/vacancy.h"

/* How often a range is tried, if other threads keep changing its mappings. */
#define MAX_TRIES 64

struct range {
	/* Its `mapping` has the program's very bytes, and not whole pages. */
	struct area area;
	struct vb_session *session;
	struct slices slices;
	enum lending lending;
	bool may_widen, is_lent, writable;
	struct follower follower;

	/* The rest is for vb_share_memory(). In the session's `ranges`, under `memory`. */
	struct list in_session;
	uint64_t count;
};

static struct span range_pages(const struct range *range)
{
	return span_around((uintptr_t)range->area.mapping.data, range->area.mapping.size);
}

/* Checks */

/* A child of vb_fork() needs our code and constants to get its other pages back. */
static bool has_our_code(struct span pages)
{
	/* The linker defines it. */
	/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
	extern _hidden_ const ElfW(Ehdr) __ehdr_start;
	const uint64_t base = (uintptr_t)&__ehdr_start;
	const ElfW(Phdr) *segments = address_to_pointer(base + __ehdr_start.e_phoff);

	for (const ElfW(Phdr) *s = segments; s < segments + __ehdr_start.e_phnum; s++)
		if (s->p_type == PT_LOAD && !(s->p_flags & PF_W) &&
		    range_compare(pages.address, pages.size, base + s->p_vaddr, s->p_memsz) == 0)
			return true;
	return false;
}

static int check_arguments(const void *address, size_t length)
{
	if (!BARE_SUPPORTED)
		return fail(
			EOPNOTSUPP,
			"memory can be shared in place only on x86-64 and arm64; use vb_alloc_buffer()");
	if (length == 0)
		return fail(EINVAL, "a range to share has at least 1 byte");
	if (!range_within((uintptr_t)address, length, 0, HIGHEST_ADDRESS))
		return fail(EFAULT, "the %zu bytes at %p reach past the address space", length,
			    address);
	if (has_our_code(span_around((uintptr_t)address, length)))
		return fail(EINVAL, "%p is among libverbsd's code and constants; share a copy",
			    address);
	return fork_check_handlers();
}

static int check_slice(struct range *range, const struct slice *slice, bool writes)
{
	const void *address = address_to_pointer(slice->span.address);
	const bool is_absent = slice->is_hole || vma_is_vacancy(&slice->vma);

	/* It may come later. */
	if (range->slices.use == USE_FOLLOW && slice->vma.protection == PROT_NONE &&
	    (is_absent || !slice->vma.shared || store_is_behind(&slice->vma)))
		return 0;
	if (is_absent)
		return fail(EFAULT, "nothing is mapped at %p; use memory that exists", address);
	if (!(slice->vma.protection & (PROT_READ | PROT_WRITE)))
		return fail(EFAULT, "the memory at %p cannot be read; change that with mprotect()",
			    address);

	range->writable = range->writable && (slice->vma.protection & PROT_WRITE);
	/* MPI libraries try a constant message like any other, and then copy it. */
	if (writes && !range->writable)
		return fail_routinely(
			EFAULT, "the memory at %p is read-only; register it without write access",
			address);
	return 0;
}

/* Slices */

/* Gives a slice its source. It may cut the slice short, or round it out to huge pages. */
static int place(struct range *range, struct slice *slice)
{
	const enum use use = range->slices.use;
	long r = vma_is_vacancy(&slice->vma) ? follower_claim(slice) : slice_claim(slice, use);

	if (r != 0)
		return (int)MIN(r, 0);
	r = slice->vma.shared ? file_page_size(&slice->vma) : maps_page_size(&slice->vma);
	if (r < 0)
		return slice->vma.shared ? (int)r : swap_fail((int)r);
	slice_align(slice, (uint64_t)r);

	if (slice->vma.shared || range->lending == LEND_NOTHING_NEW ||
	    loans_offer_pages(range->session, slice, use))
		return 0;
	return slice_create(slice, use, range->session, range->may_widen);
}

static int place_all(struct range *range, struct slice rest)
{
	while (rest.span.size > 0) {
		int r = slices_append(&range->slices, &rest);
		struct slice *slice;

		if (r < 0)
			return r;
		slice = &range->slices.items[range->slices.count - 1];
		r = place(range, slice);
		if (r < 0)
			return r;
		rest = slice_cut(&rest, span_end(&slice->span));
	}
	return 0;
}

/*
 * Another place in the worker. Ranges in the same mapping get the same shift, and so share their
 * loans. A program that registers new memory at an old MR's address gets another each time.
 */
static uint64_t choose_shift(const struct range *range, size_t attempt)
{
	const struct zone *zone = &zones[attempt / TRIES_PER_ZONE];
	const struct slice *first = &range->slices.items[0];
	uint64_t seed = attempt + 1, alignment = MAX_ALIGNMENT, address;

	if (range->lending == LEND_AHEAD) {
		seed += first->offset - first->span.address;
		seed += (first->extent ? first->extent->store->inode : first->vma.inode) << 8;
		alignment = page_size();
		slices_for_each(slice, &range->slices)
			alignment = MAX(alignment, slice->alignment);
	}
	seed = (seed ^ seed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 16;
	address = zone->start + (align_down(seed, alignment) + first->span.address) % zone->size;
	return address - first->span.address;
}

static int lend(struct range *range)
{
	int r = loans_open(range->session, &range->slices, 0, range->lending);

	for (size_t i = 0; (r == -EEXIST || r == -ENOENT) && i < ARRAY_SIZE(zones) * TRIES_PER_ZONE;
	     i++) {
		range->area.shift = choose_shift(range, i);
		r = loans_open(range->session, &range->slices, range->area.shift, range->lending);
		/* This machine has no such address. */
		if (r == -ENOMEM)
			r = -EEXIST;
	}
	range->is_lent = r == 0;
	if (r == -EEXIST)
		return fail(ENOMEM, "the worker has no room for %zu more bytes; register less",
			    range->area.mapping.size);
	return r;
}

static int plan(struct range *range, const struct slices *found)
{
	CONTROL_LOCK(range->session);

	range->session->has_had_ranges = true;
	range->session->make_room = loans_end_idle;
	range->session->exchange.wait = queue_wait;
	slices_for_each(slice, found) {
		const int r = place_all(range, *slice);

		if (r < 0)
			return r;
	}
	return lend(range);
}

/* Only a thread that starts to wait after this counts as parked. A swap reports any failure. */
static void expect_swap(void)
{
	SHARE_LOCK();
	(void)park_init();
}

static int range_acquire(struct range *range, bool writes)
{
	struct slices found = {};
	int r = slices_find(range_pages(range), &found);

	range->writable = true;
	range->area.shift = 0;
	slices_for_each(slice, &found) {
		r = r ?: check_slice(range, slice, writes);
		if (r == 0 && !slice->vma.shared && range->lending != LEND_NOTHING_NEW)
			expect_swap();
	}
	r = r ?: plan(range, &found);
	free(found.items);

	/* Not under `control`: a large swap would hold up all of the session's requests. */
	slices_for_each(slice, &range->slices)
		r = r ?: slice_fill(slice, range->slices.use);
	return r;
}

/* If the pages cannot be given back and it `may_fail`, nothing has changed. */
static int range_release(struct range *range, bool may_fail)
{
	const enum parting parting =
		range->lending == LEND_AHEAD ? PARTING_LINGER : PARTING_GIVE_BACK;
	int r;

	CONTROL_LOCK(range->session);

	follower_stop(&range->follower);
	r = slices_release(&range->slices, parting, may_fail);
	if (r < 0)
		return r;
	if (range->is_lent)
		loans_close(range->session, &range->slices, range->area.shift, range->lending);
	range->is_lent = false;
	free(TAKE_PTR(range->slices.items));
	range->slices.count = 0;
	return 0;
}

/* It keeps vb_last_error(), for a caller that is failing. */
static void range_drop(struct range *range)
{
	const struct last_error reason = last_error;

	range_release(range, false);
	last_error = reason;
}

static void range_free(struct range *range)
{
	range_drop(range);
	free(range);
}

static int range_new(struct vb_session *session, const struct claim *claim, enum use use,
		     enum lending lending, struct range **out)
{
	struct range *range = calloc(1, sizeof(*range));
	int r = SLICES_CHANGED;

	if (!range)
		return fail_no_memory();
	area_init(&range->area, &loan_backing);
	range->area.mapping = (struct mapping){ address_to_pointer(claim->address), claim->length };
	range->session = session;
	range->slices.use = use;
	range->lending = lending;
	range->count = 1;

	for (int i = 0; r == SLICES_CHANGED && i < MAX_TRIES; i++) {
		if (i > 0)
			range_drop(range);
		range->may_widen = lending == LEND_AHEAD && i == 0;
		r = range_acquire(range, claim->writes);
	}
	if (r == SLICES_CHANGED)
		r = fail(EAGAIN, "other threads keep remapping the memory at %p; try again",
			 range->area.mapping.data);
	if (r == 0 && use == USE_FOLLOW)
		r = follower_start(&range->follower, range_pages(range), &range->slices,
				   claim->will_be_pinned || range->area.shift);
	if (r < 0) {
		range_free(range);
		return r;
	}
	*out = range;
	return 0;
}

/* Ranges that the program asks for */

static int compare_bytes(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	if (a->data != b->data)
		return (uintptr_t)a->data < (uintptr_t)b->data ? -1 : 1;
	return (a->size > b->size) - (a->size < b->size);
}

static struct range *find_exact(struct vb_session *session, void *address, size_t length)
{
	struct mapping **found = tfind(&(struct mapping){ address, length },
				       &session->ranges_by_bytes, compare_bytes);

	return found ? container_of(*found, struct range, area.mapping) : NULL;
}

/* Out of the list, a range gets no new covers. */
static void set_listed(struct range *range, bool listed)
{
	SCOPED_LOCK(&range->session->memory);

	if (listed)
		list_append(&range->session->ranges, &range->in_session);
	else
		list_remove(&range->in_session);
}

int vb_share_memory(struct vb_session *session, void *address, size_t length)
{
	const struct claim claim = { .address = (uintptr_t)address, .length = length };
	struct range *range = NULL, *same;
	int r = check_arguments(address, length) ?: vb_check_session(session);

	if (r < 0)
		return r;

	CONTROL_LOCK(session);

	if (memfd_backing.find(session, claim.address, length))
		return 0;
	/* Even for a repeat, since this finds out whether the memory is still the same. */
	r = range_new(session, &claim, USE_SHARE, LEND_EXACTLY, &range);
	if (!range)
		return r;

	same = find_exact(session, address, length);
	if (same || !tsearch(&range->area.mapping, &session->ranges_by_bytes, compare_bytes)) {
		range_free(range);
		if (!same)
			return fail_no_memory();
		same->count++;
		return 0;
	}
	set_listed(range, true);
	return 0;
}

static int unshare_range(struct range *range, bool may_fail)
{
	int r;

	set_listed(range, false);
	r = area_uncover(range->session, &range->area) ?: range_release(range, may_fail);
	if (r < 0) {
		set_listed(range, true);
		return r;
	}
	tdelete(&range->area.mapping, &range->session->ranges_by_bytes, compare_bytes);
	free(range);
	return 0;
}

int vb_unshare_memory(struct vb_session *session, void *address, size_t length)
{
	struct region *region;
	struct range *range;

	if (session_is_inherited(session))
		return vb_check_session(session);

	CONTROL_LOCK(session);

	range = find_exact(session, address, length);
	if (!range && length > 0 && memfd_backing.find(session, (uintptr_t)address, length))
		return 0;
	if (!range)
		return fail(
			EINVAL,
			"this session has not shared %zu bytes at %p; pass what vb_share_memory() was given",
			length, address);
	if (range->count > 1) {
		range->count--;
		return 0;
	}

	if (slices_are_needed(&range->slices)) {
		if (vb_check_session(session) == 0)
			return fail(EBUSY, "an MR still uses the memory at %p; deregister it first",
				    address);
		/* The MRs of a session that has ended cannot be deregistered, and reach nothing. */
		list_for_each(region, &session->regions, in_session)
			region_let_go(region);
	}
	return unshare_range(range, true);
}

void vbi_give_back(struct vb_session *session)
{
	if (session_is_inherited(session))
		return;

	CONTROL_LOCK(session);

	loans_end_idle(session);
	{
		SHARE_LOCK();
		linger_end();
	}
	extents_reap();
}

/* The backing */

/* Bytes that only share a page with a range are in none. */
static struct area *range_find(struct vb_session *session, uint64_t address, uint64_t length)
{
	struct range *range;

	if (!loans_touch(session, address, 1))
		return NULL;

	/* The oldest, so that the answer does not change while work is posted under it. */
	list_for_each(range, &session->ranges, in_session)
		if (range->writable && range->area.shift == 0 &&
		    range_within(address, length, (uintptr_t)range->area.mapping.data,
				 range->area.mapping.size))
			return &range->area;
	return NULL;
}

/* For an MR on what vb_share_memory() has shared. */
static int hold_shared(struct vb_session *session, const struct claim *claim, struct range **out)
{
	bool is_near;
	int r;

	CONTROL_LOCK(session);

	if (!session->loans || claim->length == 0 ||
	    !range_within(claim->address, claim->length, 0, HIGHEST_ADDRESS))
		return 0;
	is_near = loans_touch(session, claim->address, claim->length);
	r = range_new(session, claim, USE_PIN, LEND_NOTHING_NEW, out);
	if (r == -ENOENT && is_near)
		return fail(
			EFAULT,
			"not all of the %zu bytes at %p are in shared memory; call vb_share_memory() on them",
			(size_t)claim->length, address_to_pointer(claim->address));
	/* The worker has none of it, and says so where the operator can see it too. */
	return is_near ? r : 0;
}

static int range_hold(struct vb_session *session, const struct claim *claim, struct area **out)
{
	struct range *range = NULL;
	int r;

	if (!claim->shares)
		r = hold_shared(session, claim, &range);
	else
		r = check_arguments(address_to_pointer(claim->address), claim->length)
			    ?: range_new(session, claim, claim->on_demand ? USE_FOLLOW : USE_PIN,
					 LEND_AHEAD, &range);
	*out = range ? &range->area : NULL;
	return r;
}

static void range_let_go(struct area *area)
{
	range_free(container_of(area, struct range, area));
}

static int range_populate_protected(const struct area *area, _unused_ uint64_t address,
				    _unused_ size_t length)
{
	return slices_allocate(&container_of(area, struct range, area)->slices);
}

/* Pages that cannot be given back keep their bytes, and vb_fork() copies them. */
static void ranges_release(struct vb_session *session)
{
	struct range *range;

	list_for_each_reverse(range, &session->ranges, in_session)
		unshare_range(range, false);
	if (session->has_had_ranges)
		vbi_give_back(session);

	SHARE_LOCK();
	store_unassign(session);
}

DEFINE_BACKING(loan, range_find, range_hold, range_let_go, range_populate_protected,
	       ranges_release);

/* SPDX-License-Identifier: MIT */
#include "lib/verbs/mr.h"

#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/core/pages.h"
#include "lib/core/session.h"
#include "lib/core/sized.h"
#include "lib/memory/backing.h"
#include "lib/memory/buffer.h"
#include "lib/memory/implicit.h"
#include "lib/park/lock.h"
#include "proto/convert.h"

static void mr_release(struct object *object)
{
	struct vb_mr *mr = (struct vb_mr *)object;

	if (mr->implicit)
		implicit_free(mr->implicit);
	list_remove(&mr->region.in_session);
	region_let_go(&mr->region);
	free(mr);
}

static struct vb_mr *mr_new(struct vb_pd *pd, void *address, size_t length, uint64_t iova)
{
	struct vb_mr *mr = context_new_object(pd->object.context, sizeof(*mr), &mr_object_type);

	if (!mr)
		return NULL;
	mr->pd = pd;
	mr->iova = iova;
	mr->region = (struct region){ address, length };
	list_init(&mr->region.in_session);
	return mr;
}

static int mr_take_keys(struct vb_mr *mr, const Vb__Mr *keys, uint32_t access)
{
	mr->lkey = mr->for_bind.lkey = keys->lkey;
	mr->rkey = keys->rkey;
	mr->access = access;
	if (key_is_implicit(mr->lkey))
		return implicit_new(&mr->object.context->implicits, mr->pd->object.handle, keys,
				    access, &mr->implicit);
	list_append(&mr->object.session->regions, &mr->region.in_session);
	return 0;
}

static int mr_adopt(struct vb_mr *mr, const Vb__Mr *keys, uint32_t access)
{
	CONTROL_LOCK(mr->object.session);
	int r;

	mr->object.support = (enum vb_support)keys->support;
	r = object_adopt_new(&mr->object, keys->handle);
	if (r < 0)
		return r;

	if (mr_take_keys(mr, keys, access) < 0) {
		(void)handle_destroy(mr->object.session, VB__KIND__KIND_MR, mr->object.handle);
		return fail_no_memory();
	}
	return 0;
}

int mr_create(struct vb_pd *pd, const struct vb_mr_attr *attr, struct call *call,
	      struct vb_mr **out)
{
	_cleanup_(object_releasep) struct vb_mr *mr =
		mr_new(pd, attr->address, attr->length, attr->iova);
	int r = mr ? session_call(pd->object.session, call) : -ENOMEM;

	if (r >= 0)
		r = mr_adopt(mr, call->reply->mr, attr->access);
	if (r < 0)
		return r;
	*out = TAKE_PTR(mr);
	return 0;
}

static bool will_be_pinned(const struct vb_context *context, const Vb__RegMr *reg)
{
	return !(reg->access & IBV_ACCESS_ON_DEMAND) || iova_of(reg) != reg->address ||
	       !(context->native_odp.general_caps & IBV_ODP_SUPPORT);
}

/* The worker may have the memory elsewhere. Then the program's address becomes the iova. */
static int register_area(struct vb_pd *pd, const struct vb_mr_attr *attr, Vb__RegMr *reg,
			 const struct area *area, struct vb_mr **mr)
{
	CALL(.request = REQUEST(REG_MR, reg_mr, reg), .answer = VB__REPLY__BODY_MR);
	int r = 0;

	if (area && area->shift) {
		reg->address += area->shift;
		reg->has_iova = true;
		reg->iova = attr->iova;
	}
	if (area && will_be_pinned(pd->object.context, reg))
		r = backing_allocate(area, pd->object.session, reg,
				     reg->access & IBV_ACCESS_ON_DEMAND);
	return r < 0 ? r : mr_create(pd, attr, &call, mr);
}

static int hold_and_register(struct vb_pd *pd, const struct vb_mr_attr *attr, Vb__RegMr *reg,
			     bool shares, struct vb_mr **mr)
{
	const bool is_implicit = reg->address == 0 && reg->length == UINT64_MAX;
	const struct claim claim = {
		.address = reg->address,
		.length = reg->length,
		.writes = reg->access & IBV_ACCESS_LOCAL_WRITE,
		.on_demand = reg->access & IBV_ACCESS_ON_DEMAND,
		.will_be_pinned = will_be_pinned(pd->object.context, reg),
		.shares = shares && reg->length > 0 && !is_implicit,
	};
	struct region region = {};
	int r = backing_hold(pd->object.session, &claim, &region.area);

	if (r == 0)
		r = register_area(pd, attr, reg, region.area, mr);
	if (r == 0) {
		CONTROL_LOCK(pd->object.session);
		(*mr)->region.area = TAKE_PTR(region.area);
		(*mr)->shares = claim.shares;
	}
	region_let_go(&region);
	return r;
}

static int reg_mr(struct vb_pd *pd, const struct vb_mr_attr *given, bool shares, struct vb_mr **mr)
{
	Vb__RegMr reg = VB__REG_MR__INIT;
	Vb__OdpCaps required;
	struct vb_mr_attr attr;
	int r;

	r = sized_import(&attr, sizeof(attr), given, SIZE_THROUGH(struct vb_mr_attr, ud_odp_caps),
			 "VB_MR_ATTR");
	if (r < 0)
		return r;
	if (attr.flags & ~VB_MR_IOVA)
		return fail(EINVAL, "0x%x are not flags of an MR; use VB_MR_* values",
			    attr.flags & ~VB_MR_IOVA);
	if (attr.iova && !(attr.flags & VB_MR_IOVA))
		return fail(EINVAL, "an iova is given without VB_MR_IOVA; add that to the flags");

	odp_caps_to_wire(
		&required,
		&(struct ibv_odp_caps){ .per_transport_caps = { attr.rc_odp_caps, attr.uc_odp_caps,
								attr.ud_odp_caps } });
	reg.required_odp = &required;
	reg.pd = pd->object.handle;
	reg.address = (uintptr_t)attr.address;
	reg.length = attr.length == SIZE_MAX ? UINT64_MAX : attr.length;
	reg.access = attr.access;
	reg.has_iova = attr.flags & VB_MR_IOVA;
	reg.iova = attr.iova;
	attr.iova = iova_of(&reg);

	return hold_and_register(pd, &attr, &reg, shares, mr);
}

int vb_reg_mr_ex(struct vb_pd *pd, const struct vb_mr_attr *attr, struct vb_mr **mr)
{
	return reg_mr(pd, attr, false, mr);
}

int vbi_reg_mr(struct vb_pd *pd, const struct vb_mr_attr *attr, struct vb_mr **mr)
{
	return reg_mr(pd, attr, true, mr);
}

int vb_reg_mr(struct vb_pd *pd, void *address, size_t length, unsigned int access,
	      struct vb_mr **mr)
{
	return vb_reg_mr_ex(pd, &VB_MR_ATTR(.address = address, .length = length, .access = access),
			    mr);
}

static uint64_t shift_of(const struct region *region)
{
	return region->area ? region->area->shift : 0;
}

/* Checks, as a registration would, that the program may write to the MR's memory. */
static int check_writable(const struct vb_mr *mr)
{
	const struct claim claim = {
		.address = (uintptr_t)mr->region.address,
		.length = mr->region.length,
		.writes = true,
		.on_demand = mr->access & IBV_ACCESS_ON_DEMAND,
		.shares = mr->shares,
	};
	struct region now = {};
	int r = backing_hold(mr->object.session, &claim, &now.area);

	if (r == 0 && shift_of(&now) != shift_of(&mr->region))
		r = fail(
			EOPNOTSUPP,
			"the memory at %p has been remapped since it was registered; register a new MR",
			mr->region.address);
	region_let_go(&now);
	return r;
}

static int mr_change(struct vb_mr *mr, struct vb_pd *pd, uint32_t access)
{
	Vb__ReregMr rereg = VB__REREG_MR__INIT;
	CALL(.request = REQUEST(REREG_MR, rereg_mr, &rereg), .answer = VB__REPLY__BODY_MR);
	int r;

	rereg.mr = mr->object.handle;
	rereg.pd = pd->object.handle;
	rereg.access = access;
	r = session_call(mr->object.session, &call);
	if (r < 0)
		return r;

	SCOPED_LOCK(&mr->object.session->control);
	mr->lkey = mr->for_bind.lkey = call.reply->mr->lkey;
	mr->rkey = call.reply->mr->rkey;
	mr->access = access;
	if (pd != mr->pd) {
		/* It must come after all that it depends on. */
		list_remove(&mr->object.in_owner);
		list_append(mr->object.owner, &mr->object.in_owner);
	}
	mr->pd = pd;
	return 0;
}

int vb_rereg_mr(struct vb_mr *mr, struct vb_pd *pd, unsigned int access)
{
	int r = context_check_owns(mr->object.context, pd, "the PD");

	if (r == 0 && mr->region.address && (access & ~mr->access & IBV_ACCESS_LOCAL_WRITE))
		r = check_writable(mr);
	return r < 0 ? r : mr_change(mr, pd, access);
}

static int mr_restore(const struct kept *kept, void **out)
{
	const Vb__Kept *from = kept->wire;
	struct vb_mr *mr;

	if (!kept->pd || !from->mr)
		return fail_bad_kept(kept);
	*out = mr = mr_new(kept->pd, address_to_pointer(from->address), from->length,
			   from->has_iova ? from->iova : from->address);
	if (!mr)
		return -ENOMEM;
	return memfd_backing.hold(
		       kept->session,
		       &(struct claim){ .address = from->address, .length = from->length },
		       &mr->region.area)
		       ?: mr_take_keys(mr, from->mr, from->access);
}

static int mr_destroy_hidden(struct object *object)
{
	const struct vb_mr *mr = (struct vb_mr *)object;

	return mr->implicit ? implicit_destroy_hidden(mr->implicit) : 0;
}

int vb_dereg_mr(struct vb_mr *mr)
{
	struct vb_session *session = mr->object.session;
	/* An implicit one must get no new hidden MRs meanwhile, so it waits for the lock. */
	int r = mr->implicit ? 0 : object_destroy_in_worker(&mr->object);

	CONTROL_LOCK(session);

	if (r == 0)
		r = object_destroy(&mr->object);
	/* It stays until vb_disconnect(), but reaches nothing. */
	if (r == -ECONNRESET && !session_is_inherited(session))
		region_let_go(&mr->region);
	return r;
}

static int check_bounds(const struct vb_mr *mr, size_t offset, size_t length)
{
	if (!mr->region.address && !mr->implicit)
		return fail(EINVAL, "a dma-buf MR has no address in this program; map the dma-buf");
	if (!range_within(offset, length, 0, mr->region.length))
		return fail(ERANGE, "%zu bytes at offset %zu do not lie within the MR's %zu",
			    length, offset, mr->region.length);
	return 0;
}

int vb_mr_read(const struct vb_mr *mr, size_t offset, void *data, size_t length)
{
	const int r = check_bounds(mr, offset, length);

	if (r < 0 || length == 0)
		return r;
	if (mr->implicit)
		return pages_copy_from(data, offset, length);
	memmove(data, (const char *)mr->region.address + offset, length);
	return 0;
}

int vb_mr_write(struct vb_mr *mr, size_t offset, const void *data, size_t length)
{
	const int r = check_bounds(mr, offset, length);

	if (r < 0 || length == 0)
		return r;
	if (mr->implicit)
		return pages_copy_to(offset, data, length);
	memmove((char *)mr->region.address + offset, data, length);
	return 0;
}

uint32_t vb_mr_lkey(const struct vb_mr *mr)
{
	return mr->lkey;
}

uint32_t vb_mr_rkey(const struct vb_mr *mr)
{
	return mr->rkey;
}

void *vb_mr_addr(const struct vb_mr *mr)
{
	return mr->region.address;
}

size_t vb_mr_length(const struct vb_mr *mr)
{
	return mr->region.length;
}

uint64_t vb_mr_iova(const struct vb_mr *mr)
{
	return mr->iova;
}

enum vb_support vb_mr_support(const struct vb_mr *mr)
{
	return mr->object.support;
}

struct vb_pd *vb_pd_of_mr(const struct vb_mr *mr)
{
	return mr->pd;
}

/* Prefetching for on-demand MRs */

static_assert(VB_MAX_ADVISE_SGE == MAX_ADVISE_RANGES, "the protocol's limit");

struct advice {
	struct vb_pd *pd;
	enum ibv_advise_mr_advice kind;
	uint32_t flags;
	const struct ibv_sge *ranges;
	uint32_t n_ranges;
	/* A dry run finds the ranges that have no pages to allocate. */
	bool is_pinned[MAX_ADVISE_RANGES];
};

static int advise_worker(struct advice *advice, bool dry_run)
{
	Vb__Sge ranges[MAX_ADVISE_RANGES], *pointers[MAX_ADVISE_RANGES];
	Vb__AdviseMr advise = VB__ADVISE_MR__INIT;
	CALL(.request = REQUEST(ADVISE_MR, advise_mr, &advise));
	int r;

	for (uint32_t i = 0; i < advice->n_ranges; i++)
		sge_to_wire(pointers[i] = &ranges[i], &advice->ranges[i]);
	advise.pd = advice->pd->object.handle;
	advise.advice = advice->kind;
	advise.flags = advice->flags;
	advise.ranges = pointers;
	advise.n_ranges = advice->n_ranges;
	advise.has_dry_run = advise.dry_run = dry_run;
	r = session_call(advice->pd->object.session, &call);
	if (r < 0 || call.reply->body_case != VB__REPLY__BODY_ADVICE)
		return r;

	for (size_t i = 0; i < call.reply->advice->n_pinned; i++)
		advice->is_pinned[call.reply->advice->pinned[i] % MAX_ADVISE_RANGES] = true;
	return 0;
}

/* The pages are allocated here, so that they count against the job. */
static int fault_in(const struct advice *advice, struct ibv_sge range)
{
	const bool writable = advice->kind == IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	int r = pages_populate(range.addr, range.length, writable);

	if (r == -EFAULT)
		return fail(EFAULT, "the %u bytes at %p cannot be %s; map them first", range.length,
			    address_to_pointer(range.addr), writable ? "written" : "read");
	if (r < 0)
		return fail(-r, "cannot allocate %u bytes; prefetch less", range.length);

	if (key_is_implicit(range.lkey))
		r = implicit_find_cover(&advice->pd->object.context->implicits, &range, true);
	return r < 0 ? r : 0;
}

int vb_advise_mr(struct vb_pd *pd, enum ibv_advise_mr_advice kind, uint32_t flags,
		 const struct ibv_sge *sg_list, uint32_t num_sge)
{
	struct advice advice = {
		.pd = pd, .kind = kind, .flags = flags, .ranges = sg_list, .n_ranges = num_sge
	};
	int r;

	if (num_sge == 0 || num_sge > MAX_ADVISE_RANGES)
		return fail(EINVAL, "advice takes 1 to %d ranges, not %u", MAX_ADVISE_RANGES,
			    num_sge);

	if (kind != IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT) {
		r = advise_worker(&advice, true);
		for (uint32_t i = 0; r == 0 && i < num_sge; i++)
			r = advice.is_pinned[i] ? 0 : fault_in(&advice, sg_list[i]);
		if (r < 0)
			return r;
	}
	return advise_worker(&advice, false);
}

DEFINE_OBJECT_TYPE(mr, MR, mr_destroy_hidden, mr_release, mr_restore, object_has_no_events,
		   object_handle);

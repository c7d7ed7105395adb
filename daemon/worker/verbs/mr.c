/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/mr.h"

#include <inttypes.h>
#include <sys/resource.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "daemon/worker/confine/hole_guard.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/window.h"
#include "daemon/worker/memory/buffer.h"
#include "daemon/worker/verbs/odp.h"
#include "proto/transport.h"

/* What a request comes to. */
struct plan {
	enum {
		PLAN_PINNED,
		PLAN_ON_DEMAND,
		PLAN_IMPLICIT,
		PLAN_IMPLICIT_EMULATED,
		PLAN_UNDER_IMPLICIT,
	} method;
	struct mr *implicit;
	/* Besides the MR itself. */
	struct amounts cost;
};

int mr_check_access(uint32_t access)
{
	/* Verbs lets a device ignore the optional flags that it does not know. */
	const uint32_t unknown =
		access & ~(uint32_t)(PASSED_ACCESS | PAGING_ACCESS | IBV_ACCESS_OPTIONAL_RANGE |
				     IBV_ACCESS_ZERO_BASED);

	if (unknown)
		return refuse(EINVAL, "0x%x are not access flags; use IBV_ACCESS_* values",
			      unknown);
	if ((access & REMOTE_STORES) && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(EINVAL,
			      "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE too; add it");
	return 0;
}

int mr_check_iova(uint64_t iova, uint64_t start, uint64_t length)
{
	if ((iova - start) % (uint64_t)getpagesize() != 0)
		return refuse(EINVAL,
			      "the iova 0x%" PRIx64
			      " is at another offset in a page than the MR's start, 0x%" PRIx64
			      "; give both the same low bits",
			      iova, start);
	if (length > UINT64_MAX - iova)
		return refuse(EINVAL,
			      "%" PRIu64 " bytes from the iova 0x%" PRIx64
			      " would wrap around; choose a lower iova",
			      length, iova);
	return 0;
}

static int plan_implicit(const struct context *context, const Vb__RegMr *request, struct plan *plan)
{
	const uint32_t access = request->access;

	if (iova_of(request) != 0)
		return refuse(EINVAL,
			      "an implicit MR takes the program's own addresses; give no iova");
	if (!(access & IBV_ACCESS_ON_DEMAND))
		return refuse(
			EINVAL,
			"an MR of the whole address space needs IBV_ACCESS_ON_DEMAND; add it");
	if (access & EXPOSING_ACCESS)
		return refuse(
			EOPNOTSUPP,
			"an implicit MR has no remote access and no windows, because the device sees the daemon's address space and not the program's; register a buffer for what peers should reach");

	plan->method = context->device.odp.general_caps & IBV_ODP_SUPPORT_IMPLICIT
			       ? PLAN_IMPLICIT
			       : PLAN_IMPLICIT_EMULATED;
	return 0;
}

static int plan_under_implicit(const struct pd *pd, const Vb__RegMr *request, struct plan *plan)
{
	const int r = object_get_optional(pd->object.context, request->implicit, VB__KIND__KIND_MR,
					  &plan->implicit);
	const struct mr *implicit = plan->implicit;

	if (r < 0)
		return r;
	if (!implicit->implicit || !implicit->local || implicit->key.root != pd->root ||
	    (request->access & ~implicit->access))
		return refuse(
			EINVAL,
			"a range goes under a native implicit MR of its own PD, with no more access than that has");
	plan->method = PLAN_UNDER_IMPLICIT;
	return 0;
}

int mr_refuse_read_only(void)
{
	return refuse(
		EFAULT,
		"the memory is read-only; map it for writing, or drop IBV_ACCESS_LOCAL_WRITE and IBV_ACCESS_MW_BIND");
}

static int check_range(const struct session *session, const Vb__RegMr *request)
{
	const uint64_t address = request->address, length = request->length;

	if (length == 0)
		return refuse(EINVAL, "an MR has at least 1 byte");
	if (!buffers_cover(session, address, length))
		return refuse(
			EFAULT,
			"the %" PRIu64 " bytes at 0x%" PRIx64
			" are not inside a buffer of this session; use vb_alloc_buffer(), vb_share_memory() or an implicit MR",
			length, address);
	if ((request->access & WRITING_ACCESS) && !buffers_are_writable(session, address, length))
		return mr_refuse_read_only();
	/* Whether such an MR can start within a page is for the device to say. */
	if (request->access & IBV_ACCESS_ZERO_BASED)
		return 0;
	return mr_check_iova(iova_of(request), address, length);
}

static int plan_range(const struct pd *pd, const Vb__RegMr *request, struct plan *plan)
{
	const struct device *device = &pd->object.context->device;
	const uint64_t address = request->address, length = request->length;
	const uint64_t shift = address - iova_of(request);
	/* With another iova than the address, Soft-RoCE's paging crashes the kernel. */
	const bool paged =
		(request->access & IBV_ACCESS_ON_DEMAND) && !device->no_odp && shift == 0;
	const uint64_t limit = paged ? device->max_odp_length : device->attr.max_mr_size;
	const Vb__OdpCaps *required = request->required_odp;
	const int r = check_range(pd->object.session, request);

	if (r < 0)
		return r;
	if (shift != 0 && required && (required->rc | required->uc | required->ud))
		return refuse(
			EOPNOTSUPP,
			"an MR with another iova than its address is never paged natively; require nothing, and get an emulated MR");

	plan->cost.of[paged || request->implicit ? VB__RESOURCE__ODP : VB__RESOURCE__PINNED] =
		shared_cost(address % (uint64_t)getpagesize() + length);
	if (request->implicit)
		return plan_under_implicit(pd, request, plan);

	if (length > limit)
		return refuse(
			EINVAL,
			"the MR has %" PRIu64 " bytes, and the limit of %s for %s one is %" PRIu64
			"; register it in parts",
			length, device->identity.name, paged ? "an on-demand" : "a pinned", limit);
	plan->method = paged ? PLAN_ON_DEMAND : PLAN_PINNED;
	return 0;
}

static int make_plan(const struct pd *pd, const Vb__RegMr *request, struct plan *plan)
{
	const bool implicit = request->address == 0 && request->length == UINT64_MAX;
	int r;

	*plan = (struct plan){};
	r = mr_check_access(request->access);
	if (r >= 0)
		r = odp_check_required(pd->object.context, request->required_odp, request->access,
				       implicit);
	if (r < 0)
		return r;
	return implicit ? plan_implicit(pd->object.context, request, plan)
			: plan_range(pd, request, plan);
}

static bool pins(const struct mr *mr, const struct plan *plan)
{
	return plan->method == PLAN_PINNED && !mr->object.context->device.identity.soft;
}

static int refuse_registration(const struct mr *mr, const struct plan *plan, int error)
{
	struct rlimit limit;

	if (error == EINVAL && mr->key.shift % (uint64_t)getpagesize() != 0)
		return refuse(
			EINVAL,
			"%s lets peers into a zero-based MR only if that starts at the start of a page; align it",
			context_name(mr->object.context));
	if (pins(mr, plan) && error == EFAULT &&
	    buffers_have_file(mr->object.session, mr->address, mr->key.length))
		return refuse(
			EFAULT,
			"%s cannot pin these pages of a file: Linux lets a device write only to shared memory and huge pages, and each page must be allocated and inside the file",
			context_name(mr->object.context));
	if (pins(mr, plan) && error == EFAULT)
		return buffers_refuse_holes(mr->address, mr->key.length);
	/* The soft limit is the supervisor's, and leaves room for all that it has granted. */
	if (pins(mr, plan) && (error == ENOMEM || error == EPERM) &&
	    getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_max != RLIM_INFINITY)
		return refuse(
			ENOMEM,
			"%s could not pin %" PRIu64
			" bytes, and the daemon's memlock limit is %ju; have the operator raise its LimitMEMLOCK",
			context_name(mr->object.context), mr->key.length,
			(uintmax_t)limit.rlim_max);
	return context_refuse(mr->object.context, error, "register the MR");
}

void mr_point_key_at_parts(struct mr *mr)
{
	/* Verbs has no windows on a zero-based MR. */
	const bool takes_windows =
		(mr->access & (IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED)) == IBV_ACCESS_MW_BIND;

	mr->key.device_lkey = mr->local->lkey;
	mr->key.bindable = takes_windows ? mr->exposed : NULL;
}

int mr_register_parts(struct mr *mr, uint32_t access, mr_part_fn *register_part, const void *source)
{
	const struct context *context = mr->object.context;
	const struct key *key = &mr->key;
	const bool is_apart = key->shift != 0 && (access & EXPOSING_ACCESS);

	access &= PASSED_ACCESS | PASSED_PAGING;
	mr->local = COMMAND(context,
			    register_part(mr, source, key->iova + key->shift,
					  is_apart ? access & ~(uint32_t)EXPOSING_ACCESS : access));
	if (!mr->local)
		return -verb_errno();
	mr->exposed = is_apart ? COMMAND(context, register_part(mr, source, key->iova, access))
			       : mr->local;
	if (!mr->exposed)
		return -verb_errno();

	mr_point_key_at_parts(mr);
	return 0;
}

static struct ibv_mr *register_pages(const struct mr *mr, const void *source, uint64_t iova,
				     uint32_t access)
{
	const struct pd *pd = source;

	return ops_of(&mr->object)
		->reg_mr_iova2(pd->verbs, address_to_pointer(mr->address),
			       mr->implicit ? SIZE_MAX : mr->key.length, iova, access);
}

static int register_with_device(struct mr *mr, const struct pd *pd, const struct plan *plan)
{
	const uint32_t access =
		plan->method == PLAN_PINNED ? mr->access & ~(uint32_t)PAGING_ACCESS : mr->access;
	int r;

	if (plan->method == PLAN_IMPLICIT_EMULATED ||
	    (plan->method == PLAN_PINNED && (mr->access & IBV_ACCESS_ON_DEMAND)))
		mr->object.support = VB__SUPPORT__EMULATED;
	if (plan->method == PLAN_IMPLICIT_EMULATED)
		return 0;
	if (plan->method == PLAN_UNDER_IMPLICIT) {
		mr->key.device_lkey = plan->implicit->local->lkey;
		return 0;
	}

	r = mr_register_parts(mr, access, register_pages, pd);
	return r < 0 ? refuse_registration(mr, plan, -r) : 0;
}

static void note_lack_of_guard(void)
{
	static bool is_noted;

	if (!hole_guard_works() && !is_noted)
		link_log(
			LOG_INFO,
			"the daemon's cgroup pays for any holes in what this session pins; use Linux 5.14 or later, and allow the daemon userfaultfd()");
	is_noted = true;
}

static int register_without_holes(struct mr *mr, const struct pd *pd, const struct plan *plan)
{
	const struct session *session = mr->object.session;
	int r = buffers_guard_holes(session, mr->address, mr->key.length);

	if (r < 0)
		return r;
	note_lack_of_guard();
	r = register_with_device(mr, pd, plan);
	buffers_unguard_holes(session, mr->address, mr->key.length);
	return r;
}

bool mr_is_unordered(const struct mr *mr)
{
	return mr->implicit || (mr->access & IBV_ACCESS_RELAXED_ORDERING);
}

static int deregister_part(const struct mr *mr, struct ibv_mr *part)
{
	return COMMAND(mr->object.context, ops_of(&mr->object)->dereg_mr(part));
}

static void deregister(struct mr *mr)
{
	const struct object *object = &mr->object;

	if (mr->exposed && mr->exposed != mr->local)
		object_check_destroyed(object, deregister_part(mr, mr->exposed));
	if (mr->local)
		object_check_destroyed(object, deregister_part(mr, mr->local));
	mr->local = mr->exposed = mr->key.bindable = NULL;
}

int mr_refuse_bound(int error)
{
	return refuse(
		error,
		"a memory window is bound to the MR; first invalidate the window, or free it");
}

int mr_check_windows(const struct mr *mr)
{
	if (!mr->key.bindable)
		return 0;
	if (!windows_await_binds(mr->object.context, &mr->key))
		return refuse(
			EBUSY,
			"the bind of a memory window to the MR has not completed; let its QP go on, or free the window");
	return windows_use_key(mr->object.context, &mr->key) ? mr_refuse_bound(EINVAL) : 0;
}

int mr_begin_destroy(struct mr *mr)
{
	struct object *object = &mr->object;
	const int r = mr_check_windows(mr);
	int error;

	if (r < 0 || !mr->key.bindable || !mr->key.was_bound)
		return r;

	/* The device may know of a window that is still bound. */
	mr->key.bindable = NULL;
	error = abs(deregister_part(mr, mr->exposed));
	if (error != 0) {
		pollers_pause(object->session, object->context);
		mr->key.bindable = mr->exposed;
		return mr_refuse_bound(error);
	}
	if (mr->local == mr->exposed)
		mr->local = NULL;
	mr->exposed = NULL;
	return 0;
}

/* How many bytes of buffers it has. */
static uint64_t length_in_buffers(const struct mr *mr)
{
	return mr->address ? mr->key.length : 0;
}

static void mr_finish(struct object *object)
{
	struct mr *mr = (struct mr *)object;

	if (mr->key.lkey) {
		pollers_pause(object->session, object->context);
		keys_remove(&object->context->keys, &mr->key);
	}
	deregister(mr);
	buffers_stop_using(object->session, mr->address, length_in_buffers(mr), &mr->key.posters);
	object->context->unordered_mrs -= mr_is_unordered(mr);
}

static void mr_describe(struct object *object, struct description *description)
{
	const struct mr *mr = (struct mr *)object;
	Vb__ObjectInfo *info = &description->info;

	SET(info, address, mr->address);
	if (mr->key.iova != mr->address)
		SET(info, iova, mr->key.iova);
	SET(info, length, mr->implicit ? UINT64_MAX : mr->key.length);
	SET(info, access, mr->access);
}

static void mr_lose(struct object *object, enum loss_step step)
{
	if (step == LOSS_RELEASE)
		deregister((struct mr *)object);
}

static int mr_check_keep(const struct object *object)
{
	const struct mr *mr = (const struct mr *)object;

	if (mr->implicit || mr->key.under_implicit)
		return refuse(
			EINVAL,
			"an implicit MR stands for the memory of one process, and cannot be kept; register a buffer, and name that MR");
	return buffers_check_keep(object->session, mr->address, length_in_buffers(mr));
}

Vb__Mr *mr_to_wire(struct call *call, const struct mr *mr)
{
	Vb__Mr *answer = CALL_NEW(call, Mr, mr);

	answer->handle = mr->object.handle;
	answer->lkey = mr->key.lkey;
	/* An implicit key covers the worker's own memory, and never reaches a client. */
	answer->rkey = mr->exposed && !mr->implicit ? mr->exposed->rkey : 0;
	answer->support = mr->object.support;
	return answer;
}

static bool mr_attach(struct object *object, struct call *call, Vb__Kept *kept)
{
	const struct mr *mr = (struct mr *)object;

	kept->mr = mr_to_wire(call, mr);
	SET(kept, address, mr->address);
	if (mr->key.iova != mr->address)
		SET(kept, iova, mr->key.iova);
	SET(kept, length, mr->key.length);
	SET(kept, access, mr->access);
	return true;
}

const struct object_type mr_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_MR,
	.size = sizeof(struct mr),
	.rank = RANK_ON_DOMAIN,
	.resource = VB__RESOURCE__MRS,
	.finish = mr_finish,
	.describe = mr_describe,
	.lose = mr_lose,
	.review = NULL,
	.check_keep = mr_check_keep,
	.detach = NULL,
	.attach = mr_attach,
});

void mr_init(struct mr *mr, const struct pd *pd, uint32_t access)
{
	mr->access = access;
	mr->key.root = pd->root;
	mr->key.writable = access & IBV_ACCESS_LOCAL_WRITE;
	mr->object.context->unordered_mrs += mr_is_unordered(mr);
}

int mr_publish(struct mr *mr, struct call *call)
{
	struct context *context = mr->object.context;
	int r = keys_make_room(&context->keys);

	if (r < 0)
		return r;
	pollers_pause(mr->object.session, context);
	r = keys_add(&context->keys, &mr->key,
		     mr->implicit	      ? KEY_IMPLICIT
		     : mr->key.under_implicit ? KEY_PRIVATE
					      : KEY_AS_DEVICE,
		     mr->exposed ? mr->exposed->lkey : mr->key.device_lkey);
	if (r < 0)
		return r;
	call->reply.body_case = VB__REPLY__BODY_MR;
	call->reply.mr = mr_to_wire(call, call_made(call, mr));
	return 0;
}

static void set_range(struct mr *mr, const Vb__RegMr *request, const struct plan *plan)
{
	mr->implicit = plan->method == PLAN_IMPLICIT || plan->method == PLAN_IMPLICIT_EMULATED;
	mr->address = request->address;
	mr->key.iova = iova_of(request);
	mr->key.shift = mr->address - mr->key.iova;
	mr->key.length = mr->implicit ? 0 : request->length;
	mr->key.under_implicit = plan->method == PLAN_UNDER_IMPLICIT;
	object_use(&mr->object, plan->implicit);
	buffers_use(mr->object.session, mr->address, mr->key.length);
}

int on_reg_mr(struct session *session, struct call *call)
{
	const Vb__RegMr *request = call->request->reg_mr;
	_cleanup_(object_freep) struct mr *mr = NULL;
	struct plan plan;
	struct pd *pd;
	int r;

	r = object_get(session, request->pd, VB__KIND__KIND_PD, &pd);
	if (r >= 0)
		r = make_plan(pd, request, &plan);
	if (r < 0)
		return r;
	if (request->dry_run) {
		plan.cost.of[mr_type.resource]++;
		return receipts_would_allow(&plan.cost);
	}

	r = object_new(session, &mr_type, pd, &plan.cost, &mr);
	if (r < 0)
		return r;
	set_range(mr, request, &plan);
	mr_init(mr, pd, request->access);
	/* A document's memory is the operator's wish, and no job exists yet to pay for it. */
	r = pins(mr, &plan) && call_has_client(call) ? register_without_holes(mr, pd, &plan)
						     : register_with_device(mr, pd, &plan);
	if (r >= 0)
		r = mr_publish(mr, call);
	if (r >= 0)
		mr = NULL;
	return r;
}

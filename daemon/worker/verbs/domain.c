/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/domain.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "daemon/worker/core/baton.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/poller.h"

/* What devices keep for an entry of a queue, besides its SGEs or inline data. */
#define DEVICE_ENTRY_BYTES 64

static void td_finish(struct object *object)
{
	struct td *td = (struct td *)object;

	if (td->poller)
		poller_free(td->poller);
	if (td->verbs)
		object_check_destroyed(object, ibv_dealloc_td(td->verbs));
}

static void td_lose(struct object *object, enum loss_step step)
{
	struct td *td = (struct td *)object;

	if (step == LOSS_RELEASE && td->verbs)
		object_check_destroyed(object, ibv_dealloc_td(TAKE_PTR(td->verbs)));
}

/* What every object has is all that there is to say of a domain. */
static bool domain_attach(_unused_ struct object *object, _unused_ struct call *call,
			  _unused_ Vb__Kept *kept)
{
	return true;
}

static const struct object_type td_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_TD,
	.size = sizeof(struct td),
	.rank = RANK_ON_CONTEXT,
	.resource = VB__RESOURCE__THREADS,
	.finish = td_finish,
	.describe = NULL,
	.lose = td_lose,
	.review = NULL,
	.check_keep = object_keep_any,
	.detach = NULL,
	.attach = domain_attach,
});

int on_alloc_td(struct session *session, struct call *call)
{
	_cleanup_(object_freep) struct td *td = NULL;
	struct context *context;
	int r;

	r = object_get(session, call->request->alloc_td->context, VB__KIND__KIND_CONTEXT, &context);
	if (r >= 0)
		r = object_new(session, &td_type, context,
			       AMOUNTS([VB__RESOURCE__MEMORY] = poller_memory_cost()), &td);
	if (r < 0)
		return r;

	td->verbs = ibv_alloc_td(context->device.verbs, &(struct ibv_td_init_attr){});
	if (!td->verbs && errno != EOPNOTSUPP)
		return context_refuse(context, verb_errno(), "allocate a thread domain");
	if (!td->verbs)
		td->object.support = VB__SUPPORT__EMULATED;

	r = poller_new(context, &td->poller);
	if (r >= 0 && call_has_client(call))
		r = poller_take_ring(td->poller, call->frame->fds[0], &call->frame->fds[1]);
	if (r < 0)
		return r;
	call_answer_created(call, &TAKE_PTR(td)->object);
	return 0;
}

static void pd_finish(struct object *object)
{
	struct pd *pd = (struct pd *)object;

	if (pd->verbs && (pd->root == pd || pd_is_native_parent(pd)))
		object_check_destroyed(
			object, COMMAND(object->context, ops_of(object)->dealloc_pd(pd->verbs)));
	pd->verbs = NULL;
}

static void pd_lose(struct object *object, enum loss_step step)
{
	if (step == LOSS_RELEASE)
		pd_finish(object);
}

static const struct object_type pd_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_PD,
	.size = sizeof(struct pd),
	.rank = RANK_ON_CONTEXT,
	.resource = VB__RESOURCE__PDS,
	.finish = pd_finish,
	.describe = NULL,
	.lose = pd_lose,
	.review = NULL,
	.check_keep = NULL,
	.detach = NULL,
	.attach = domain_attach,
});

int on_alloc_pd(struct session *session, struct call *call)
{
	_cleanup_(object_freep) struct pd *pd = NULL;
	struct context *context;
	int r;

	r = object_get(session, call->request->alloc_pd->context, VB__KIND__KIND_CONTEXT, &context);
	if (r >= 0)
		r = object_new(session, &pd_type, context, NULL, &pd);
	if (r < 0)
		return r;

	pd->root = pd;
	pd->verbs = COMMAND(context, context->device.ops->alloc_pd(context->device.verbs));
	if (!pd->verbs)
		return context_refuse(context, verb_errno(), "allocate a PD");
	call_answer_created(call, &TAKE_PTR(pd)->object);
	return 0;
}

/* Lies just before what the provider gets. */
struct header {
	void *block;
	struct amounts receipt;
};

/* Why the allocator last said no, as a negative errno, with the refusal's reason set. */
static _Thread_local int allocator_error;

static void put_baton_back(const bool *was_down)
{
	if (*was_down)
		baton_put_down();
}

/* A provider calls the allocator in the middle of a command, and receipts need the baton. */
#define WITH_BATON() _cleanup_(put_baton_back) _unused_ const bool was_down_ = baton_pick_up()

/*
 * The allocator that providers get with a parent domain. The device reads these queues, so their
 * memory is the worker's own, and it is charged to the tenant.
 */
static void *allocator_alloc(_unused_ struct ibv_pd *verbs, _unused_ void *pd_context, size_t size,
			     size_t alignment, _unused_ uint64_t resource_type)
{
	const size_t align = MAX(alignment, alignof(max_align_t));
	const size_t offset = align_up(sizeof(struct header), align);
	const size_t total = offset + align_up(size, align);
	struct header header = {};
	char *memory;
	WITH_BATON();

	allocator_error = receipt_charge(&header.receipt, AMOUNTS([VB__RESOURCE__MEMORY] = total));
	if (allocator_error < 0)
		return NULL;
	header.block = aligned_alloc(align, total);
	if (!header.block) {
		receipt_refund(&header.receipt);
		allocator_error = refuse_no_memory();
		return NULL;
	}

	memory = (char *)header.block + offset;
	memcpy(memory - sizeof(header), &header, sizeof(header));
	return memset(memory, 0, size);
}

static void allocator_free(_unused_ struct ibv_pd *verbs, _unused_ void *pd_context, void *pointer,
			   _unused_ uint64_t resource_type)
{
	struct header *header = (struct header *)pointer - 1;
	WITH_BATON();

	receipt_refund(&header->receipt);
	free(header->block);
}

static void parent_domain_describe(struct object *object, struct description *description)
{
	const struct td *td = ((struct pd *)object)->td;

	if (td)
		SET(&description->info, td, td->object.handle);
}

static const struct object_type parent_domain_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_PD,
	.size = sizeof(struct pd),
	.rank = RANK_PARENT_DOMAIN,
	.resource = VB__RESOURCE__PDS,
	.finish = pd_finish,
	.describe = parent_domain_describe,
	.lose = pd_lose,
	.review = NULL,
	.check_keep = NULL,
	.detach = NULL,
	.attach = domain_attach,
});

static int open_parent_domain(struct pd *pd)
{
	const struct context *context = pd->object.context;
	struct ibv_parent_domain_init_attr attr = {
		.pd = pd->root->verbs,
		.td = pd->td ? pd->td->verbs : NULL,
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS,
		.alloc = allocator_alloc,
		.free = allocator_free,
	};

	pd->verbs = COMMAND(context, ibv_alloc_parent_domain(context->device.verbs, &attr));
	pd->has_allocator = pd->verbs != NULL;

	/* Some providers have parent domains for the sake of thread domains alone. */
	if (!pd->verbs && (errno == EOPNOTSUPP || errno == EINVAL)) {
		attr.comp_mask = 0;
		pd->verbs = COMMAND(context, ibv_alloc_parent_domain(context->device.verbs, &attr));
	}
	if (!pd->verbs && errno != EOPNOTSUPP)
		return context_refuse(context, verb_errno(), "allocate a parent domain");

	if (!pd->verbs || (pd->td && !pd->td->verbs))
		pd->object.support = VB__SUPPORT__EMULATED;
	if (!pd->verbs)
		pd->verbs = pd->root->verbs;
	return 0;
}

int on_alloc_parent_domain(struct session *session, struct call *call)
{
	const Vb__AllocParentDomain *request = call->request->alloc_parent_domain;
	_cleanup_(object_freep) struct pd *pd = NULL;
	struct pd *root;
	struct td *td;
	int r;

	r = object_get(session, request->pd, VB__KIND__KIND_PD, &root);
	if (r >= 0)
		r = object_get_optional(root->object.context, request->td, VB__KIND__KIND_TD, &td);
	if (r < 0)
		return r;
	if (root->root != root)
		return refuse(
			EINVAL,
			"parent domains do not nest; pass the PD that this one was made from");

	r = object_new(session, &parent_domain_type, root, NULL, &pd);
	if (r < 0)
		return r;
	object_use(&pd->object, td);
	pd->root = root;
	pd->td = td;

	r = open_parent_domain(pd);
	if (r < 0)
		return r;
	call_answer_created(call, &TAKE_PTR(pd)->object);
	return 0;
}

uint64_t pd_queue_cost(const struct pd *pd, uint32_t depth, uint32_t payload_size)
{
	if (depth == 0 || (pd && pd->has_allocator))
		return 0;
	return shared_cost((uint64_t)round_up_pow2(depth) * (DEVICE_ENTRY_BYTES + payload_size));
}

bool allocator_has_refused(void)
{
	return allocator_error < 0;
}

int pd_refuse(const struct pd *pd, const char *what)
{
	const int r = allocator_error;

	allocator_error = 0;
	return r < 0 ? r : context_refuse(pd->object.context, verb_errno(), what);
}

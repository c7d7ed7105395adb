/* SPDX-License-Identifier: MIT */
#include "lib/verbs/domain.h"

#include "base/lock.h"
#include "lib/core/session.h"
#include "lib/core/sized.h"

static void td_release(struct object *object)
{
	submitter_clear(&((struct vb_td *)object)->submitter);
	free(object);
}

/* Returns its ring's memfd. The caller releases `*td` in any case. */
static int td_new(struct vb_context *context, struct vb_td **td)
{
	struct vb_session *session = context->object.session;

	*td = context_new_object(context, sizeof(**td), &td_object_type);
	if (!*td)
		return -ENOMEM;
	return submitter_init(&(*td)->submitter, session,
			      session->check_threads ? GUARD_CHECK : GUARD_TRUST);
}

int vb_alloc_td(struct vb_context *context, struct vb_td **out)
{
	SCOPED_LOCK(&context->object.session->control);
	_cleanup_(object_releasep) struct vb_td *td = NULL;
	_cleanup_(closep) int ring = td_new(context, &td);
	Vb__AllocTd alloc = VB__ALLOC_TD__INIT;
	CALL(.request = REQUEST(ALLOC_TD, alloc_td, &alloc), .n_fds = 2,
	     .answer = VB__REPLY__BODY_CREATED);
	int r;

	if (ring < 0)
		return ring;
	alloc.context = context->object.handle;
	call.fds = (const int[]){ ring, td->submitter.doorbell };
	r = context_create(&td->object, &call);
	if (r < 0)
		return r;

	*out = TAKE_PTR(td);
	return 0;
}

static int td_restore(const struct kept *kept, void **out)
{
	struct vb_td *td = NULL;
	_cleanup_(closep) int ring =
		kept->context ? td_new(kept->context, &td) : fail_bad_kept(kept);
	Vb__RenewTd renew = VB__RENEW_TD__INIT;
	CALL(.request = REQUEST(RENEW_TD, renew_td, &renew), .n_fds = 2);

	*out = td;
	if (ring < 0)
		return ring;
	renew.td = kept->wire->handle;
	call.fds = (const int[]){ ring, td->submitter.doorbell };
	return session_call(kept->session, &call);
}

struct vb_context *vb_context_of_td(const struct vb_td *td)
{
	return td->object.context;
}

int vb_dealloc_td(struct vb_td *td)
{
	return object_destroy(&td->object);
}

enum vb_support vb_td_support(const struct vb_td *td)
{
	return td->object.support;
}

static int pd_create(struct vb_context *context, const Vb__Request *request, struct vb_pd *root,
		     const struct vb_parent_domain_attr *parent, struct vb_pd **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct vb_pd *pd = NULL;
	CALL(.request = request, .answer = VB__REPLY__BODY_CREATED);
	int r;

	pd = context_new_object(context, sizeof(*pd), &pd_object_type);
	if (!pd)
		return -ENOMEM;
	pd->root = root ? root : pd;
	pd->parent = *parent;

	r = context_create(&pd->object, &call);
	if (r < 0)
		return r;
	*out = TAKE_PTR(pd);
	return 0;
}

int vb_alloc_pd(struct vb_context *context, struct vb_pd **pd)
{
	const struct vb_parent_domain_attr none = {};
	Vb__AllocPd alloc = VB__ALLOC_PD__INIT;

	alloc.context = context->object.handle;
	return pd_create(context, REQUEST(ALLOC_PD, alloc_pd, &alloc), NULL, &none, pd);
}

int vb_alloc_parent_domain(struct vb_pd *pd, const struct vb_parent_domain_attr *given,
			   struct vb_pd **domain)
{
	Vb__AllocParentDomain alloc = VB__ALLOC_PARENT_DOMAIN__INIT;
	struct vb_parent_domain_attr attr;
	int r;

	r = sized_import(&attr, sizeof(attr), given,
			 SIZE_THROUGH(struct vb_parent_domain_attr, pd_context),
			 "VB_PARENT_DOMAIN_ATTR");
	if (r < 0)
		return r;
	if (!attr.alloc != !attr.free)
		return fail(
			EINVAL,
			"a parent domain has only one of alloc and free; give both, or neither");
	r = context_check_owns(pd->object.context, attr.td, "the thread domain");
	if (r < 0)
		return r;

	alloc.pd = pd->object.handle;
	alloc.has_td = attr.td != NULL;
	alloc.td = object_handle(attr.td);
	return pd_create(pd->object.context,
			 REQUEST(ALLOC_PARENT_DOMAIN, alloc_parent_domain, &alloc), pd, &attr,
			 domain);
}

static int pd_restore(const struct kept *kept, void **out)
{
	struct vb_pd *pd;

	if (!kept->context)
		return fail_bad_kept(kept);
	*out = pd = context_new_object(kept->context, sizeof(*pd), &pd_object_type);
	if (!pd)
		return -ENOMEM;
	pd->root = kept->pd ? kept->pd : pd;
	pd->parent.td = object_lookup(kept->session, kept->wire->td, &td_object_type);
	return 0;
}

struct vb_pd *vb_pd_of_domain(struct vb_pd *domain)
{
	return domain->root;
}

struct vb_context *vb_context_of_pd(const struct vb_pd *pd)
{
	return pd->object.context;
}

int vb_dealloc_pd(struct vb_pd *pd)
{
	return object_destroy(&pd->object);
}

enum vb_support vb_pd_support(const struct vb_pd *pd)
{
	return pd->object.support;
}

struct submitter *domain_submitter(struct vb_pd *pd)
{
	return pd->parent.td ? &pd->parent.td->submitter : &pd->object.context->submitter;
}

int domain_alloc(struct vb_pd *pd, size_t size, uint64_t resource, struct allocation *out)
{
	void *const use_default = IBV_ALLOCATOR_USE_DEFAULT; /* NOLINT(performance-no-int-to-ptr) */
	struct allocation block = { .data = use_default, .supplier = pd, .resource = resource };

	size = align_up(size, CACHE_LINE);
	if (pd && pd->parent.alloc) {
		/* A program's callbacks run one at a time. */
		SCOPED_LOCK(&pd->object.session->control);

		block.data =
			pd->parent.alloc(pd, pd->parent.pd_context, size, CACHE_LINE, resource);
	}
	if (!block.data)
		return fail(
			ENOMEM,
			"the parent domain's alloc callback returned NULL for %zu bytes; return memory, or IBV_ALLOCATOR_USE_DEFAULT",
			size);

	if (block.data == use_default) {
		block = (struct allocation){ .data = aligned_alloc(CACHE_LINE, size) };
		if (!block.data)
			return fail_no_memory();
	} else if ((uintptr_t)block.data % CACHE_LINE != 0) {
		domain_free(block);
		return fail(
			EINVAL,
			"the parent domain's alloc callback returned memory that is not aligned to %d bytes; use aligned_alloc()",
			CACHE_LINE);
	}

	memset(block.data, 0, size);
	*out = block;
	return 0;
}

void domain_free(struct allocation allocation)
{
	struct vb_pd *pd = allocation.supplier;

	if (!pd) {
		free(allocation.data);
		return;
	}

	SCOPED_LOCK(&pd->object.session->control);
	pd->parent.free(pd, pd->parent.pd_context, allocation.data, allocation.resource);
}

DEFINE_OBJECT_TYPE(td, TD, object_hides_nothing, td_release, td_restore, object_has_no_events,
		   object_handle);

DEFINE_OBJECT_TYPE(pd, PD, object_hides_nothing, object_free, pd_restore, object_has_no_events,
		   object_handle);

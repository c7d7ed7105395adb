/* SPDX-License-Identifier: MIT */
/* Protection, thread and parent domains. */
#include "daemon/device/soft/domain.h"

#include <stdio.h>

#include "daemon/device/soft/command.h"
#include "daemon/device/soft/engine.h"

static struct soft_td *soft_td(struct ibv_td *td)
{
	return container_of(td, struct soft_td, ibv);
}

struct ibv_pd *soft_alloc_pd(struct ibv_context *context)
{
	SOFT_COMMAND(context);
	struct soft_pd *pd = calloc(1, sizeof(*pd));
	SOFT_LOCKED;

	if (!pd)
		return NULL;
	pd->ibv.context = context;
	pd->protection = pd;
	soft_context(context)->users++;
	return &pd->ibv;
}

static bool parent_is_valid(const struct ibv_context *context,
			    const struct ibv_parent_domain_init_attr *attr)
{
	const uint32_t known =
		IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT;

	if (attr->comp_mask & ~known)
		return false;
	if ((attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS) &&
	    (!attr->alloc || !attr->free))
		return false;
	if (attr->td && attr->td->context != context)
		return false;
	return attr->pd && attr->pd->context == context && !soft_pd(attr->pd)->parent.pd;
}

struct ibv_pd *soft_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr)
{
	struct ibv_pd *ibv;
	struct soft_pd *pd;

	if (!parent_is_valid(context, attr))
		return soft_refuse(EINVAL);
	ibv = soft_alloc_pd(context);
	if (!ibv)
		return NULL;

	SOFT_LOCKED;
	pd = soft_pd(ibv);
	pd->parent = *attr;
	if (!(attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS))
		pd->parent.alloc = NULL;
	if (!(attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT))
		pd->parent.pd_context = NULL;
	pd->protection = soft_pd(attr->pd);
	pd->protection->users++;
	if (attr->td)
		soft_td(attr->td)->users++;
	return ibv;
}

int soft_dealloc_pd(struct ibv_pd *ibv)
{
	SOFT_COMMAND(ibv->context);
	struct soft_pd *pd = soft_pd(ibv);
	SOFT_LOCKED;

	if (pd->users > 0)
		return EBUSY;
	if (pd->parent.pd)
		pd->protection->users--;
	if (pd->parent.td)
		soft_td(pd->parent.td)->users--;
	soft_context(ibv->context)->users--;
	free(pd);
	return 0;
}

struct ibv_td *soft_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
	struct soft_td *td;
	SOFT_LOCKED;

	if (attr->comp_mask)
		return soft_refuse(EINVAL);
	td = calloc(1, sizeof(*td));
	if (!td)
		return NULL;
	td->ibv.context = context;
	soft_context(context)->users++;
	return &td->ibv;
}

int soft_dealloc_td(struct ibv_td *ibv)
{
	struct soft_td *td = soft_td(ibv);
	SOFT_LOCKED;

	if (td->users > 0)
		return EBUSY;
	soft_context(ibv->context)->users--;
	free(td);
	return 0;
}

struct soft_guard *soft_pd_guard(const struct soft_pd *pd)
{
	return pd->parent.td ? &soft_td(pd->parent.td)->guard : NULL;
}

void soft_guard_abort(void)
{
	fputs("soft device: two threads used one thread domain or single-threaded CQ at once\n",
	      stderr);
	abort();
}

int soft_memory_alloc(struct soft_memory *memory, struct soft_pd *pd, size_t size,
		      enum soft_resource resource)
{
	if (size == 0)
		return 0;

	if (pd && pd->parent.alloc) {
		void *start = pd->parent.alloc(&pd->ibv, pd->parent.pd_context,
					       align_up(size, CACHE_LINE), CACHE_LINE, resource);

		if (!start)
			return -ENOMEM;
		if (start != IBV_ALLOCATOR_USE_DEFAULT) { /* NOLINT(performance-no-int-to-ptr) */
			*memory = (struct soft_memory){ start, pd, resource };
			return 0;
		}
	}
	memory->start = malloc(size);
	return memory->start ? 0 : -ENOMEM;
}

void soft_memory_free(const struct soft_memory *memory)
{
	struct soft_pd *pd = memory->lender;

	if (pd)
		pd->parent.free(&pd->ibv, pd->parent.pd_context, memory->start, memory->resource);
	else
		free(memory->start);
}

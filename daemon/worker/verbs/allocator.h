/* SPDX-License-Identifier: MIT */
/*
 * The allocator that providers get with a parent domain. The device reads these queues, so their
 * memory is the worker's own, and it is charged to the tenant. `pd_context` is the struct pd.
 */
#pragma once

#include <infiniband/verbs.h>

void *allocator_alloc(struct ibv_pd *verbs, void *pd_context, size_t size, size_t alignment,
		      uint64_t resource_type);
void allocator_free(struct ibv_pd *verbs, void *pd_context, void *pointer, uint64_t resource_type);

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/allocator.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/worker/verbs/domain.h"

/* Lies just before what the provider gets. */
struct header {
	void *block;
	struct amounts receipt;
};

void *allocator_alloc(_unused_ struct ibv_pd *verbs, void *pd_context, size_t size,
		      size_t alignment, _unused_ uint64_t resource_type)
{
	const size_t align = MAX(alignment, alignof(max_align_t));
	const size_t offset = align_up(sizeof(struct header), align);
	const size_t total = offset + align_up(size, align);
	struct header header = {};
	struct pd *pd = pd_context;
	char *memory;

	pd->allocator_error =
		receipt_charge(&header.receipt, AMOUNTS([VB__RESOURCE__MEMORY] = total));
	if (pd->allocator_error < 0)
		return NULL;
	header.block = aligned_alloc(align, total);
	if (!header.block) {
		receipt_refund(&header.receipt);
		pd->allocator_error = refuse_no_memory();
		return NULL;
	}

	memory = (char *)header.block + offset;
	memcpy(memory - sizeof(header), &header, sizeof(header));
	return memset(memory, 0, size);
}

void allocator_free(_unused_ struct ibv_pd *verbs, _unused_ void *pd_context, void *pointer,
		    _unused_ uint64_t resource_type)
{
	struct header *header = (struct header *)pointer - 1;

	receipt_refund(&header->receipt);
	free(header->block);
}

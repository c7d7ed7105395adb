/* SPDX-License-Identifier: MIT */
/* A queue of work requests of one size. */
#pragma once

#include "daemon/device/soft/domain.h"

struct soft_queue {
	struct soft_memory memory;
	uint32_t stride, depth;
	uint32_t first, count;
};

/* As soft_memory_alloc(). */
static inline int soft_queue_alloc(struct soft_queue *queue, struct soft_pd *pd, uint32_t depth,
				   size_t size, enum soft_resource resource)
{
	queue->stride = (uint32_t)align_up(size, sizeof(uint64_t));
	queue->depth = depth;
	return soft_memory_alloc(&queue->memory, pd, (size_t)depth * queue->stride, resource);
}

/* The oldest is at 0. At `count` is the room for the next, unless the queue is full. */
static inline void *soft_queue_at(const struct soft_queue *queue, uint32_t position)
{
	uint32_t index = queue->first + position;

	if (index >= queue->depth)
		index -= queue->depth;
	return (char *)queue->memory.start + (size_t)index * queue->stride;
}

static inline void soft_queue_pop(struct soft_queue *queue)
{
	/* An empty queue starts over, so that it touches only as much memory as it has needed. */
	if (--queue->count == 0 || ++queue->first == queue->depth)
		queue->first = 0;
}

/* SPDX-License-Identifier: MIT */
/* A queue of WQEs in the program's memory. */
#pragma once

#include <endian.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stdint.h>

/* It counts in strides. A receive takes one, and a send as many as it needs. */
struct queue {
	uint8_t *wqes;
	/* The doorbell record: how many strides the program has posted. */
	const __be32 *record;
	uint32_t size, stride;
	uint16_t taken;
	/* How many of the next strides were posted before a key last went away. */
	uint16_t excused;
};

static inline uint16_t queue_waiting(const struct queue *queue)
{
	/* Pairs with libmlx5's barrier before it writes the record: the WQEs are whole by then. */
	return (uint16_t)(be32toh(__atomic_load_n(queue->record, __ATOMIC_ACQUIRE)) - queue->taken);
}

static inline void *queue_at(const struct queue *queue, uint32_t index)
{
	return queue->wqes + (size_t)(index % queue->size) * queue->stride;
}

static inline void queue_advance(struct queue *queue, uint16_t strides)
{
	queue->taken += strides;
	queue->excused = queue->excused > strides ? queue->excused - strides : 0;
}

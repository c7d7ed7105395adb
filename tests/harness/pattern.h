/* SPDX-License-Identifier: MIT */
/* Data that shows when a byte is lost, moved or taken from another message. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Never 0, so that a pattern differs from fresh memory in every byte. */
static inline uint8_t pattern_byte(uint32_t seed, size_t offset)
{
	const uint32_t mixed = ((uint32_t)offset + seed * 0x01000193U) * 0x9e3779b1U;

	return (uint8_t)(mixed >> 24) | 1;
}

static inline void pattern_fill(void *data, size_t length, uint32_t seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)data)[i] = pattern_byte(seed, i);
}

/* How many bytes at the start are right. */
static inline size_t pattern_match(const void *data, size_t length, uint32_t seed)
{
	size_t i = 0;

	while (i < length && ((const uint8_t *)data)[i] == pattern_byte(seed, i))
		i++;
	return i;
}

/* SPDX-License-Identifier: MIT */
/* An input that is read as a series of choices. Past its end, each is 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct input {
	const uint8_t *next;
	size_t left;
};

static inline uint8_t take_byte(struct input *input)
{
	if (input->left == 0)
		return 0;
	input->left--;
	return *input->next++;
}

static inline uint64_t take_number(struct input *input, unsigned int bytes)
{
	uint64_t number = 0;

	for (unsigned int i = 0; i < bytes; i++)
		number |= (uint64_t)take_byte(input) << 8 * i;
	return number;
}

static inline void take_bytes(struct input *input, void *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)bytes)[i] = take_byte(input);
}

/* Less than `count`. */
static inline unsigned int take_choice(struct input *input, size_t count)
{
	return take_byte(input) % count;
}

/* A power of two, one less or one more: where limits and overflows are. */
static inline uint64_t take_edge(struct input *input)
{
	const uint8_t byte = take_byte(input);

	return byte < 3 * 64 ? (UINT64_C(1) << byte / 3) + byte % 3 - 1 : UINT64_MAX - byte % 64;
}

/* SPDX-License-Identifier: MIT */
/* Finding structs by a number. A set has pointers to their members that have the numbers. */
#pragma once

#include <search.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as zeroes. An empty one owns no memory. */
struct numbers {
	void *tree;
	uint32_t last;
};

static inline int numbers_compare(const void *a, const void *b)
{
	const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;

	return (left > right) - (left < right);
}

/* NULL if the number is not in the set. */
static inline uint32_t *numbers_find(const struct numbers *numbers, uint32_t number)
{
	uint32_t *const *found = tfind(&number, &numbers->tree, numbers_compare);

	return found ? *found : NULL;
}

/* For a member whose number is set, and is not in the set yet. False if there is no memory. */
static inline bool numbers_insert(struct numbers *numbers, const uint32_t *member)
{
	return tsearch(member, &numbers->tree, numbers_compare);
}

/* The same, but it sets the number. Numbers go out in turn, from 1, so an old one stays dead. */
static inline bool numbers_add(struct numbers *numbers, uint32_t *member)
{
	do
		*member = ++numbers->last;
	while (*member == 0 || numbers_find(numbers, *member));
	return numbers_insert(numbers, member);
}

static inline void numbers_remove(struct numbers *numbers, const uint32_t *member)
{
	tdelete(member, &numbers->tree, numbers_compare);
}

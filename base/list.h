/* SPDX-License-Identifier: MIT */
/* Circular, intrusive lists. */
#pragma once

#include <stdbool.h>

#include "base/macro.h"

/* A list's head, or a member's link. */
struct list {
	struct list *next, *prev;
};

static inline void list_init(struct list *list)
{
	list->next = list->prev = list;
}

/* Of a link: whether it is in no list. */
static inline bool list_is_empty(const struct list *list)
{
	return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
	link->prev = head->prev;
	link->next = head;
	head->prev->next = link;
	head->prev = link;
}

/* Harmless on a link that is in no list. */
static inline void list_remove(struct list *link)
{
	link->prev->next = link->next;
	link->next->prev = link->prev;
	list_init(link);
}

/* Appends all the members of `from`, and leaves that empty. */
static inline void list_move_all(struct list *head, struct list *from)
{
	while (!list_is_empty(from)) {
		struct list *link = from->next;

		list_remove(link);
		list_append(head, link);
	}
}

#define list_walk_(item, head, type, member, way)                                            \
	for (struct list *item##_link = (head)->way, *item##_then = item##_link->way;        \
	     item##_link != (head) && ((item) = container_of(item##_link, type, member), 1); \
	     item##_link = item##_then, item##_then = item##_link->way)

/* The body may remove `item`, and no other member. */
#define list_for_each(item, head, member) list_walk_(item, head, __typeof__(*(item)), member, next)
#define list_for_each_reverse(item, head, member) \
	list_walk_(item, head, __typeof__(*(item)), member, prev)

/* SPDX-License-Identifier: MIT */
#include "dropin/cm/index.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"

struct entry {
	int session, index;
	char name[IBV_SYSFS_NAME_MAX];
	struct entry *next;
};

/* The newest first. None is ever freed. */
static _Atomic(struct entry *) entries;

int index_of_device(int session, const char *name)
{
	_cleanup_(freep) struct entry *new = NULL;
	struct entry *newest = entries;

	do {
		for (const struct entry *entry = newest; entry; entry = entry->next)
			if (entry->session == session && strcmp(entry->name, name) == 0)
				return entry->index;
		new = new ?: malloc(sizeof(*new));
		if (!new)
			return -1;
		*new = (struct entry){ session, newest ? newest->index + 1 : 0, .next = newest };
		(void)snprintf(new->name, sizeof(new->name), "%s", name);
	} while (!atomic_compare_exchange_strong(&entries, &newest, new));
	return TAKE_PTR(new)->index;
}

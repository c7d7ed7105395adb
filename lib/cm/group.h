/* SPDX-License-Identifier: MIT */
/* An identifier's memberships of multicast groups. All of it is under the session's `control`. */
#pragma once

#include "lib/cm/id.h"

struct cm_group {
	/* The caller's, which is the key of the session's tree. */
	uint32_t number;
	/* The worker's, which only tells the memberships of one identifier apart. */
	uint32_t workers_number;
	struct vbi_cm_id *id;
	struct list in_id;
	uint64_t tag;
	/* How many events have been given out for it. */
	uint32_t events;
};

/* NULL if the identifier has none that the worker knows by this number. */
struct cm_group *cm_group_find(const struct vbi_cm_id *id, uint32_t workers_number);

void cm_groups_release(struct vbi_cm_id *id);

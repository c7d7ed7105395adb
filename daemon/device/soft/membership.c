/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/membership.h"

#include "base/gid.h"
#include "base/numbers.h"
#include "daemon/device/soft/address.h"
#include "daemon/device/soft/cm_route.h"

struct soft_membership {
	uint32_t number;
	uint64_t owner;
	union ibv_gid group;
	struct list in_memberships;
	struct soft_id_event joined;
};

static struct numbers memberships;

int soft_membership_join(struct soft_id *id, const union cm_address *address, uint64_t owner,
			 uint32_t *number)
{
	const union ibv_gid group = cm_address_gid(address);
	struct soft_membership *membership;

	if ((id->state != SOFT_ID_BOUND && id->state != SOFT_ID_ADDRESS_RESOLVED) ||
	    !soft_id_is_datagram(id) || !gid_is_multicast(group.raw))
		return -EINVAL;
	membership = malloc(sizeof(*membership));
	if (!membership || !numbers_add(&memberships, &membership->number)) {
		free(membership);
		return -ENOMEM;
	}

	membership->owner = owner;
	membership->group = group;
	list_append(&id->memberships, &membership->in_memberships);
	id->qkey = soft_id_qkey(id);
	soft_id_event_init(&membership->joined, id);
	soft_id_event_queue(&membership->joined, VB__CM_EVENT_TYPE__CM_MULTICAST_JOIN, 0);
	*number = membership->number;
	return 0;
}

static void leave(struct soft_membership *membership)
{
	soft_id_event_drop(&membership->joined);
	list_remove(&membership->in_memberships);
	numbers_remove(&memberships, &membership->number);
	free(membership);
}

int soft_membership_leave(uint32_t number)
{
	uint32_t *found = numbers_find(&memberships, number);

	if (!found)
		return -ENOENT;
	leave(container_of(found, struct soft_membership, number));
	return 0;
}

void soft_memberships_leave_all(struct soft_id *id)
{
	struct soft_membership *membership;

	list_for_each(membership, &id->memberships, in_memberships)
		leave(membership);
}

void soft_membership_describe(const struct soft_id_event *joined, struct cm_event *event)
{
	const struct soft_membership *membership =
		container_of(joined, const struct soft_membership, joined);

	event->owner = membership->owner;
	event->parameters.qp_num = MAX_24_BITS;
	event->parameters.qkey = joined->id->qkey;
	event->ah_attr = (struct ibv_ah_attr){
		.grh = { .dgid = membership->group,
			 .sgid_index = soft_gid_index_for(&membership->group),
			 .hop_limit = SOFT_HOP_LIMIT },
		.is_global = 1,
		.port_num = SOFT_PORT,
	};
}

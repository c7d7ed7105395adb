/* SPDX-License-Identifier: MIT */
#include "lib/cm/group.h"

#include <search.h>

#include "base/lock.h"

static int compare_numbers(const void *left, const void *right)
{
	const struct cm_group *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static int compare_workers_numbers(const void *left, const void *right)
{
	const struct cm_group *a = left, *b = right;

	return (a->workers_number > b->workers_number) - (a->workers_number < b->workers_number);
}

static void group_release(struct cm_group *group)
{
	tdelete(group, &group->id->joined, compare_workers_numbers);
	tdelete(group, &group->id->object.session->cm_groups, compare_numbers);
	list_remove(&group->in_id);
	free(group);
}
DEFINE_CLEANUP(struct cm_group *, group_release)

static struct cm_group *group_new(struct vbi_cm_id *id, uint64_t tag)
{
	_cleanup_(freep) struct cm_group *group = malloc(sizeof(*group));
	struct vb_session *session = id->object.session;
	struct cm_group *const *node;

	if (!group)
		return NULL;
	*group = (struct cm_group){ .id = id, .tag = tag };
	do {
		group->number = ++session->last_cm_group;
		node = tsearch(group, &session->cm_groups, compare_numbers);
	} while (node && *node != group);
	if (!node)
		return NULL;
	list_append(&id->groups, &group->in_id);
	return TAKE_PTR(group);
}

struct cm_group *cm_group_find(const struct vbi_cm_id *id, uint32_t workers_number)
{
	struct cm_group *const *node = tfind(&(struct cm_group){ .workers_number = workers_number },
					     &id->joined, compare_workers_numbers);

	return node ? *node : NULL;
}

void cm_groups_release(struct vbi_cm_id *id)
{
	struct cm_group *group;

	list_for_each(group, &id->groups, in_id)
		group_release(group);
}

static int leave_in_worker(const struct cm_group *group)
{
	Vb__LeaveCmGroup leave = VB__LEAVE_CM_GROUP__INIT;
	CALL(.request = REQUEST(LEAVE_CM_GROUP, leave_cm_group, &leave));

	leave.id = group->id->object.handle;
	leave.group = group->workers_number;
	return cm_id_call(group->id, &call);
}

int vbi_cm_join(struct vbi_cm_id *id, const union cm_address *address, bool send_only, uint64_t tag,
		uint32_t *number)
{
	SCOPED_LOCK(&id->object.session->control);
	_cleanup_(group_releasep) struct cm_group *group = group_new(id, tag);
	Vb__JoinCmGroup join = VB__JOIN_CM_GROUP__INIT;
	CALL(.request = REQUEST(JOIN_CM_GROUP, join_cm_group, &join),
	     .answer = VB__REPLY__BODY_VALUE);
	Vb__CmAddress wire;
	int r;

	if (!group)
		return fail_no_memory();
	join.id = id->object.handle;
	join.address = cm_address_to_wire(&wire, address);
	join.has_send_only = join.send_only = send_only;
	if (!join.address)
		return cm_fail_family(address);
	r = cm_id_call(id, &call);
	if (r < 0)
		return r;
	group->workers_number = call.reply->value;
	if (!tsearch(group, &id->joined, compare_workers_numbers)) {
		(void)leave_in_worker(group);
		return fail_no_memory();
	}
	*number = TAKE_PTR(group)->number;
	return 0;
}

int vbi_cm_leave(struct vbi_cm_channel *channel, uint32_t number, uint32_t *events)
{
	struct vb_session *session = channel->object.session;

	SCOPED_LOCK(&session->control);
	struct cm_group *const *node =
		tfind(&(struct cm_group){ .number = number }, &session->cm_groups, compare_numbers);
	struct cm_group *group = node ? *node : NULL;
	int r;

	if (!group || group->id->object.owner != &channel->ids)
		return fail(ENOENT, "the event channel has no membership %u; leave a group once",
			    number);
	r = leave_in_worker(group);
	if (r < 0 && !session_has_ended(session))
		return r;
	if (events)
		*events = group->events;
	group_release(group);
	return 0;
}

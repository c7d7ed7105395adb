/* SPDX-License-Identifier: MIT */
#include "daemon/worker/cm/group.h"

#include <search.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/policy/cm_quota.h"
#include "daemon/worker/policy/firewall.h"

struct membership {
	struct list in_id;
	/* The client's number for it, and the manager's. */
	uint32_t number, in_manager;
	/* The manager has it no more. */
	bool is_lost;
	union ibv_gid group;
	uint32_t events_taken;
};

/* The identifier's handle leads its events to it, and the upper half then to the membership. */
static uint64_t owner_of(const struct cm_id *id, const struct membership *membership)
{
	return (uint64_t)membership->number << 32 | id->object.handle;
}

static int compare_numbers(const void *left, const void *right)
{
	const struct membership *a = left, *b = right;

	return (a->number > b->number) - (a->number < b->number);
}

static struct membership *find_membership(const struct cm_id *id, uint32_t number)
{
	struct membership *const *node = tfind(&(struct membership){ .number = number },
					       &id->membership_tree, compare_numbers);

	return node ? *node : NULL;
}

static uint32_t next_number(struct cm_id *id)
{
	do
		id->last_membership++;
	while (id->last_membership == 0 || find_membership(id, id->last_membership));
	return id->last_membership;
}

/* The kernel would join any address. A wildcard asks InfiniBand for a new group. */
static int check_group(const struct policy *policy, const union cm_address *address)
{
	const union ibv_gid group = cm_address_gid(address);
	char text[INET6_ADDRSTRLEN];

	if (!gid_is_multicast(group.raw) && !cm_address_is_wildcard(address))
		return refuse(
			EINVAL,
			"%s is no multicast group; use an address in ff00::/8 or in 224.0.0.0/4",
			gid_format(group.raw, text));
	return firewall_check_group(policy, &group);
}

static int check_identifier(struct cm_id *id)
{
	/* The manager may have bound it to a device, with an event that has not been screened. */
	const int r = cm_id_update_route(id);

	if (r < 0)
		return r;
	if (id->qp_type != IBV_QPT_UD || !id->route.device[0])
		return refuse(
			EINVAL,
			"only a datagram identifier on a device can join a group; make it with RDMA_PS_UDP, and bind it or resolve the group's address first");
	return cm_quota_check_events();
}

static int join(struct cm_id *id, const union cm_address *address, bool send_only,
		struct membership *membership)
{
	int r = receipt_charge(&id->object.receipt, AMOUNTS([VB__RESOURCE__MEMBERSHIPS] = 1));

	if (r < 0)
		return r;
	r = id->cm->ops->join(id->cm, id->number, address, send_only, owner_of(id, membership),
			      &membership->in_manager);
	if (r >= 0)
		return 0;
	receipt_reduce(&id->object.receipt, VB__RESOURCE__MEMBERSHIPS, 1);
	return cm_id_refuse(id, r, "join the group");
}

int on_join_cm_group(struct session *session, struct call *call)
{
	const Vb__JoinCmGroup *request = call->request->join_cm_group;
	_cleanup_(freep) struct membership *membership = NULL;
	union cm_address address;
	struct cm_id *id;
	int r;

	r = cm_id_get(session, request->id, &id);
	if (r >= 0 && !cm_address_from_wire(&address, request->address))
		r = refuse(EINVAL, "the group is no address of AF_INET, AF_INET6 or AF_IB");
	if (r >= 0)
		r = check_group(&session->policy, &address);
	if (r >= 0)
		r = check_identifier(id);
	if (r < 0)
		return r;

	membership = malloc(sizeof(*membership));
	if (!membership)
		return refuse_no_memory();
	*membership =
		(struct membership){ .number = next_number(id), .group = cm_address_gid(&address) };
	if (!tsearch(membership, &id->membership_tree, compare_numbers))
		return refuse_no_memory();
	r = join(id, &address, request->send_only, membership);
	if (r < 0) {
		tdelete(membership, &id->membership_tree, compare_numbers);
		return r;
	}
	call_answer_value(call, membership->number);
	list_append(&id->memberships, &TAKE_PTR(membership)->in_id);
	return 0;
}

/* Takes it out of the manager, and drops its waiting events. */
static void withdraw(struct cm_id *id, struct membership *membership)
{
	const int r = membership->is_lost ? 0 : id->cm->ops->leave(id->cm, membership->in_manager);
	struct waiting_event *waiting;

	/* Once a device has gone, the kernel has left the group by itself, and knows it no more. */
	if (r < 0 && r != -ENOENT && r != -ENXIO)
		give_up("the connection manager would not leave a group: %s", strerror(-r));
	membership->is_lost = true;

	list_for_each(waiting, &id->events, in_id)
		if (waiting->event.owner == owner_of(id, membership))
			cm_id_remove_event(waiting);
	cm_channel_settle(id->channel);
}

int on_leave_cm_group(struct session *session, struct call *call)
{
	const Vb__LeaveCmGroup *request = call->request->leave_cm_group;
	struct membership *membership;
	struct cm_id *id;
	const int r = object_find(session, request->id, VB__KIND__KIND_CM_ID, &id);

	if (r < 0)
		return r;
	membership = find_membership(id, request->group);
	if (!membership)
		return refuse(
			ENOENT,
			"the identifier has no membership %u; leave a group that it has joined",
			request->group);

	withdraw(id, membership);
	call_answer_value(call, membership->events_taken);
	receipt_reduce(&id->object.receipt, VB__RESOURCE__MEMBERSHIPS, 1);
	tdelete(membership, &id->membership_tree, compare_numbers);
	list_remove(&membership->in_id);
	free(membership);
	return 0;
}

bool cm_group_would_leave(const struct session *session, const Vb__LeaveCmGroup *request)
{
	const struct cm_id *id =
		object_as(handle_find(&session->handles, request->id), VB__KIND__KIND_CM_ID);

	return id && find_membership(id, request->group);
}

void cm_group_hand_out(const struct cm_id *id, const struct cm_event *event, Vb__CmEvent *answer)
{
	const uint32_t number = (uint32_t)(event->owner >> 32);
	struct membership *membership = number ? find_membership(id, number) : NULL;

	if (!membership)
		return;
	SET(answer, group, number);
	membership->events_taken++;
}

static void post_error(struct cm_id *id, const struct membership *membership, int status,
		       const char *reason)
{
	const struct cm_event event = { VB__CM_EVENT_TYPE__CM_MULTICAST_ERROR, status,
					owner_of(id, membership) };

	cm_id_post(id, &event, NULL, reason);
}

void cm_groups_lose(struct cm_id *id, const char *reason)
{
	struct membership *membership;

	list_for_each(membership, &id->memberships, in_id) {
		if (reason && !membership->is_lost)
			post_error(id, membership, -ENETRESET, reason);
		membership->is_lost = true;
	}
}

void cm_groups_review(struct cm_id *id)
{
	struct session *session = id->object.session;
	struct membership *membership;

	list_for_each(membership, &id->memberships, in_id) {
		if (membership->is_lost ||
		    firewall_check_group(&session->policy, &membership->group) >= 0)
			continue;
		if (ration_take(&session->cm.reports))
			link_report_loss(
				last_refusal.limit,
				"the operator narrowed the tenant, which ended a membership: %s",
				last_refusal.reason);
		withdraw(id, membership);
		post_error(id, membership, -EPERM, last_refusal.reason);
	}
}

void cm_groups_free(struct cm_id *id)
{
	tdestroy(TAKE_PTR(id->membership_tree), free);
	list_init(&id->memberships);
}

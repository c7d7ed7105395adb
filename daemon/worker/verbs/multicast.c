/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/multicast.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "daemon/worker/core/end.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/policy/firewall.h"

struct group {
	union ibv_gid gid;
	uint16_t lid;
};

struct attachment {
	struct list in_qp;
	struct group group;
	/*
	 * Linux counts a GID once for each LID, and Soft-RoCE only once, so a QP that had both
	 * could never be destroyed. The device therefore gets each GID once, with this LID.
	 */
	uint16_t device_lid;
	/* A reload has taken the QP out of the group. This stays so that its client can detach. */
	bool is_withdrawn;
};

static bool group_from_wire(struct group *group, const Vb__McastGroup *wire)
{
	if (wire->gid.len != sizeof(group->gid.raw) || wire->lid > UINT16_MAX)
		return false;
	memcpy(group->gid.raw, wire->gid.data, sizeof(group->gid.raw));
	group->lid = (uint16_t)wire->lid;
	return true;
}

static int read_group(const struct qp *qp, const Vb__McastGroup *wire, struct group *group)
{
	char text[INET6_ADDRSTRLEN];

	if (!group_from_wire(group, wire))
		return refuse(EINVAL,
			      "a multicast group has a GID of 16 bytes and a LID of 16 bits");
	if (!qp_type_of(qp->type)->is_datagram)
		return refuse(EINVAL, "a %s QP cannot be in a multicast group; use a UD QP",
			      qp_type_name(qp->type));
	if (!gid_is_multicast(group->gid.raw))
		return refuse(EINVAL,
			      "%s is no multicast group; use a GID in ff00::/8 or in 224.0.0.0/4",
			      gid_format(group->gid.raw, text));
	return 0;
}

static bool has_gid(const struct attachment *attachment, const union ibv_gid *gid)
{
	return memcmp(attachment->group.gid.raw, gid->raw, sizeof(gid->raw)) == 0;
}

static struct attachment *find_attachment(const struct qp *qp, const struct group *group)
{
	struct attachment *attachment;

	list_for_each(attachment, &qp->groups, in_qp)
		if (has_gid(attachment, &group->gid) && attachment->group.lid == group->lid)
			return attachment;
	return NULL;
}

/* One through which the device has the QP in the group, or NULL. */
static const struct attachment *find_in_force(const struct qp *qp, const union ibv_gid *gid)
{
	const struct attachment *attachment;

	list_for_each(attachment, &qp->groups, in_qp)
		if (has_gid(attachment, gid) && !attachment->is_withdrawn)
			return attachment;
	return NULL;
}

static int enter_group(struct qp *qp, struct attachment *attachment)
{
	const struct context *context = qp->object.context;
	const struct group *group = &attachment->group;
	const struct attachment *twin = find_in_force(qp, &group->gid);
	int r = 0;

	if (!twin) {
		poller_pause(qp->poller);
		r = abs(COMMAND(
			context,
			ops_of(&qp->object)->attach_mcast(qp->verbs, &group->gid, group->lid)));
	}
	if (r == ENOMEM)
		return refuse(
			r,
			"%s has no room for this attachment: it allows %d multicast groups, and %d QPs in each; detach others first",
			context_name(context), context->device.attr.max_mcast_grp,
			context->device.attr.max_mcast_qp_attach);
	if (r != 0)
		return context_refuse(context, r, "attach a QP to a multicast group");

	attachment->device_lid = twin ? twin->device_lid : group->lid;
	attachment->is_withdrawn = false;
	return 0;
}

static void withdraw(struct qp *qp, struct attachment *attachment)
{
	const union ibv_gid *gid = &attachment->group.gid;
	const struct context *context = qp->object.context;
	int r;

	if (attachment->is_withdrawn)
		return;
	attachment->is_withdrawn = true;
	if (find_in_force(qp, gid))
		return;

	poller_pause(qp->poller);
	r = abs(COMMAND(context,
			ops_of(&qp->object)->detach_mcast(qp->verbs, gid, attachment->device_lid)));
	/* A device that the kernel has taken away answers EIO, and has no groups left. */
	if (r != 0 && r != EIO)
		give_up("%s would not detach a QP from a multicast group: %s",
			context_name(context), strerror(r));
}

static void attachment_free(struct qp *qp, struct attachment *attachment)
{
	withdraw(qp, attachment);
	list_remove(&attachment->in_qp);
	receipt_reduce(&qp->object.receipt, VB__RESOURCE__MEMBERSHIPS, 1);
	free(attachment);
}

static int attach_anew(struct qp *qp, const struct group *group)
{
	_cleanup_(freep) struct attachment *attachment = malloc(sizeof(*attachment));
	int r;

	if (!attachment)
		return refuse_no_memory();
	*attachment = (struct attachment){ .group = *group };

	r = receipt_charge(&qp->object.receipt, AMOUNTS([VB__RESOURCE__MEMBERSHIPS] = 1));
	if (r < 0)
		return r;
	r = enter_group(qp, attachment);
	if (r < 0) {
		receipt_reduce(&qp->object.receipt, VB__RESOURCE__MEMBERSHIPS, 1);
		return r;
	}
	list_append(&qp->groups, &TAKE_PTR(attachment)->in_qp);
	return 0;
}

int on_attach_mcast(struct session *session, struct call *call)
{
	const Vb__AttachMcast *request = call->request->attach_mcast;
	struct attachment *attachment;
	struct group group;
	struct qp *qp;
	int r;

	r = object_get(session, request->qp, VB__KIND__KIND_QP, &qp);
	if (r >= 0)
		r = object_lock_write(&qp->object.lock);
	if (r < 0)
		return r;
	if (qp->object.context->device.attr.max_mcast_grp == 0)
		return refuse(EOPNOTSUPP, "%s has no multicast; send to each peer by itself",
			      context_name(qp->object.context));
	r = read_group(qp, request->group, &group);
	if (r >= 0)
		r = policy_check_up_to_date(&session->policy);
	if (r >= 0)
		r = firewall_check_group(&session->policy, &group.gid);
	if (r < 0)
		return r;

	attachment = find_attachment(qp, &group);
	return attachment ? enter_group(qp, attachment) : attach_anew(qp, &group);
}

int on_detach_mcast(struct session *session, struct call *call)
{
	const Vb__DetachMcast *request = call->request->detach_mcast;
	char text[INET6_ADDRSTRLEN];
	struct attachment *attachment;
	struct group group;
	struct qp *qp;
	int r;

	r = object_find(session, request->qp, VB__KIND__KIND_QP, &qp);
	if (r >= 0)
		r = object_lock_write(&qp->object.lock);
	if (r >= 0)
		r = read_group(qp, request->group, &group);
	if (r < 0)
		return r;

	attachment = find_attachment(qp, &group);
	if (attachment)
		attachment_free(qp, attachment);
	/* A device that has gone has taken its groups with it, perhaps unknown to the client. */
	else if (!qp->object.context->is_lost)
		return refuse(
			EINVAL,
			"QP %u is not attached to %s with LID 0x%x; pass the GID and the LID that it was attached with",
			qp->number, gid_format(group.gid.raw, text), group.lid);
	return 0;
}

bool multicast_would_detach(const struct session *session, const Vb__DetachMcast *request)
{
	const struct qp *qp =
		object_as(handle_find(&session->handles, request->qp), VB__KIND__KIND_QP);
	struct group group;

	return qp && group_from_wire(&group, request->group) && find_attachment(qp, &group);
}

bool multicast_keeps(const struct object *object)
{
	const struct qp *qp = object_as(object, VB__KIND__KIND_QP);

	return qp && !list_is_empty(&qp->groups);
}

int multicast_refuse_busy(const struct object *object)
{
	const struct qp *qp = (const struct qp *)object;
	const struct group *group = &container_of(qp->groups.next, struct attachment, in_qp)->group;
	char text[INET6_ADDRSTRLEN];

	return refuse(EBUSY,
		      "the QP is attached to the multicast group %s with LID 0x%x; first detach it",
		      gid_format(group->gid.raw, text), group->lid);
}

void multicast_release(struct qp *qp)
{
	struct attachment *attachment;

	list_for_each(attachment, &qp->groups, in_qp)
		attachment_free(qp, attachment);
}

int multicast_review(struct qp *qp)
{
	struct attachment *attachment;
	int verdict = 0;

	list_for_each(attachment, &qp->groups, in_qp) {
		const int r = attachment->is_withdrawn
				      ? 0
				      : firewall_check_group(&qp->object.session->policy,
							     &attachment->group.gid);

		if (r < 0) {
			withdraw(qp, attachment);
			verdict = r;
		}
	}
	return verdict;
}

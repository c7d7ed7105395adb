/* SPDX-License-Identifier: MIT */
/* Multicast groups: which QPs of this process are attached to which. */
#include "daemon/device/soft/group.h"

#include "base/gid.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/command.h"

#define FILTER_BITS 64

struct attachment {
	struct list in_bucket;
	union ibv_gid group;
	struct soft_qp *qp;
};

/* A list for each bit of the filter. One whose bit is clear is empty, and may be uninitialized. */
static struct list buckets[FILTER_BITS];
static uint64_t filter;
static uint32_t n_attachments;

/* Workers of different versions must agree on it. */
static unsigned int bucket_of(const union ibv_gid *group)
{
	unsigned int sum = 0;

	for (size_t i = 0; i < sizeof(group->raw); i++)
		sum = sum * 31 + group->raw[i];
	return sum % FILTER_BITS;
}

uint64_t soft_group_bit(const union ibv_gid *group)
{
	return UINT64_C(1) << bucket_of(group);
}

struct soft_qp *soft_group_next(const union ibv_gid *group, struct list **place)
{
	struct list *bucket = &buckets[bucket_of(group)];

	if (!(filter & soft_group_bit(group)))
		return NULL;
	for (*place = *place ? (*place)->next : bucket->next; *place != bucket;
	     *place = (*place)->next) {
		const struct attachment *each = container_of(*place, struct attachment, in_bucket);

		if (memcmp(each->group.raw, group->raw, sizeof(group->raw)) == 0)
			return each->qp;
	}
	return NULL;
}

static struct attachment *find_attachment(const struct soft_qp *qp, const union ibv_gid *group)
{
	struct list *place = NULL;
	const struct soft_qp *member;

	while ((member = soft_group_next(group, &place)))
		if (member == qp)
			return container_of(place, struct attachment, in_bucket);
	return NULL;
}

static void remove_attachment(struct attachment *attachment)
{
	list_remove(&attachment->in_bucket);
	attachment->qp->n_groups--;
	n_attachments--;
	if (list_is_empty(&buckets[bucket_of(&attachment->group)])) {
		filter &= ~soft_group_bit(&attachment->group);
		soft_blocks_narrow_filter(filter);
	}
	free(attachment);
}

int soft_attach_mcast(struct ibv_qp *ibv, const union ibv_gid *gid, _unused_ uint16_t lid)
{
	SOFT_COMMAND(ibv->context);
	struct soft_qp *qp = soft_qp(ibv);
	struct list *bucket = &buckets[bucket_of(gid)];
	struct attachment *attachment;
	SOFT_LOCKED;
	int r;

	if (!qp->is_datagram || !gid_is_multicast(gid->raw))
		return EINVAL;
	if (find_attachment(qp, gid))
		return 0;
	attachment = n_attachments < SOFT_MAX_ATTACHMENTS ? malloc(sizeof(*attachment)) : NULL;
	if (!attachment)
		return ENOMEM;

	if (!(filter & soft_group_bit(gid)))
		list_init(bucket);
	*attachment = (struct attachment){ .group = *gid, .qp = qp };
	list_append(bucket, &attachment->in_bucket);
	filter |= soft_group_bit(gid);
	qp->n_groups++;
	n_attachments++;

	/* Even if the bit was set, since the thread that set it may still be waiting. */
	r = soft_blocks_widen_filter(filter);
	if (r < 0)
		remove_attachment(attachment);
	return -r;
}

int soft_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, _unused_ uint16_t lid)
{
	SOFT_COMMAND(qp->context);
	SOFT_LOCKED;
	struct attachment *attachment = find_attachment(soft_qp(qp), gid);

	if (!attachment)
		return EINVAL;
	remove_attachment(attachment);
	return 0;
}

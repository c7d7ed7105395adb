/* SPDX-License-Identifier: MIT */
/* Posting sends. */
#include <inttypes.h>

#include "lib/qp.h"
#include "lib/session.h"
#include "lib/stage.h"
#include "proto/names.h"

static int check_opcode(const struct vb_qp *qp, uint32_t opcode)
{
	if (unlikely(opcode == IBV_WR_ATOMIC_WRITE))
		return qp->attr.flags & VB_QP_ATOMIC_WRITE
			       ? 0
			       : fail(EOPNOTSUPP, "QP %u lacks atomic writes; create it with them",
				      qp->number);
	if (unlikely(opcode >= 32 || !(opcodes_of_qp_type(IBV_QPT_RC) & 1U << opcode)))
		return fail(EOPNOTSUPP,
			    "verbsd lacks opcode %u; it has send, write, read and both atomics",
			    opcode);
	if (unlikely(!(opcodes_of_qp_type(qp->attr.type) & 1U << opcode)))
		return fail(EINVAL, "a %s QP does not carry %s; use an RC QP",
			    qp_type_name(qp->attr.type), opcode_name(opcode));
	return 0;
}

static int check_kind(const struct vb_qp *qp, const struct ibv_send_wr *wr)
{
	const int r = check_opcode(qp, wr->opcode);

	if (r < 0)
		return r;
	if (unlikely(wr->send_flags & ~(unsigned int)SUBMISSION_SEND_FLAGS))
		return fail(EINVAL,
			    "send_flags has 0x%x; verbsd has FENCE, SIGNALED, SOLICITED and INLINE",
			    wr->send_flags & ~(unsigned int)SUBMISSION_SEND_FLAGS);
	if (unlikely((uint32_t)wr->num_sge > qp->attr.cap.max_send_sge))
		return fail(EINVAL,
			    "num_sge is %d, and max_send_sge is %u; create the QP with more",
			    wr->num_sge, qp->attr.cap.max_send_sge);
	return 0;
}

static uint64_t total_length(const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return length;
}

static int describe_atomic(const struct vb_qp *qp, const struct ibv_send_wr *wr,
			   struct submission *head)
{
	const struct vb_context *context = qp->object.context;

	if (context->attr.atomic_cap == IBV_ATOMIC_NONE)
		return fail(EOPNOTSUPP, "%s has no atomics", context->device.name);
	if (total_length(wr) != sizeof(uint64_t) || wr->wr.atomic.remote_addr % sizeof(uint64_t))
		return fail(
			EINVAL,
			"an atomic needs 8 local bytes, and a remote address that is a multiple of 8");

	head->remote_addr = wr->wr.atomic.remote_addr;
	head->rkey = wr->wr.atomic.rkey;
	head->compare_add = wr->wr.atomic.compare_add;
	head->swap = wr->wr.atomic.swap;
	return 0;
}

static int describe_datagram(const struct vb_qp *qp, const struct ibv_send_wr *wr,
			     struct submission *head)
{
	const struct ibv_ah *ah = wr->wr.ud.ah;

	if (!ah || container_of(ah, struct ah, verbs)->object.context != qp->object.context)
		return fail(EINVAL,
			    "a UD send needs wr.ud.ah, made by vb_create_ah() on the QP's context");
	if (!qp_number_is_ordinary(wr->wr.ud.remote_qpn))
		return fail(EINVAL, "remote_qpn is %u; it must be 2 to 16777215",
			    wr->wr.ud.remote_qpn);

	head->ah = ah->handle;
	head->ud.remote_qpn = wr->wr.ud.remote_qpn;
	head->ud.remote_qkey = wr->wr.ud.remote_qkey;
	return 0;
}

static int describe(const struct vb_qp *qp, const struct ibv_send_wr *wr, struct submission *head)
{
	*head = (struct submission){
		.queue = qp->object.handle,
		.kind = SUBMIT_SEND,
		.opcode = (uint8_t)wr->opcode,
		.count = (uint16_t)wr->num_sge,
		.flags = wr->send_flags,
		.imm_data = wr->imm_data,
	};

	if (qp->attr.type == IBV_QPT_UD)
		return describe_datagram(qp, wr, head);
	if (opcode_is_atomic(wr->opcode))
		return describe_atomic(qp, wr, head);
	head->remote_addr = wr->wr.rdma.remote_addr;
	head->rkey = wr->wr.rdma.rkey;
	return 0;
}

static bool is_fenced(const struct submission *head)
{
	return head->flags & IBV_SEND_FENCE;
}

static int submit(struct vb_qp *qp, uint64_t wr_id, const struct submission *head,
		  const void *payload, struct stage *stage)
{
	struct send_queue *queue = &qp->send;
	const uint32_t number = atomic_load_explicit(&queue->posted, memory_order_relaxed);
	const size_t size = submission_payload_size(head);
	const int r = submitter_reserve(qp->submitter, size);

	if (unlikely(r < 0)) {
		stage_release(stage);
		return r;
	}

	queue->work[number & queue->mask].wr_id = wr_id;
	queue->work[number & queue->mask].stage = stage;
	if (unlikely(is_fenced(head)))
		queue->fences++;
	/* Pairs with the acquire in retire_send(): the entry is whole. */
	atomic_store_explicit(&queue->posted, number + 1, memory_order_release);
	submitter_push(qp->submitter, head, payload, size);
	return 0;
}

static int submit_inline(struct vb_qp *qp, const struct ibv_send_wr *wr, struct submission *head)
{
	const uint64_t length = total_length(wr);
	uint8_t bytes[RING_MAX_INLINE];
	size_t done = 0;

	for (const struct ibv_sge *sge = wr->sg_list; done < length; done += sge->length, sge++)
		if (sge->length > 0)
			memcpy(bytes + done, address_to_pointer(sge->addr), sge->length);
	head->count = (uint16_t)length;
	return submit(qp, wr->wr_id, head, bytes, NULL);
}

static uint32_t odp_bit_of(enum ibv_wr_opcode opcode)
{
	if (opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM)
		return IBV_ODP_SUPPORT_SEND;
	if (opcode == IBV_WR_RDMA_READ)
		return IBV_ODP_SUPPORT_READ;
	return opcode_is_atomic(opcode) ? IBV_ODP_SUPPORT_ATOMIC : IBV_ODP_SUPPORT_WRITE;
}

static int submit_implicit(struct vb_qp *qp, const struct ibv_send_wr *wr,
			   const struct submission *head)
{
	const struct stage_use use = {
		.context = qp->object.context,
		.may_page =
			native_odp_of(qp->object.context, qp->attr.type) & odp_bit_of(wr->opcode),
		.writes = opcode_fetches(wr->opcode),
		.fetches = &qp->send.fetches,
		.fences = qp->send.fences + is_fenced(head),
	};
	struct ibv_sge sges[RING_MAX_SGE];
	struct stage *stage = NULL;
	int r;

	memcpy(sges, wr->sg_list, (size_t)wr->num_sge * sizeof(*sges));
	r = stage_prepare(&use, sges, wr->num_sge, &stage);
	return r < 0 ? r : submit(qp, wr->wr_id, head, sges, stage);
}

static int check_inline(const struct vb_qp *qp, const struct ibv_send_wr *wr)
{
	const uint64_t length = total_length(wr);

	if (opcode_fetches(wr->opcode))
		return fail(EINVAL, "%s cannot be inline; drop IBV_SEND_INLINE",
			    opcode_name(wr->opcode));
	if (length > qp->attr.cap.max_inline_data)
		return fail(EINVAL,
			    "%" PRIu64
			    " bytes are inline, and max_inline_data is %u; create the QP with more",
			    length, qp->attr.cap.max_inline_data);
	return 0;
}

static int check_atomic_write(const struct ibv_send_wr *wr)
{
	if (!(wr->send_flags & IBV_SEND_INLINE) || total_length(wr) != sizeof(uint64_t) ||
	    wr->wr.rdma.remote_addr % sizeof(uint64_t))
		return fail(
			EINVAL,
			"an atomic write needs 8 inline bytes, and a remote address that is a multiple of 8");
	return 0;
}

/* Whether the request could be posted after `ahead` others. */
static inline int check_one(const struct vb_qp *qp, const struct ibv_send_wr *wr, uint32_t ahead,
			    struct submission *head)
{
	const struct send_queue *queue = &qp->send;
	int r;

	r = check_kind(qp, wr);
	if (r >= 0)
		r = describe(qp, wr, head);
	if (r < 0)
		return r;

	/* The acquire pairs with the release in retire_send(): the poller is done with the entry.
	 */
	if (unlikely(atomic_load_explicit(&queue->posted, memory_order_relaxed) + ahead -
			     atomic_load_explicit(&queue->retired, memory_order_acquire) >=
		     queue->depth))
		return fail(ENOMEM,
			    "QP %u has all its %u sends outstanding; signal some, and poll them",
			    qp->number, queue->depth);
	if (unlikely(wr->opcode == IBV_WR_ATOMIC_WRITE))
		return check_atomic_write(wr);
	return wr->send_flags & IBV_SEND_INLINE ? check_inline(qp, wr) : 0;
}

static int post_one(struct vb_qp *qp, const struct ibv_send_wr *wr)
{
	struct submission head;
	const int r = check_one(qp, wr, 0, &head);

	if (r < 0)
		return r;
	if (wr->send_flags & IBV_SEND_INLINE)
		return submit_inline(qp, wr, &head);
	if (stage_is_needed(wr->sg_list, wr->num_sge))
		return submit_implicit(qp, wr, &head);
	return submit(qp, wr->wr_id, &head, wr->sg_list, NULL);
}

static int post_chain(struct vb_qp *qp, struct ibv_send_wr **wr)
{
	int r = 0;

	if (unlikely(session_has_ended(qp->object.session)))
		return session_fail_ended(qp->object.session);
	if (unlikely(!qp_state_takes_sends(qp->state)))
		return fail(EINVAL, "QP %u is in %s; take it to RTS before posting sends",
			    qp->number, qp_state_name(qp->state));

	while (*wr && (r = post_one(qp, *wr)) == 0)
		*wr = (*wr)->next;
	submitter_kick(qp->submitter);
	return r;
}

int vb_post_send(struct vb_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	int r = guard_enter(&qp->submitter->guard, &qp->object);

	if (r == 0) {
		r = post_chain(qp, &wr);
		guard_leave(&qp->submitter->guard);
	}
	if (r < 0 && bad_wr)
		*bad_wr = wr;
	return r;
}

static int check_chain(const struct vb_qp *qp, const struct ibv_send_wr *wr)
{
	struct submission head;
	int r = 0;

	for (uint32_t ahead = 0; wr && r == 0; wr = wr->next)
		r = check_one(qp, wr, ahead++, &head);
	return r;
}

int vb_post_send_all(struct vb_qp *qp, struct ibv_send_wr *wr)
{
	int r = guard_enter(&qp->submitter->guard, &qp->object);

	if (r < 0)
		return r;
	/* A lone request is checked as it is posted. */
	if (wr && wr->next && !session_has_ended(qp->object.session))
		r = check_chain(qp, wr);
	if (r == 0)
		r = post_chain(qp, &wr);
	guard_leave(&qp->submitter->guard);
	return r;
}

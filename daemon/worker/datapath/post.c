/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/post.h"

#include "daemon/worker/core/end.h"
#include "daemon/worker/datapath/decoy.h"
#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/retire.h"
#include "daemon/worker/datapath/window.h"

struct scatter {
	int count;
	uint64_t length;
	bool valid;
};

/* `work` can reach `sge` even after its MR has gone: see freed_buffer.h. */
static inline void note_reach(const struct queue *queue, struct work *work, struct key *key,
			      const struct ibv_sge *sge)
{
	_Atomic uint32_t *posters =
		queue->kind == SUBMIT_SEND ? &key->posters.of_sends : &key->posters.of_receives;
	const uint32_t known = atomic_load_explicit(posters, memory_order_relaxed);

	if (unlikely(known != queue->owner->handle && known != POSTED_BY_MANY))
		posters_add(posters, queue->owner->handle);
	work->low = MIN(work->low, sge->addr);
	work->high = MAX(work->high, sge->addr + sge->length);
}

/* Notes what is wrong with SGE `index`, and returns the length of those after it. */
static _cold_ _noinline_ uint64_t note_bad_sge(const struct queue *queue,
					       const struct ibv_sge *sges, uint32_t index,
					       uint32_t count, struct work *work)
{
	const struct ibv_sge *sge = &sges[index];
	const struct key *key = keys_find(&queue->owner->context->keys, sge->lkey);
	struct flaw flaw = { .lkey = sge->lkey, .sge = (uint8_t)index };
	uint64_t rest = 0;

	if (!key) {
		flaw.kind = FLAW_UNKNOWN_KEY;
	} else if (key->root != queue->root) {
		flaw.kind = FLAW_OTHER_PD;
	} else if (range_within(sge->addr, sge->length, key->iova, key->length)) {
		flaw.kind = FLAW_READ_ONLY;
	} else if (sge->addr < key->iova) {
		flaw.kind = FLAW_BEFORE_MR;
		flaw.bytes = key->iova - sge->addr;
	} else {
		flaw.kind = FLAW_PAST_MR;
		flaw.bytes = sge->addr - key->iova + sge->length - key->length;
	}
	work_set_flaw(work, flaw);

	while (++index < count)
		rest += sges[index].length;
	return rest;
}

/*
 * Gives the SGEs the device's keys and addresses, drops the empty ones, and notes in `work` what
 * must stay mapped. Each must lie in an MR of the queue's PD.
 */
static inline struct scatter check_sges(const struct queue *queue, struct ibv_sge *sges,
					uint32_t count, bool writes, struct work *work)
{
	const struct key_table *keys = &queue->owner->context->keys;
	struct scatter scatter = { .valid = true };

	for (uint32_t i = 0; i < count; i++) {
		struct ibv_sge sge = sges[i];
		struct key *key;

		if (sge.length == 0)
			continue;
		scatter.length += sge.length;

		key = keys_find(keys, sge.lkey);
		if (unlikely(!key || key->root != queue->root || (writes && !key->writable) ||
			     !range_within(sge.addr, sge.length, key->iova, key->length))) {
			scatter.length += note_bad_sge(queue, sges, i, count, work);
			scatter.valid = false;
			break;
		}

		sge = (struct ibv_sge){ sge.addr + key->shift, sge.length, key->device_lkey };
		sges[scatter.count++] = sge;
		if (writes || key->under_implicit)
			note_reach(queue, work, key, &sge);
	}
	return scatter;
}

static int check_datagram(const struct qp *qp, const struct submission *head)
{
	if (unlikely(!qp_find_ah(qp, head->ah)))
		return violation(
			"a send names handle %u, which is no address handle of its context",
			head->ah);
	if (unlikely(!qp_number_is_ordinary(head->ud.remote_qpn)))
		return violation("a send is addressed to QP %u", head->ud.remote_qpn);
	return 0;
}

static int check_atomic(const struct submission *head, const struct ibv_sge *sges)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < head->count; i++)
		length += sges[i].length;
	if (unlikely(length != sizeof(uint64_t) || head->remote_addr % sizeof(uint64_t)))
		return violation("an atomic is not on 8 aligned bytes");
	return 0;
}

static int check_atomic_write(const struct submission *head)
{
	if (!(head->flags & IBV_SEND_INLINE) || head->count != sizeof(uint64_t) ||
	    head->remote_addr % sizeof(uint64_t))
		return violation("an atomic write is not of 8 inline bytes to an aligned address");
	return 0;
}

static int check_send(const struct qp *qp, const struct submission *head, const void *payload)
{
	const uint32_t own = queue_outstanding(&qp->send) - qp->send.inherited;
	const bool is_inline = head->flags & IBV_SEND_INLINE;

	if (unlikely(!qp_state_takes_sends(qp->state)))
		return violation("a send was posted to a QP in %s", qp_state_name(qp->state));
	if (unlikely(own + qp->backlog.count >= qp->send.depth))
		return violation("a send was posted to a QP that has all its %u outstanding",
				 qp->send.depth);
	if (unlikely(head->flags & ~(uint32_t)SUBMISSION_SEND_FLAGS))
		return violation("a send has the flags 0x%x", head->flags);
	if (unlikely(head->opcode == IBV_WR_ATOMIC_WRITE) && qp->takes_atomic_writes)
		return check_atomic_write(head);
	if (unlikely(!qp_type_carries(qp->type, head->opcode)))
		return violation("opcode %u was posted to a %s QP", head->opcode,
				 qp_type_name(qp->type));
	if (unlikely(is_inline &&
		     (head->count > qp->cap.max_inline_data || opcode_fetches(head->opcode))))
		return violation("%s has %u bytes inline", opcode_name(head->opcode), head->count);
	if (qp_type_of(qp->type)->is_datagram)
		return check_datagram(qp, head);
	return opcode_is_atomic(head->opcode) ? check_atomic(head, payload) : 0;
}

/* A device may take the handle's GID index to the QP's port, where the view may hide that GID. */
static bool ah_suits(const struct ah *ah, const struct qp *qp)
{
	return !ah->is_withdrawn && ah->root == qp->send.root &&
	       ah->path.port_num == port_own(qp->object.context, qp->port);
}

static enum ibv_wc_status set_datagram(const struct qp *qp, const struct submission *head,
				       struct ibv_send_wr *wr)
{
	/* It may have been destroyed while the send was throttled. */
	const struct ah *ah = qp_find_ah(qp, head->ah);

	wr->wr.ud.ah = ah ? ah->verbs : NULL;
	wr->wr.ud.remote_qpn = head->ud.remote_qpn;
	/* Soft-RoCE would send a privileged one as it is. */
	wr->wr.ud.remote_qkey =
		head->ud.remote_qkey & QKEY_PRIVILEGED ? qp->qkey : head->ud.remote_qkey;
	return ah && ah_suits(ah, qp) ? IBV_WC_SUCCESS : IBV_WC_LOC_QP_OP_ERR;
}

static enum ibv_wc_status set_target(const struct qp *qp, const struct submission *head,
				     struct ibv_send_wr *wr)
{
	if (qp_type_of(qp->type)->is_datagram)
		return set_datagram(qp, head, wr);

	if (opcode_is_atomic(head->opcode)) {
		wr->wr.atomic.remote_addr = head->remote_addr;
		wr->wr.atomic.compare_add = head->compare_add;
		wr->wr.atomic.swap = head->swap;
		wr->wr.atomic.rkey = head->rkey;
	} else {
		wr->wr.rdma.remote_addr = head->remote_addr;
		wr->wr.rdma.rkey = head->rkey;
	}
	return IBV_WC_SUCCESS;
}

static enum ibv_wc_status set_sges(const struct qp *qp, const struct submission *head,
				   struct ibv_sge *sges, struct work *work, struct ibv_send_wr *wr)
{
	const struct scatter scatter =
		check_sges(&qp->send, sges, head->count, opcode_fetches(head->opcode), work);

	wr->sg_list = sges;
	wr->num_sge = scatter.count;
	if (unlikely(!scatter.valid))
		return IBV_WC_LOC_PROT_ERR;
	/* erdma's provider takes a read's first SGE without counting, and nothing has checked that
	 * one. */
	if (unlikely(scatter.count == 0))
		sges[0] = (struct ibv_sge){};
	/* A provider may widen each SGE of an atomic to 8 bytes, past what has been checked. */
	if (unlikely(opcode_is_atomic(head->opcode) && head->count != 1))
		return IBV_WC_LOC_LEN_ERR;
	return scatter.length > RING_MAX_MESSAGE ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
}

static void set_inline(struct ibv_sge *sge, const void *bytes, uint32_t size,
		       struct ibv_send_wr *wr)
{
	*sge = (struct ibv_sge){ .addr = (uintptr_t)bytes, .length = size };
	wr->sg_list = sge;
	wr->num_sge = size > 0;
}

/* For a send that has failed with `status`, unless an SGE was the cause. */
static _cold_ enum flaw_kind find_flaw(const struct qp *qp, const struct submission *head,
				       enum ibv_wc_status status)
{
	if (status == IBV_WC_LOC_LEN_ERR)
		return opcode_is_atomic(head->opcode) ? FLAW_SPLIT_ATOMIC : FLAW_TOO_LONG;
	if (status == IBV_WC_MW_BIND_ERR)
		return FLAW_BAD_BIND;
	if (status == IBV_WC_LOC_QP_OP_ERR && head->opcode == IBV_WR_LOCAL_INV)
		return FLAW_BAD_INVALIDATION;
	if (qp_type_of(qp->type)->is_datagram) {
		const struct ah *ah = qp_find_ah(qp, head->ah);

		return !ah ? FLAW_AH_GONE : ah->is_withdrawn ? FLAW_AH_WITHDRAWN : FLAW_AH_FOREIGN;
	}
	return FLAW_NOT_TAKEN;
}

static struct bad_send bad_send_of(const struct chain *chain, const struct ibv_send_wr *wr,
				   enum ibv_wc_status status, enum flaw_kind flaw)
{
	struct work *work = address_to_pointer(wr->wr_id);

	work_set_flaw(work, (struct flaw){ .kind = flaw });
	return (struct bad_send){
		.status = status,
		.number = work->tag,
		.ah = chain->ahs[wr - chain->wrs],
		.remote_qpn = qp_type_of(chain->qp->type)->is_datagram ? wr->wr.ud.remote_qpn : 0,
	};
}

_noinline_ void chain_flush(struct chain *chain)
{
	struct ibv_send_wr *bad = NULL;

	if (chain->count == 0)
		return;

	chain->wrs[chain->count - 1].next = NULL;
	if (unlikely(ibv_post_send(chain->qp->verbs, chain->wrs, &bad) != 0))
		bad_send_begin(chain->qp, bad_send_of(chain, bad ? bad : chain->wrs,
						      IBV_WC_LOC_QP_OP_ERR, FLAW_NOT_TAKEN));
	chain_init(chain);
}

static bool post_atomic_write(struct qp *qp, const struct ibv_send_wr *wr, const void *value)
{
	struct ibv_qp_ex *writer = qp->atomic_writer;

	if (!writer)
		return false;

	ibv_wr_start(writer);
	writer->wr_id = wr->wr_id;
	writer->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	ibv_wr_atomic_write(writer, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, value);
	return ibv_wr_complete(writer) == 0;
}

/* It cannot join the chain, so it follows it. Returns IBV_WC_SUCCESS if it is posted. */
static _noinline_ enum ibv_wc_status post_rare(struct chain *chain, struct qp *qp,
					       const struct submission *head,
					       struct ibv_send_wr *wr, const void *payload)
{
	chain_flush(chain);
	if (qp->bad_send.status || qp->send.retired == qp->send.posted)
		return IBV_WC_WR_FLUSH_ERR;
	if (head->opcode != IBV_WR_ATOMIC_WRITE)
		return window_post(qp, head, wr);
	return post_atomic_write(qp, wr, payload) ? IBV_WC_SUCCESS : IBV_WC_LOC_QP_OP_ERR;
}

void chain_add(struct chain *chain, struct qp *qp, const struct submission *head, void *payload)
{
	struct work *work = &qp->send.work[qp->send.posted & qp->send.mask];
	struct ibv_send_wr *wr = &chain->wrs[chain->count];
	enum ibv_wc_status status = IBV_WC_SUCCESS, target_status;

	work_init(work, &qp->send, qp->send.posted++);
	work->signaled = qp->signal_all || (head->flags & IBV_SEND_SIGNALED);
	atomic_store_explicit(&work->busy, true, memory_order_relaxed);
	cq_heat(qp->send_cq);

	/* Providers read no member that the opcode does not use. */
	wr->wr_id = (uintptr_t)work;
	wr->next = wr + 1;
	wr->opcode = head->opcode;
	wr->send_flags = head->flags;
	wr->imm_data = head->imm_data;
	if (unlikely(qp->send.keeper))
		qp->send.keeper->post_send(&qp->send, work, wr);
	if (unlikely(qp->signals_every_send))
		mute_post_send(qp, head, work, wr);
	chain->qp = qp;
	chain->ahs[chain->count] = head->ah;

	target_status = set_target(qp, head, wr);
	if (head->flags & IBV_SEND_INLINE)
		set_inline(&chain->inline_sges[chain->count], payload, head->count, wr);
	else
		status = set_sges(qp, head, payload, work, wr);
	status = status ? status : target_status;

	if (unlikely(opcode_is_rare(head->opcode))) {
		status = status ? status : post_rare(chain, qp, head, wr, payload);
		if (status == IBV_WC_SUCCESS)
			return;
	} else if (likely(status == IBV_WC_SUCCESS && !qp->bad_send.status)) {
		chain->count++;
		chain->payload_used += payload_units(submission_payload_size(head));
		return;
	}

	chain_flush(chain);
	/* There may be an earlier bad send, which will flush this send, or has just now. */
	if (!qp->bad_send.status && qp->send.retired != qp->send.posted)
		bad_send_begin(qp, bad_send_of(chain, wr, status, find_flaw(qp, head, status)));
}

_flatten_ int post_send(struct chain *chain, struct qp *qp, const struct submission *head,
			void *payload)
{
	const int r = check_send(qp, head, payload);

	if (unlikely(r < 0))
		return r;
	if (likely(throttle_admits(qp, head, payload)))
		chain_add(chain, qp, head, payload);
	else
		backlog_add(qp, head, payload);
	return 0;
}

static int check_recv(const struct queue *queue, const struct submission *head)
{
	if (unlikely(head->flags != 0))
		return violation("a receive has the flags 0x%x", head->flags);
	if (unlikely(queue->kind == SUBMIT_RECV &&
		     ((struct qp *)queue->owner)->state == IBV_QPS_RESET))
		return violation("a receive was posted to a QP in RESET");

	/* The acquire pairs with the release in retire_recv(): the entry is free. */
	if (unlikely(head->tag >= queue->depth ||
		     atomic_load_explicit(&queue_recv(queue, head->tag)->busy,
					  memory_order_acquire)))
		return violation("a receive has tag %u, which is not a free one of its queue's %u",
				 head->tag, queue->depth);
	return 0;
}

/* No message is longer, and providers add lengths up in 32 bits. */
static int trim_to_max_message(struct ibv_sge *sges, int count)
{
	uint64_t room = RING_MAX_MESSAGE;
	int i;

	for (i = 0; i < count && room > 0; i++) {
		sges[i].length = (uint32_t)MIN(sges[i].length, room);
		room -= sges[i].length;
	}
	return i;
}

static void post_to_qp(struct qp *qp, struct ibv_recv_wr *wr, struct work *work)
{
	struct ibv_recv_wr *bad;

	cq_heat(qp->recv_cq);
	if (unlikely(ibv_post_recv(qp->verbs, wr, &bad) != 0)) {
		struct completion completion = {
			.queue = qp->object.handle,
			.tag = work->tag,
			.kind = SUBMIT_RECV,
			.status = qp->state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR
							   : IBV_WC_LOC_QP_OP_ERR,
			.qp_num = qp->number,
		};

		if (status_is_news(completion.status))
			completion_set_flaw(&completion, (struct flaw){ .kind = FLAW_NOT_TAKEN });
		if (qp->recv.keeper)
			qp->recv.keeper->complete_recv(&qp->recv, qp->recv_cq, &completion);
		work->busy = false;
		qp_fail(qp);
		/* EFA and erdma take no receive in ERR. It must not overtake the earlier ones. */
		cq_empty(qp->recv_cq);
		cq_deliver(qp->recv_cq, &completion);
		cq_notify(qp->recv_cq);
	} else if (unlikely(qp->state == IBV_QPS_ERR) &&
		   (!qp->stopped || qp->object.context->device.leaves_receives_lying)) {
		qp_fail(qp);
	}
}

/*
 * An SRQ has no CQ to say so on. So this ends as a device's own SRQ error does: with an event, and
 * with the QPs in ERR. Those of another poller are left to the program.
 */
static _cold_ void fail_srq(struct srq *srq)
{
	const struct queue *queue;

	if (srq->has_failed)
		return;
	srq->has_failed = true;
	context_post_event(srq->object.context, IBV_EVENT_SRQ_ERR, srq->object.handle, 0);

	list_for_each(queue, &srq->poster->queues, in_poller) {
		struct qp *qp = (struct qp *)queue->owner;

		if (queue->kind == SUBMIT_SEND && qp->srq == srq && qp->state != IBV_QPS_RESET)
			qp_fail(qp);
	}
}

static void post_to_srq(struct srq *srq, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *bad;

	if (unlikely(ibv_post_srq_recv(srq->verbs, wr, &bad) != 0))
		fail_srq(srq);
}

int post_recv(struct queue *queue, const struct submission *head, struct ibv_sge *sges)
{
	struct ibv_recv_wr wr = { .sg_list = sges };
	const int r = check_recv(queue, head);
	struct scatter scatter;
	struct work *work;

	if (unlikely(r < 0))
		return r;
	queue->next_tag = head->tag + 1 < queue->depth ? head->tag + 1 : 0;
	if (unlikely(queue->keeper))
		queue->keeper->post_recv(queue, head, sges);
	work = queue_recv(queue, head->tag);
	work_init(work, queue, head->tag);

	scatter = check_sges(queue, sges, head->count, true, work);
	work->has_decoy = !scatter.valid;
	wr.wr_id = (uintptr_t)work;
	wr.num_sge = scatter.count;
	if (unlikely(work->has_decoy)) {
		sges[0] = decoy_sge(scatter.length);
		wr.num_sge = 1;
	} else if (unlikely(scatter.length > RING_MAX_MESSAGE)) {
		wr.num_sge = trim_to_max_message(sges, scatter.count);
	}

	/* Pairs with the acquire in retire(): the entry is whole. */
	atomic_store_explicit(&work->busy, true, memory_order_release);
	if (queue->kind == SUBMIT_RECV)
		post_to_qp((struct qp *)queue->owner, &wr, work);
	else
		post_to_srq((struct srq *)queue->owner, &wr);
	return 0;
}

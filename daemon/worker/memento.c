/* SPDX-License-Identifier: MIT */
#include "daemon/worker/memento.h"

#include <stdalign.h>

#include "base/cleanup.h"
#include "daemon/worker/call.h"

struct memento {
	uint64_t wr_id;
	/* The handle of the CQ that has its completion, or had. 0 before that, and if it is known
	 * to be polled. */
	uint32_t cq;
	/* The completion has been found in the old ring. */
	bool is_carried;
	struct completion completion;
	uint32_t n_lkeys;
	uint32_t lkeys[];
};

static size_t memento_size(uint32_t max_sge)
{
	return align_up(sizeof(struct memento) + max_sge * sizeof(uint32_t),
			alignof(struct memento));
}

static struct memento *memento_at(const struct queue *queue, uint32_t tag)
{
	return (struct memento *)(queue->mementos + tag * memento_size(queue->max_sge));
}

uint64_t mementos_cost(const struct session *session, uint32_t depth, uint32_t max_sge)
{
	return session->held ? depth * memento_size(max_sge) : 0;
}

int mementos_init(struct queue *queue)
{
	if (queue->depth == 0)
		return 0;
	queue->mementos = calloc(queue->depth, memento_size(queue->max_sge));
	return queue->mementos ? 0 : refuse_no_memory();
}

void mementos_forget(struct queue *queue)
{
	for (uint32_t tag = 0; queue->mementos && tag < queue->depth; tag++)
		memento_at(queue, tag)->cq = 0;
	queue->next_tag = 0;
}

void memento_post(struct queue *queue, const struct submission *head, const struct ibv_sge *sges)
{
	struct memento *memento = memento_at(queue, head->tag);

	*memento = (struct memento){ .wr_id = head->wr_id };
	for (uint32_t i = 0; i < head->count; i++)
		if (sges[i].length > 0)
			memento->lkeys[memento->n_lkeys++] = sges[i].lkey;
}

void memento_complete(struct queue *queue, const struct cq *cq, const struct completion *completion)
{
	struct memento *memento = memento_at(queue, completion->tag);

	memento->cq = cq->object.handle;
	memento->completion = *completion;
}

struct queue *receive_queue_of(struct object *object)
{
	if (object && object->type->kind == VB__KIND__KIND_QP)
		return &((struct qp *)object)->recv;
	if (object && object->type->kind == VB__KIND__KIND_SRQ)
		return &((struct srq *)object)->queue;
	return NULL;
}

static bool has_its_keys(const struct queue *queue, const struct memento *memento)
{
	for (uint32_t i = 0; i < memento->n_lkeys; i++)
		if (!keys_find(&queue->owner->context->keys, memento->lkeys[i]))
			return false;
	return true;
}

/* Returns whether the message has been lost with its memory. */
static bool carry(struct cq *cq, const volatile struct completion *shared)
{
	const uint32_t tag = shared->tag;
	const struct queue *queue =
		receive_queue_of(handle_find(&cq->object.session->handles, shared->queue));
	struct memento *memento;
	bool is_lost;

	if (shared->kind == SUBMIT_SEND || !queue || tag >= queue->depth)
		return false;
	memento = memento_at(queue, tag);
	if (memento->cq != cq->object.handle || memento->is_carried)
		return false;

	is_lost = memento->completion.status == IBV_WC_SUCCESS &&
		  memento->completion.opcode == IBV_WC_RECV && !has_its_keys(queue, memento);
	if (is_lost)
		memento->completion.status = IBV_WC_LOC_PROT_ERR;
	memento->is_carried = true;
	cq_deliver(cq, &memento->completion);
	return is_lost;
}

static uint32_t carry_ring(struct cq *cq)
{
	_cleanup_(shared_unmap) struct shared old = {};
	const struct completion_ring *ring;
	uint32_t end, waiting, lost = 0;

	if (cq->server)
		cq_drain(cq);
	end = cq->produced;
	old = cq_withdraw_ring(cq);
	ring = old.data;

	waiting = end - atomic_load(&ring->consumed);
	for (uint32_t position = end - MIN(waiting, cq->entries); position != end; position++)
		lost += carry(cq, &ring->slots[position & cq->mask].completion);
	return lost;
}

/* Frees the tags of what was polled, and fails what can no longer be received into. */
static uint32_t settle(struct queue *queue)
{
	uint32_t lost = 0;

	for (uint32_t tag = 0; tag < queue->depth; tag++) {
		struct memento *memento = memento_at(queue, tag);
		struct work *work = &queue->work[tag];

		if (!memento->is_carried)
			memento->cq = 0;
		memento->is_carried = false;

		if (work->busy && !work->faulty && !has_its_keys(queue, memento)) {
			work->faulty = true;
			lost++;
		}
	}
	return lost;
}

uint32_t mementos_carry_over(struct session *session)
{
	struct object *object;
	uint32_t lost = 0;

	handles_for_each(object, &session->handles)
		if (object->type->kind == VB__KIND__KIND_CQ)
			lost += carry_ring((struct cq *)object);
	handles_for_each(object, &session->handles)
		if (receive_queue_of(object))
			lost += settle(receive_queue_of(object));
	return lost;
}

int on_list_receives(struct session *session, struct call *call)
{
	const Vb__ListReceives *request = call->request->list_receives;
	const struct queue *queue;
	Vb__ReceiveList *answer;
	struct object *object;
	uint32_t count;
	const int r = object_get(session, request->handle, request->kind, &object);

	if (r < 0)
		return r;
	queue = receive_queue_of(object);
	if (!queue || request->first_tag >= queue->depth)
		return refuse(
			EINVAL,
			"that has no receive with tag %u; name a QP or an SRQ, and a tag below its depth",
			request->first_tag);

	count = MIN(queue->depth - request->first_tag, TAGS_PER_RECEIVE_LIST);
	answer = ANSWER(call, RECEIVES, receives, receive_list);
	answer->tags = call_alloc(call, count * sizeof(*answer->tags));
	answer->wr_ids = call_alloc(call, count * sizeof(*answer->wr_ids));

	servers_pause(session, object->context);
	answer->next_tag = queue->next_tag;
	for (uint32_t tag = request->first_tag; tag < request->first_tag + count; tag++) {
		const struct memento *memento = memento_at(queue, tag);

		if (queue->work[tag].busy || memento->cq) {
			answer->tags[answer->n_tags++] = tag;
			answer->wr_ids[answer->n_wr_ids++] = memento->wr_id;
		}
	}
	return 0;
}

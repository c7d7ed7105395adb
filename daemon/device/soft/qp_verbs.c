/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/qp_verbs.h"

#include "base/clock.h"
#include "daemon/device/provider/transition.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/command.h"
#include "daemon/device/soft/cq.h"
#include "daemon/device/soft/injection.h"
#include "daemon/device/soft/requester.h"
#include "daemon/device/soft/responder.h"

#if defined(__x86_64__) || defined(__i386__)
#define STORES_KEEP_ORDER true
#else
#define STORES_KEEP_ORDER false
#endif

/* Life */

static void reset_qp(struct soft_qp *qp)
{
	soft_requester_reset(qp);
	soft_responder_reset(qp);
	soft_cq_purge(soft_cq(qp->ibv.send_cq), qp->ibv.qp_num);
	soft_cq_purge(soft_cq(qp->ibv.recv_cq), qp->ibv.qp_num);
	qp->attr = (struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET, .cap = qp->attr.cap };
}

static int check_init(const struct ibv_context *context, const struct ibv_qp_init_attr *init)
{
	const struct ibv_qp_cap *cap = &init->cap;

	if (!qp_type_exists(init->qp_type))
		return EOPNOTSUPP;
	if (!init->send_cq || init->send_cq->context != context || !init->recv_cq ||
	    init->recv_cq->context != context || (init->srq && init->srq->context != context))
		return EINVAL;
	if (cap->max_send_wr > SOFT_MAX_WR || cap->max_send_sge > SOFT_MAX_SGE ||
	    cap->max_inline_data > SOFT_MAX_INLINE)
		return EINVAL;
	if (!init->srq && (cap->max_recv_wr > SOFT_MAX_WR || cap->max_recv_sge > SOFT_MAX_SGE))
		return EINVAL;
	return 0;
}

static void init_qp(struct soft_qp *qp, struct ibv_pd *pd, const struct ibv_qp_init_attr *init)
{
	qp->ibv = (struct ibv_qp){
		.context = pd->context,
		.qp_context = init->qp_context,
		.pd = pd,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.state = IBV_QPS_RESET,
		.qp_type = init->qp_type,
	};
	qp->attr.cap = init->cap;
	qp->attr.cap.max_inline_data = MAX(init->cap.max_inline_data, SOFT_MIN_INLINE);
	if (init->srq)
		qp->attr.cap.max_recv_wr = qp->attr.cap.max_recv_sge = 0;
	qp->is_reliable = qp_type_of(init->qp_type)->is_reliable;
	qp->is_datagram = qp_type_of(init->qp_type)->is_datagram;
	qp->signal_all = init->sq_sig_all;
	qp->guard = soft_pd_guard(soft_pd(pd));
	qp->responder.rq = init->srq ? &soft_srq(init->srq)->rq : &qp->own_rq;
	soft_requester_init(qp);
	list_init(&qp->windows);
	for (size_t i = 0; i < SOFT_QP_EVENTS; i++)
		soft_event_init(&qp->events[i], &soft_context(pd->context)->events,
				(struct ibv_async_event){ .element.qp = &qp->ibv,
							  .event_type = soft_qp_event_types[i] });
}

static int alloc_queues(struct soft_qp *qp)
{
	const struct ibv_qp_cap *cap = &qp->attr.cap;
	const size_t room = MAX(cap->max_send_sge * sizeof(struct ibv_sge), cap->max_inline_data);
	struct soft_pd *pd = soft_pd(qp->ibv.pd);
	int r;

	r = soft_queue_alloc(&qp->requester.queue, pd, cap->max_send_wr,
			     sizeof(struct soft_send) + room, SOFT_RESOURCE_QP);
	if (r < 0)
		return r;
	return soft_rq_alloc(&qp->own_rq, pd, cap->max_recv_wr, cap->max_recv_sge,
			     SOFT_RESOURCE_QP);
}

static void count_user(struct soft_qp *qp, int change)
{
	soft_pd(qp->ibv.pd)->users += change;
	soft_cq(qp->ibv.send_cq)->users += change;
	soft_cq(qp->ibv.recv_cq)->users += change;
	if (qp->ibv.srq)
		soft_srq(qp->ibv.srq)->users += change;
}

static int publish_qp(struct soft_qp *qp)
{
	SOFT_LOCKED;
	const int r = soft_number_assign(qp);

	if (r < 0)
		return r;
	soft_requester_reset(qp);
	count_user(qp, 1);
	return 0;
}

static void withdraw_qp(struct soft_qp *qp)
{
	SOFT_LOCKED;

	soft_requester_linger(qp);
	reset_qp(qp);
	soft_mws_lose_qp(qp);
	soft_number_release(qp);
	for (size_t i = 0; i < SOFT_QP_EVENTS; i++)
		soft_event_cancel(&qp->events[i]);
	count_user(qp, -1);
}

static void free_qp(struct soft_qp *qp)
{
	soft_memory_free(&qp->requester.queue.memory);
	soft_memory_free(&qp->own_rq.queue.memory);
	free(qp);
}

struct ibv_qp *soft_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	SOFT_COMMAND(pd->context);
	const int error = check_init(pd->context, init);
	struct soft_qp *qp;
	int r;

	if (error)
		return soft_refuse(error);
	qp = calloc(1, sizeof(*qp));
	if (!qp)
		return NULL;

	init_qp(qp, pd, init);
	r = alloc_queues(qp);
	if (r == 0)
		r = publish_qp(qp);
	if (r < 0) {
		free_qp(qp);
		return soft_refuse(-r);
	}
	init->cap = qp->attr.cap;
	return &qp->ibv;
}

int soft_destroy_qp(struct ibv_qp *ibv)
{
	SOFT_COMMAND(ibv->context);

	/* Its program does not attach it meanwhile. */
	if (soft_qp(ibv)->n_groups > 0)
		return EBUSY;
	withdraw_qp(soft_qp(ibv));
	free_qp(soft_qp(ibv));
	return 0;
}

int soft_query_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask,
		  struct ibv_qp_init_attr *init)
{
	SOFT_COMMAND(ibv->context);
	const struct soft_qp *qp = soft_qp(ibv);
	SOFT_LOCKED;

	if (SOFT_HAS_HABIT(ibv->context, NO_QUERY_QP))
		return EOPNOTSUPP;
	*attr = qp->attr;
	attr->cur_qp_state = attr->qp_state;
	attr->sq_draining = attr->qp_state == IBV_QPS_SQD && qp->requester.draining > 0;
	*init = (struct ibv_qp_init_attr){
		.qp_context = ibv->qp_context,
		.send_cq = ibv->send_cq,
		.recv_cq = ibv->recv_cq,
		.srq = ibv->srq,
		.cap = attr->cap,
		.qp_type = ibv->qp_type,
		.sq_sig_all = qp->signal_all,
	};
	if (mask & IBV_QP_STATE)
		ibv->state = attr->qp_state;
	return 0;
}

int soft_query_qp_data_in_order(struct ibv_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	SOFT_LOCKED;

	if (!STORES_KEEP_ORDER || soft_context(qp->context)->is_bare)
		return 0;
	return flags == 0 && soft_qp(qp)->attr.qp_state == IBV_QPS_RTS &&
	       opcode_of(opcode)->has_order;
}

/* They change nothing, and are there so that a program's negotiation can be tested. */
#define ECE_OPTIONS UINT32_C(0xf)

int soft_query_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	SOFT_COMMAND(qp->context);
	SOFT_LOCKED;

	if (soft_context(qp->context)->is_bare)
		return EOPNOTSUPP;
	*ece = (struct ibv_ece){ SOFT_VENDOR_ID, ECE_OPTIONS & ~soft_qp(qp)->declined_ece };
	return 0;
}

int soft_set_ece(struct ibv_qp *qp, struct ibv_ece *ece)
{
	SOFT_COMMAND(qp->context);
	SOFT_LOCKED;

	/* The second is libibverbs' answer to a peer that has no ECE. */
	if (soft_context(qp->context)->is_bare || ece->vendor_id == 0)
		return EOPNOTSUPP;
	if (ece->vendor_id != SOFT_VENDOR_ID || ece->comp_mask != 0)
		return EINVAL;
	ece->options &= ECE_OPTIONS;
	soft_qp(qp)->declined_ece = ~ece->options;
	return 0;
}

/* States and attributes */

#define MAX_TIMER 31
#define MAX_RETRIES 7

/* Attributes that have never been set are 0, so only those that may not be 0 need the mask. */
static bool values_are_valid(const struct ibv_qp_attr *attr, unsigned int mask)
{
	if ((mask & IBV_QP_PORT) && attr->port_num != SOFT_PORT)
		return false;
	if ((mask & IBV_QP_AV) && !soft_address_is_valid(&attr->ah_attr))
		return false;
	if ((mask & IBV_QP_ALT_PATH) &&
	    (!soft_address_is_valid(&attr->alt_ah_attr) || attr->alt_port_num != SOFT_PORT))
		return false;
	if ((mask & IBV_QP_PATH_MTU) &&
	    (attr->path_mtu < IBV_MTU_256 || attr->path_mtu > IBV_MTU_4096))
		return false;
	return attr->pkey_index == 0 && attr->alt_pkey_index == 0 &&
	       attr->dest_qp_num <= MAX_24_BITS && attr->path_mig_state <= IBV_MIG_ARMED &&
	       attr->timeout <= MAX_TIMER && attr->alt_timeout <= MAX_TIMER &&
	       attr->min_rnr_timer <= MAX_TIMER && attr->retry_cnt <= MAX_RETRIES &&
	       attr->rnr_retry <= MAX_RETRIES && attr->max_rd_atomic <= SOFT_MAX_RD_ATOMIC &&
	       attr->max_dest_rd_atomic <= SOFT_MAX_RD_ATOMIC;
}

static void enter(struct soft_qp *qp, enum ibv_qp_state state)
{
	const enum ibv_qp_state before = qp->attr.qp_state;

	if (state == IBV_QPS_RESET) {
		reset_qp(qp);
	} else if (state == IBV_QPS_ERR) {
		soft_qp_fail(qp);
	} else {
		qp->attr.qp_state = state;
		if (before == IBV_QPS_RTR)
			qp->requester.first_psn = qp->attr.sq_psn;
		else if (before == IBV_QPS_RTS && state == IBV_QPS_SQD)
			soft_requester_drain(qp);
		else if (before == IBV_QPS_SQD)
			soft_requester_run(qp);
	}
}

int soft_modify_qp(struct ibv_qp *ibv, struct ibv_qp_attr *attr, int mask)
{
	SOFT_COMMAND(ibv->context);
	SOFT_LOCKED;
	struct soft_qp *qp = soft_qp(ibv);
	struct ibv_qp_attr merged = qp->attr;
	const unsigned int bits = (unsigned int)mask;
	const enum ibv_qp_state state = bits & IBV_QP_STATE ? attr->qp_state : merged.qp_state;
	struct transition transition;

	if (!transition_find(ibv->qp_type, merged.qp_state, state, &transition) ||
	    (transition.required & ~bits) || (bits & ~transition.allowed))
		return EINVAL;
	if ((bits & IBV_QP_CUR_STATE) && attr->cur_qp_state != merged.qp_state)
		return EINVAL;
	if (merged.qp_state == IBV_QPS_RTS)
		merged.en_sqd_async_notify = 0;
	transition_merge(&merged, attr, bits);
	if (!values_are_valid(&merged, bits))
		return EINVAL;

	qp->attr = merged;
	if (bits & IBV_QP_AV)
		qp->path = soft_path_find(ibv->context, &merged.ah_attr);
	enter(qp, state);
	if (bits & IBV_QP_STATE)
		ibv->state = state;
	return 0;
}

/* Posting */

#define MULTICAST_QP_NUM 0xffffff

/* A bind or a local invalidation makes no request. */
static const uint8_t operations[] = {
	[IBV_WR_RDMA_WRITE] = SOFT_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = SOFT_WRITE,
	[IBV_WR_SEND] = SOFT_SEND,
	[IBV_WR_SEND_WITH_IMM] = SOFT_SEND,
	[IBV_WR_SEND_WITH_INV] = SOFT_SEND,
	[IBV_WR_RDMA_READ] = SOFT_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = SOFT_COMPARE_SWAP,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = SOFT_FETCH_ADD,
};

static bool takes_no_posts(const struct soft_qp *qp)
{
	return qp->attr.qp_state == IBV_QPS_ERR &&
	       SOFT_HAS_HABIT(qp->ibv.context, NO_POSTS_IN_ERROR);
}

static int check_send(const struct soft_qp *qp, const struct ibv_send_wr *wr)
{
	if (qp->attr.qp_state < IBV_QPS_RTS || takes_no_posts(qp) ||
	    (uint32_t)wr->num_sge > qp->attr.cap.max_send_sge)
		return EINVAL;
	if ((size_t)wr->opcode >= ARRAY_SIZE(operations) ||
	    !qp_type_carries(qp->ibv.qp_type, wr->opcode))
		return EINVAL;
	if (qp->is_datagram && !wr->wr.ud.ah)
		return EINVAL;
	if (unlikely(opcode_is_rare(wr->opcode)) && soft_context(qp->ibv.context)->is_bare)
		return EINVAL;
	if (SOFT_HAS_HABIT(qp->ibv.context, SIGNALLED_ONLY) && !qp->signal_all &&
	    !(wr->send_flags & IBV_SEND_SIGNALED))
		return EINVAL;
	return qp->requester.queue.count == qp->requester.queue.depth ? ENOMEM : 0;
}

static void set_target(const struct soft_qp *qp, const struct ibv_send_wr *wr,
		       struct soft_send *send)
{
	struct soft_request *request = &send->request;

	if (qp->is_datagram) {
		const struct soft_path *path = &soft_ah(wr->wr.ud.ah)->path;
		const uint32_t qkey = wr->wr.ud.remote_qkey;

		request->target = wr->wr.ud.remote_qpn & MAX_24_BITS;
		request->key = qkey & QKEY_PRIVILEGED ? qp->attr.qkey : qkey;
		request->route = path->route;
		request->group = soft_ah(wr->wr.ud.ah)->group;
		request->service_level = soft_request_headers(request);
		/* The specification has a datagram above the MTU vanish without an error. */
		send->reachable = path->reachable && request->total <= SOFT_MTU_BYTES;
		if (unlikely(soft_request_is_multicast(request))) {
			send->reachable &= request->target == MULTICAST_QP_NUM;
			send->ticket = soft_roster_ticket(&qp->block->roster);
			request->target = 0;
		}
		return;
	}

	request->target = qp->attr.dest_qp_num;
	if (soft_request_is_atomic(request)) {
		request->address = wr->wr.atomic.remote_addr;
		request->key = wr->wr.atomic.rkey;
		request->compare_add = wr->wr.atomic.compare_add;
		request->swap = wr->wr.atomic.swap;
	} else if (request->operation != SOFT_SEND) {
		request->address = wr->wr.rdma.remote_addr;
		request->key = wr->wr.rdma.rkey;
	}
}

static void copy_inline(const struct ibv_send_wr *wr, uint8_t *to)
{
	for (int i = 0; i < wr->num_sge; i++) {
		const struct ibv_sge *sge = &wr->sg_list[i];

		if (sge->length > 0)
			memcpy(to, address_to_pointer(sge->addr), sge->length);
		to += sge->length;
	}
}

static int set_data(const struct soft_qp *qp, const struct ibv_send_wr *wr, struct soft_send *send)
{
	uint64_t total = 0;

	send->n_sges = (uint32_t)wr->num_sge;
	/* As erdma does, so that the tests notice a worker that leaves anything there. */
	if (unlikely(send->n_sges == 0) && wr->opcode == IBV_WR_RDMA_READ && wr->sg_list)
		send->n_sges = 1;
	for (uint32_t i = 0; i < send->n_sges; i++) {
		send->sges[i] = wr->sg_list[i];
		total += send->sges[i].length;
	}

	send->is_inline =
		(wr->send_flags & IBV_SEND_INLINE) && soft_request_has_data(&send->request);
	if (send->is_inline) {
		if (total > qp->attr.cap.max_inline_data)
			return EINVAL;
		copy_inline(wr, (uint8_t *)send->sges);
	}

	send->request.total = (uint32_t)total;
	send->status = IBV_WC_SUCCESS;
	if (total > SOFT_MAX_MESSAGE_BYTES ||
	    (soft_request_is_atomic(&send->request) && total != SOFT_ATOMIC_BYTES))
		send->status = IBV_WC_LOC_LEN_ERR;
	return 0;
}

static _noinline_ void set_window(const struct ibv_send_wr *wr, struct soft_send *send)
{
	const struct ibv_mw_bind_info *info = &wr->bind_mw.bind_info;

	static_assert(sizeof(struct soft_bind) <= SOFT_MIN_INLINE, "every entry has room for it");

	if (wr->opcode == IBV_WR_BIND_MW) {
		const struct soft_bind bind = { .address = info->addr,
						.length = info->length,
						.rkey = wr->bind_mw.mw->rkey,
						.new_rkey = wr->bind_mw.rkey,
						.lkey = info->mr ? info->mr->lkey : 0,
						.access = info->mw_access_flags };

		memcpy(send->sges, &bind, sizeof(bind));
	} else {
		send->request.key = wr->invalidate_rkey;
		send->request.flags |= SOFT_INVALIDATE;
	}
}

static int push_send(struct soft_qp *qp, const struct ibv_send_wr *wr)
{
	struct soft_queue *queue = &qp->requester.queue;
	int error = check_send(qp, wr);
	const bool has_immediate = opcode_of(wr->opcode)->has_immediate;
	struct soft_send *send;

	if (error)
		return error;

	send = soft_queue_at(queue, queue->count);
	send->wr_id = wr->wr_id;
	send->opcode = (uint8_t)wr->opcode;
	send->posted_at = unlikely(soft_is_faulty) ? clock_now() : 0;
	send->signaled = qp->signal_all || (wr->send_flags & IBV_SEND_SIGNALED);
	send->fenced = wr->send_flags & IBV_SEND_FENCE;
	send->request = (struct soft_request){
		.source = qp->ibv.qp_num,
		.immediate = has_immediate ? wr->imm_data : 0,
		.qp_type = (uint8_t)qp->ibv.qp_type,
		.operation = operations[wr->opcode],
		.flags = (has_immediate ? SOFT_IMMEDIATE : 0) |
			 (wr->send_flags & IBV_SEND_SOLICITED ? SOFT_SOLICITED : 0),
	};
	error = set_data(qp, wr, send);
	if (error)
		return error;
	set_target(qp, wr, send);
	if (unlikely(opcode_is_rare(wr->opcode)))
		set_window(wr, send);
	queue->count++;
	return 0;
}

int soft_post_send(struct ibv_qp *ibv, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	struct soft_qp *qp = soft_qp(ibv);
	SOFT_GUARDED(qp->guard);
	SOFT_LOCKED;
	int error = 0;

	while (wr && (error = push_send(qp, wr)) == 0)
		wr = wr->next;
	if (error)
		*bad_wr = wr;

	if (qp->attr.qp_state == IBV_QPS_ERR)
		soft_requester_flush(qp);
	else
		soft_requester_run(qp);
	return error;
}

int soft_post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct soft_qp *qp = soft_qp(ibv);
	SOFT_GUARDED(qp->guard);
	SOFT_LOCKED;
	int error;

	if (ibv->srq || qp->attr.qp_state == IBV_QPS_RESET || takes_no_posts(qp)) {
		*bad_wr = wr;
		return EINVAL;
	}
	error = soft_rq_post(&qp->own_rq, wr, bad_wr);
	if (qp->attr.qp_state == IBV_QPS_ERR)
		soft_responder_flush(qp);
	return error;
}

/* SPDX-License-Identifier: MIT */
/* Completion queues and channels. */
#include "daemon/device/soft/cq.h"

#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "daemon/device/soft/command.h"
#include "daemon/device/soft/engine.h"

#define TIMESTAMP_FLAGS \
	(IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

struct soft_channel {
	struct ibv_comp_channel ibv;
	struct soft_events events;
};

static struct soft_channel *soft_channel(struct ibv_comp_channel *channel)
{
	return container_of(channel, struct soft_channel, ibv);
}

struct ibv_comp_channel *soft_create_comp_channel(struct ibv_context *context)
{
	_cleanup_(freep) struct soft_channel *channel = calloc(1, sizeof(*channel));
	SOFT_LOCKED;

	if (!channel || soft_events_open(&channel->events) < 0)
		return NULL;
	channel->ibv.context = context;
	channel->ibv.fd = channel->events.fd;
	soft_context(context)->users++;
	return &TAKE_PTR(channel)->ibv;
}

int soft_destroy_comp_channel(struct ibv_comp_channel *ibv)
{
	SOFT_LOCKED;

	if (ibv->refcnt > 0)
		return EBUSY;
	soft_context(ibv->context)->users--;
	close(ibv->fd);
	free(soft_channel(ibv));
	return 0;
}

int soft_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
	struct ibv_async_event event;

	if (soft_events_get(&soft_channel(channel)->events, &event) < 0)
		return -1;
	*cq = event.element.cq;
	*cq_context = event.element.cq->cq_context;
	return 0;
}

void soft_ack_cq_events(struct ibv_cq *cq, unsigned int count)
{
	soft_event_acknowledge(&soft_cq(cq)->completed, count);
}

static void *entry(const struct soft_cq *cq, uint32_t index)
{
	return (char *)cq->memory.start + (size_t)(index & cq->mask) * cq->stride;
}

/* Copies `size` bytes of each. */
static inline int take(struct soft_cq *cq, int count, void *out, size_t size)
{
	SOFT_GUARDED(cq->guard);
	uint32_t head = atomic_load_explicit(&cq->head, memory_order_relaxed);
	uint32_t tail = atomic_load_explicit(&cq->tail, memory_order_relaxed);
	int polled = 0;

	if (head == tail)
		return 0;

	if (!cq->guard)
		pthread_mutex_lock(&cq->polling);
	head = atomic_load_explicit(&cq->head, memory_order_relaxed);
	tail = atomic_load_explicit(&cq->tail, memory_order_acquire);
	while (polled < count && head != tail)
		memcpy((char *)out + (size_t)polled++ * size, entry(cq, head++), size);
	atomic_store_explicit(&cq->head, head, memory_order_release);
	if (!cq->guard)
		pthread_mutex_unlock(&cq->polling);
	return polled;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct soft_cq *cq = container_of(ex, struct soft_cq, ex);

	if (take(cq, 1, &cq->current, sizeof(cq->current)) == 0)
		return ENOENT;
	ex->wr_id = cq->current.wc.wr_id;
	ex->status = cq->current.wc.status;
	return 0;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	return attr->comp_mask ? EINVAL : next_poll(ex);
}

static void end_poll(_unused_ struct ibv_cq_ex *ex)
{
}

#define DEFINE_READER(type, name, member)                                    \
	static type read_##name(struct ibv_cq_ex *ex)                        \
	{                                                                    \
		return container_of(ex, struct soft_cq, ex)->current.member; \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode, wc.opcode)
DEFINE_READER(uint32_t, vendor_err, wc.vendor_err)
DEFINE_READER(uint32_t, byte_len, wc.byte_len)
DEFINE_READER(__be32, imm_data, wc.imm_data)
DEFINE_READER(uint32_t, qp_num, wc.qp_num)
DEFINE_READER(uint32_t, src_qp, wc.src_qp)
DEFINE_READER(unsigned int, wc_flags, wc.wc_flags)
DEFINE_READER(uint32_t, slid, wc.slid)
DEFINE_READER(uint8_t, sl, wc.sl)
DEFINE_READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
DEFINE_READER(uint64_t, completion_ts, raw_time)
DEFINE_READER(uint64_t, completion_wallclock_ns, wallclock_ns)

static void extend(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	ex->read_completion_ts = read_completion_ts;
	ex->read_completion_wallclock_ns = read_completion_wallclock_ns;
}

static int check_attr(struct ibv_context *context, const struct ibv_cq_init_attr_ex *attr)
{
	if (attr->cqe < 1 || attr->cqe > SOFT_MAX_CQE || attr->comp_vector != 0)
		return EINVAL;
	if (attr->channel && attr->channel->context != context)
		return EINVAL;
	if (attr->channel && SOFT_HAS_HABIT(context, NO_CHANNEL))
		return EOPNOTSUPP;
	if (attr->comp_mask & ~(uint32_t)(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD))
		return EINVAL;
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    (!attr->parent_domain || attr->parent_domain->context != context ||
	     !soft_pd(attr->parent_domain)->parent.pd))
		return EINVAL;
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
	    (attr->flags & ~(uint32_t)IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		return EOPNOTSUPP;
	return attr->wc_flags & ~(uint64_t)(IBV_WC_STANDARD_FLAGS | TIMESTAMP_FLAGS) ? EOPNOTSUPP
										     : 0;
}

static void init_cq(struct soft_cq *cq, struct ibv_context *context,
		    const struct ibv_cq_init_attr_ex *attr)
{
	const struct ibv_async_event what = { .element.cq = &cq->ibv,
					      .event_type = IBV_EVENT_CQ_ERR };
	struct soft_guard *shared = cq->parent ? soft_pd_guard(cq->parent) : NULL;
	SOFT_LOCKED;

	cq->ibv.context = context;
	cq->ibv.channel = attr->channel;
	cq->ibv.cq_context = attr->cq_context;
	cq->ibv.cqe = (int)attr->cqe;
	pthread_mutex_init(&cq->polling, NULL);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) &&
	    (attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
		cq->guard = shared ? shared : &cq->own_guard;

	soft_event_init(&cq->overran, &soft_context(context)->events, what);
	if (attr->channel) {
		soft_event_init(&cq->completed, &soft_channel(attr->channel)->events, what);
		attr->channel->refcnt++;
	}
	if (cq->parent)
		cq->parent->users++;
	soft_context(context)->users++;
}

struct ibv_cq_ex *soft_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	SOFT_COMMAND(context);
	_cleanup_(freep) struct soft_cq *cq = NULL;
	const int error = check_attr(context, attr);

	if (error)
		return soft_refuse(error);
	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD)
		cq->parent = soft_pd(attr->parent_domain);
	cq->mask = round_up_pow2(attr->cqe) - 1;
	cq->stride = sizeof(struct ibv_wc);
	if (attr->wc_flags & TIMESTAMP_FLAGS) {
		cq->stride = sizeof(struct soft_completion);
		extend(&cq->ex);
	}
	if (soft_memory_alloc(&cq->memory, cq->parent, (size_t)(cq->mask + 1) * cq->stride,
			      SOFT_RESOURCE_CQ) < 0)
		return soft_refuse(ENOMEM);
	init_cq(cq, context, attr);
	return &TAKE_PTR(cq)->ex;
}

struct ibv_cq *soft_create_cq(struct ibv_context *context, int entries, void *cq_context,
			      struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = (uint32_t)entries,
		.cq_context = cq_context,
		.channel = channel,
		.comp_vector = (uint32_t)comp_vector,
	};

	return ibv_cq_ex_to_cq(soft_create_cq_ex(context, &attr));
}

static int withdraw_cq(struct soft_cq *cq)
{
	SOFT_LOCKED;

	if (cq->users > 0)
		return EBUSY;
	soft_event_cancel(&cq->completed);
	soft_event_cancel(&cq->overran);
	if (cq->ibv.channel)
		cq->ibv.channel->refcnt--;
	if (cq->parent)
		cq->parent->users--;
	soft_context(cq->ibv.context)->users--;
	return 0;
}

int soft_destroy_cq(struct ibv_cq *ibv)
{
	SOFT_COMMAND(ibv->context);
	struct soft_cq *cq = soft_cq(ibv);
	const int error = withdraw_cq(cq);

	if (error)
		return error;
	pthread_mutex_destroy(&cq->polling);
	soft_memory_free(&cq->memory);
	free(cq);
	return 0;
}

/* Takes `*memory` as the queue, and leaves the old one there. */
static int move_entries(struct soft_cq *cq, struct soft_memory *memory, uint32_t entries)
{
	const uint32_t mask = round_up_pow2(entries) - 1;
	const struct soft_memory old = cq->memory;
	SOFT_LOCKED;
	SCOPED_LOCK(&cq->polling);

	if (cq->tail - cq->head > entries)
		return EINVAL;
	for (uint32_t i = cq->head; i != cq->tail; i++)
		memcpy((char *)memory->start + (size_t)(i & mask) * cq->stride, entry(cq, i),
		       cq->stride);
	cq->memory = *memory;
	cq->mask = mask;
	cq->ibv.cqe = (int)entries;
	*memory = old;
	return 0;
}

int soft_resize_cq(struct ibv_cq *ibv, int entries)
{
	SOFT_COMMAND(ibv->context);
	_cleanup_(soft_memory_free) struct soft_memory memory = {};
	struct soft_cq *cq = soft_cq(ibv);

	if (entries < 1 || entries > SOFT_MAX_CQE)
		return EINVAL;
	if (soft_memory_alloc(&memory, cq->parent,
			      (size_t)round_up_pow2((uint32_t)entries) * cq->stride,
			      SOFT_RESOURCE_CQ) < 0)
		return ENOMEM;
	return move_entries(cq, &memory, (uint32_t)entries);
}

void soft_cq_push(struct soft_cq *cq, const struct ibv_wc *wc, bool solicited)
{
	const uint32_t tail = atomic_load_explicit(&cq->tail, memory_order_relaxed);
	/* Pairs with the release in take(): an entry is read before it is reused. */
	const uint32_t head = atomic_load_explicit(&cq->head, memory_order_acquire);

	if (unlikely(cq->broken))
		return;
	if (unlikely(tail - head == (uint32_t)cq->ibv.cqe)) {
		cq->broken = true;
		soft_event_raise(&cq->overran);
		return;
	}

	if (likely(cq->stride == sizeof(*wc)))
		*(struct ibv_wc *)entry(cq, tail) = *wc;
	else
		*(struct soft_completion *)entry(cq, tail) =
			(struct soft_completion){ *wc, clock_now(), clock_read(CLOCK_REALTIME) };
	/* Pairs with the acquire in take(): the entry and its data come first. */
	atomic_store_explicit(&cq->tail, tail + 1, memory_order_release);

	if (unlikely(wc->status == IBV_WC_WR_FLUSH_ERR) &&
	    SOFT_HAS_HABIT(cq->ibv.context, SILENT_FLUSH))
		return;
	if (cq->arming == SOFT_ARMED ||
	    (cq->arming == SOFT_ARMED_SOLICITED && (solicited || wc->status != IBV_WC_SUCCESS))) {
		cq->arming = SOFT_UNARMED;
		soft_event_raise(&cq->completed);
	}
}

void soft_cq_purge(struct soft_cq *cq, uint32_t qp_num)
{
	uint32_t kept;

	pthread_mutex_lock(&cq->polling);
	kept = cq->tail;
	for (uint32_t i = kept; i != cq->head;)
		if (((const struct ibv_wc *)entry(cq, --i))->qp_num != qp_num)
			memmove(entry(cq, --kept), entry(cq, i), cq->stride);
	if (SOFT_HAS_HABIT(cq->ibv.context, STRAY_COMPLETIONS))
		cq->strays += kept - cq->head;
	cq->head = kept;
	pthread_mutex_unlock(&cq->polling);
}

int soft_poll_cq(struct ibv_cq *ibv, int count, struct ibv_wc *wc)
{
	struct soft_cq *cq = soft_cq(ibv);

	if (unlikely(atomic_load_explicit(&cq->strays, memory_order_relaxed) > 0)) {
		cq->strays--;
		return -EINVAL;
	}
	return take(cq, count, wc, sizeof(*wc));
}

int soft_req_notify_cq(struct ibv_cq *ibv, int solicited_only)
{
	const enum soft_arming arming = solicited_only ? SOFT_ARMED_SOLICITED : SOFT_ARMED;
	struct soft_cq *cq = soft_cq(ibv);
	SOFT_LOCKED;

	if (solicited_only && SOFT_HAS_HABIT(ibv->context, NO_SOLICITED))
		return EOPNOTSUPP;
	if (ibv->channel)
		cq->arming = MAX(cq->arming, arming);
	return 0;
}

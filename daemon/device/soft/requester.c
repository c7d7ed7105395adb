/* SPDX-License-Identifier: MIT */
/* The side of a queue pair that works through its send queue. */
#include "daemon/device/soft/requester.h"

#include "base/clock.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/circuit.h"
#include "daemon/device/soft/cq.h"
#include "daemon/device/soft/group.h"
#include "daemon/device/soft/injection.h"

#define RNR_RETRY_FOR_EVER 7
#define RNR_TIMER_MASK 0x1fU
#define TIMEOUT_UNIT_NS UINT64_C(4096)
/* A peer is a process, which needs a turn on a CPU before it can get ready. */
#define MIN_RNR_NS (100 * NSEC_PER_USEC)
#define MIN_TIMEOUT_NS NSEC_PER_MSEC
/* A peer that says nothing at all is more likely slow than gone: its end would hang up. */
#define MIN_SILENCE_NS (500 * NSEC_PER_MSEC)
#define MAX_LINGER_NS (5 * NSEC_PER_SEC)
/* Packets that a QP sends before the others on its circuit have their turn. */
#define BURST 32

/* For the whole process, so that a reply to a QP's earlier life never passes for current. */
static uint32_t last_epoch;

static bool is_in_flight(const struct soft_requester *requester)
{
	return requester->sent > 0 || requester->sent_bytes > requester->done_bytes;
}

static bool is_waiting_for_circuit(const struct soft_requester *requester)
{
	return !list_is_empty(&requester->in_waiters);
}

static struct soft_send *oldest(const struct soft_qp *qp)
{
	return soft_queue_at(&qp->requester.queue, 0);
}

static void complete(struct soft_qp *qp, enum ibv_wc_status status)
{
	const struct soft_send *send = oldest(qp);

	if (send->signaled || status != IBV_WC_SUCCESS) {
		const struct ibv_wc wc = {
			.wr_id = send->wr_id,
			.status = status,
			.opcode = opcode_of(send->opcode)->completion,
			.byte_len = status == IBV_WC_SUCCESS ? send->request.total : 0,
			.qp_num = qp->ibv.qp_num,
		};

		soft_cq_push(soft_cq(qp->ibv.send_cq), &wc, false);
	}
	soft_queue_pop(&qp->requester.queue);
}

void soft_qp_fail(struct soft_qp *qp)
{
	if (qp->attr.qp_state == IBV_QPS_ERR)
		return;
	qp->attr.qp_state = IBV_QPS_ERR;
	soft_requester_flush(qp);
	soft_responder_flush(qp);
	if (qp->ibv.srq)
		soft_event_raise(soft_qp_event(qp, IBV_EVENT_QP_LAST_WQE_REACHED));
}

static void fail(struct soft_qp *qp, enum ibv_wc_status status)
{
	complete(qp, status);
	soft_qp_fail(qp);
}

static void report_drained(struct soft_qp *qp)
{
	if (qp->attr.en_sqd_async_notify)
		soft_event_raise(soft_qp_event(qp, IBV_EVENT_SQ_DRAINED));
}

static void succeed(struct soft_qp *qp)
{
	complete(qp, IBV_WC_SUCCESS);
	if (qp->attr.qp_state == IBV_QPS_SQD && --qp->requester.draining == 0)
		report_drained(qp);
}

/* `length` more bytes of the oldest request are done. */
static void acknowledge(struct soft_qp *qp, uint32_t length)
{
	struct soft_requester *requester = &qp->requester;
	const uint32_t total = oldest(qp)->request.total;

	requester->retries = requester->rnr_retries = 0;
	requester->done_bytes += length;
	if (requester->done_bytes < total)
		return;

	requester->sent--;
	requester->done_bytes = 0;
	requester->first_psn = soft_psn_after(qp, requester->first_psn, total);
	succeed(qp);
}

/* Goes back to the start of the oldest request. Replies that are on their way no longer count. */
static void start_over(struct soft_qp *qp, enum soft_pause pause)
{
	struct soft_requester *requester = &qp->requester;

	requester->sent = requester->sent_bytes = requester->done_bytes = 0;
	requester->epoch = ++last_epoch;
	requester->pause = pause;
	list_remove(&requester->in_delayed);
	soft_timer_stop(&requester->timer);
	soft_circuit_leave(qp);
}

static uint64_t timeout_ns(const struct soft_qp *qp)
{
	return MAX(TIMEOUT_UNIT_NS << qp->attr.timeout, MIN_TIMEOUT_NS);
}

static void await_timeout(struct soft_qp *qp)
{
	start_over(qp, SOFT_PAUSED_TIMEOUT);
	qp->attr.sq_psn = qp->requester.first_psn;
	/* A timeout of 0 is infinite. */
	if (qp->attr.timeout > 0)
		soft_timer_start(&qp->requester.timer, timeout_ns(qp));
}

/* In tens of microseconds, codes from 1 on mean 1, 2, 3, 4, 6, 8, 12 and so on. 0 follows 31. */
static uint64_t rnr_ns(unsigned int code)
{
	const unsigned int step = code ? code : RNR_TIMER_MASK + 1;
	const uint64_t tens = ((UINT64_C(2) + step % 2) << (step / 2)) / 2;

	return MAX(tens * 10 * NSEC_PER_USEC, MIN_RNR_NS);
}

static void await_receiver(struct soft_qp *qp, unsigned int code)
{
	if (qp->attr.rnr_retry != RNR_RETRY_FOR_EVER &&
	    qp->requester.rnr_retries++ >= qp->attr.rnr_retry) {
		fail(qp, IBV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	start_over(qp, SOFT_PAUSED_RNR);
	qp->attr.sq_psn = qp->requester.first_psn;
	qp->requester.retries = 0;
	soft_timer_start(&qp->requester.timer, rnr_ns(code & RNR_TIMER_MASK));
}

static enum ibv_wc_status resolve(const struct soft_qp *qp, struct soft_send *send, uint32_t offset,
				  uint32_t length, struct soft_payload *out)
{
	const struct soft_sges sges = { soft_pd(qp->ibv.pd), send->sges, send->n_sges };

	if (send->is_inline) {
		soft_payload_set(out, (uint8_t *)send->sges + offset, length);
		return IBV_WC_SUCCESS;
	}
	return soft_resolve(&sges, offset, length,
			    soft_request_has_data(&send->request) ? 0 : IBV_ACCESS_LOCAL_WRITE,
			    out);
}

static bool take_result(struct soft_qp *qp, const struct soft_reply *reply,
			const struct soft_payload *data)
{
	if (data->count > 0) {
		struct soft_payload to;
		const enum ibv_wc_status status =
			resolve(qp, oldest(qp), reply->offset, reply->length, &to);
		const enum soft_copy result =
			status == IBV_WC_SUCCESS ? soft_payload_copy(&to, data) : SOFT_TARGET_GONE;

		if (result == SOFT_TARGET_GONE)
			fail(qp, status != IBV_WC_SUCCESS ? status : IBV_WC_LOC_PROT_ERR);
		if (result != SOFT_COPIED)
			return result != SOFT_SOURCE_GONE;
	}
	acknowledge(qp, reply->length);
	return true;
}

/* `reply` answers the oldest segment in flight. False if a page of the responder's `data` has gone.
 */
static bool take_reply(struct soft_qp *qp, const struct soft_reply *reply,
		       const struct soft_payload *data)
{
	if (likely(reply->verdict == SOFT_DONE))
		return take_result(qp, reply, data);

	if (reply->verdict == SOFT_IGNORED)
		await_timeout(qp);
	else if (reply->verdict == SOFT_NOT_READY)
		await_receiver(qp, reply->rnr_timer);
	else if (reply->verdict == SOFT_INVALID)
		fail(qp, IBV_WC_REM_INV_REQ_ERR);
	else if (reply->verdict == SOFT_DENIED)
		fail(qp, IBV_WC_REM_ACCESS_ERR);
	else
		fail(qp, IBV_WC_REM_OP_ERR);
	return true;
}

/* `length` more bytes of the next request have gone out. */
static void advance(struct soft_qp *qp, uint32_t length)
{
	struct soft_requester *requester = &qp->requester;
	const struct soft_send *send = soft_queue_at(&requester->queue, requester->sent);

	qp->attr.sq_psn = soft_psn_after(qp, qp->attr.sq_psn, length);
	requester->sent_bytes += length;
	if (requester->sent_bytes == send->request.total) {
		requester->sent_bytes = 0;
		requester->sent++;
	}
	if (!qp->is_reliable)
		acknowledge(qp, length);
}

/* The oldest request has nowhere to go. */
static void lose(struct soft_qp *qp)
{
	if (qp->is_reliable)
		await_timeout(qp);
	else
		advance(qp, oldest(qp)->request.total - qp->requester.sent_bytes);
}

/* The oldest request is a multicast, and is done with the block that is its target. */
static void pass_block(struct soft_qp *qp)
{
	oldest(qp)->request.target += FABRIC_BLOCK_QPS;
}

/* The oldest request cannot cross the circuit to its target. */
static void lose_on_circuit(struct soft_qp *qp)
{
	if (soft_request_is_multicast(&oldest(qp)->request))
		pass_block(qp);
	else
		lose(qp);
}

/* A page of the next request's data has gone. The request fails in its turn. */
static void note_unreadable(struct soft_qp *qp)
{
	struct soft_send *send = soft_queue_at(&qp->requester.queue, qp->requester.sent);

	send->status = IBV_WC_LOC_PROT_ERR;
}

static void deliver(struct soft_qp *qp, struct soft_qp *target, const struct soft_request *request,
		    const struct soft_payload *data)
{
	struct soft_response response;

	soft_respond(target, request, data, &response);
	if (unlikely(response.reply.verdict == SOFT_UNREADABLE)) {
		note_unreadable(qp);
		return;
	}
	advance(qp, request->length);
	if (qp->is_reliable && !take_reply(qp, &response.reply, &response.data)) {
		soft_deny_after_all(target, &response);
		take_reply(qp, &response.reply, &response.data);
	}
	soft_qp_conclude(target, &response);
}

static void forward(struct soft_qp *qp, const struct soft_request *request,
		    struct soft_payload *data)
{
	int r;

	if (!soft_request_has_data(request))
		data->count = 0;
	r = soft_circuit_send(qp, request, data);
	if (r == 0 && unlikely(soft_request_is_multicast(request)))
		pass_block(qp);
	else if (r == 0)
		advance(qp, request->length);
	else if (r == -EFAULT)
		note_unreadable(qp);
	else if (r == -EAGAIN && (qp->is_reliable || !qp->requester.circuit->stuck))
		soft_circuit_wait(qp);
	else
		lose_on_circuit(qp);
}

/* The sender is among the group's QPs in this process, if it is attached. */
static void deliver_to_group(struct soft_qp *qp, const struct soft_request *request,
			     const struct soft_payload *data)
{
	struct soft_response response, own = {};
	struct list *place = NULL;
	struct soft_qp *member;

	while ((member = soft_group_next(&request->group, &place))) {
		if (member->block->device != qp->block->device)
			continue;
		soft_respond(member, request, data, &response);
		if (response.reply.verdict == SOFT_UNREADABLE) {
			note_unreadable(qp);
			return;
		}
		if (member == qp)
			own.reply = response.reply;
		else
			soft_qp_conclude(member, &response);
	}
	advance(qp, request->length);
	soft_qp_conclude(qp, &own);
}

/*
 * As transmit(), for a multicast. That goes to one block of another process at a time, and last to
 * this process. Its target says how far it has come.
 */
static _noinline_ bool transmit_to_group(struct soft_qp *qp, unsigned int *packets)
{
	struct soft_send *send = oldest(qp);
	struct soft_request *request = &send->request;
	enum ibv_wc_status status = send->status;
	struct soft_payload data;
	uint32_t block;

	request->psn = qp->attr.sq_psn;
	request->length = request->total;
	if (status == IBV_WC_SUCCESS)
		status = resolve(qp, send, 0, request->length, &data);
	if (status != IBV_WC_SUCCESS) {
		fail(qp, status);
		return true;
	}
	if (!send->reachable) {
		lose(qp);
		return true;
	}
	if (!soft_roster_is_ready(qp, send->ticket))
		return false;

	block = soft_roster_next(&qp->block->roster, request->target / FABRIC_BLOCK_QPS,
				 &request->group);
	if (block == FABRIC_BLOCKS) {
		deliver_to_group(qp, request, &data);
	} else {
		request->target = block * FABRIC_BLOCK_QPS;
		forward(qp, request, &data);
		++*packets;
	}
	return true;
}

/* Sends as much of the next request as fits a packet. Returns false if it has to wait its turn. */
static bool transmit(struct soft_qp *qp, unsigned int *packets)
{
	struct soft_requester *requester = &qp->requester;
	struct soft_send *send = soft_queue_at(&requester->queue, requester->sent);
	struct soft_request *request = &send->request;
	enum ibv_wc_status status = send->status;
	const struct soft_block *block;
	struct soft_payload data;

	if (unlikely(soft_request_is_multicast(request)))
		return transmit_to_group(qp, packets);

	/* A connected QP that has a circuit keeps to it, whoever has leased the block since. */
	block = qp->is_datagram || !requester->circuit ? soft_block_of(request->target) : NULL;
	request->epoch = requester->epoch;
	request->psn = qp->attr.sq_psn;
	request->offset = requester->sent_bytes;
	request->length = request->total - request->offset;
	if (!block)
		request->length = MIN(request->length, SOFT_SEGMENT_BYTES);
	if (status == IBV_WC_SUCCESS)
		status = resolve(qp, send, request->offset, request->length, &data);

	/* An error completes after all that came before it. */
	if (requester->sent > 0 && (send->fenced || status != IBV_WC_SUCCESS))
		return false;

	if (status != IBV_WC_SUCCESS) {
		fail(qp, status);
	} else if (!(qp->is_datagram ? send->reachable : qp->path.reachable) ||
		   (block && block->device != qp->block->device)) {
		lose(qp);
	} else if (block) {
		deliver(qp, soft_block_qp(block, request->target), request, &data);
	} else {
		forward(qp, request, &data);
		++*packets;
	}
	return true;
}

static void on_delay_over(_unused_ struct soft_timer *timer)
{
	soft_requesters_release();
}

/* The QPs whose next send is not due, and the timer for the first that will be. */
static struct list delayed = { &delayed, &delayed };
static struct soft_timer delay_timer = {
	.in_timers = { &delay_timer.in_timers, &delay_timer.in_timers },
	.expire = on_delay_over,
};

void soft_requesters_release(void)
{
	struct list waiting;

	soft_timer_stop(&delay_timer);
	list_init(&waiting);
	list_move_all(&waiting, &delayed);
	/* One QP's request may fail another, which then leaves the list. */
	while (!list_is_empty(&waiting)) {
		struct soft_qp *qp =
			container_of(waiting.next, struct soft_qp, requester.in_delayed);

		list_remove(&qp->requester.in_delayed);
		soft_requester_run(qp);
	}
}

/* Whether it is too early for `send`. If so, the QP is run again in time. */
static bool delay(struct soft_qp *qp, const struct soft_send *send)
{
	const uint64_t now = clock_now(), due = send->posted_at + soft_delay_ns(qp->ibv.context);

	if (send->posted_at == 0 || due <= now)
		return false;

	list_remove(&qp->requester.in_delayed);
	list_append(&delayed, &qp->requester.in_delayed);
	if (!soft_timer_runs(&delay_timer) || due < delay_timer.deadline)
		soft_timer_start(&delay_timer, due - now);
	return true;
}

/* As transmit(), while the operator has put faults in. */
static _cold_ bool transmit_with_faults(struct soft_qp *qp, unsigned int *packets)
{
	const struct soft_requester *requester = &qp->requester;
	struct soft_send *send = soft_queue_at(&requester->queue, requester->sent);
	const bool cut_off = soft_is_cut_off(qp->ibv.context);

	if (requester->sent_bytes > 0 || send->status != IBV_WC_SUCCESS)
		return transmit(qp, packets);
	if (delay(qp, send))
		return false;
	/* Neither an error nor a retry may overtake what is in flight. */
	if (requester->sent > 0)
		return !cut_off && !soft_would_spoil_work(qp->ibv.context, qp->is_reliable) &&
		       transmit(qp, packets);

	send->status = soft_spoil_work(qp->ibv.context, qp->is_reliable);
	if (send->status != IBV_WC_SUCCESS || !cut_off)
		return transmit(qp, packets);
	lose(qp);
	return true;
}

/* Carries out a bind or a local invalidation. It waits to be the oldest, so no retry repeats it. */
static _noinline_ bool change_window(struct soft_qp *qp)
{
	const struct soft_send *send = oldest(qp);
	const bool binds = send->opcode == IBV_WR_BIND_MW;
	struct soft_bind bind;

	if (qp->requester.sent > 0)
		return false;

	memcpy(&bind, send->sges, sizeof(bind));
	if (binds ? soft_mw_bind(qp, &bind) : soft_mw_invalidate(qp, send->request.key))
		succeed(qp);
	else
		fail(qp, binds ? IBV_WC_MW_BIND_ERR : IBV_WC_LOC_QP_OP_ERR);
	return true;
}

static bool can_transmit(const struct soft_qp *qp)
{
	const struct soft_requester *requester = &qp->requester;
	const uint32_t limit =
		qp->attr.qp_state == IBV_QPS_SQD ? requester->draining : requester->queue.count;

	return requester->sent < limit && requester->pause == SOFT_RUNNING &&
	       !is_waiting_for_circuit(requester);
}

static void watch_circuit(struct soft_qp *qp)
{
	struct soft_requester *requester = &qp->requester;

	if (!is_in_flight(requester) && !is_waiting_for_circuit(requester)) {
		soft_timer_stop(&requester->timer);
	} else if (!soft_timer_runs(&requester->timer) &&
		   (!qp->is_reliable || qp->attr.timeout > 0)) {
		requester->circuit_progress = requester->circuit->progress;
		soft_timer_start(&requester->timer, MAX(timeout_ns(qp), MIN_SILENCE_NS));
	}
}

void soft_requester_run(struct soft_qp *qp)
{
	struct soft_requester *requester = &qp->requester;
	unsigned int packets = 0;

	while (can_transmit(qp)) {
		const struct soft_send *next = soft_queue_at(&requester->queue, requester->sent);

		if (unlikely(opcode_is_local(next->opcode))) {
			if (!change_window(qp))
				break;
		} else if (packets >= BURST && requester->circuit && !requester->circuit->stuck) {
			soft_circuit_wait(qp);
		} else if (unlikely(soft_is_faulty) ? !transmit_with_faults(qp, &packets)
						    : !transmit(qp, &packets)) {
			break;
		}
	}
	if (requester->circuit)
		watch_circuit(qp);
}

static void on_timer(struct soft_timer *timer)
{
	struct soft_qp *qp = container_of(timer, struct soft_qp, requester.timer);
	struct soft_requester *requester = &qp->requester;
	const bool silent =
		requester->circuit && requester->circuit->progress == requester->circuit_progress;

	if (silent && !qp->is_reliable) {
		requester->circuit->stuck = true;
		soft_circuit_leave(qp);
	} else if ((silent || requester->pause == SOFT_PAUSED_TIMEOUT) &&
		   requester->retries++ >= qp->attr.retry_cnt) {
		fail(qp, IBV_WC_RETRY_EXC_ERR);
	}
	requester->pause = SOFT_RUNNING;
	soft_requester_run(qp);
}

bool soft_requester_hear(struct soft_qp *qp, const struct soft_reply *reply,
			 const struct iovec *data)
{
	const struct soft_requester *requester = &qp->requester;
	const struct soft_request *request;
	struct soft_payload payload;
	bool brings_data;

	if (reply->epoch != requester->epoch)
		return true;
	if (!qp->is_reliable || !is_in_flight(requester))
		return false;

	request = &oldest(qp)->request;
	brings_data = reply->verdict == SOFT_DONE && !soft_request_has_data(request);
	if (reply->offset != requester->done_bytes ||
	    reply->length != MIN(request->total - reply->offset, SOFT_SEGMENT_BYTES) ||
	    data->iov_len != (brings_data ? reply->length : 0))
		return false;

	requester->circuit->progress++;
	soft_payload_set(&payload, data->iov_base, data->iov_len);
	take_reply(qp, reply, &payload);
	soft_requester_run(qp);
	return true;
}

void soft_requester_lose_circuit(struct soft_qp *qp)
{
	const struct soft_requester *requester = &qp->requester;
	/* A UD QP that was only letting others have their turn may be bound elsewhere next. */
	const bool was_busy =
		(is_in_flight(requester) || is_waiting_for_circuit(requester)) &&
		oldest(qp)->request.target / FABRIC_BLOCK_QPS == requester->circuit->target;

	soft_timer_stop(&qp->requester.timer);
	soft_circuit_leave(qp);
	if (was_busy)
		lose_on_circuit(qp);
	soft_requester_run(qp);
}

void soft_requester_drain(struct soft_qp *qp)
{
	struct soft_requester *requester = &qp->requester;
	const bool next_has_begun = requester->sent_bytes > 0 || requester->pause != SOFT_RUNNING ||
				    is_waiting_for_circuit(requester);

	requester->draining = requester->sent + next_has_begun;
	if (requester->draining == 0)
		report_drained(qp);
}

void soft_requester_linger(const struct soft_qp *qp)
{
	const uint64_t deadline = clock_now() + MAX_LINGER_NS;

	while (is_waiting_for_circuit(&qp->requester) && qp->requester.queue.count > 0 &&
	       soft_request_is_multicast(&oldest(qp)->request) && clock_now() < deadline)
		soft_wait(clock_now() + NSEC_PER_MSEC);
}

void soft_requester_flush(struct soft_qp *qp)
{
	start_over(qp, SOFT_RUNNING);
	while (qp->requester.queue.count > 0)
		complete(qp, IBV_WC_WR_FLUSH_ERR);
}

void soft_requester_reset(struct soft_qp *qp)
{
	start_over(qp, SOFT_RUNNING);
	qp->requester.queue.first = qp->requester.queue.count = 0;
	qp->requester.retries = qp->requester.rnr_retries = 0;
}

void soft_requester_init(struct soft_qp *qp)
{
	list_init(&qp->requester.timer.in_timers);
	list_init(&qp->requester.in_users);
	list_init(&qp->requester.in_waiters);
	list_init(&qp->requester.in_delayed);
	qp->requester.timer.expire = on_timer;
}

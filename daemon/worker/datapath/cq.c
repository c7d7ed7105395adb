/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/cq.h"

#include <sys/epoll.h>
#include <sys/mman.h>

#include "daemon/worker/core/end.h"
#include "daemon/worker/datapath/retire.h"

int cq_bind(struct cq *cq, struct poller *poller)
{
	/* Edge-triggered, epoll reports the CQs in the order in which the device signalled them. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u32 = cq->object.handle };

	if (cq->bindings == 0) {
		if (epoll_ctl(poller->epoll, EPOLL_CTL_ADD, cq->verbs_channel->fd, &event) < 0)
			return refuse(
				errno,
				"the daemon cannot watch the CQ: %m; have the operator raise fs.epoll.max_user_watches");
		cq->poller = poller;
		poller->n_cqs++;
		handle_lend(&cq->object.session->handles, cq->object.handle, poller);
		cq_heat(cq);
		if (cq->channel)
			cq_arm(cq);
		if (cq->follows_client)
			list_append(&poller->following, &cq->in_following);
	}
	cq->bindings++;
	return 0;
}

static void stop_polling(struct cq *cq)
{
	cq->poller->n_hot -= !list_is_empty(&cq->in_hot);
	list_remove(&cq->in_hot);
}

void cq_unbind(struct cq *cq)
{
	if (--cq->bindings > 0)
		return;
	stop_polling(cq);
	list_remove(&cq->in_turn);
	list_remove(&cq->in_following);
	handle_lend(&cq->object.session->handles, cq->object.handle, NULL);
	(void)epoll_ctl(cq->poller->epoll, EPOLL_CTL_DEL, cq->verbs_channel->fd, NULL);
	cq->poller->n_cqs--;
	cq->poller = NULL;
}

void cq_set_aside(struct cq *cq)
{
	if (cq->poller)
		poller_pause(cq->poller);
	cq->is_aside = true;
}

void cq_take_back(struct cq *cq)
{
	if (cq->poller)
		poller_pause(cq->poller);
	cq->is_aside = false;
	/* The poller has passed over any event, and epoll does not repeat it. */
	while (cq_take_event(cq))
		continue;
	if (cq->poller)
		cq_drain(cq);
}

void cq_arm_device(struct cq *cq)
{
	if (cq->is_silent || cq->is_aside)
		return;
	if (cq->arming == ARMING_SOLICITED)
		cq->is_arming_in_doubt = true;
	/* A CQ that cannot be armed has lost its device, and nothing more will come. */
	if (cq->arming != ARMING_ANY && ibv_req_notify_cq(cq->verbs, 0) == 0)
		cq->arming = ARMING_ANY;
}

void cq_arm(struct cq *cq)
{
	if (!cq->follows_client)
		cq_arm_device(cq);
}

void cq_cool(struct cq *cq)
{
	cq_arm(cq);
	/* What came before the arming raised no event. */
	cq->empty_polls = 0;
	if (cq_poll(cq) == 0)
		stop_polling(cq);
}

/* The event is owed to the client, which gets it after the completion that raised it. */
static _noinline_ void pass_on_solicited(struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;

	cq_empty(cq);
	if (atomic_fetch_and(&ring->armed, ~ARMED_SOLICITED) & ARMED_SOLICITED) {
		cq->events_due++;
		cq_notify_in_turn(cq);
	}
}

bool cq_take_event(struct cq *cq)
{
	const struct device_ops *ops = ops_of(&cq->object);
	struct ibv_cq *verbs;
	void *unused;

	if (unlikely(cq->is_aside))
		return false;
	if (cq->poller) {
		cq_heat(cq);
		if (cq_takes_turns(cq)) {
			list_remove(&cq->in_turn);
			list_append(&cq->poller->signalled, &cq->in_turn);
		}
	}
	if (ops->get_cq_event(cq->verbs_channel, &verbs, &unused) != 0)
		return false;
	ops->ack_cq_events(verbs, 1);
	if (unlikely(cq->arming == ARMING_SOLICITED) && cq->poller)
		pass_on_solicited(cq);
	cq->arming = ARMING_NONE;
	return true;
}

/*
 * Firing the CQs that a client has armed.
 *
 * Polling does not tell which of two CQs completed first. The device's own events do, so a poller
 * with several CQs keeps the device armed where its client is, and fires in the order of those.
 */

/* Uses up an arming that came too late for cq_publish(), if the client may have missed the news. */
static bool take_late_arming(const struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;

	/* Pairs with the fence in vb_req_notify_cq(): we see it armed, or it sees our slot. */
	full_fence();
	if (!(atomic_load(&ring->armed) & cq->news) ||
	    (atomic_load(&ring->consumed) == cq->produced && !cq->overrun))
		return false;
	atomic_store(&ring->armed, 0);
	return true;
}

bool cq_notify(struct cq *cq)
{
	uint32_t count = cq->channel ? cq->events_due : 0;

	/* An event that is due anyway wakes a client that armed late. */
	if (cq->channel && cq->news && count == 0)
		count = take_late_arming(cq);
	cq->news = cq->events_due = 0;
	if (count > 0)
		atomic_store_explicit(&cq->has_fired, true, memory_order_relaxed);

	for (uint32_t i = 0; i < count; i++)
		outbox_post(&cq->channel->events,
			    &(struct event_record){ .handle = cq->object.handle });
	return count > 0;
}

void cq_notify_in_turn(struct cq *cq)
{
	if (!cq_takes_turns(cq))
		cq_notify(cq);
	else if (list_is_empty(&cq->in_turn))
		list_append(&cq->poller->unsignalled, &cq->in_turn);
}

static bool any_is_armed(const struct list *cqs)
{
	const struct cq *cq;

	list_for_each(cq, cqs, in_turn)
		if (cq->arming != ARMING_NONE || cq->events_due > 0 || cq_is_awaited(cq))
			return true;
	return false;
}

bool cqs_need_order(const struct poller *poller)
{
	return any_is_armed(&poller->signalled) || any_is_armed(&poller->unsignalled);
}

void cqs_notify(struct poller *poller)
{
	struct cq *cq;

	list_move_all(&poller->signalled, &poller->unsignalled);
	list_for_each(cq, &poller->signalled, in_turn) {
		list_remove(&cq->in_turn);
		/* The client will probably arm it again, and does not say when. */
		if (cq_notify(cq))
			cq_arm(cq);
	}
}

int cq_map_private_ring(struct cq *cq)
{
	const size_t size = completion_ring_size(cq->entries);
	const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
	/* cppcheck-suppress invalidFunctionArg */
	void *data = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);

	if (data == MAP_FAILED)
		return refuse_no_memory();
	cq->ring = (struct shared){ data, size };
	cq->is_private = true;
	return 0;
}

void cq_move_ring(struct cq *cq, struct shared *fresh, uint32_t mask)
{
	const struct shared old = cq->ring;
	const struct completion_ring *from = old.data;
	struct completion_ring *to = fresh->data;

	/* A zero would pass for the completion at UINT32_MAX. This names one that is past. */
	to->slots[mask].sequence = cq->consumed;
	for (uint32_t position = cq->consumed; position != cq->produced; position++) {
		to->slots[position & mask].completion = from->slots[position & cq->mask].completion;
		to->slots[position & mask].times = from->slots[position & cq->mask].times;
		to->slots[position & mask].sequence = position + 1;
	}
	to->consumed = cq->consumed;
	to->armed = from->armed;
	to->needs_doorbell = cq->follows_client;
	to->overrun = cq->overrun;

	cq->ring = *fresh;
	cq->is_private = false;
	cq->mask = mask;
	*fresh = old;
}

struct shared cq_withdraw_ring(struct cq *cq)
{
	const struct shared old = cq->ring;

	if (cq_map_private_ring(cq) < 0)
		give_up("there is no memory for the ring of a held CQ");
	cq->produced = cq->consumed = 0;
	/* If only the ring overran, the new one mends that. */
	cq->overrun = cq->broken || cq->has_failed;
	return old;
}

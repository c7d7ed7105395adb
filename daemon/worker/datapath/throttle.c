/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/throttle.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/worker/core/end.h"
#include "daemon/worker/datapath/mute.h"
#include "daemon/worker/datapath/post.h"

/* A slice is 100 µs of a rate. */
#define SLICES_PER_SECOND 10000

#define LONGEST_SLEEP_MS 60000

struct entry {
	struct submission head;
	struct ibv_sge payload[];
};

/* A device may offer more inline data than was asked for: as much as its entries have room for. */
static size_t entry_size(const struct ibv_qp_cap *cap)
{
	return sizeof(struct entry) +
	       MAX(cap->max_send_sge, payload_units(cap->max_inline_data)) * sizeof(struct ibv_sge);
}

uint64_t backlog_cost(const struct ibv_qp_cap *cap)
{
	return (uint64_t)cap->max_send_wr * entry_size(cap);
}

static struct entry *backlog_entry(const struct qp *qp, uint32_t place)
{
	const size_t index = (qp->backlog.first + place) % qp->send.depth;

	return (struct entry *)(qp->backlog.entries + index * entry_size(&qp->cap));
}

void backlog_clear(struct qp *qp)
{
	if (qp->backlog.count > 0)
		list_remove(&qp->backlog.in_throttle);
	free(qp->backlog.entries);
	qp->backlog = (struct backlog){};
}

void backlog_hurry(struct qp *qp)
{
	if (qp->backlog.count == 0)
		return;
	list_remove(&qp->backlog.in_throttle);
	list_append(qp->poller->throttle.waiting.next, &qp->backlog.in_throttle);
}

void backlog_add(struct qp *qp, const struct submission *head, const void *payload)
{
	struct entry *entry;

	if (!qp->backlog.entries)
		qp->backlog.entries = malloc(backlog_cost(&qp->cap));
	if (!qp->backlog.entries)
		give_up("there is no memory for throttled sends");

	entry = backlog_entry(qp, qp->backlog.count);
	entry->head = *head;
	memcpy(entry->payload, payload, submission_payload_size(head));
	if (qp->backlog.count++ == 0)
		list_append(&qp->poller->throttle.waiting, &qp->backlog.in_throttle);
}

/* One that is too long will fail, and carries nothing. */
static uint64_t bytes_of(const struct submission *head, const struct ibv_sge *sges)
{
	uint64_t bytes = 0;

	if (head->flags & IBV_SEND_INLINE)
		return head->count;
	for (uint32_t i = 0; i < head->count; i++)
		bytes += sges[i].length;
	return bytes <= RING_MAX_MESSAGE ? bytes : 0;
}

static void top_up(struct poller *poller, Vb__Rate rate, uint64_t *credit, uint64_t needed,
		   uint64_t now)
{
	const struct rates *rates = &poller->context->object.session->policy.rates;
	uint64_t amount, start;

	if (*credit >= needed)
		return;
	amount = MAX(needed - *credit, rates->own.per_second[rate] / SLICES_PER_SECOND);
	start = rate_book(rates, rate, amount, now);
	*credit += amount;
	poller->throttle.ready_at = MAX(poller->throttle.ready_at, start);
}

static _noinline_ bool book(struct poller *poller, uint64_t bytes)
{
	struct throttle *throttle = &poller->throttle;
	const uint64_t now = clock_now();

	if (throttle->ready_at <= now) {
		top_up(poller, VB__RATE__BANDWIDTH, &throttle->bytes, bytes, now);
		top_up(poller, VB__RATE__MESSAGE_RATE, &throttle->messages, 1, now);
	}
	if (throttle->ready_at > now)
		return false;
	throttle->ready_at = 0;
	return true;
}

static bool only_flushes(const struct qp *qp)
{
	return qp->stopped;
}

/* Only an earlier client's sends can fill the queue: see held/queues.h. */
static bool has_room(const struct qp *qp)
{
	return queue_outstanding(&qp->send) < qp->send.depth && mute_has_room(qp);
}

/* Spends what the send costs, if it may go now. */
static bool admit(const struct qp *qp, const struct submission *head, const void *payload)
{
	struct poller *poller = qp->poller;
	struct throttle *throttle = &poller->throttle;
	const uint64_t bytes = bytes_of(head, payload);

	if (unlikely(only_flushes(qp)))
		return true;
	if (unlikely(throttle->ready_at || throttle->bytes < bytes || throttle->messages == 0) &&
	    !book(poller, bytes))
		return false;

	throttle->bytes -= bytes;
	throttle->messages--;
	poller->tally.sent_bytes += bytes;
	poller->tally.sent_messages++;
	return true;
}

_flatten_ bool throttle_admits(const struct qp *qp, const struct submission *head,
			       const void *payload)
{
	const bool has_turn = qp->backlog.count == 0 &&
			      (!throttle_has_backlog(&qp->poller->throttle) || only_flushes(qp));

	return has_turn && has_room(qp) && admit(qp, head, payload);
}

static bool release_next(struct throttle *throttle, struct chain *chain)
{
	struct qp *qp = container_of(throttle->waiting.next, struct qp, backlog.in_throttle);
	const struct entry *entry = backlog_entry(qp, 0);
	const size_t size = submission_payload_size(&entry->head);

	/* It sits out until backlog_hurry(). */
	if (!has_room(qp)) {
		list_remove(&qp->backlog.in_throttle);
		return true;
	}
	if (!admit(qp, &entry->head, entry->payload))
		return false;

	qp->backlog.first = (qp->backlog.first + 1) % qp->send.depth;
	if (--qp->backlog.count == 0 || !only_flushes(qp))
		list_remove(&qp->backlog.in_throttle);
	if (qp->backlog.count > 0 && !only_flushes(qp))
		list_append(&throttle->waiting, &qp->backlog.in_throttle);

	chain_add(chain, qp, &entry->head,
		  memcpy(chain_make_room(chain, &qp->send, size), entry->payload, size));
	return true;
}

bool throttle_run(struct poller *poller)
{
	struct throttle *throttle = &poller->throttle;
	struct chain chain;
	int released = 0;

	chain_init(&chain);
	while (released < CHAIN_MAX && throttle_has_backlog(throttle) &&
	       release_next(throttle, &chain))
		released++;
	chain_flush(&chain);
	return released > 0;
}

int throttle_timeout(const struct throttle *throttle)
{
	uint64_t now;

	if (!throttle_has_backlog(throttle))
		return -1;
	now = clock_now();
	if (throttle->ready_at <= now ||
	    only_flushes(container_of(throttle->waiting.next, struct qp, backlog.in_throttle)))
		return 0;
	return (int)MIN((throttle->ready_at - now) / NSEC_PER_MSEC + 1, LONGEST_SLEEP_MS);
}

void throttle_reset(struct throttle *throttle)
{
	throttle->bytes = throttle->messages = throttle->ready_at = 0;
}

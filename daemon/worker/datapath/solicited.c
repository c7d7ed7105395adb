/* SPDX-License-Identifier: MIT */
#include "daemon/worker/datapath/solicited.h"

#include <string.h>
#include <syslog.h>

#include "daemon/device/disarm.h"
#include "daemon/worker/core/link.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/queue.h"
#include "daemon/worker/datapath/retire.h"

static bool client_awaits_any(const struct cq *cq)
{
	const struct completion_ring *ring = cq->ring.data;

	return atomic_load_explicit(&ring->armed, memory_order_relaxed) & ARMED_ANY;
}

static void catch_up(struct cq *cq)
{
	struct ibv_wc forgotten;

	while (cq_take_event(cq))
		continue;
	if (cq->poller)
		cq_drain(cq);
	else
		while (ibv_poll_cq(cq->verbs, 1, &forgotten) > 0)
			continue;
}

static void disarm(struct cq *cq)
{
	/* It is never busy, so its completion is ignored. */
	static const struct work nothing;
	const struct context *context = cq->object.context;
	int r;

	cq_arm_device(cq);
	cq->is_arming_in_doubt = false;
	cq->was_disarmed = true;
	cq_set_aside(cq);
	r = COMMAND(context, device_disarm_cq(&context->device, cq->verbs, (uintptr_t)&nothing));
	cq_take_back(cq);
	if (r < 0)
		link_log(
			LOG_WARNING,
			"%s could not disarm a CQ: %s; its next event may be for an unsolicited receive",
			context_name(context), strerror(-r));
	catch_up(cq);
}

void cq_start_following(struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;

	cq->follows_client = true;
	atomic_store(&ring->needs_doorbell, true);
	if (cq->poller)
		list_append(&cq->poller->following, &cq->in_following);
}

static int arm_device(struct cq *cq)
{
	if (!cq->follows_client)
		cq_start_following(cq);
	catch_up(cq);
	/* Nothing more is delivered, and the device may never raise the event that disarms it. */
	if (cq->overrun)
		return 0;
	/* As in verbs, the wider arming stays. */
	if (client_awaits_any(cq))
		return 0;

	if (cq->arming == ARMING_ANY || cq->is_arming_in_doubt) {
		const int r = object_lock_write(&cq->object.lock);

		if (r < 0)
			return r;
		disarm(cq);
	}
	/* irdma would take a second arming for a wish to be armed for anything after the event. */
	if (cq->arming == ARMING_NONE && ibv_req_notify_cq(cq->verbs, 1) == 0)
		cq->arming = ARMING_SOLICITED;
	/* What came before the arming raised no event, and the client's next poll must find it. */
	if (cq->poller)
		cq_drain(cq);
	return 0;
}

int cq_arm_solicited(struct cq *cq)
{
	struct completion_ring *ring = cq->ring.data;
	int r;

	cq->was_disarmed = false;
	r = cq->object.context->is_lost ? 0 : arm_device(cq);
	if (r < 0)
		return r;
	atomic_fetch_or(&ring->armed, ARMED_SOLICITED);
	cq->has_fired = false;
	return 0;
}

void cq_stop_following(struct cq *cq)
{
	if (!cq->follows_client || cq->is_silent)
		return;
	cq->follows_client = false;
	list_remove(&cq->in_following);
	/* It is armed again as it cools. */
	if (cq->poller)
		cq_heat(cq);
}

static void widen_arming(struct cq *cq)
{
	/* Afterwards, nothing would tell that this event was for a solicited completion. */
	if (cq->arming == ARMING_SOLICITED)
		cq_take_event(cq);
	cq_arm_device(cq);
}

void cqs_follow(struct poller *poller)
{
	struct cq *cq;

	list_for_each(cq, &poller->following, in_following) {
		if (cq->arming != ARMING_ANY && client_awaits_any(cq))
			widen_arming(cq);
		if (cq_poll(cq) > 0)
			cq_heat(cq);
	}
}

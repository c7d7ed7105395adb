/* SPDX-License-Identifier: MIT */
/* The side of a queue pair that works through its send queue. */
#pragma once

#include "daemon/device/soft/responder.h"

/* Needs no lock. */
void soft_requester_init(struct soft_qp *qp);

/* Sends what can be sent now. */
void soft_requester_run(struct soft_qp *qp);

/* Takes a reply from the QP's circuit. Returns false if it answers nothing that was asked. */
bool soft_requester_hear(struct soft_qp *qp, const struct soft_reply *reply,
			 const struct iovec *data);

/* The QP's circuit is closing. */
void soft_requester_lose_circuit(struct soft_qp *qp);

/* The QP has entered SQD: it finishes what it has begun. */
void soft_requester_drain(struct soft_qp *qp);

/*
 * Hardware sends a datagram at once, and programs destroy their QP without waiting for that. So
 * this gives up the lock while a multicast waits for its roster or a circuit, though not for long.
 */
void soft_requester_linger(const struct soft_qp *qp);

/* The first completes all the requests as flushed. The second forgets them. */
void soft_requester_flush(struct soft_qp *qp);
void soft_requester_reset(struct soft_qp *qp);

/* Runs the QPs that wait out an injected delay. Those that are still early go on waiting. */
void soft_requesters_release(void);

/* Takes the QP to ERR, and flushes both its sides. */
void soft_qp_fail(struct soft_qp *qp);

/* Ends what soft_respond() began, once the reply has been passed on. */
static inline void soft_qp_conclude(struct soft_qp *qp, const struct soft_response *response)
{
	if (unlikely(response->reply.verdict >= SOFT_INVALID))
		soft_qp_fail(qp);
}

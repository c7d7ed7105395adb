/* SPDX-License-Identifier: MIT */
/* The side of a queue pair that works through its send queue. */
#pragma once

#include "daemon/device/soft/qp.h"

/* Needs no lock. */
void soft_requester_init(struct soft_qp *qp);

/* Sends what can be sent now. */
void soft_requester_run(struct soft_qp *qp);

/* Takes a reply from the QP's link. Returns false if it answers nothing that was asked. */
bool soft_requester_hear(struct soft_qp *qp, const struct soft_reply *reply,
			 const struct iovec *data);

/* The QP's link is closing. */
void soft_requester_lose_link(struct soft_qp *qp);

/* The QP has entered SQD: it finishes what it has begun. */
void soft_requester_drain(struct soft_qp *qp);

/* The first completes all the requests as flushed. The second forgets them. */
void soft_requester_flush(struct soft_qp *qp);
void soft_requester_reset(struct soft_qp *qp);

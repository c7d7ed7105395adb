/* SPDX-License-Identifier: MIT */
/*
 * The faults that the operator has put into this process's soft devices.
 *
 * Those that touch traffic act between messages, since a message that stopped halfway could not be
 * sent again.
 */
#pragma once

#include "daemon/device/soft/qp.h"

/* Whether there is any. The data path looks at nothing else until there is. */
extern bool soft_is_faulty;

/* Makes the context one of those that hear of their port. */
void soft_injection_enrol(struct soft_context *context);

/* Whether the port or its link is down. */
bool soft_is_cut_off(struct ibv_context *context);

/* These two use up a failure if there is one. `is_send` is for all in the send queue. */
bool soft_spoil_registration(struct ibv_context *context);
enum ibv_wc_status soft_spoil_work(const struct soft_qp *qp, bool is_send);

/* Whether soft_spoil_work() would find a failure for a send. */
bool soft_would_spoil_send(const struct soft_qp *qp);

/* Whether it is too early for `send`. If so, the QP is run again in time. */
bool soft_delay(struct soft_qp *qp, const struct soft_send *send);

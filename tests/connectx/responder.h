/* SPDX-License-Identifier: MIT */
/* Executes the packets that reach this process's QPs. */
#pragma once

#include "tests/connectx/qp.h"

void responder_answer(struct packet *packet);

/* Flushes the receives of a QP in ERR. Returns whether there were any. */
bool responder_flush(struct qp *qp);

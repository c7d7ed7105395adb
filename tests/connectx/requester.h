/* SPDX-License-Identifier: MIT */
/* Works through a QP's send queue. */
#pragma once

#include "tests/connectx/qp.h"

/* Sends a packet, takes an answer or flushes a WQE. Returns false if it can do none of those. */
bool requester_step(struct qp *qp);

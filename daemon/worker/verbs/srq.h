/* SPDX-License-Identifier: MIT */
/* Shared receive queues. */
#pragma once

#include "daemon/worker/datapath/queue.h"
#include "daemon/worker/verbs/domain.h"

struct srq {
	struct object object;
	struct ibv_srq *verbs;
	struct pd *pd;
	struct queue queue;
	/* That of its QPs, while it has any. Its posts come through its domain's. */
	struct server *server;
};

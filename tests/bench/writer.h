/* SPDX-License-Identifier: MIT */
/* The benchmark's traffic: signalled RDMA writes on a QP that is connected to itself. */
#pragma once

#include <verbsd/verbsd.h>

#include "tests/bench/timing.h"
#include "tests/harness/must.h"

#define WRITER_SMALL 8
#define WRITER_LARGE 4096

struct writer {
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd; /* A parent domain, if there is a thread domain. */
	struct vb_cq *cq;
	struct vb_qp *qp;
	struct ibv_sge source; /* In a buffer, unless it is changed. */
	uint8_t *target;
	uint32_t rkey;
	bool moves_data;
};

/* It has made one write already. */
struct writer writer_open(const struct bench *bench, bool thread_domain, uint32_t length);
/* Checks that the target holds what the source does, if and only if the device moves data. */
void writer_close(struct writer *writer);

/* Goes on with a new MR and a new QP. The old ones stay in the session, idle. */
void writer_move_on(struct writer *writer);

/* Its subject is a writer. */
batch_function writer_run;

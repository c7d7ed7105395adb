/* SPDX-License-Identifier: MIT */
/* The benchmark's traffic: signalled RDMA writes between two QPs of one session. */
#pragma once

#include <verbsd/verbsd.h>

#include "tests/bench/bench.h"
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
};

/* It has made one write already. */
struct writer writer_open(const struct bench *bench, bool thread_domain, uint32_t length);
/* Checks that the target holds what the source does. */
void writer_close(struct writer *writer);

/* Completes `count` writes, of which at most `depth` are outstanding at a time. */
void writer_run(struct writer *writer, uint32_t depth, uint32_t count);

/* SPDX-License-Identifier: MIT */
/*
 * What the short examples share. Most take a device's name as their optional argument:
 *
 *     cc implicit-odp.c $(pkg-config --cflags --libs verbsd) && ./a.out
 */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <err.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <verbsd/verbsd.h>

#define must(call) ((call) < 0 ? errx(EXIT_FAILURE, "%s: %s", #call, vb_last_error()) : (void)0)

struct example {
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
};

/* An RC QP that is connected to itself, and its CQ. */
struct loop {
	struct vb_cq *cq;
	struct vb_qp *qp;
};

static inline struct example example_open(int argc, char **argv)
{
	struct example example;

	must(vb_connect(NULL, &example.session));
	must(vb_open_device(example.session, argc > 1 ? argv[1] : NULL, &example.context));
	must(vb_alloc_pd(example.context, &example.pd));
	return example;
}

static inline struct loop loop_open(struct vb_context *context, struct vb_pd *domain)
{
	struct vb_endpoint endpoint;
	struct loop loop;

	must(vb_create_cq(context, &VB_CQ_ATTR(.domain = domain), &loop.cq));
	must(vb_create_qp(domain,
			  &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = loop.cq, .recv_cq = loop.cq),
			  &loop.qp));
	must(vb_qp_endpoint(loop.qp, &endpoint));
	must(vb_connect_qp(loop.qp, &endpoint));
	return loop;
}

/* Sends `length` bytes at `from` to a receive at `to`, and checks them. `mr` covers both. */
static inline void loop_send(struct loop loop, struct vb_mr *mr, const void *from, void *to,
			     uint32_t length)
{
	struct ibv_sge source = { (uintptr_t)from, length, vb_mr_lkey(mr) };
	struct ibv_sge landing = { (uintptr_t)to, length, vb_mr_lkey(mr) };
	struct ibv_recv_wr recv = { .sg_list = &landing, .num_sge = 1 };
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND, .sg_list = &source, .num_sge = 1 };

	send.send_flags = IBV_SEND_SIGNALED;
	must(vb_post_recv(loop.qp, &recv, NULL));
	must(vb_post_send(loop.qp, &send, NULL));

	for (int awaited = 2, count; awaited > 0; awaited -= count) {
		struct ibv_wc wc;

		must(count = vb_poll_cq(loop.cq, 1, &wc));
		if (count == 0)
			sched_yield();
		else if (wc.status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "a work request failed with status %d", wc.status);
	}
	if (memcmp(from, to, length) != 0)
		errx(EXIT_FAILURE, "the data that arrived is not the data that was sent");
}

#endif

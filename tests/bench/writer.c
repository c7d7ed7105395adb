/* SPDX-License-Identifier: MIT */
/* Sets up a session, and posts and polls its writes. */
#include "tests/bench/writer.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "base/macro.h"

static void open_domain(struct writer *writer, bool thread_domain)
{
	struct vb_td *td;

	MUST(vb_alloc_pd(writer->context, &writer->pd));
	if (!thread_domain)
		return;
	MUST(vb_alloc_td(writer->context, &td));
	MUST(vb_alloc_parent_domain(writer->pd, &VB_PARENT_DOMAIN_ATTR(.td = td), &writer->pd));
}

static void open_memory(struct writer *writer, uint32_t length)
{
	struct vb_mr *mr;
	void *data;

	MUST(vb_alloc_buffer(writer->session, 2 * WRITER_LARGE, 0, &data));
	MUST(vb_reg_mr(writer->pd, data, 2 * WRITER_LARGE,
		       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &mr));
	memset(data, 0x5a, length);
	writer->source = (struct ibv_sge){ (uintptr_t)data, length, vb_mr_lkey(mr) };
	writer->target = (uint8_t *)data + WRITER_LARGE;
	writer->rkey = vb_mr_rkey(mr);
}

static void open_queues(struct writer *writer, bool thread_domain)
{
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC, .cap.max_send_wr = BENCH_DEPTH);
	struct vb_endpoint endpoints[2];
	struct vb_qp *qps[2];

	MUST(vb_create_cq(writer->context, &VB_CQ_ATTR(.domain = thread_domain ? writer->pd : NULL),
			  &writer->cq));
	attr.send_cq = attr.recv_cq = writer->cq;
	for (int i = 0; i < 2; i++) {
		MUST(vb_create_qp(writer->pd, &attr, &qps[i]));
		MUST(vb_qp_endpoint(qps[i], &endpoints[i]));
	}
	for (int i = 0; i < 2; i++)
		MUST(vb_connect_qp(qps[i], &endpoints[1 - i]));
	writer->qp = qps[0];
}

struct writer writer_open(const struct bench *bench, bool thread_domain, uint32_t length)
{
	struct writer writer = {};

	MUST(vb_connect(bench->daemon->socket, &writer.session));
	MUST(vb_open_device(writer.session, bench->device, &writer.context));
	open_domain(&writer, thread_domain);
	open_memory(&writer, length);
	open_queues(&writer, thread_domain);
	writer_run(&writer, 1, 1);
	return writer;
}

void writer_close(struct writer *writer)
{
	if (memcmp(writer->target, address_to_pointer(writer->source.addr),
		   writer->source.length) != 0)
		errx(EXIT_FAILURE, "the writes completed, but their data did not arrive");
	vb_disconnect(writer->session);
}

static uint32_t reap(struct vb_cq *cq)
{
	struct ibv_wc completions[16];
	const int count = MUST(vb_poll_cq(cq, ARRAY_SIZE(completions), completions));

	for (int i = 0; i < count; i++)
		if (completions[i].status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "a write ended with status %d", completions[i].status);
	return (uint32_t)count;
}

void writer_run(struct writer *writer, uint32_t depth, uint32_t count)
{
	struct ibv_send_wr wr = {
		.sg_list = &writer->source,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)writer->target, writer->rkey },
	};

	for (uint32_t posted = 0, done = 0; done < count; done += reap(writer->cq))
		for (; posted < count && posted - done < depth; posted++)
			MUST(vb_post_send(writer->qp, &wr, NULL));
}

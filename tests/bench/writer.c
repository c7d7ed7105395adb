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
	void *data;

	MUST(vb_alloc_buffer(writer->session, 2 * WRITER_LARGE, 0, &data));
	memset(data, 0x5a, length);
	writer->source = (struct ibv_sge){ (uintptr_t)data, length };
	writer->target = (uint8_t *)data + WRITER_LARGE;
}

void writer_move_on(struct writer *writer)
{
	const struct vb_qp_attr attr =
		VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = writer->cq, .recv_cq = writer->cq,
			   .cap.max_send_wr = BENCH_DEPTH);
	struct vb_endpoint itself;
	struct vb_mr *mr;

	MUST(vb_reg_mr(writer->pd, writer->target - WRITER_LARGE, 2 * WRITER_LARGE,
		       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, &mr));
	writer->source.lkey = vb_mr_lkey(mr);
	writer->rkey = vb_mr_rkey(mr);

	MUST(vb_create_qp(writer->pd, &attr, &writer->qp));
	MUST(vb_qp_endpoint(writer->qp, &itself));
	MUST(vb_connect_qp(writer->qp, &itself));
}

struct writer writer_open(const struct bench *bench, bool thread_domain, uint32_t length)
{
	struct writer writer = { .moves_data = !bench->instant };

	MUST(vb_connect(bench->daemon->socket, &writer.session));
	MUST(vb_open_device(writer.session, bench->device, &writer.context));
	open_domain(&writer, thread_domain);
	open_memory(&writer, length);
	MUST(vb_create_cq(writer.context, &VB_CQ_ATTR(.domain = thread_domain ? writer.pd : NULL),
			  &writer.cq));
	writer_move_on(&writer);
	writer_run(&writer, 1, 1);
	return writer;
}

void writer_close(struct writer *writer)
{
	const bool arrived = memcmp(writer->target, address_to_pointer(writer->source.addr),
				    writer->source.length) == 0;

	if (writer->moves_data && !arrived)
		errx(EXIT_FAILURE, "the writes completed, but their data did not arrive");
	if (!writer->moves_data && arrived)
		errx(EXIT_FAILURE, "the instant device moved data, so the wrong worker is running");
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

void writer_run(void *subject, uint32_t depth, uint32_t count)
{
	struct writer *writer = subject;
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

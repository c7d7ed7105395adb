/* SPDX-License-Identifier: MIT */
/*
 * steady SOCKET FILE attaches to the provision at SOCKET, and moves checked data on rxe0 between
 * its MR "cache" and an ordinary session. It keeps the number of rounds in FILE, and is silent
 * until something goes wrong. SIGTERM ends it.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/harness/must.h"
#include "tests/harness/pattern.h"

#define BYTES 16384
/* It leaves an emulated CPU time for systemd. */
#define PAUSE_USEC 20000

struct side {
	struct vb_mr *mr;
	struct vb_cq *cq;
	struct vb_qp *qp;
	struct vb_endpoint endpoint;
};

static volatile sig_atomic_t is_over;

static void on_term(int signal)
{
	is_over = signal;
}

static struct side side_open(struct vb_mr *mr)
{
	struct vb_pd *pd = vb_pd_of_mr(mr);
	struct side side = { .mr = mr };

	MUST(vb_create_cq(vb_context_of_pd(pd), &VB_CQ_ATTR(.entries = 4), &side.cq));
	MUST(vb_create_qp(pd,
			  &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = side.cq, .recv_cq = side.cq),
			  &side.qp));
	MUST(vb_qp_endpoint(side.qp, &side.endpoint));
	return side;
}

static struct vb_mr *find_cache(const char *socket)
{
	struct vb_session *session;
	struct vb_mr *mr;
	const uint32_t *seed;

	MUST(vb_attach(socket, &session));
	MUST(vb_find_mr(session, "cache", &mr));
	seed = (uint32_t *)vb_mr_addr(mr) + BYTES / sizeof(*seed);
	if (vb_attach_count(session) > 1 && pattern_match(vb_mr_addr(mr), BYTES, *seed) != BYTES)
		errx(EXIT_FAILURE, "the cache is not as the last program left it");
	return mr;
}

static struct vb_mr *register_own(void)
{
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_mr *mr;
	void *data;

	MUST(vb_connect(NULL, &session));
	MUST(vb_open_device(session, "rxe0", &context));
	MUST(vb_alloc_pd(context, &pd));
	MUST(vb_alloc_buffer(session, 2 * BYTES, 0, &data));
	MUST(vb_reg_mr(pd, data, 2 * BYTES, IBV_ACCESS_LOCAL_WRITE, &mr));
	return mr;
}

static struct ibv_sge part(const struct side *side, size_t offset)
{
	return (struct ibv_sge){ (uintptr_t)vb_mr_addr(side->mr) + offset, BYTES,
				 vb_mr_lkey(side->mr) };
}

static void complete(const struct side *side)
{
	struct ibv_wc wc;

	while (MUST(vb_poll_cq(side->cq, 1, &wc)) == 0)
		usleep(1000);
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "a work request failed with status %d", wc.status);
}

static void transmit(const struct side *from, enum ibv_wr_opcode opcode, const struct side *to)
{
	struct ibv_sge sge = part(from, 0);
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)vb_mr_addr(to->mr), vb_mr_rkey(to->mr) },
	};

	MUST(vb_post_send(from->qp, &wr, NULL));
	complete(from);
}

/* A write into the cache, and a send back out of it. */
static void go_round(const struct side *own, const struct side *held, uint32_t seed)
{
	struct ibv_sge landing = part(own, BYTES);
	uint8_t *data = vb_mr_addr(own->mr);

	pattern_fill(data, BYTES, seed);
	transmit(own, IBV_WR_RDMA_WRITE, held);
	((uint32_t *)vb_mr_addr(held->mr))[BYTES / sizeof(seed)] = seed;
	MUST(vb_post_recv(own->qp, &(struct ibv_recv_wr){ .sg_list = &landing, .num_sge = 1 },
			  NULL));
	transmit(held, IBV_WR_SEND, own);
	complete(own);
	if (pattern_match(data + BYTES, BYTES, seed) != BYTES)
		errx(EXIT_FAILURE, "round %u brought back other data", seed);
}

int main(int argc, char **argv)
{
	struct side own, held;
	FILE *progress = argc == 3 ? fopen(argv[2], "r+e") : NULL;

	if (!progress)
		errx(EXIT_FAILURE, "usage: steady SOCKET FILE, where FILE exists");
	signal(SIGTERM, on_term);
	held = side_open(find_cache(argv[1]));
	own = side_open(register_own());
	MUST(vb_connect_qp(own.qp, &held.endpoint));
	MUST(vb_connect_qp(held.qp, &own.endpoint));

	for (uint32_t round = 1; !is_over; round++) {
		go_round(&own, &held, round);
		fprintf(progress, "%u\n", round);
		rewind(progress);
		usleep(PAUSE_USEC);
	}
	return fclose(progress) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

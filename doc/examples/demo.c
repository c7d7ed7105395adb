/* SPDX-License-Identifier: MIT */
/*
 * RDMA with no root, no device node and no locked memory: a thread domain, a parent domain, an
 * on-demand MR, two connected QPs, and checked data between them. An argument names the device.
 *
 *     cc demo.c $(pkg-config --cflags --libs verbsd) -o demo && ./demo
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <verbsd/verbsd.h>

#define MIB ((size_t)1 << 20)
#define PART (16 * MIB)
#define SIZE (4 * PART)

struct job {
	struct vb_context *context;
	struct vb_pd *domain;
	uint8_t *data;
	struct vb_mr *mr;
	struct vb_cq *cq;
	struct vb_qp *sender, *receiver;
};

static void fail(const char *reason)
{
	fprintf(stderr, "demo: %s\n", reason);
	exit(EXIT_FAILURE);
}

static int must(int result)
{
	if (result < 0)
		fail(vb_last_error());
	return result;
}

static void make_domains(struct job *job)
{
	struct vb_pd *pd;
	struct vb_td *td;

	must(vb_alloc_pd(job->context, &pd));
	must(vb_alloc_td(job->context, &td));
	must(vb_alloc_parent_domain(pd, &VB_PARENT_DOMAIN_ATTR(.td = td), &job->domain));
	printf("thread domain  %s\n", vb_support_str(vb_td_support(td)));
	printf("parent domain  %s\n", vb_support_str(vb_pd_support(job->domain)));
}

static void register_memory(struct job *job, struct vb_session *session)
{
	const unsigned int access = IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE |
				    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	void *data;

	must(vb_alloc_buffer(session, SIZE, 0, &data));
	must(vb_reg_mr(job->domain, data, SIZE, access, &job->mr));
	job->data = data;
	printf("on-demand MR   %s, %zu MiB\n", vb_support_str(vb_mr_support(job->mr)),
	       vb_mr_length(job->mr) / MIB);
}

static void connect_qps(struct job *job)
{
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC);
	struct vb_endpoint sender, receiver;

	must(vb_create_cq(job->context, &VB_CQ_ATTR(.domain = job->domain), &job->cq));
	attr.send_cq = attr.recv_cq = job->cq;
	must(vb_create_qp(job->domain, &attr, &job->sender));
	must(vb_create_qp(job->domain, &attr, &job->receiver));

	/* Programs on two machines swap these 64 bytes in any way they like. */
	must(vb_qp_endpoint(job->sender, &sender));
	must(vb_qp_endpoint(job->receiver, &receiver));
	must(vb_connect_qp(job->sender, &receiver));
	must(vb_connect_qp(job->receiver, &sender));
}

static void describe_qp(struct vb_qp *qp)
{
	const int in_order = must(vb_query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0));
	struct ibv_qp_attr attr;

	must(vb_query_qp(qp, &attr, sizeof(attr), NULL));
	printf("RC QP          %u to %u, %s, MTU %u, data in order: %s\n", vb_qp_num(qp),
	       attr.dest_qp_num, attr.qp_state == IBV_QPS_RTS ? "ready to send" : "not ready",
	       128U << attr.path_mtu, in_order ? "yes" : "not promised");
}

static void await_completion(struct vb_cq *cq)
{
	struct ibv_wc wc;

	while (must(vb_poll_cq(cq, 1, &wc)) == 0)
		sched_yield();
	if (wc.status != IBV_WC_SUCCESS)
		fail("A work request failed.");
}

/* Moves the first part of the memory to another part. */
static void move(struct job *job, const char *name, enum ibv_wr_opcode opcode, size_t part)
{
	const uintptr_t from = (uintptr_t)job->data, to = from + part * PART;
	const int reads = opcode == IBV_WR_RDMA_READ;
	struct ibv_sge local = { reads ? to : from, PART, vb_mr_lkey(job->mr) };
	struct ibv_sge landing = { to, PART, vb_mr_lkey(job->mr) };
	struct ibv_recv_wr recv = { .sg_list = &landing, .num_sge = 1 };
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = &local,
		.num_sge = 1,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { .remote_addr = reads ? from : to, .rkey = vb_mr_rkey(job->mr) },
	};

	if (opcode == IBV_WR_SEND)
		must(vb_post_recv(job->receiver, &recv, NULL));
	must(vb_post_send(job->sender, &wr, NULL));
	await_completion(job->cq);
	if (opcode == IBV_WR_SEND)
		await_completion(job->cq);

	if (memcmp(job->data, job->data + part * PART, PART) != 0)
		fail("The data that arrived is not the data that was sent.");
	printf("%-14s %zu MiB moved and checked\n", name, PART / MIB);
}

int main(int argc, char **argv)
{
	struct vb_session *session;
	struct job job;

	must(vb_connect(NULL, &session));
	must(vb_open_device(session, argc > 1 ? argv[1] : NULL, &job.context));
	printf("device         %s\n", vb_device_name(vb_context_device(job.context)));

	make_domains(&job);
	register_memory(&job, session);
	connect_qps(&job);
	describe_qp(job.sender);

	for (size_t i = 0; i < PART; i++)
		job.data[i] = (uint8_t)(1 + i % 251);
	move(&job, "send", IBV_WR_SEND, 1);
	move(&job, "RDMA write", IBV_WR_RDMA_WRITE, 2);
	move(&job, "RDMA read", IBV_WR_RDMA_READ, 3);

	vb_disconnect(session);
	return EXIT_SUCCESS;
}

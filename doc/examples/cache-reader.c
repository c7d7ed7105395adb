/* SPDX-License-Identifier: MIT */
/* The reader of cache.h. It reads and checks every value, over and over, in an ordinary session. */
#include "cache.h"

static struct answer meet(const char *path, const char *name, struct vb_qp *qp)
{
	const struct sockaddr_un address = meeting_point(path);
	const int server = socket(AF_UNIX, SOCK_SEQPACKET, 0);
	struct question question = { .reader = "" };
	struct answer answer;

	(void)snprintf(question.reader, sizeof(question.reader), "%s", name);
	must(vb_qp_endpoint(qp, &question.endpoint));
	if (server < 0 || connect(server, (const struct sockaddr *)&address, sizeof(address)) < 0)
		err(EXIT_FAILURE, "cannot reach the server at %s", path);
	if (send(server, &question, sizeof(question), MSG_NOSIGNAL) < 0 ||
	    recv(server, &answer, sizeof(answer), 0) != sizeof(answer))
		errx(EXIT_FAILURE, "the server did not answer");
	close(server);

	must(vb_connect_qp(qp, &answer.endpoint));
	return answer;
}

static void fetch(struct vb_qp *qp, struct vb_cq *cq, struct vb_mr *mr, const struct answer *server,
		  int key)
{
	struct ibv_sge sge = { (uintptr_t)vb_mr_addr(mr), sizeof(struct value), vb_mr_lkey(mr) };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_RDMA_READ,
		.send_flags = IBV_SEND_SIGNALED,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { server->address + (size_t)key * sizeof(struct value), server->rkey },
	};
	struct ibv_wc wc;
	int count;

	must(vb_post_send(qp, &wr, NULL));
	do
		must(count = vb_poll_cq(cq, 1, &wc));
	while (count == 0);
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the read of key %d failed with status %d", key, wc.status);
}

int main(int argc, char **argv)
{
	struct example example;
	struct answer server;
	struct vb_mr *mr;
	struct vb_cq *cq;
	struct vb_qp *qp;
	void *landing;

	if (argc != 3)
		errx(2, "usage: cache-reader SOCKET NAME");

	example = example_open(1, argv);
	must(vb_alloc_buffer(example.session, sizeof(struct value), 0, &landing));
	must(vb_reg_mr(example.pd, landing, sizeof(struct value), IBV_ACCESS_LOCAL_WRITE, &mr));
	must(vb_create_cq(example.context, &VB_CQ_ATTR(), &cq));
	must(vb_create_qp(example.pd, &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq),
			  &qp));
	server = meet(argv[1], argv[2], qp);

	for (unsigned long pass = 1;; pass++) {
		for (int key = 0; key < KEYS; key++) {
			struct value right;

			fetch(qp, cq, mr, &server, key);
			compute(&right, key);
			if (memcmp(landing, &right, sizeof(right)) != 0)
				errx(EXIT_FAILURE, "the value of key %d is wrong", key);
		}
		printf("pass %lu: %d values are right\n", pass, KEYS);
		(void)fflush(stdout);
	}
}

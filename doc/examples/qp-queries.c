/* SPDX-License-Identifier: MIT */
/* What a QP is, and whether a program may poll the last byte of a message instead of the CQ. */
#include "example.h"

static const char *in_order(struct vb_qp *qp, enum ibv_wr_opcode opcode)
{
	int answer;

	must(answer = vb_query_qp_data_in_order(qp, opcode, 0));
	return answer ? "yes" : "no";
}

static void print_order(struct vb_qp *qp, const char *when)
{
	printf("data in order %s: write %s, read %s, send %s\n", when,
	       in_order(qp, IBV_WR_RDMA_WRITE), in_order(qp, IBV_WR_RDMA_READ),
	       in_order(qp, IBV_WR_SEND));
}

int main(int argc, char **argv)
{
	const struct example example = example_open(argc, argv);
	struct vb_qp *qp = loop_open(example.context, example.pd).qp;
	struct vb_qp_attr made = VB_QP_ATTR();
	struct ibv_qp_attr attr;
	struct vb_mr *mr;

	must(vb_query_qp(qp, &attr, sizeof(attr), &made));
	printf("QP %u: state %d, peer %u, MTU %u, GID index %u, %u retries\n", vb_qp_num(qp),
	       attr.qp_state, attr.dest_qp_num, 128U << attr.path_mtu, attr.ah_attr.grh.sgid_index,
	       attr.retry_cnt);
	printf("room for %u sends of %u SGEs or %u inline bytes, and %u receives\n",
	       made.cap.max_send_wr, made.cap.max_send_sge, made.cap.max_inline_data,
	       made.cap.max_recv_wr);

	/* Ask again after registering: data under an implicit MR may go through a copy. */
	print_order(qp, "at first");
	must(vb_reg_mr(example.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND, &mr));
	print_order(qp, "with an implicit MR");

	vb_disconnect(example.session);
	return EXIT_SUCCESS;
}

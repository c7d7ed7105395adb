/* SPDX-License-Identifier: MIT */
/* Channels, CQs, SRQs and QPs, with the defaults that verbsd.h gives. */
#include "tests/conformance/direct/direct.h"
#include "tests/harness/tap.h"

#define DEFAULT_ENTRIES 256
#define DEFAULT_DEPTH 128
#define DEFAULT_SGES 4

int vb_create_comp_channel(struct vb_context *context, struct vb_channel **channel)
{
	return direct_made(channel, ibv_create_comp_channel(VERBS(context, context)));
}

int vb_destroy_comp_channel(struct vb_channel *channel)
{
	return direct_status(ibv_destroy_comp_channel(VERBS(comp_channel, channel)));
}

int vb_channel_fd(const struct vb_channel *channel)
{
	return ((const struct ibv_comp_channel *)channel)->fd;
}

int vb_create_cq(struct vb_context *context, const struct vb_cq_attr *attr, struct vb_cq **cq)
{
	if (attr->flags)
		tap_skip("it needs verbsd for the times of completions");
	return direct_made(cq, ibv_create_cq(VERBS(context, context),
					     (int)(attr->entries ?: DEFAULT_ENTRIES),
					     attr->cq_context, VERBS(comp_channel, attr->channel),
					     (int)attr->comp_vector));
}

int vb_destroy_cq(struct vb_cq *cq)
{
	return direct_status(ibv_destroy_cq(VERBS(cq, cq)));
}

int vb_resize_cq(struct vb_cq *cq, uint32_t entries)
{
	return direct_status(ibv_resize_cq(VERBS(cq, cq), (int)entries));
}

uint32_t vb_cq_entries(const struct vb_cq *cq)
{
	return (uint32_t)((const struct ibv_cq *)cq)->cqe;
}

void *vb_cq_context(const struct vb_cq *cq)
{
	return ((const struct ibv_cq *)cq)->cq_context;
}

int vb_poll_cq(struct vb_cq *cq, int max, struct ibv_wc *completions)
{
	const int count = ibv_poll_cq(VERBS(cq, cq), max, completions);

	return count < 0 ? direct_status(EIO) : count;
}

int vb_req_notify_cq(struct vb_cq *cq, int solicited_only)
{
	return direct_status(ibv_req_notify_cq(VERBS(cq, cq), solicited_only));
}

int vb_get_cq_event(struct vb_channel *channel, struct vb_cq **cq)
{
	struct ibv_cq *got;
	void *cq_context;

	if (ibv_get_cq_event(VERBS(comp_channel, channel), &got, &cq_context) < 0)
		return direct_status(errno);
	ibv_ack_cq_events(got, 1);
	return direct_made(cq, got);
}

int vb_create_srq(struct vb_pd *pd, const struct vb_srq_attr *attr, struct vb_srq **srq)
{
	struct ibv_srq_init_attr init = {
		attr->srq_context, { attr->max_wr ?: DEFAULT_DEPTH, attr->max_sge ?: DEFAULT_SGES }
	};

	return direct_made(srq, ibv_create_srq(VERBS(pd, pd), &init));
}

int vb_destroy_srq(struct vb_srq *srq)
{
	return direct_status(ibv_destroy_srq(VERBS(srq, srq)));
}

int vb_modify_srq(struct vb_srq *srq, const struct ibv_srq_attr *attr, int mask)
{
	struct ibv_srq_attr copy = *attr;

	return direct_status(ibv_modify_srq(VERBS(srq, srq), &copy, mask));
}

int vb_post_srq_recv(struct vb_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return direct_status(
		ibv_post_srq_recv(VERBS(srq, srq), wr, bad_wr ?: &(struct ibv_recv_wr *){ NULL }));
}

int vb_create_qp(struct vb_pd *pd, const struct vb_qp_attr *attr, struct vb_qp **qp)
{
	struct ibv_qp_init_attr init = {
		.qp_context = attr->qp_context,
		.send_cq = VERBS(cq, attr->send_cq),
		.recv_cq = VERBS(cq, attr->recv_cq),
		.srq = VERBS(srq, attr->srq),
		.cap = { attr->cap.max_send_wr ?: DEFAULT_DEPTH,
			 attr->cap.max_recv_wr ?: DEFAULT_DEPTH,
			 attr->cap.max_send_sge ?: DEFAULT_SGES,
			 attr->cap.max_recv_sge ?: DEFAULT_SGES, attr->cap.max_inline_data },
		.qp_type = attr->type,
		.sq_sig_all = !!(attr->flags & VB_QP_SIGNAL_ALL),
	};

	if (attr->flags & ~VB_QP_SIGNAL_ALL)
		tap_skip("it needs verbsd for a flag of its QP");
	return direct_made(qp, ibv_create_qp(VERBS(pd, pd), &init));
}

int vb_destroy_qp(struct vb_qp *qp)
{
	return direct_status(ibv_destroy_qp(VERBS(qp, qp)));
}

int vb_modify_qp(struct vb_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct ibv_qp_attr copy = *attr;

	return direct_status(ibv_modify_qp(VERBS(qp, qp), &copy, mask));
}

int vb_query_qp(struct vb_qp *qp, struct ibv_qp_attr *attr, _unused_ size_t size,
		struct vb_qp_attr *init_attr)
{
	if (init_attr)
		tap_skip("it needs verbsd, whose queues are exactly as large as was asked");
	return direct_status(
		ibv_query_qp(VERBS(qp, qp), attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){}));
}

uint32_t vb_qp_num(const struct vb_qp *qp)
{
	return ((const struct ibv_qp *)qp)->qp_num;
}

int vb_query_qp_data_in_order(struct vb_qp *qp, enum ibv_wr_opcode opcode, uint32_t flags)
{
	return ibv_query_qp_data_in_order(VERBS(qp, qp), opcode, flags);
}

int vb_query_ece(struct vb_qp *qp, struct ibv_ece *ece)
{
	return direct_status(ibv_query_ece(VERBS(qp, qp), ece));
}

int vb_set_ece(struct vb_qp *qp, struct ibv_ece *ece)
{
	return direct_status(ibv_set_ece(VERBS(qp, qp), ece));
}

int vb_post_send(struct vb_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
	return direct_status(
		ibv_post_send(VERBS(qp, qp), wr, bad_wr ?: &(struct ibv_send_wr *){ NULL }));
}

int vb_post_recv(struct vb_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return direct_status(
		ibv_post_recv(VERBS(qp, qp), wr, bad_wr ?: &(struct ibv_recv_wr *){ NULL }));
}

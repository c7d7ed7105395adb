/* SPDX-License-Identifier: MIT */
#include "tests/connectx/srq.h"

#include <infiniband/mlx5dv.h>

#include "tests/connectx/port.h"

#define LINK_BYTES sizeof(struct mlx5_wqe_srq_next_seg)
#define SGE_BYTES sizeof(struct mlx5_wqe_data_seg)

uint16_t srq_take(struct srq *srq)
{
	const uint16_t index = srq->head;
	const struct mlx5_wqe_srq_next_seg *link = queue_at(&srq->queue, index);

	srq->head = be16toh(link->next_wqe_index);
	queue_advance(&srq->queue, 1);
	if (queue_waiting(&srq->queue) < srq->limit) {
		srq->limit = 0;
		object_raise(&srq->object, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return index;
}

static uint32_t max_sge(const struct srq *srq)
{
	return (uint32_t)((srq->queue.stride - LINK_BYTES) / SGE_BYTES);
}

int srq_create(const struct command *command)
{
	const struct ib_uverbs_create_srq *in = command->in;
	const struct mlx5_ib_create_srq *mlx5_in = command->mlx5_in;
	struct mlx5_ib_create_srq_resp *mlx5_out = command->mlx5_out;
	struct object *pd = object_get(command, KIND_PD, in->pd_handle);
	const size_t wqe_bytes = LINK_BYTES + MAX(in->max_sge, 1) * SGE_BYTES;
	struct srq *srq;

	if (!pd || in->max_wr >= MAX_QUEUE || wqe_bytes > MAX_RECV_WQE)
		return -EINVAL;
	srq = object_new(command->context, KIND_SRQ, sizeof(*srq));
	if (!srq)
		return -ENOMEM;
	object_use(&srq->object, pd);
	srq->object.user_handle = in->user_handle;
	srq->queue = (struct queue){ .wqes = address_to_pointer(mlx5_in->buf_addr),
				     .record = address_to_pointer(mlx5_in->db_addr),
				     .size = round_up_pow2(in->max_wr + 1),
				     .stride = round_up_pow2((uint32_t)wqe_bytes) };

	*(struct ib_uverbs_create_srq_resp *)command->out =
		(struct ib_uverbs_create_srq_resp){ srq->object.handle, srq->queue.size - 1,
						    max_sge(srq) };
	mlx5_out->srqn = object_number(&srq->object);
	return 0;
}

int srq_modify(const struct command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	struct srq *srq = object_get(command, KIND_SRQ, in->srq_handle);

	/* No ConnectX resizes an SRQ. */
	if (!srq || in->attr_mask & IBV_SRQ_MAX_WR)
		return -EINVAL;
	if (in->attr_mask & IBV_SRQ_LIMIT) {
		if (in->srq_limit >= srq->queue.size)
			return -EINVAL;
		srq->limit = in->srq_limit;
	}
	return 0;
}

int srq_query(const struct command *command)
{
	const struct ib_uverbs_query_srq *in = command->in;
	const struct srq *srq = object_get(command, KIND_SRQ, in->srq_handle);

	if (!srq)
		return -EINVAL;
	*(struct ib_uverbs_query_srq_resp *)command->out =
		(struct ib_uverbs_query_srq_resp){ srq->queue.size - 1, max_sge(srq), srq->limit };
	return 0;
}

int srq_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_srq *in = command->in;
	struct ib_uverbs_destroy_srq_resp *out = command->out;

	return object_destroy_handle(command, KIND_SRQ, in->srq_handle, &out->events_reported);
}

/* SPDX-License-Identifier: MIT */
#include "tests/connectx/cq.h"

#include <poll.h>
#include <string.h>

#include "tests/connectx/clock.h"
#include "tests/connectx/port.h"

/* The words of the doorbell record. Each has a count of CQEs in its low bits. */
enum {
	RECORD_CONSUMED,
	RECORD_ARM
};
#define COUNT_MASK 0xffffffU
#define ARM_SEQUENCE(arm) ((arm) >> 28 & 3)
/* The model puts this in the place of an arming that it has seen, since 0 is one too. */
#define ARM_SEEN UINT32_MAX

static uint32_t unpolled(const struct cq *cq)
{
	const __be32 consumed = __atomic_load_n(&cq->record[RECORD_CONSUMED], __ATOMIC_ACQUIRE);

	return (cq->produced - be32toh(consumed)) & COUNT_MASK;
}

void cq_push(struct cq *cq, const struct mlx5_cqe64 *cqe, uint8_t opcode, bool is_solicited)
{
	struct mlx5_cqe64 *entry = &cq->entries[cq->produced % cq->size];
	const bool owner = cq->produced & cq->size;

	if (!cq->is_overrun && unpolled(cq) >= cq->size) {
		complain("a CQ of %u entries is overrun", cq->size);
		cq->is_overrun = true;
		object_raise(&cq->object, IBV_EVENT_CQ_ERR);
	}
	if (cq->is_overrun)
		return;

	memcpy(entry, cqe, offsetof(struct mlx5_cqe64, op_own));
	/* An error has its syndrome there. */
	if (opcode != MLX5_CQE_REQ_ERR && opcode != MLX5_CQE_RESP_ERR)
		entry->timestamp = htobe64(clock_tick());
	/* Pairs with libmlx5's barrier after it has read the owner: the CQE is whole by then. */
	__atomic_store_n(&entry->op_own, opcode << 4 | owner, __ATOMIC_RELEASE);
	cq->produced++;
	if (is_solicited)
		cq->solicited = cq->produced;
}

/*
 * Unlike most devices, a ConnectX also fires for CQEs that were there when the CQ was armed. And it
 * ignores an arming until the program has read the event before.
 */
void cq_notify(struct cq *cq)
{
	const uint32_t arm =
		be32toh(__atomic_exchange_n(&cq->record[RECORD_ARM], ARM_SEEN, __ATOMIC_ACQUIRE));
	uint32_t ahead;

	if (arm != ARM_SEEN && ARM_SEQUENCE(arm) == cq->n_notifications % 4) {
		/* To arm for any completion outranks to arm for a solicited one. */
		cq->arm = cq->is_armed ? arm & (cq->arm | ~MLX5_CQ_DB_REQ_NOT_SOL) : arm;
		cq->is_armed = true;
	}
	ahead = (cq->arm & MLX5_CQ_DB_REQ_NOT_SOL ? cq->solicited : cq->produced) - cq->arm;
	if (!cq->is_armed || !cq->channel || ((ahead - 1) & COUNT_MASK) >= cq->size)
		return;
	cq->is_armed = false;
	cq->n_notifications++;
	events_put(&cq->channel->events, &cq->object.user_handle);
}

static void channel_release(struct object *object)
{
	events_close(&container_of(object, struct channel, object)->events);
}

/* No command destroys a channel: the program closes its end of the pipe. */
static void sweep_channels(void)
{
	struct channel *channel;

	list_for_each(channel, objects_of(KIND_CHANNEL), object.in_kind)
		if (poll(&(struct pollfd){ channel->events.writer }, 1, 0) == 1)
			object_destroy(&channel->object, NULL);
}

int channel_create(const struct command *command)
{
	struct ib_uverbs_create_comp_channel_resp *out = command->out;
	struct channel *channel;
	int r;

	sweep_channels();
	channel = object_new(command->context, KIND_CHANNEL, sizeof(*channel));
	if (!channel)
		return -ENOMEM;
	r = events_open(&channel->events, sizeof(struct ib_uverbs_comp_event_desc));
	if (r < 0) {
		object_destroy(&channel->object, NULL);
		return r;
	}
	channel->object.release = channel_release;
	out->fd = (uint32_t)channel->events.reader;
	return 0;
}

static struct channel *find_channel(int fd)
{
	struct channel *channel;

	list_for_each_reverse(channel, objects_of(KIND_CHANNEL), object.in_kind)
		if (channel->events.reader == fd)
			return channel;
	return NULL;
}

static int create(const struct command *command, uint64_t user_handle, uint32_t cqe, int channel)
{
	const struct mlx5_ib_create_cq *mlx5_in = command->mlx5_in;
	struct ib_uverbs_create_cq_resp *out = command->out;
	struct mlx5_ib_create_cq_resp *mlx5_out = command->mlx5_out;
	struct cq *cq;

	if (cqe > MAX_CQE || (channel >= 0 && !find_channel(channel)))
		return -EINVAL;
	if (mlx5_in->cqe_size != sizeof(struct mlx5_cqe64) || mlx5_in->cqe_comp_en)
		return -EOPNOTSUPP;
	cq = object_new(command->context, KIND_CQ, sizeof(*cq));
	if (!cq)
		return -ENOMEM;
	cq->object.user_handle = user_handle;
	cq->entries = address_to_pointer(mlx5_in->buf_addr);
	cq->size = round_up_pow2(cqe + 1);
	cq->record = address_to_pointer(mlx5_in->db_addr);
	cq->record[RECORD_ARM] = ARM_SEEN;
	cq->channel = find_channel(channel);
	if (cq->channel)
		object_use(&cq->object, &cq->channel->object);

	out->cq_handle = cq->object.handle;
	out->cqe = cq->size - 1;
	mlx5_out->cqn = object_number(&cq->object);
	return 0;
}

int cq_create(const struct command *command)
{
	const struct ib_uverbs_create_cq *in = command->in;

	return create(command, in->user_handle, in->cqe, in->comp_channel);
}

int cq_create_ex(const struct command *command)
{
	const struct ib_uverbs_ex_create_cq *in = command->in;

	if (in->flags & ~IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		return -EOPNOTSUPP;
	return create(command, in->user_handle, in->cqe, in->comp_channel);
}

/* A special CQE ends the old buffer. libmlx5 then copies those before it to the new one. */
int cq_resize(const struct command *command)
{
	const struct ib_uverbs_resize_cq *in = command->in;
	const struct mlx5_ib_resize_cq *mlx5_in = command->mlx5_in;
	struct ib_uverbs_resize_cq_resp *out = command->out;
	struct cq *cq = object_get(command, KIND_CQ, in->cq_handle);

	if (!cq || in->cqe > MAX_CQE || in->cqe < unpolled(cq))
		return -EINVAL;
	cq_push(cq, &(struct mlx5_cqe64){}, MLX5_CQE_RESIZE_CQ, false);
	cq->entries = address_to_pointer(mlx5_in->buf_addr);
	cq->size = round_up_pow2(in->cqe + 1);
	out->cqe = cq->size - 1;
	return 0;
}

int cq_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_cq *in = command->in;
	struct ib_uverbs_destroy_cq_resp *out = command->out;
	struct cq *cq = object_get(command, KIND_CQ, in->cq_handle);

	if (!cq)
		return -EINVAL;
	if (cq->object.n_users == 0 && cq->n_notifications > 0)
		out->comp_events_reported =
			cq->n_notifications -
			events_withdraw(&cq->channel->events, cq->object.user_handle);
	return object_destroy(&cq->object, &out->async_events_reported);
}

/* SPDX-License-Identifier: MIT */
/*
 * libibverbs first tries an ioctl method for each verb. If the answer is EPROTONOSUPPORT, it sends
 * the older command for that verb, inside the method INVOKE_WRITE. The model has the older command
 * wherever there is one.
 */
#include "tests/connectx/command.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <string.h>
#include <unistd.h>

#include "base/lock.h"
#include "tests/connectx/engine.h"
#include "tests/connectx/firmware.h"
#include "tests/connectx/port.h"
#include "tests/connectx/qp.h"

#define PLAIN(name) IB_USER_VERBS_CMD_##name
#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)
#define METHOD(object, method) ((uint32_t)(object) << 16 | (method))

static const struct handler {
	uint32_t code;
	int (*run)(const struct command *command);
	/* Whether it takes the time that the file command_us says. */
	bool is_slow;
} handlers[] = {
	{ PLAIN(GET_CONTEXT), context_open },
	{ PLAIN(QUERY_DEVICE), device_query },
	{ EXTENDED(QUERY_DEVICE), device_query_ex },
	{ PLAIN(QUERY_PORT), port_query },
	{ PLAIN(ALLOC_PD), pd_alloc },
	{ PLAIN(DEALLOC_PD), pd_dealloc },
	{ PLAIN(CREATE_AH), ah_create, true },
	{ PLAIN(DESTROY_AH), ah_destroy },
	{ PLAIN(REG_MR), mr_register },
	{ PLAIN(REREG_MR), mr_reregister },
	{ PLAIN(DEREG_MR), mr_deregister },
	{ PLAIN(ALLOC_MW), window_alloc },
	{ PLAIN(DEALLOC_MW), window_dealloc },
	{ PLAIN(CREATE_COMP_CHANNEL), channel_create },
	{ PLAIN(CREATE_CQ), cq_create },
	{ EXTENDED(CREATE_CQ), cq_create_ex },
	{ PLAIN(RESIZE_CQ), cq_resize },
	{ PLAIN(DESTROY_CQ), cq_destroy },
	{ PLAIN(CREATE_SRQ), srq_create },
	{ PLAIN(MODIFY_SRQ), srq_modify },
	{ PLAIN(QUERY_SRQ), srq_query },
	{ PLAIN(DESTROY_SRQ), srq_destroy },
	{ PLAIN(CREATE_QP), qp_create, true },
	{ PLAIN(MODIFY_QP), qp_modify, true },
	{ EXTENDED(MODIFY_QP), qp_modify, true },
	{ PLAIN(QUERY_QP), qp_query, true },
	{ PLAIN(DESTROY_QP), qp_destroy, true },
};

/* An attribute that the call lacks is empty. */
static const struct ib_uverbs_attr *attribute(const struct ib_uverbs_ioctl_hdr *call, uint16_t id)
{
	static const struct ib_uverbs_attr absent;

	for (size_t i = 0; i < call->num_attrs; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return &absent;
}

/* A short input is in the attribute itself. */
static const void *bytes_of(const struct ib_uverbs_attr *input)
{
	return input->len <= sizeof(input->data) ? &input->data : address_to_pointer(input->data);
}

static void get(const struct ib_uverbs_ioctl_hdr *call, uint16_t id, void *data, size_t size)
{
	const struct ib_uverbs_attr *input = attribute(call, id);

	memcpy(data, bytes_of(input), MIN(input->len, size));
}

static void put(const struct ib_uverbs_ioctl_hdr *call, uint16_t id, const void *data, size_t size)
{
	const struct ib_uverbs_attr *output = attribute(call, id);

	if (output->len == 0)
		return;
	memset(address_to_pointer(output->data), 0, output->len);
	memcpy(address_to_pointer(output->data), data, MIN(output->len, size));
}

static int run_handler(const struct handler *handler, int fd, struct command *command)
{
	SCOPED_LOCK(&engine_lock);

	command->fd = fd;
	command->context = context_find(fd);
	if ((command->context == NULL) != (handler->run == context_open))
		return -EINVAL;
	return handler->run(command);
}

static int invoke_write(int fd, const struct ib_uverbs_ioctl_hdr *call)
{
	uint64_t in[64] = {}, mlx5_in[64] = {}, out[64] = {}, mlx5_out[64] = {};
	struct command command = { .in = in, .mlx5_in = mlx5_in, .out = out, .mlx5_out = mlx5_out };
	const struct handler *handler = handlers;
	int r;

	while (handler->code != attribute(call, UVERBS_ATTR_WRITE_CMD)->data)
		if (++handler == handlers + ARRAY_SIZE(handlers))
			return -EOPNOTSUPP;
	get(call, UVERBS_ATTR_CORE_IN, in, sizeof(in));
	get(call, UVERBS_ATTR_UHW_IN, mlx5_in, sizeof(mlx5_in));

	/* Without the lock, since traffic and other commands go on meanwhile. */
	if (handler->is_slow)
		host_wait_for_firmware();
	r = run_handler(handler, fd, &command);
	if (r < 0)
		return r;
	put(call, UVERBS_ATTR_CORE_OUT, out, sizeof(out));
	put(call, UVERBS_ATTR_UHW_OUT, mlx5_out, sizeof(mlx5_out));
	return 0;
}

static int query_gid_entry(const struct ib_uverbs_ioctl_hdr *call)
{
	struct ib_uverbs_gid_entry entry;
	int r;

	if (attribute(call, UVERBS_ATTR_QUERY_GID_ENTRY_PORT)->data != 1)
		return -EINVAL;
	r = port_gid((uint32_t)attribute(call, UVERBS_ATTR_QUERY_GID_ENTRY_GID_INDEX)->data,
		     &entry);
	if (r == 0)
		put(call, UVERBS_ATTR_QUERY_GID_ENTRY_RESP_ENTRY, &entry, sizeof(entry));
	return r;
}

static int query_gid_table(const struct ib_uverbs_ioctl_hdr *call)
{
	struct ib_uverbs_gid_entry entries[8];
	uint64_t count = 0;

	while (count < ARRAY_SIZE(entries) && port_gid((uint32_t)count, &entries[count]) == 0)
		count++;
	if (count * sizeof(*entries) >
	    attribute(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES)->len)
		return -EINVAL;
	put(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, entries, count * sizeof(*entries));
	put(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_NUM_ENTRIES, &count, sizeof(count));
	return 0;
}

static int advise_mr(int fd, const struct ib_uverbs_ioctl_hdr *call)
{
	SCOPED_LOCK(&engine_lock);
	const struct ib_uverbs_attr *list = attribute(call, UVERBS_ATTR_ADVISE_MR_SGE_LIST);

	return mr_advise(&(struct command){ fd, context_find(fd) },
			 (uint32_t)attribute(call, UVERBS_ATTR_ADVISE_MR_PD_HANDLE)->data,
			 attribute(call, UVERBS_ATTR_ADVISE_MR_ADVICE)->data, bytes_of(list),
			 list->len / sizeof(struct ib_uverbs_sge));
}

/* Whatever the program then maps is the doorbell page. */
static int alloc_uar(const struct ib_uverbs_ioctl_hdr *call)
{
	const uint32_t length = (uint32_t)getpagesize(), page = 1;

	put(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &length, sizeof(length));
	put(call, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &page, sizeof(page));
	return 0;
}

static int ask_firmware(const struct ib_uverbs_ioctl_hdr *call, uint16_t in_id, uint16_t out_id)
{
	uint8_t in[8] = {}, out[64] = {};
	int r;

	get(call, in_id, in, sizeof(in));
	r = firmware_execute(in, out, sizeof(out));
	if (r == 0)
		put(call, out_id, out, sizeof(out));
	return r;
}

int command_execute(int fd, struct ib_uverbs_ioctl_hdr *call)
{
	switch (METHOD(call->object_id, call->method_id)) {
	case METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE):
		return invoke_write(fd, call);
	case METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_ENTRY):
		return query_gid_entry(call);
	case METHOD(UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_GID_TABLE):
		return query_gid_table(call);
	case METHOD(UVERBS_OBJECT_MR, UVERBS_METHOD_ADVISE_MR):
		return advise_mr(fd, call);
	case METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC):
		return alloc_uar(call);
	case METHOD(MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY):
		return 0;
	case METHOD(MLX5_IB_OBJECT_DEVX, MLX5_IB_METHOD_DEVX_OTHER):
		return ask_firmware(call, MLX5_IB_ATTR_DEVX_OTHER_CMD_IN,
				    MLX5_IB_ATTR_DEVX_OTHER_CMD_OUT);
	case METHOD(MLX5_IB_OBJECT_DEVX_OBJ, MLX5_IB_METHOD_DEVX_OBJ_QUERY):
		host_wait_for_firmware();
		return ask_firmware(call, MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_IN,
				    MLX5_IB_ATTR_DEVX_OBJ_QUERY_CMD_OUT);
	default:
		return -EPROTONOSUPPORT;
	}
}

void command_close(int fd)
{
	SCOPED_LOCK(&engine_lock);

	context_close(context_find(fd));
}

/* SPDX-License-Identifier: MIT */
#include "daemon/device/lost.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/macro.h"
#include "daemon/device/soft/soft.h"

bool device_has_gone(const struct device *device)
{
	struct stat node;

	if (device->identity.soft)
		return soft_has_vanished(device->identity.name);
	/* The kernel deletes the node first. Soft-RoCE gives no other sign. */
	return fstat(device->verbs->cmd_fd, &node) == 0 && node.st_nlink == 0;
}

static int post_send(_unused_ struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	*bad = wr;
	return EIO;
}

static int post_recv(_unused_ struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	*bad = wr;
	return EIO;
}

/* As on any SRQ whose QPs are all in ERR, the receive is taken and never completes. */
static int post_srq_recv(_unused_ struct ibv_srq *srq, _unused_ struct ibv_recv_wr *wr,
			 _unused_ struct ibv_recv_wr **bad)
{
	return 0;
}

static int poll_cq(_unused_ struct ibv_cq *cq, _unused_ int count, _unused_ struct ibv_wc *wc)
{
	return 0;
}

static int req_notify_cq(_unused_ struct ibv_cq *cq, _unused_ int solicited_only)
{
	return EIO;
}

static int query_port(_unused_ struct ibv_context *context, _unused_ uint8_t port,
		      _unused_ struct ibv_port_attr *attr, _unused_ size_t size)
{
	return EIO;
}

static struct verbs_context lost = {
	.sz = sizeof(lost),
	.query_port = query_port,
	.context = {
		.ops = { .post_send = post_send, .post_recv = post_recv,
			 .post_srq_recv = post_srq_recv, .poll_cq = poll_cq,
			 .req_notify_cq = req_notify_cq },
		.cmd_fd = -1,
		.async_fd = -1,
		.abi_compat = __VERBS_ABI_IS_EXTENDED, /* NOLINT(performance-no-int-to-ptr) */
	},
};

static int close_device(_unused_ struct ibv_context *context)
{
	return 0;
}

static int get_cq_event(_unused_ struct ibv_comp_channel *channel, _unused_ struct ibv_cq **cq,
			_unused_ void **cq_context)
{
	errno = EIO;
	return -1;
}

static int modify_qp(_unused_ struct ibv_qp *qp, _unused_ struct ibv_qp_attr *attr,
		     _unused_ int mask)
{
	return EIO;
}

static int query_qp(_unused_ struct ibv_qp *qp, _unused_ struct ibv_qp_attr *attr,
		    _unused_ int mask, _unused_ struct ibv_qp_init_attr *init)
{
	return EIO;
}

#define DEFINE_DESTROY(type)                                   \
	static int destroy_##type(struct ibv_##type *stand_in) \
	{                                                      \
		free(stand_in);                                \
		return 0;                                      \
	}

DEFINE_DESTROY(comp_channel)
DEFINE_DESTROY(cq)
DEFINE_DESTROY(srq)
DEFINE_DESTROY(qp)
DEFINE_DESTROY(ah)

/* The other verbs are for requests alone, and the worker refuses those first. */
static const struct device_ops lost_ops = {
	.close_device = close_device,
	.destroy_comp_channel = destroy_comp_channel,
	.get_cq_event = get_cq_event,
	.destroy_cq = destroy_cq,
	.destroy_srq = destroy_srq,
	.modify_qp = modify_qp,
	.query_qp = query_qp,
	.destroy_qp = destroy_qp,
	.destroy_ah = destroy_ah,
};

void *device_stand_in(const void *object, size_t size)
{
	struct ibv_context **copy = malloc(size);

	if (!copy)
		return NULL;
	memcpy(copy, object, size);
	*copy = &lost.context;
	return copy;
}

void device_abandon(struct device *device)
{
	device_close(device);
	device->ops = &lost_ops;
	device->verbs = &lost.context;
}

/* SPDX-License-Identifier: MIT */
#include "daemon/device/disarm.h"

#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/device/loopback.h"

#define FLUSH_TIMEOUT_MS 5
#define EVENT_TIMEOUT_MS 2000

static int flush_receive(const struct device *device, struct ibv_qp *qp, uint64_t wr_id)
{
	const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	struct ibv_qp_attr init = { .qp_state = IBV_QPS_INIT, .port_num = 1 };
	struct ibv_qp_attr failed = { .qp_state = IBV_QPS_ERR };
	struct ibv_recv_wr *bad, wr = { .wr_id = wr_id };
	int error = device->ops->modify_qp(qp, &init, mask);

	if (error == 0)
		error = ibv_post_recv(qp, &wr, &bad);
	if (error == 0)
		error = device->ops->modify_qp(qp, &failed, IBV_QP_STATE);
	return -abs(error);
}

static int write_nothing(const struct device *device, struct ibv_qp *qp, uint64_t wr_id)
{
	struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct ibv_send_wr *bad, wr = { .wr_id = wr_id,
					.opcode = IBV_WR_RDMA_WRITE,
					.send_flags = IBV_SEND_SIGNALED };

	if (device->ops->modify_qp(qp, &reset, IBV_QP_STATE) != 0 || !loopback_connect(device, qp))
		return -ENETUNREACH;
	return -abs(ibv_post_send(qp, &wr, &bad));
}

static bool has_event(const struct ibv_cq *cq, int timeout_ms)
{
	struct pollfd event = { .fd = cq->channel->fd, .events = POLLIN };

	return TEMP_FAILURE_RETRY(poll(&event, 1, timeout_ms)) == 1;
}

static int raise_event(const struct device *device, struct ibv_qp *qp, uint64_t wr_id)
{
	int r = flush_receive(device, qp, wr_id);

	if (r < 0 || has_event(qp->recv_cq, FLUSH_TIMEOUT_MS))
		return r;
	/* ionic's provider makes up its flushed completions, so only real work raises an event. */
	r = write_nothing(device, qp, wr_id);
	if (has_event(qp->recv_cq, EVENT_TIMEOUT_MS))
		return 0;
	return r < 0 ? r : -ETIMEDOUT;
}

int device_disarm_cq(const struct device *device, struct ibv_cq *cq, uint64_t wr_id)
{
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_pd *pd = device->ops->alloc_pd(device->verbs);
	struct ibv_qp *qp = pd ? device->ops->create_qp(pd, &attr) : NULL;
	const int r = qp ? raise_event(device, qp, wr_id) : -verb_errno();

	if (qp)
		device->ops->destroy_qp(qp);
	if (pd)
		device->ops->dealloc_pd(pd);
	return r;
}

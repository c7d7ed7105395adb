/* SPDX-License-Identifier: MIT */
#include "daemon/device/loopback.h"

#include "base/cleanup.h"
#include "daemon/device/gid.h"

static uint8_t first_active_port(const struct device *device)
{
	uint8_t port = 1;

	while (port < device->attr.phys_port_cnt && !device_port_is_active(device, port))
		port++;
	return port;
}

bool loopback_connect(const struct device *device, struct ibv_qp *qp)
{
	_cleanup_(freep) struct ibv_gid_entry *gids = NULL;
	const uint8_t port = first_active_port(device);
	const int count = gid_table_read(device, port, &gids);
	const struct ibv_gid_entry *gid = gid_table_best(gids, count);
	struct ibv_port_attr port_attr;
	struct ibv_qp_attr attr = { .port_num = port,
				    .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
				    .path_mtu = IBV_MTU_256,
				    .dest_qp_num = qp->qp_num };
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};

	if (!gid || ibv_query_port(device->verbs, port, &port_attr) != 0)
		return false;
	attr.ah_attr = (struct ibv_ah_attr){
		.grh = { .dgid = gid->gid, .sgid_index = (uint8_t)gid->gid_index, .hop_limit = 1 },
		.dlid = port_attr.lid,
		.is_global = 1,
		.port_num = port,
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		if (device->ops->modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]) != 0)
			return false;
	return true;
}

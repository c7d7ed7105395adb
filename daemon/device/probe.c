/* SPDX-License-Identifier: MIT */
#include "daemon/device/probe.h"

#include <stdlib.h>

#include "daemon/device/loopback.h"

static bool has_thread_domain(const struct device *device)
{
	struct ibv_td *td = ibv_alloc_td(device->verbs, &(struct ibv_td_init_attr){});

	if (td)
		ibv_dealloc_td(td);
	return td != NULL;
}

static bool has_parent_domain(const struct device *device, struct ibv_pd *pd)
{
	struct ibv_pd *parent = ibv_alloc_parent_domain(
		device->verbs, &(struct ibv_parent_domain_init_attr){ .pd = pd });

	if (parent)
		device->ops->dealloc_pd(parent);
	return parent != NULL;
}

/* A device that has the verb refuses the key instead. */
static bool has_prefetch(const struct device *device, struct ibv_pd *pd)
{
	return !device->no_odp &&
	       ibv_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_ADVISE_MR_FLAG_FLUSH,
			     &(struct ibv_sge){ .length = 1 }, 1) != EOPNOTSUPP;
}

/* Only a QP in RTS has an answer. */
static bool has_data_in_order(const struct device *device, struct ibv_pd *pd)
{
	struct ibv_cq *cq = device->ops->create_cq(device->verbs, 1, NULL, NULL, 0);
	struct ibv_qp_init_attr attr = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { 1, 1, 1, 1 },
		.qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = cq ? device->ops->create_qp(pd, &attr) : NULL;
	const bool in_order = qp && loopback_connect(device, qp) &&
			      device->ops->query_qp_data_in_order(qp, IBV_WR_RDMA_WRITE, 0) == 1;

	if (qp)
		device->ops->destroy_qp(qp);
	if (cq)
		device->ops->destroy_cq(cq);
	return in_order;
}

int probe_device(const struct device *device, struct probed *probed)
{
	struct ibv_pd *pd = device->ops->alloc_pd(device->verbs);

	if (!pd)
		return -verb_errno();
	probed->thread_domain = has_thread_domain(device);
	probed->parent_domain = has_parent_domain(device, pd);
	probed->prefetch = has_prefetch(device, pd);
	probed->data_in_order = has_data_in_order(device, pd);
	device->ops->dealloc_pd(pd);
	return 0;
}

int probe_solicited_events(const struct device *device, struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq = device->ops->create_cq(device->verbs, 1, NULL, channel, 0);
	const int error = cq ? abs(ibv_req_notify_cq(cq, 1)) : verb_errno();

	if (cq)
		device->ops->destroy_cq(cq);
	return -error;
}

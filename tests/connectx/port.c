/* SPDX-License-Identifier: MIT */
#include "tests/connectx/port.h"

#include <endian.h>
#include <string.h>

#include "tests/connectx/clock.h"

/* with-connectx has it too, for /sys. */
#define GUID 0x0002c90300000001
#define LOOPBACK_IFINDEX 1
#define HOPS_OF_ROUTE 64

#define LINK_LOCAL                                                    \
	{                                                             \
		0xfe, 0x80, [8] = 0x00, 0x02, 0xc9, 0x03, [15] = 0x01 \
	}
#define IPV4                                    \
	{                                       \
		[10] = 0xff, 0xff, 127, 0, 0, 1 \
	}

struct gid {
	uint8_t raw[16];
	enum ibv_gid_type type;
};

static const struct gid infiniband_gids[] = { { LINK_LOCAL, IBV_GID_TYPE_IB } };
static const struct gid roce_gids[] = {
	{ LINK_LOCAL, IBV_GID_TYPE_ROCE_V1 },
	{ LINK_LOCAL, IBV_GID_TYPE_ROCE_V2 },
	{ IPV4, IBV_GID_TYPE_ROCE_V1 },
	{ IPV4, IBV_GID_TYPE_ROCE_V2 },
};

void device_describe_to_provider(struct mlx5_ib_alloc_ucontext_resp *out)
{
	*out = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = 1 << 18,
		.bf_reg_size = 512,
		.cache_line_size = CACHE_LINE,
		.max_sq_desc_sz = MAX_SEND_WQE,
		.max_rq_desc_sz = MAX_RECV_WQE,
		.max_send_wqebb = MAX_QUEUE,
		.max_recv_wr = MAX_QUEUE,
		.max_srq_recv_wr = MAX_QUEUE,
		.num_ports = 1,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET,
		.hca_core_clock_offset = CLOCK_OFFSET,
		.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
		.response_length = sizeof(*out),
		.cqe_version = 1,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.log_uar_size = 12,
		.num_uars_per_page = 1,
	};
}

int device_query(const struct command *command)
{
	*(struct ib_uverbs_query_device_resp *)command->out = (struct ib_uverbs_query_device_resp){
		.fw_ver = UINT64_C(20) << 32,
		.node_guid = htobe64(GUID),
		.sys_image_guid = htobe64(GUID),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = 0x02c9,
		.vendor_part_id = 4123,
		.max_qp = 1 << 17,
		.max_qp_wr = MAX_QUEUE,
		.device_cap_flags = IBV_DEVICE_PORT_ACTIVE_EVENT | IBV_DEVICE_SYS_IMAGE_GUID |
				    IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_MEM_WINDOW |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_MEM_WINDOW_TYPE_2B,
		.max_sge = 30,
		.max_sge_rd = 30,
		.max_cq = 1 << 24,
		.max_cqe = MAX_CQE,
		.max_mr = 1 << 24,
		.max_pd = 1 << 23,
		.max_qp_rd_atom = MAX_RD_ATOMIC,
		.max_res_rd_atom = MAX_RD_ATOMIC << 17,
		.max_qp_init_rd_atom = MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_HCA,
		.max_mw = 1 << 24,
		.max_ah = INT32_MAX,
		.max_srq = 1 << 23,
		.max_srq_wr = MAX_QUEUE - 1,
		.max_srq_sge = 31,
		.max_pkeys = 128,
		.local_ca_ack_delay = 16,
		.phys_port_cnt = 1,
	};
	return 0;
}

uint32_t device_odp_caps(enum ibv_qp_type transport)
{
	if (transport == IBV_QPT_RC)
		return IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV | IBV_ODP_SUPPORT_WRITE |
		       IBV_ODP_SUPPORT_READ | IBV_ODP_SUPPORT_ATOMIC | IBV_ODP_SUPPORT_SRQ_RECV;
	return transport == IBV_QPT_UD ? IBV_ODP_SUPPORT_SEND : 0;
}

int device_query_ex(const struct command *command)
{
	struct ib_uverbs_ex_query_device_resp *out = command->out;

	device_query(command);
	out->response_length = sizeof(*out);
	out->timestamp_mask = INT64_MAX;
	out->hca_core_clock = CLOCK_KHZ;
	out->device_cap_flags_ex = out->base.device_cap_flags;
	out->odp_caps.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT;
	out->odp_caps.per_transport_caps.rc_odp_caps = device_odp_caps(IBV_QPT_RC);
	out->odp_caps.per_transport_caps.ud_odp_caps = device_odp_caps(IBV_QPT_UD);
	return 0;
}

enum ibv_mtu port_mtu(void)
{
	return host_has_roce() ? IBV_MTU_1024 : IBV_MTU_4096;
}

unsigned int port_pkeys(void)
{
	return 1;
}

static uint32_t gid_slots(void)
{
	return host_has_roce() ? 255 : 8;
}

int port_query(const struct command *command)
{
	const struct ib_uverbs_query_port *in = command->in;
	const bool roce = host_has_roce();

	if (in->port_num != 1)
		return -EINVAL;
	*(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
		.port_cap_flags = roce ? IBV_PORT_IP_BASED_GIDS : 0,
		.max_msg_sz = MAX_MESSAGE,
		.gid_tbl_len = gid_slots(),
		.pkey_tbl_len = (uint16_t)port_pkeys(),
		.lid = roce ? 0 : PORT_LID,
		.sm_lid = roce ? 0 : 1,
		.state = IBV_PORT_ACTIVE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = port_mtu(),
		.max_vl_num = roce ? 0 : 3,
		/* Four lanes of 25 Gbit/s, and the link is up. */
		.active_width = 2,
		.active_speed = 32,
		.phys_state = 5,
		.link_layer = roce ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
		.flags = roce ? IBV_QPF_GRH_REQUIRED : 0,
	};
	return 0;
}

static const struct gid *gid_at(uint32_t index)
{
	if (host_has_roce())
		return index < ARRAY_SIZE(roce_gids) ? &roce_gids[index] : NULL;
	return index < ARRAY_SIZE(infiniband_gids) ? &infiniband_gids[index] : NULL;
}

int port_gid(uint32_t index, struct ib_uverbs_gid_entry *entry)
{
	const struct gid *gid = gid_at(index);

	if (!gid)
		return index < gid_slots() ? -ENODATA : -EINVAL;
	*entry = (struct ib_uverbs_gid_entry){
		.gid_index = index,
		.port_num = 1,
		.gid_type = gid->type,
		.netdev_ifindex = host_has_roce() ? LOOPBACK_IFINDEX : 0,
	};
	memcpy(&entry->gid, gid->raw, sizeof(gid->raw));
	return 0;
}

static bool has_gid(const uint8_t raw[16])
{
	const struct gid *gid;

	for (uint32_t i = 0; (gid = gid_at(i)); i++)
		if (memcmp(gid->raw, raw, sizeof(gid->raw)) == 0)
			return true;
	return false;
}

int port_resolve(struct ib_uverbs_qp_dest *address)
{
	if (address->port_num != 1 || (host_has_roce() && !address->is_global))
		return -EINVAL;
	if (address->is_global && !gid_at(address->sgid_index))
		return address->sgid_index < gid_slots() ? -ENODATA : -EINVAL;
	if (!host_has_roce())
		return 0;
	address->hop_limit = HOPS_OF_ROUTE;
	return has_gid(address->dgid) ? 0 : -ETIMEDOUT;
}

struct route port_route(const struct ib_uverbs_qp_dest *address)
{
	const struct gid *source = gid_at(address->sgid_index);
	struct route route = {
		.flow_label = address->flow_label,
		.dlid = address->dlid,
		.sl = address->sl,
		.traffic_class = address->traffic_class,
		.hop_limit = address->hop_limit,
		.is_global = address->is_global,
	};

	memcpy(route.destination, address->dgid, sizeof(route.destination));
	if (source) {
		memcpy(route.source, source->raw, sizeof(route.source));
		route.gid_type = source->type;
	}
	return route;
}

/* InfiniBand's switches look at the LID alone, and the port then checks a GID if there is one. */
bool port_is_reached(const struct route *route)
{
	return (host_has_roce() || route->dlid == PORT_LID) &&
	       (!route->is_global || has_gid(route->destination));
}

int ah_create(const struct command *command)
{
	const struct ib_uverbs_create_ah *in = command->in;
	struct ib_uverbs_create_ah_resp *out = command->out;
	struct object *ah, *pd = object_get(command, KIND_PD, in->pd_handle);
	struct ib_uverbs_qp_dest address = { .sgid_index = in->attr.grh.sgid_index,
					     .is_global = in->attr.is_global,
					     .port_num = in->attr.port_num };
	int r;

	memcpy(address.dgid, in->attr.grh.dgid, sizeof(address.dgid));
	r = pd ? port_resolve(&address) : -EINVAL;
	if (r < 0)
		return r;
	ah = object_new(command->context, KIND_AH, sizeof(*ah));
	if (!ah)
		return -ENOMEM;
	object_use(ah, pd);
	out->ah_handle = ah->handle;
	return 0;
}

int ah_destroy(const struct command *command)
{
	const struct ib_uverbs_destroy_ah *in = command->in;

	return object_destroy_handle(command, KIND_AH, in->ah_handle, NULL);
}

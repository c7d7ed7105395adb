/* SPDX-License-Identifier: MIT */
/* Opening a soft device, its tables of verbs, and taking in faults. */
#include "daemon/device/soft/soft.h"

#include <endian.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "daemon/device/soft/block.h"
#include "daemon/device/soft/cm.h"
#include "daemon/device/soft/cq.h"
#include "daemon/device/soft/group.h"
#include "daemon/device/soft/injection.h"
#include "daemon/device/soft/qp_verbs.h"
#include "daemon/device/soft/requester.h"
#include "proto/port_attr.h"

/* For what only memory limits. */
#define MANY (1 << 20)

#define EUI64_LOCAL (UINT64_C(0x02) << 56)

#define PHYS_STATE_DISABLED 3
#define PHYS_STATE_LINK_UP 5
#define WIDTH_1X 1
#define SPEED_EDR 32

static struct list contexts = { &contexts, &contexts };

void soft_join(int fabric)
{
	soft_blocks_join(fabric);
}

void soft_set_fabric_outdated(bool is_outdated)
{
	soft_blocks_set_outdated(is_outdated);
}

__be64 soft_guid(const char *name)
{
	const uint64_t hash = hash_text(HASH_START, name);

	return htobe64(EUI64_LOCAL | (hash & (UINT64_MAX >> 8)));
}

static struct ibv_device_attr describe_device(__be64 guid)
{
	return (struct ibv_device_attr){
		.fw_ver = PACKAGE_VERSION,
		.node_guid = guid,
		.sys_image_guid = guid,
		.max_mr_size = UINT64_MAX,
		.page_size_cap = ~UINT64_C(0xfff),
		.vendor_id = SOFT_VENDOR_ID,
		.max_qp = FABRIC_BLOCKS_PER_PORT * FABRIC_BLOCK_QPS,
		.max_qp_wr = SOFT_MAX_WR,
		.device_cap_flags = IBV_DEVICE_CURR_QP_STATE_MOD | IBV_DEVICE_SYS_IMAGE_GUID |
				    IBV_DEVICE_RC_RNR_NAK_GEN,
		.max_sge = SOFT_MAX_SGE,
		.max_sge_rd = SOFT_MAX_SGE,
		.max_cq = MANY,
		.max_cqe = SOFT_MAX_CQE,
		.max_mr = SOFT_MAX_MR,
		.max_pd = MANY,
		.max_qp_rd_atom = SOFT_MAX_RD_ATOMIC,
		.max_res_rd_atom = MANY,
		.max_qp_init_rd_atom = SOFT_MAX_RD_ATOMIC,
		.atomic_cap = IBV_ATOMIC_GLOB,
		.max_mcast_grp = SOFT_MAX_ATTACHMENTS,
		.max_mcast_qp_attach = SOFT_MAX_ATTACHMENTS,
		.max_total_mcast_qp_attach = SOFT_MAX_ATTACHMENTS,
		.max_ah = MANY,
		.max_srq = MANY,
		.max_srq_wr = SOFT_MAX_WR,
		.max_srq_sge = SOFT_MAX_SGE,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
}

/* The caller's struct may be of an older or a newer libibverbs. */
static void copy_sized(void *to, size_t to_size, const void *from, size_t from_size)
{
	memset(to, 0, to_size);
	memcpy(to, from, MIN(to_size, from_size));
}

static int query_device(struct ibv_context *context,
			_unused_ const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *out, size_t size)
{
	const uint32_t all = qp_type_odp_needs(IBV_QPT_RC);
	struct ibv_device_attr_ex attr = {
		.orig_attr = describe_device(soft_context(context)->guid),
		.phys_port_cnt_ex = 1,
	};

	if (!soft_context(context)->is_bare) {
		/* Its clock is CLOCK_MONOTONIC, with a cycle for each nanosecond. */
		attr.completion_timestamp_mask = UINT64_MAX;
		attr.hca_core_clock = NSEC_PER_MSEC;
		/* They share the table of keys with MRs. */
		attr.orig_attr.max_mw = SOFT_MAX_MR;
		attr.orig_attr.device_cap_flags |=
			IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
			IBV_DEVICE_MEM_MGT_EXTENSIONS | IBV_DEVICE_SRQ_RESIZE;
	}
	attr.device_cap_flags_ex = attr.orig_attr.device_cap_flags;
	if (!soft_context(context)->is_bare)
		attr.odp_caps = (struct ibv_odp_caps){
			.general_caps = IBV_ODP_SUPPORT | IBV_ODP_SUPPORT_IMPLICIT,
			.per_transport_caps = { .rc_odp_caps = all,
						.uc_odp_caps = all,
						.ud_odp_caps = IBV_ODP_SUPPORT_SEND },
		};
	copy_sized(out, size, &attr, sizeof(attr));
	return 0;
}

static int query_rt_values(_unused_ struct ibv_context *context, struct ibv_values_ex *values)
{
	if (values->comp_mask & ~(uint32_t)IBV_VALUES_MASK_RAW_CLOCK)
		return EINVAL;
	/* As mlx5 has it. */
	values->raw_clock = (struct timespec){ .tv_nsec = (long)clock_now() };
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *out,
		      size_t size)
{
	SOFT_LOCKED;
	const bool is_down = soft_context(context)->port_is_down;
	union port_attr attr = { .verbs = {
					 .state = is_down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
					 .max_mtu = IBV_MTU_4096,
					 .active_mtu = IBV_MTU_4096,
					 .gid_tbl_len = SOFT_GIDS,
					 .port_cap_flags = IBV_PORT_IP_BASED_GIDS,
					 .max_msg_sz = SOFT_MAX_MESSAGE_BYTES,
					 .pkey_tbl_len = 1,
					 .max_vl_num = 1,
					 .active_width = WIDTH_1X,
					 .active_speed = SPEED_EDR,
					 .phys_state =
						 is_down ? PHYS_STATE_DISABLED : PHYS_STATE_LINK_UP,
					 .link_layer = IBV_LINK_LAYER_ETHERNET,
					 .flags = IBV_QPF_GRH_REQUIRED,
				 } };

	if (port != SOFT_PORT)
		return EINVAL;
	attr.active_speed_ex = SPEED_EDR;
	copy_sized(out, size, &attr, sizeof(attr));
	return 0;
}

static int query_pkey(_unused_ struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	if (port != SOFT_PORT || index != 0) {
		errno = EINVAL;
		return -1;
	}
	*pkey = htobe16(0xffff);
	return 0;
}

static int get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	return soft_events_get(&soft_context(context)->events, event);
}

static void ack_async_event(struct ibv_async_event *event)
{
	/* Nothing waits for these to be acknowledged. */
	if (event->event_type == IBV_EVENT_PORT_ERR || event->event_type == IBV_EVENT_PORT_ACTIVE)
		return;

	if (event->event_type == IBV_EVENT_CQ_ERR)
		soft_event_acknowledge(&soft_cq(event->element.cq)->overran, 1);
	else if (event->event_type == IBV_EVENT_SRQ_LIMIT_REACHED)
		soft_event_acknowledge(&soft_srq(event->element.srq)->ran_low, 1);
	else
		soft_event_acknowledge(soft_qp_event(soft_qp(event->element.qp), event->event_type),
				       1);
}

static void set_inline_verbs(struct verbs_context *verbs, enum soft_profile profile)
{
	verbs->sz = sizeof(*verbs);
	verbs->context.abi_compat = __VERBS_ABI_IS_EXTENDED; /* NOLINT(performance-no-int-to-ptr) */
	verbs->context.ops.poll_cq = soft_poll_cq;
	verbs->context.ops.req_notify_cq = soft_req_notify_cq;
	verbs->context.ops.post_send = soft_post_send;
	verbs->context.ops.post_recv = soft_post_recv;
	verbs->context.ops.post_srq_recv = soft_post_srq_recv;
	verbs->query_device_ex = query_device;
	verbs->query_port = query_port;
	if (profile == SOFT_PROFILE_BARE)
		return;
	verbs->alloc_td = soft_alloc_td;
	verbs->dealloc_td = soft_dealloc_td;
	verbs->alloc_parent_domain = soft_alloc_parent_domain;
	verbs->create_cq_ex = soft_create_cq_ex;
	verbs->query_rt_values = query_rt_values;
	verbs->advise_mr = soft_advise_mr;
	verbs->context.ops.alloc_mw = soft_alloc_mw;
	verbs->context.ops.dealloc_mw = soft_dealloc_mw;
}

static void open_port(struct soft_context *context)
{
	struct ibv_async_event what = { .element.port_num = SOFT_PORT };
	SOFT_LOCKED;

	what.event_type = IBV_EVENT_PORT_ERR;
	soft_event_init(&context->port_fell, &context->events, what);
	what.event_type = IBV_EVENT_PORT_ACTIVE;
	soft_event_init(&context->port_rose, &context->events, what);
	context->port_is_down = soft_has_fault(VB__FAULT__KIND__PORT_DOWN, context->guid);
	list_append(&contexts, &context->in_contexts);
}

struct ibv_context *soft_open(const char *name, enum soft_profile profile)
{
	struct soft_context *context = calloc(1, sizeof(*context));

	if (!context || soft_events_open(&context->events) < 0) {
		free(context);
		return NULL;
	}

	context->guid = soft_guid(name);
	context->is_bare = profile == SOFT_PROFILE_BARE;
	context->device.node_type = IBV_NODE_CA;
	context->device.transport_type = IBV_TRANSPORT_IB;
	snprintf(context->device.name, sizeof(context->device.name), "%s", name);
	context->verbs.context.device = &context->device;
	context->verbs.context.cmd_fd = -1;
	context->verbs.context.async_fd = context->events.fd;
	context->verbs.context.num_comp_vectors = 1;
	set_inline_verbs(&context->verbs, profile);
	open_port(context);
	return &context->verbs.context;
}

void soft_take_habits(struct ibv_context *context, uint32_t habits)
{
	soft_context(context)->habits = habits;
}

static int close_device(struct ibv_context *ibv)
{
	struct soft_context *context = soft_context(ibv);
	SOFT_LOCKED;

	if (context->users > 0) {
		errno = EBUSY;
		return -1;
	}
	list_remove(&context->in_contexts);
	close(context->events.fd);
	free(context);
	return 0;
}

const struct device_ops soft_ops = {
	.close_device = close_device,
	.get_async_event = get_async_event,
	.ack_async_event = ack_async_event,
	.query_gid_table = soft_query_gid_table,
	.query_pkey = query_pkey,
	.alloc_pd = soft_alloc_pd,
	.dealloc_pd = soft_dealloc_pd,
	.reg_mr_iova2 = soft_reg_mr,
	.reg_dmabuf_mr = soft_reg_dmabuf_mr,
	.rereg_mr = soft_rereg_mr,
	.dereg_mr = soft_dereg_mr,
	.create_comp_channel = soft_create_comp_channel,
	.destroy_comp_channel = soft_destroy_comp_channel,
	.get_cq_event = soft_get_cq_event,
	.ack_cq_events = soft_ack_cq_events,
	.create_cq = soft_create_cq,
	.resize_cq = soft_resize_cq,
	.destroy_cq = soft_destroy_cq,
	.create_srq = soft_create_srq,
	.modify_srq = soft_modify_srq,
	.query_srq = soft_query_srq,
	.destroy_srq = soft_destroy_srq,
	.create_qp = soft_create_qp,
	.modify_qp = soft_modify_qp,
	.query_qp = soft_query_qp,
	.query_qp_data_in_order = soft_query_qp_data_in_order,
	.query_ece = soft_query_ece,
	.set_ece = soft_set_ece,
	.attach_mcast = soft_attach_mcast,
	.detach_mcast = soft_detach_mcast,
	.destroy_qp = soft_destroy_qp,
	.create_ah = soft_create_ah,
	.destroy_ah = soft_destroy_ah,
};

void soft_inject(const Vb__Link__Check *check, struct fault_counts *counts)
{
	struct soft_context *context;
	SOFT_LOCKED;

	soft_faults_clear();
	for (size_t i = 0; i < MIN(check->n_faults, FAULTS_MAX); i++) {
		const char *device = check->faults[i]->fault->device;

		if (device)
			soft_faults_add(check->faults[i], soft_guid(device), counts);
	}

	list_for_each(context, &contexts, in_contexts) {
		if (context->port_is_down ==
		    soft_has_fault(VB__FAULT__KIND__PORT_DOWN, context->guid))
			continue;
		context->port_is_down = !context->port_is_down;
		soft_event_raise(context->port_is_down ? &context->port_fell : &context->port_rose);
	}
	soft_requesters_release();
	soft_cm_take_faults();
}

bool soft_has_vanished(const char *name)
{
	SOFT_LOCKED;

	return soft_has_fault(VB__FAULT__KIND__VANISH, soft_guid(name));
}

/* SPDX-License-Identifier: MIT */
/*
 * The verbs that verbsd lacks. Where one would make an object, the inline calls on that object need
 * no entry, since the program can never have one.
 */
#include <string.h>

#include "dropin/core/report.h"
#include "dropin/verbs/newer.h"
#include "dropin/verbs/ops.h"
#include "dropin/verbs/traced.h"

/* These functions have the parameters of their ABI, and no use for them. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define IMPORTS "sharing of objects between processes"
#define DEVICE_MEMORY "device memory"
#define DMA_HANDLES "DMA handles"
#define COUNTERS "completion counters"
#define XRC "XRC"
#define FLOWS "flow steering"
#define WORK_QUEUES "work queues for RSS"

static int lacks(const char *verb, const char *what)
{
	return refuse(verb, EOPNOTSUPP, "verbsd has no %s; turn that off in the program", what);
}

static void *lacks_object(const char *verb, const char *what)
{
	lacks(verb, what);
	return NULL;
}

struct ibv_context *ibv_import_device(int cmd_fd)
{
	return lacks_object(__func__, IMPORTS);
}

struct ibv_pd *ibv_import_pd(struct ibv_context *context, uint32_t pd_handle)
{
	return lacks_object(__func__, IMPORTS);
}

void ibv_unimport_pd(struct ibv_pd *pd)
{
	lacks(__func__, IMPORTS);
}

struct ibv_mr *ibv_import_mr(struct ibv_pd *pd, uint32_t mr_handle)
{
	return lacks_object(__func__, IMPORTS);
}

void ibv_unimport_mr(struct ibv_mr *mr)
{
	lacks(__func__, IMPORTS);
}

struct ibv_dm *ibv_import_dm(struct ibv_context *context, uint32_t dm_handle)
{
	return lacks_object(__func__, DEVICE_MEMORY);
}

void ibv_unimport_dm(struct ibv_dm *dm)
{
	lacks(__func__, DEVICE_MEMORY);
}

int ibv_resolve_eth_l2_from_gid(struct ibv_context *context, struct ibv_ah_attr *attr,
				uint8_t eth_mac[ETHERNET_LL_SIZE], uint16_t *vid)
{
	return -lacks(__func__, "look-up of Ethernet addresses");
}

int ibv_dm_export_dmabuf_fd(struct ibv_dm *dm)
{
	return minus_one_if(lacks(__func__, DEVICE_MEMORY));
}

struct ibv_dmah *ibv_alloc_dmah(struct ibv_context *context, struct ibv_dmah_init_attr *attr)
{
	return lacks_object(__func__, DMA_HANDLES);
}

int ibv_dealloc_dmah(struct ibv_dmah *dmah)
{
	return lacks(__func__, DMA_HANDLES);
}

/* Programs that describe a device ask this as a matter of course, so nobody is told. */
int _ibv_query_comp_cntr_caps(struct ibv_context *context, struct ibv_comp_cntr_caps *caps,
			      size_t caps_size)
{
	memset(caps, 0, caps_size);
	return refuse_in(VOICE_NONE, "ibv_query_comp_cntr_caps", EOPNOTSUPP,
			 "verbsd has no " COUNTERS);
}

struct ibv_comp_cntr *ibv_create_comp_cntr(struct ibv_context *context,
					   struct ibv_comp_cntr_init_attr *cc_attr)
{
	return lacks_object(__func__, COUNTERS);
}

int ibv_destroy_comp_cntr(struct ibv_comp_cntr *comp_cntr)
{
	return lacks(__func__, COUNTERS);
}

int ibv_set_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return lacks(__func__, COUNTERS);
}

int ibv_set_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t value)
{
	return lacks(__func__, COUNTERS);
}

int ibv_inc_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return lacks(__func__, COUNTERS);
}

int ibv_inc_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t amount)
{
	return lacks(__func__, COUNTERS);
}

int ibv_read_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return lacks(__func__, COUNTERS);
}

int ibv_read_err_comp_cntr(struct ibv_comp_cntr *comp_cntr, uint64_t *value)
{
	return lacks(__func__, COUNTERS);
}

int ibv_qp_attach_comp_cntr(struct ibv_qp *qp, struct ibv_comp_cntr *comp_cntr,
			    struct ibv_qp_attach_comp_cntr_attr *attr)
{
	return lacks(__func__, COUNTERS);
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *srq_num)
{
	return lacks("ibv_get_srq_num", XRC);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	return lacks_object("ibv_open_xrcd", XRC);
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	return lacks_object("ibv_open_qp", XRC);
}

/* The header sends a basic SRQ to ibv_create_srq(). */
static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	return lacks_object("ibv_create_srq_ex", "SRQs for XRC or tag matching");
}

static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad_op)
{
	*bad_op = op;
	return lacks("ibv_post_srq_ops", "tag matching");
}

static struct ibv_mr *alloc_null_mr(struct ibv_pd *pd)
{
	return lacks_object("ibv_alloc_null_mr", "null MRs");
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
	return lacks_object("ibv_alloc_dm", DEVICE_MEMORY);
}

static struct ibv_counters *create_counters(struct ibv_context *context,
					    struct ibv_counters_init_attr *attr)
{
	return lacks_object("ibv_create_counters", FLOWS);
}

static struct ibv_flow *create_flow(struct ibv_qp *qp, struct ibv_flow_attr *attr)
{
	return lacks_object("ibv_create_flow", FLOWS);
}

static struct ibv_flow_action *create_flow_action_esp(struct ibv_context *context,
						      struct ibv_flow_action_esp_attr *attr)
{
	return lacks_object("ibv_create_flow_action_esp", FLOWS);
}

static struct ibv_wq *create_wq(struct ibv_context *context, struct ibv_wq_init_attr *attr)
{
	return lacks_object("ibv_create_wq", WORK_QUEUES);
}

static struct ibv_rwq_ind_table *create_rwq_ind_table(struct ibv_context *context,
						      struct ibv_rwq_ind_table_init_attr *attr)
{
	return lacks_object("ibv_create_rwq_ind_table", WORK_QUEUES);
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
	return lacks("ibv_modify_qp_rate_limit", "packet pacing");
}

static int modify_cq(struct ibv_cq *cq, struct ibv_modify_cq_attr *attr)
{
	return lacks("ibv_modify_cq", "moderation of CQs");
}

void absent_set_ops(struct verbs_context *verbs)
{
	verbs->alloc_dm = alloc_dm;
	verbs->alloc_null_mr = alloc_null_mr;
	verbs->create_counters = create_counters;
	verbs->create_flow_action_esp = create_flow_action_esp;
	verbs->create_rwq_ind_table = create_rwq_ind_table;
	verbs->create_srq_ex = create_srq_ex;
	verbs->create_wq = create_wq;
	verbs->get_srq_num = get_srq_num;
	verbs->ibv_create_flow = create_flow;
	verbs->modify_cq = modify_cq;
	verbs->modify_qp_rate_limit = modify_qp_rate_limit;
	verbs->open_qp = open_qp;
	verbs->open_xrcd = open_xrcd;
	verbs->post_srq_ops = post_srq_ops;
}
/* NOLINTEND(misc-unused-parameters) */

/* SPDX-License-Identifier: MIT */
/* The trace of the verbs that make, change and query objects. A QP is shown by its number. */
#include <arpa/inet.h>

#include "dropin/trace/wrap.h"
#include "dropin/verbs/gid_type.h"
#include "dropin/verbs/newer.h"
#include "proto/transport.h"

#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct gid_text {
	char text[INET6_ADDRSTRLEN];
};

static struct gid_text gid_text(const union ibv_gid *gid)
{
	struct gid_text shown = {};

	(void)inet_ntop(AF_INET6, gid->raw, shown.text, sizeof(shown.text));
	return shown;
}

/* Only what the mask has is set. */
static struct trace changes_text(const struct ibv_qp_attr *attr, int mask)
{
	struct trace shown = {};

	if (mask & IBV_QP_STATE)
		trace_add(&shown, ", state=%s", qp_state_name(attr->qp_state));
	if (mask & IBV_QP_PORT)
		trace_add(&shown, ", port=%u", attr->port_num);
	if (mask & IBV_QP_ACCESS_FLAGS)
		trace_add(&shown, ", access=0x%x", attr->qp_access_flags);
	if (mask & IBV_QP_DEST_QPN)
		trace_add(&shown, ", dest_qp_num=%u", attr->dest_qp_num);
	if ((mask & IBV_QP_AV) && attr->ah_attr.is_global)
		trace_add(&shown, ", dgid=%s, sgid_index=%u",
			  gid_text(&attr->ah_attr.grh.dgid).text, attr->ah_attr.grh.sgid_index);
	else if (mask & IBV_QP_AV)
		trace_add(&shown, ", dlid=%u", attr->ah_attr.dlid);
	if (mask & IBV_QP_RQ_PSN)
		trace_add(&shown, ", rq_psn=%u", attr->rq_psn);
	if (mask & IBV_QP_SQ_PSN)
		trace_add(&shown, ", sq_psn=%u", attr->sq_psn);
	return shown;
}

#define CONTEXT ("%p", (void *)context)
#define MR_MADE ("%p, lkey=0x%x, rkey=0x%x", (void *)result, result->lkey, result->rkey)
#define QP_MADE ("%p, qp=%u", (void *)result, result->qp_num)
#define QP_ASKED(pd)                                                                              \
	("pd=%p, type=%s, send_cq=%p, recv_cq=%p, srq=%p, wr=%u/%u, sge=%u/%u, inline=%u",        \
	 (void *)(pd), qp_type_name(attr->qp_type), (void *)attr->send_cq, (void *)attr->recv_cq, \
	 (void *)attr->srq, attr->cap.max_send_wr, attr->cap.max_recv_wr, attr->cap.max_send_sge, \
	 attr->cap.max_recv_sge, attr->cap.max_inline_data)

/* clang-format off */

/* Those that libibverbs' header calls through the context */

INLINE(int, query_device_ex, IS_ZERO,
       (struct ibv_context *context, const struct ibv_query_device_ex_input *input,
	struct ibv_device_attr_ex *attr, size_t size),
       (context, input, attr, size), CONTEXT, OK)
INLINE(int, query_port, IS_ZERO,
       (struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr, size_t size),
       (context, port, attr, size), ("%p, port=%u", (void *)context, port),
       ("state=%u, lid=%u, gid_tbl_len=%d", attr->state, attr->lid, attr->gid_tbl_len))
INLINE(int, query_rt_values_ex, IS_ZERO,
       (struct ibv_context *context, struct ibv_values_ex *values), (context, values), CONTEXT, OK)
INLINE(struct ibv_td *, alloc_td, IS_OBJECT,
       (struct ibv_context *context, struct ibv_td_init_attr *attr), (context, attr), CONTEXT,
       POINTER)
INLINE(int, dealloc_td, IS_ZERO, (struct ibv_td *td), (td), ("%p", (void *)td), OK)
INLINE(struct ibv_pd *, alloc_parent_domain, IS_OBJECT,
       (struct ibv_context *context, struct ibv_parent_domain_init_attr *attr), (context, attr),
       ("pd=%p, td=%p", (void *)attr->pd, (void *)attr->td), POINTER)
INLINE(int, advise_mr, IS_ZERO,
       (struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags, struct ibv_sge *sges,
	uint32_t count),
       (pd, advice, flags, sges, count),
       ("pd=%p, advice=%u, flags=0x%x, num_sge=%u", (void *)pd, advice, flags, count), OK)
INLINE(struct ibv_mw *, alloc_mw, IS_OBJECT, (struct ibv_pd *pd, enum ibv_mw_type type), (pd, type),
       ("pd=%p, type=%u", (void *)pd, type), ("%p, rkey=0x%x", (void *)result, result->rkey))
INLINE(int, dealloc_mw, IS_ZERO, (struct ibv_mw *mw), (mw), ("%p", (void *)mw), OK)

/* clang-format on */

WRAPPER(struct ibv_cq_ex *, create_cq_ex,
	(struct ibv_context * context, struct ibv_cq_init_attr_ex *attr))
{
	TRACE_CALL(struct ibv_cq_ex *, "ibv_create_cq_ex", plain_create_cq_ex(context, attr),
		   IS_OBJECT,
		   ("%p, cqe=%u, channel=%p, wc_flags=0x%" PRIx64, (void *)context, attr->cqe,
		    (void *)attr->channel, attr->wc_flags),
		   POINTER);
	if (result)
		trace_extended_cq(result);
	return result;
}

WRAPPER(struct ibv_qp *, create_qp_ex,
	(struct ibv_context * context, struct ibv_qp_init_attr_ex *attr))
{
	TRACE_CALL(struct ibv_qp *, "ibv_create_qp_ex", plain_create_qp_ex(context, attr),
		   IS_OBJECT, QP_ASKED(attr->pd), QP_MADE);
	if (result && ibv_qp_to_qp_ex(result))
		trace_extended_qp(ibv_qp_to_qp_ex(result));
	return result;
}

static void trace_context(struct ibv_context *context)
{
	struct verbs_context *verbs = container_of(context, struct verbs_context, context);

	WRAP(verbs->query_device_ex, query_device_ex);
	WRAP(verbs->query_port, query_port);
	WRAP(verbs->query_rt_values, query_rt_values_ex);
	WRAP(verbs->alloc_td, alloc_td);
	WRAP(verbs->dealloc_td, dealloc_td);
	WRAP(verbs->alloc_parent_domain, alloc_parent_domain);
	WRAP(verbs->advise_mr, advise_mr);
	WRAP(verbs->create_cq_ex, create_cq_ex);
	WRAP(verbs->create_qp_ex, create_qp_ex);
	WRAP(context->ops.alloc_mw, alloc_mw);
	WRAP(context->ops.dealloc_mw, dealloc_mw);
	trace_data_path(context);
}

/* The exported ones */

DECLARE_UNTRACED(ibv_open_device);

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	if (!trace_is_on())
		return untraced_ibv_open_device(device);
	TRACE_CALL(struct ibv_context *, __func__, untraced_ibv_open_device(device), IS_OBJECT,
		   ("%s", device->name), POINTER);
	if (result)
		trace_context(result);
	return result;
}

static struct trace names_text(struct ibv_device *const *list)
{
	struct trace shown = {};

	for (; *list; list++)
		trace_add(&shown, "%s%s", shown.length ? ", " : "", (*list)->name);
	return shown;
}

/* clang-format off */

EXPORTED(struct ibv_device **, ibv_get_device_list, IS_OBJECT, (int *num_devices), (num_devices),
	 ("%s", ""), ("[%s]", names_text(result).text))
EXPORTED_VOID(ibv_free_device_list, (struct ibv_device **list), (list), ("%p", (void *)list))
EXPORTED(int, ibv_fork_init, IS_ZERO, (void), (), ("%s", ""), OK)
EXPORTED(int, ibv_close_device, IS_ZERO, (struct ibv_context *context), (context), CONTEXT, OK)

EXPORTED(int, ibv_query_device, IS_ZERO,
	 (struct ibv_context *context, struct ibv_device_attr *device_attr), (context, device_attr),
	 CONTEXT, OK)
EXPORTED(int, ibv_query_port, IS_ZERO,
	 (struct ibv_context *context, uint8_t port_num, struct _compat_ibv_port_attr *port_attr),
	 (context, port_num, port_attr), ("%p, port=%u", (void *)context, port_num), OK)
EXPORTED(int, ibv_query_gid, IS_ZERO,
	 (struct ibv_context *context, uint8_t port_num, int index, union ibv_gid *gid),
	 (context, port_num, index, gid),
	 ("%p, port=%u, index=%d", (void *)context, port_num, index), ("%s", gid_text(gid).text))
EXPORTED(int, _ibv_query_gid_ex, IS_ZERO,
	 (struct ibv_context *context, uint32_t port_num, uint32_t gid_index,
	  struct ibv_gid_entry *entry, uint32_t flags, size_t entry_size),
	 (context, port_num, gid_index, entry, flags, entry_size),
	 ("%p, port=%u, index=%u", (void *)context, port_num, gid_index),
	 ("%s, type=%u", gid_text(&entry->gid).text, entry->gid_type))
EXPORTED(ssize_t, _ibv_query_gid_table, IS_COUNT,
	 (struct ibv_context *context, struct ibv_gid_entry *entries, size_t max_entries,
	  uint32_t flags, size_t entry_size),
	 (context, entries, max_entries, flags, entry_size),
	 ("%p, max_entries=%zu", (void *)context, max_entries), ("%zd", result))
EXPORTED(int, ibv_query_gid_type, IS_ZERO,
	 (struct ibv_context *context, uint8_t port, unsigned int index, enum sysfs_gid_type *type),
	 (context, port, index, type), ("%p, port=%u, index=%u", (void *)context, port, index),
	 ("%u", *type))
EXPORTED(int, ibv_query_pkey, IS_ZERO,
	 (struct ibv_context *context, uint8_t port_num, int index, __be16 *pkey),
	 (context, port_num, index, pkey),
	 ("%p, port=%u, index=%d", (void *)context, port_num, index), ("0x%x", ntohs(*pkey)))
EXPORTED(int, ibv_get_pkey_index, IS_COUNT,
	 (struct ibv_context *context, uint8_t port_num, __be16 pkey), (context, port_num, pkey),
	 ("%p, port=%u, pkey=0x%x", (void *)context, port_num, ntohs(pkey)), ("%d", result))

EXPORTED(struct ibv_pd *, ibv_alloc_pd, IS_OBJECT, (struct ibv_context *context), (context),
	 CONTEXT, POINTER)
EXPORTED(int, ibv_dealloc_pd, IS_ZERO, (struct ibv_pd *pd), (pd), ("%p", (void *)pd), OK)

EXPORTED(struct ibv_mr *, ibv_reg_mr, IS_OBJECT,
	 (struct ibv_pd *pd, void *addr, size_t length, int access), (pd, addr, length, access),
	 ("pd=%p, addr=%p, length=%zu, access=0x%x", (void *)pd, addr, length, access), MR_MADE)
EXPORTED(struct ibv_mr *, ibv_reg_mr_iova, IS_OBJECT,
	 (struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, int access),
	 (pd, addr, length, iova, access),
	 ("pd=%p, addr=%p, length=%zu, iova=0x%" PRIx64 ", access=0x%x", (void *)pd, addr, length,
	  iova, access), MR_MADE)
EXPORTED(struct ibv_mr *, ibv_reg_mr_iova2, IS_OBJECT,
	 (struct ibv_pd *pd, void *addr, size_t length, uint64_t iova, unsigned int access),
	 (pd, addr, length, iova, access),
	 ("pd=%p, addr=%p, length=%zu, iova=0x%" PRIx64 ", access=0x%x", (void *)pd, addr, length,
	  iova, access), MR_MADE)
EXPORTED(struct ibv_mr *, ibv_reg_dmabuf_mr, IS_OBJECT,
	 (struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access),
	 (pd, offset, length, iova, fd, access),
	 ("pd=%p, fd=%d, offset=%" PRIu64 ", length=%zu, iova=0x%" PRIx64 ", access=0x%x",
	  (void *)pd, fd, offset, length, iova, access), MR_MADE)
EXPORTED(struct ibv_mr *, ibv_reg_mr_ex, IS_OBJECT,
	 (struct ibv_pd *pd, struct ibv_mr_init_attr *mr_init_attr), (pd, mr_init_attr),
	 ("pd=%p, length=%zu", (void *)pd, ((struct mr_init_attr *)mr_init_attr)->length), MR_MADE)
EXPORTED(struct ibv_mr *, ibv_reg_buf_mr, IS_OBJECT,
	 (struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length, int access),
	 (pd, buf, addr, length, access),
	 ("pd=%p, addr=%p, length=%zu, access=0x%x", (void *)pd, addr, length, access), MR_MADE)
EXPORTED(void *, ibv_alloc_buf, IS_OBJECT, (struct ibv_pd *pd, size_t size, struct ibv_buf **buf),
	 (pd, size, buf), ("pd=%p, size=%zu", (void *)pd, size),
	 ("%p, buf=%p", result, (void *)*buf))
EXPORTED_VOID(ibv_free_buf, (struct ibv_buf *buf), (buf), ("%p", (void *)buf))
EXPORTED(int, ibv_rereg_mr, IS_ZERO,
	 (struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length, int access),
	 (mr, flags, pd, addr, length, access),
	 ("%p, flags=0x%x, pd=%p, addr=%p, length=%zu, access=0x%x", (void *)mr, flags, (void *)pd,
	  addr, length, access), ("lkey=0x%x, rkey=0x%x", mr->lkey, mr->rkey))
EXPORTED(int, ibv_dereg_mr, IS_ZERO, (struct ibv_mr *mr), (mr),
	 ("%p, lkey=0x%x", (void *)mr, mr->lkey), OK)

EXPORTED(struct ibv_comp_channel *, ibv_create_comp_channel, IS_OBJECT,
	 (struct ibv_context *context), (context), CONTEXT,
	 ("%p, fd=%d", (void *)result, result->fd))
EXPORTED(int, ibv_destroy_comp_channel, IS_ZERO, (struct ibv_comp_channel *channel), (channel),
	 ("%p", (void *)channel), OK)
EXPORTED(struct ibv_cq *, ibv_create_cq, IS_OBJECT,
	 (struct ibv_context *context, int cqe, void *cq_context, struct ibv_comp_channel *channel,
	  int comp_vector),
	 (context, cqe, cq_context, channel, comp_vector),
	 ("%p, cqe=%d, channel=%p, comp_vector=%d", (void *)context, cqe, (void *)channel,
	  comp_vector), POINTER)
EXPORTED(int, ibv_resize_cq, IS_ZERO, (struct ibv_cq *cq, int cqe), (cq, cqe),
	 ("%p, cqe=%d", (void *)cq, cqe), OK)
EXPORTED(int, ibv_destroy_cq, IS_ZERO, (struct ibv_cq *cq), (cq), ("%p", (void *)cq), OK)

EXPORTED(struct ibv_srq *, ibv_create_srq, IS_OBJECT,
	 (struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr), (pd, srq_init_attr),
	 ("pd=%p, max_wr=%u, max_sge=%u", (void *)pd, srq_init_attr->attr.max_wr,
	  srq_init_attr->attr.max_sge), POINTER)
EXPORTED(int, ibv_modify_srq, IS_ZERO,
	 (struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask),
	 (srq, srq_attr, srq_attr_mask),
	 ("%p, mask=0x%x, max_wr=%u, srq_limit=%u", (void *)srq, srq_attr_mask, srq_attr->max_wr,
	  srq_attr->srq_limit), OK)
EXPORTED(int, ibv_query_srq, IS_ZERO, (struct ibv_srq *srq, struct ibv_srq_attr *srq_attr),
	 (srq, srq_attr), ("%p", (void *)srq),
	 ("max_wr=%u, srq_limit=%u", srq_attr->max_wr, srq_attr->srq_limit))
EXPORTED(int, ibv_destroy_srq, IS_ZERO, (struct ibv_srq *srq), (srq), ("%p", (void *)srq), OK)

EXPORTED(struct ibv_qp *, ibv_create_qp, IS_OBJECT,
	 (struct ibv_pd *pd, struct ibv_qp_init_attr *attr), (pd, attr), QP_ASKED(pd), QP_MADE)
EXPORTED(int, ibv_modify_qp, IS_ZERO, (struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask),
	 (qp, attr, attr_mask),
	 ("qp=%u, mask=0x%x%s", qp->qp_num, attr_mask, changes_text(attr, attr_mask).text), OK)
EXPORTED(int, ibv_query_qp, IS_ZERO,
	 (struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
	  struct ibv_qp_init_attr *init_attr),
	 (qp, attr, attr_mask, init_attr), ("qp=%u, mask=0x%x", qp->qp_num, attr_mask),
	 ("state=%s", qp_state_name(attr->qp_state)))
EXPORTED(int, ibv_query_qp_data_in_order, IS_COUNT,
	 (struct ibv_qp *qp, enum ibv_wr_opcode op, uint32_t flags), (qp, op, flags),
	 ("qp=%u, opcode=%u, flags=0x%x", qp->qp_num, op, flags), ("%d", result))
EXPORTED(int, ibv_query_ece, IS_ZERO, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece),
	 ("qp=%u", qp->qp_num), ("vendor_id=0x%x, options=0x%x", ece->vendor_id, ece->options))
EXPORTED(int, ibv_set_ece, IS_ZERO, (struct ibv_qp *qp, struct ibv_ece *ece), (qp, ece),
	 ("qp=%u, vendor_id=0x%x, options=0x%x", qp->qp_num, ece->vendor_id, ece->options), OK)
EXPORTED(int, ibv_attach_mcast, IS_ZERO, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
	 (qp, gid, lid), ("qp=%u, gid=%s, lid=0x%x", qp->qp_num, gid_text(gid).text, lid), OK)
EXPORTED(int, ibv_detach_mcast, IS_ZERO, (struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid),
	 (qp, gid, lid), ("qp=%u, gid=%s, lid=0x%x", qp->qp_num, gid_text(gid).text, lid), OK)
EXPORTED(int, ibv_destroy_qp, IS_ZERO, (struct ibv_qp *qp), (qp), ("qp=%u", qp->qp_num), OK)

EXPORTED(struct ibv_ah *, ibv_create_ah, IS_OBJECT, (struct ibv_pd *pd, struct ibv_ah_attr *attr),
	 (pd, attr),
	 ("pd=%p, port=%u, dlid=%u, dgid=%s, sgid_index=%u", (void *)pd, attr->port_num, attr->dlid,
	  gid_text(&attr->grh.dgid).text, attr->grh.sgid_index), POINTER)
EXPORTED(int, ibv_init_ah_from_wc, IS_ZERO,
	 (struct ibv_context *context, uint8_t port_num, struct ibv_wc *wc, struct ibv_grh *grh,
	  struct ibv_ah_attr *ah_attr),
	 (context, port_num, wc, grh, ah_attr), ("%p, port=%u", (void *)context, port_num),
	 ("dgid=%s", gid_text(&ah_attr->grh.dgid).text))
EXPORTED(struct ibv_ah *, ibv_create_ah_from_wc, IS_OBJECT,
	 (struct ibv_pd *pd, struct ibv_wc *wc, struct ibv_grh *grh, uint8_t port_num),
	 (pd, wc, grh, port_num), ("pd=%p, port=%u", (void *)pd, port_num), POINTER)
EXPORTED(int, ibv_destroy_ah, IS_ZERO, (struct ibv_ah *ah), (ah), ("%p", (void *)ah), OK)

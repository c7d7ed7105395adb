/* SPDX-License-Identifier: MIT */
/* Domains, MRs and memory windows. */
#include "base/macro.h"
#include "tests/conformance/direct/direct.h"
#include "tests/harness/tap.h"

struct vb_mr {
	struct ibv_mr *verbs;
	uint64_t iova;
};

int vb_alloc_pd(struct vb_context *context, struct vb_pd **pd)
{
	return direct_made(pd, ibv_alloc_pd(VERBS(context, context)));
}

int vb_dealloc_pd(struct vb_pd *pd)
{
	return direct_status(ibv_dealloc_pd(VERBS(pd, pd)));
}

int vb_alloc_td(struct vb_context *context, struct vb_td **td)
{
	return direct_made(td, ibv_alloc_td(VERBS(context, context), &(struct ibv_td_init_attr){}));
}

int vb_dealloc_td(struct vb_td *td)
{
	return direct_status(ibv_dealloc_td(VERBS(td, td)));
}

int vb_alloc_parent_domain(struct vb_pd *pd, const struct vb_parent_domain_attr *attr,
			   struct vb_pd **domain)
{
	struct ibv_parent_domain_init_attr init = { .pd = VERBS(pd, pd),
						    .td = VERBS(td, attr->td) };

	if (attr->alloc)
		tap_skip("it needs verbsd, whose allocators get the library's memory");
	return direct_made(domain, ibv_alloc_parent_domain(init.pd->context, &init));
}

int vb_reg_mr_ex(struct vb_pd *pd, const struct vb_mr_attr *attr, struct vb_mr **mr)
{
	struct vb_mr made = { .iova = attr->flags & VB_MR_IOVA ? attr->iova
							       : (uintptr_t)attr->address };

	if (attr->access & (IBV_ACCESS_ZERO_BASED | IBV_ACCESS_HUGETLB))
		tap_skip("it needs verbsd, which makes up for the device with this flag");
	made.verbs = ibv_reg_mr_iova2(VERBS(pd, pd), attr->address, attr->length, made.iova,
				      attr->access);
	if (!made.verbs)
		return direct_status(errno);
	*mr = malloc(sizeof(made));
	if (!*mr)
		abort();
	**mr = made;
	return 0;
}

int vb_reg_mr(struct vb_pd *pd, void *address, size_t length, unsigned int access,
	      struct vb_mr **mr)
{
	return vb_reg_mr_ex(pd, &VB_MR_ATTR(.address = address, .length = length, .access = access),
			    mr);
}

int vb_reg_dmabuf_mr(struct vb_pd *pd, uint64_t offset, size_t length, uint64_t iova, int fd,
		     unsigned int access, _unused_ struct vb_mr **mr)
{
	if (ibv_reg_dmabuf_mr(VERBS(pd, pd), offset, length, iova, fd, (int)access))
		tap_skip("it needs verbsd for a dma-buf");
	return direct_status(errno);
}

int vb_rereg_mr(struct vb_mr *mr, struct vb_pd *pd, unsigned int access)
{
	const int flags = IBV_REREG_MR_CHANGE_PD | IBV_REREG_MR_CHANGE_ACCESS;

	return direct_status(
		ibv_rereg_mr(mr->verbs, flags, VERBS(pd, pd), NULL, 0, (int)access) ? errno : 0);
}

int vb_dereg_mr(struct vb_mr *mr)
{
	const int error = ibv_dereg_mr(mr->verbs);

	if (!error)
		free(mr);
	return direct_status(error);
}

uint32_t vb_mr_lkey(const struct vb_mr *mr)
{
	return mr->verbs->lkey;
}

uint32_t vb_mr_rkey(const struct vb_mr *mr)
{
	return mr->verbs->rkey;
}

void *vb_mr_addr(const struct vb_mr *mr)
{
	return mr->verbs->addr;
}

size_t vb_mr_length(const struct vb_mr *mr)
{
	return mr->verbs->length;
}

uint64_t vb_mr_iova(const struct vb_mr *mr)
{
	return mr->iova;
}

enum vb_support vb_mr_support(_unused_ const struct vb_mr *mr)
{
	return VB_NATIVE;
}

struct ibv_mr *vb_mr_for_bind(struct vb_mr *mr)
{
	return mr->verbs;
}

int vb_advise_mr(struct vb_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		 const struct ibv_sge *sg_list, uint32_t num_sge)
{
	return direct_status(
		ibv_advise_mr(VERBS(pd, pd), advice, flags, (struct ibv_sge *)sg_list, num_sge));
}

int vb_alloc_mw(struct vb_pd *pd, enum ibv_mw_type type, struct ibv_mw **mw)
{
	return direct_made(mw, ibv_alloc_mw(VERBS(pd, pd), type));
}

int vb_dealloc_mw(struct ibv_mw *mw)
{
	return direct_status(ibv_dealloc_mw(mw));
}

int vb_bind_mw(struct vb_qp *qp, struct ibv_mw *mw, const struct ibv_mw_bind *bind)
{
	struct ibv_mw_bind copy = *bind;

	return direct_status(ibv_bind_mw(VERBS(qp, qp), mw, &copy));
}

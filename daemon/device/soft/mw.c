/* SPDX-License-Identifier: MIT */
#include "daemon/device/soft/mw.h"

#include "daemon/device/soft/command.h"
#include "daemon/device/soft/qp.h"
#include "proto/transport.h"

struct soft_mw {
	struct ibv_mw ibv;
	/* What its key opens. While it is not bound, that allows no access. */
	struct soft_mr view;
	/* NULL while it is not bound. */
	struct soft_mr *mr;
	/* In the list of `view.only_qp`. */
	struct list in_qp;
};

/* The window of the QP's domain that has this key now, or NULL. */
static struct soft_mw *find(const struct soft_qp *qp, uint32_t rkey)
{
	struct soft_mr *view = soft_key_find(soft_pd(qp->ibv.pd), rkey);

	return view && view->is_window ? container_of(view, struct soft_mw, view) : NULL;
}

static void hide(struct soft_mw *mw)
{
	mw->view.access = 0;
	mw->view.only_qp = NULL;
	list_remove(&mw->in_qp);
}

static void unbind(struct soft_mw *mw)
{
	hide(mw);
	if (mw->mr)
		TAKE_PTR(mw->mr)->windows--;
}

struct ibv_mw *soft_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	SOFT_COMMAND(pd->context);
	_cleanup_(freep) struct soft_mw *mw = NULL;
	SOFT_LOCKED;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return soft_refuse(EINVAL);
	mw = calloc(1, sizeof(*mw));
	if (!mw)
		return NULL;
	mw->view.protection = soft_pd(pd)->protection;
	mw->view.is_window = true;
	list_init(&mw->in_qp);
	if (soft_key_assign(&mw->view) < 0)
		return soft_refuse(ENOMEM);

	mw->ibv = (struct ibv_mw){
		.context = pd->context, .pd = pd, .rkey = mw->view.ibv.lkey, .type = type
	};
	soft_pd(pd)->users++;
	return &TAKE_PTR(mw)->ibv;
}

int soft_dealloc_mw(struct ibv_mw *ibv)
{
	SOFT_COMMAND(ibv->context);
	struct soft_mw *mw = container_of(ibv, struct soft_mw, ibv);
	SOFT_LOCKED;

	unbind(mw);
	soft_key_release(&mw->view);
	soft_pd(ibv->pd)->users--;
	free(mw);
	return 0;
}

static bool type_allows(const struct soft_mw *mw, const struct soft_bind *bind)
{
	if (mw->ibv.type == IBV_MW_TYPE_1)
		return !(bind->access & IBV_ACCESS_ZERO_BASED);
	return !mw->mr && bind->length > 0;
}

static bool mr_allows(const struct soft_mr *mr, const struct soft_bind *bind)
{
	const unsigned int needed =
		IBV_ACCESS_MW_BIND | (bind->access & REMOTE_STORES ? IBV_ACCESS_LOCAL_WRITE : 0);

	return mr && !(needed & ~mr->access) &&
	       range_within(bind->address, bind->length, mr->iova, mr->ibv.length);
}

bool soft_mw_bind(struct soft_qp *qp, const struct soft_bind *bind)
{
	struct soft_mw *mw = find(qp, bind->rkey);
	struct soft_mr *mr = soft_key_find(soft_pd(qp->ibv.pd), bind->lkey);
	struct soft_mr *view;

	if (!mw || !type_allows(mw, bind) || (bind->length > 0 && !mr_allows(mr, bind)))
		return false;

	unbind(mw);
	view = &mw->view;
	view->ibv.lkey = (bind->rkey & ~WINDOW_TAG_MASK) | (bind->new_rkey & WINDOW_TAG_MASK);
	if (bind->length == 0)
		return true;

	mw->mr = mr;
	mr->windows++;
	view->ibv.addr = (char *)mr->ibv.addr + (bind->address - mr->iova);
	view->ibv.length = bind->length;
	view->iova = bind->access & IBV_ACCESS_ZERO_BASED ? 0 : bind->address;
	view->access = bind->access & REMOTE_ACCESS;
	if (mw->ibv.type == IBV_MW_TYPE_2) {
		view->only_qp = qp;
		list_append(&qp->windows, &mw->in_qp);
	}
	return true;
}

bool soft_mw_invalidate(const struct soft_qp *qp, uint32_t rkey)
{
	struct soft_mw *mw = find(qp, rkey);

	if (!mw || mw->view.only_qp != qp)
		return false;
	unbind(mw);
	return true;
}

void soft_mws_lose_qp(struct soft_qp *qp)
{
	struct soft_mw *mw;

	list_for_each(mw, &qp->windows, in_qp)
		hide(mw);
}

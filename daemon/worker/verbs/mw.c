/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/mw.h"

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/window.h"
#include "daemon/worker/verbs/mr.h"

/* At a detach too, so that the MR that it is bound to can go in any order. */
static void mw_release(struct object *object)
{
	window_release((struct mw *)object);
}

static void mw_describe(struct object *object, struct description *description)
{
	SET(&description->info, mw_type, ((struct mw *)object)->type);
}

static void mw_lose(struct object *object, enum loss_step step)
{
	if (step == LOSS_RELEASE)
		mw_release(object);
}

static const struct object_type mw_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_MW,
	.size = sizeof(struct mw),
	.rank = RANK_WINDOW,
	.resource = VB__RESOURCE__MWS,
	.finish = mw_release,
	.describe = mw_describe,
	.lose = mw_lose,
	.review = NULL,
	.check_keep = NULL,
	.detach = mw_release,
	.attach = NULL,
});

static int check_type(const struct context *context, uint32_t type)
{
	const unsigned int needed =
		type == IBV_MW_TYPE_1 ? IBV_DEVICE_MEM_WINDOW : WINDOW_TYPE_2_CAP_FLAGS;

	if (type != IBV_MW_TYPE_1 && type != IBV_MW_TYPE_2)
		return refuse(
			EINVAL,
			"there are no memory windows of type %u; use IBV_MW_TYPE_1 or IBV_MW_TYPE_2",
			type);
	if (!(context->device.attr.device_cap_flags & needed))
		return refuse(EOPNOTSUPP,
			      "%s has no memory windows of type %u; register an MR for the range",
			      context_name(context), type);
	return 0;
}

int on_alloc_mw(struct session *session, struct call *call)
{
	const Vb__AllocMw *request = call->request->alloc_mw;
	_cleanup_(object_freep) struct mw *mw = NULL;
	Vb__Mw *answer;
	struct pd *pd;
	int r;

	r = object_get(session, request->pd, VB__KIND__KIND_PD, &pd);
	if (r >= 0)
		r = check_type(pd->object.context, request->type);
	if (r >= 0)
		r = object_new(session, &mw_type, pd, NULL, &mw);
	if (r < 0)
		return r;

	mw->root = pd->root;
	mw->type = request->type;
	mw->verbs = COMMAND(pd->object.context, ibv_alloc_mw(pd->root->verbs, mw->type));
	if (!mw->verbs)
		return context_refuse(pd->object.context, verb_errno(), "allocate a memory window");
	r = window_add(mw);
	if (r < 0)
		return r;

	answer = ANSWER(call, MW, mw, mw);
	answer->handle = mw->object.handle;
	answer->rkey = mw->verbs->rkey;
	call_made(call, TAKE_PTR(mw));
	return 0;
}

static bool may_await_binds(const struct object *object)
{
	const struct mr *mr = object_as(object, VB__KIND__KIND_MR);
	const struct qp *qp = object_as(object, VB__KIND__KIND_QP);

	return object->type->kind == VB__KIND__KIND_MW || (mr && mr->key.bindable) ||
	       (qp && windows_may_use_qp(qp));
}

/* A peer may have invalidated the MR's last window, which only a receive's completion tells. */
static bool may_miss_invalidation(const struct object *object)
{
	const struct mr *mr = object_as(object, VB__KIND__KIND_MR);
	const struct cq *cq;

	if (!mr || mr->key.n_windows == 0)
		return false;
	objects_for_each(cq, object->session, CQ)
		if (cq->object.context == object->context && cq->is_aside)
			return true;
	return false;
}

int mws_check_cqs(const struct object *object)
{
	const struct qp *qp;

	if (!may_await_binds(object))
		return 0;
	pollers_pause(object->session, object->context);
	if (may_miss_invalidation(object))
		return refuse_for_now();
	if (list_is_empty(&object->context->window_works))
		return 0;
	objects_for_each(qp, object->session, QP)
		if (qp->object.context == object->context && !list_is_empty(&qp->window_works) &&
		    qp->send_cq->is_aside)
			return refuse_for_now();
	return 0;
}

int mws_let_go(struct object *object)
{
	const int r = mws_check_cqs(object);

	if (r < 0)
		return r;
	if (object->type->kind == VB__KIND__KIND_MR)
		return mr_begin_destroy((struct mr *)object);
	/* So says Soft-RoCE itself, in its later versions. */
	if (object->type->kind == VB__KIND__KIND_QP && windows_use_qp((struct qp *)object))
		return refuse(
			EBUSY,
			"a memory window is bound through the QP; first invalidate the window, or free it");
	return 0;
}

bool mws_may_keep(const struct object *object)
{
	const struct mr *mr = object_as(object, VB__KIND__KIND_MR);
	const struct qp *qp = object_as(object, VB__KIND__KIND_QP);

	return (mr && mr->key.was_bound && object->context->windows) ||
	       (qp && windows_may_use_qp(qp));
}

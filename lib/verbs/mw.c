/* SPDX-License-Identifier: MIT */
#include "lib/verbs/mw.h"

#include "base/lock.h"
#include "lib/core/session.h"
#include "lib/verbs/mr.h"

int vb_alloc_mw(struct vb_pd *pd, enum ibv_mw_type type, struct ibv_mw **out)
{
	SHIELD();
	_cleanup_(object_releasep) struct mw *mw = NULL;
	Vb__AllocMw alloc = VB__ALLOC_MW__INIT;
	CALL(.request = REQUEST(ALLOC_MW, alloc_mw, &alloc), .answer = VB__REPLY__BODY_MW);
	int r;

	mw = context_new_object(pd->object.context, sizeof(*mw), &mw_object_type);
	if (!mw)
		return -ENOMEM;

	alloc.pd = pd->object.handle;
	alloc.type = type;
	r = session_call(pd->object.session, &call);
	if (r >= 0)
		r = object_adopt_new(&mw->object, call.reply->mw->handle);
	if (r < 0)
		return r;

	mw->verbs = (struct ibv_mw){ .rkey = call.reply->mw->rkey,
				     .handle = mw->object.handle,
				     .type = type };
	*out = &TAKE_PTR(mw)->verbs;
	return 0;
}

int vb_dealloc_mw(struct ibv_mw *mw)
{
	return object_destroy(&container_of(mw, struct mw, verbs)->object);
}

int vb_bind_mw(struct vb_qp *qp, struct ibv_mw *mw, const struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int r;

	if (mw->type != IBV_MW_TYPE_1)
		return fail(EINVAL,
			    "the memory window is of type 2; post an IBV_WR_BIND_MW for it");
	if (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		return fail(EINVAL, "a memory window of type 1 cannot be zero-based; use type 2");
	r = vb_post_send(qp, &wr, NULL);
	if (r < 0)
		return r;
	mw->rkey = wr.bind_mw.rkey;
	return 0;
}

struct ibv_mr *vb_mr_for_bind(struct vb_mr *mr)
{
	return &mr->for_bind;
}

DEFINE_OBJECT_TYPE(mw, MW, object_hides_nothing, object_free, object_is_never_kept,
		   object_has_no_events, object_handle);

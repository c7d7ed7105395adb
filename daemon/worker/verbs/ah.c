/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/ah.h"

#include "base/cleanup.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/qp.h"
#include "daemon/worker/verbs/device_loss.h"
#include "daemon/worker/verbs/domain.h"
#include "daemon/worker/verbs/path.h"
#include "daemon/worker/verbs/withdrawal.h"
#include "proto/convert.h"

static void ah_finish(struct object *object)
{
	const struct ah *ah = (struct ah *)object;

	if (!ah->verbs)
		return;
	pollers_pause(object->session, object->context);
	handle_lend(&object->session->handles, object->handle, NULL);
	object_check_destroyed(object,
			       COMMAND(object->context, ops_of(object)->destroy_ah(ah->verbs)));
}

static void ah_describe(struct object *object, struct description *description)
{
	path_describe(&((struct ah *)object)->path, description);
}

static void ah_lose(struct object *object, enum loss_step step)
{
	if (step == LOSS_RELEASE)
		REPLACE_BY_STAND_IN(object, &((struct ah *)object)->verbs, destroy_ah);
}

static void ah_review(struct object *object, struct sweep *sweep)
{
	struct ah *ah = (struct ah *)object;
	const bool is_withdrawn = sweep_check_path(sweep, object->context, &ah->path) < 0;

	if (is_withdrawn == ah->is_withdrawn)
		return;
	if (is_withdrawn)
		sweep_count_ah(sweep);
	pollers_pause(object->session, object->context);
	ah->is_withdrawn = is_withdrawn;
}

static const struct object_type ah_type = OBJECT_TYPE({
	.kind = VB__KIND__KIND_AH,
	.size = sizeof(struct ah),
	.rank = RANK_ON_DOMAIN,
	.resource = VB__RESOURCE__AHS,
	.finish = ah_finish,
	.describe = ah_describe,
	.lose = ah_lose,
	.review = ah_review,
	.check_keep = NULL,
	.detach = NULL,
	.attach = NULL,
});

int on_create_ah(struct session *session, struct call *call)
{
	const Vb__CreateAh *request = call->request->create_ah;
	_cleanup_(object_freep) struct ah *ah = NULL;
	struct ibv_ah_attr attr;
	struct pd *pd;
	int r;

	if (!ah_attr_from_wire(&attr, request->attr))
		return refuse(EINVAL, "an attribute does not fit its field of struct ibv_ah_attr");
	r = object_get(session, request->pd, VB__KIND__KIND_PD, &pd);
	if (r >= 0)
		r = path_admit(pd->object.context, &attr, "ah_attr");
	if (r >= 0)
		r = object_new(session, &ah_type, pd, NULL, &ah);
	if (r < 0)
		return r;

	ah->root = pd->root;
	ah->path = attr;
	ah->verbs = COMMAND(pd->object.context, ops_of(&ah->object)->create_ah(pd->verbs, &attr));
	if (!ah->verbs)
		return path_refuse(pd->object.context, verb_errno(), &attr,
				   "create an address handle");

	/* Any poller of the context may send with it. */
	handle_lend(&session->handles, ah->object.handle, pd->object.context);
	call_answer_created(call, &TAKE_PTR(ah)->object);
	return 0;
}

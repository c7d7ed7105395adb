/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/ece.h"

#include <stdlib.h>

#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/qp.h"

static int answer_ece(struct call *call, const struct ibv_ece *ece)
{
	Vb__Ece *answer = ANSWER(call, ECE, ece, ece);

	answer->vendor_id = ece->vendor_id;
	answer->options = ece->options;
	return 0;
}

/* librdmacm asks for each QP that it makes, and goes on without. */
static int refuse_no_ece(const struct context *context)
{
	const int r = refuse(EOPNOTSUPP,
			     "%s has no enhanced connection establishment; connect without it",
			     context_name(context));

	last_refusal.unremarkable = true;
	return r;
}

/* Finds the QP, and asks the device what the QP has. */
static int get_ece(struct session *session, uint32_t handle, struct qp **qp, struct ibv_ece *ece)
{
	int r = object_get(session, handle, VB__KIND__KIND_QP, qp);

	if (r >= 0)
		r = object_lock_write(&(*qp)->object.lock);
	if (r < 0)
		return r;
	r = abs(COMMAND((*qp)->object.context,
			ops_of(&(*qp)->object)->query_ece((*qp)->verbs, ece)));
	if (r == EOPNOTSUPP)
		return refuse_no_ece((*qp)->object.context);
	return r == 0 ? 0 : context_refuse((*qp)->object.context, r, "query a QP's ECE options");
}

int on_query_ece(struct session *session, struct call *call)
{
	struct ibv_ece ece = {};
	struct qp *qp;
	const int r = get_ece(session, call->request->query_ece->qp, &qp, &ece);

	return r < 0 ? r : answer_ece(call, &ece);
}

/* The options mean something only to the vendor's firmware, which keeps those that it allows. */
int on_set_ece(struct session *session, struct call *call)
{
	const Vb__SetEce *request = call->request->set_ece;
	struct ibv_ece own = {}, ece = { request->ece->vendor_id, request->ece->options };
	struct qp *qp;
	int r = get_ece(session, request->qp, &qp, &own);

	if (r < 0)
		return r;
	/* A peer that has no ECE sends 0, for which libibverbs has the first errno. */
	if (ece.vendor_id != own.vendor_id)
		return refuse(
			ece.vendor_id == 0 ? EOPNOTSUPP : EINVAL,
			"the ECE options are of vendor 0x%x, and %s takes those of 0x%x; connect without them",
			ece.vendor_id, context_name(qp->object.context), own.vendor_id);

	r = abs(COMMAND(qp->object.context, ops_of(&qp->object)->set_ece(qp->verbs, &ece)));
	return r == 0 ? answer_ece(call, &ece)
		      : context_refuse(qp->object.context, r, "set a QP's ECE options");
}

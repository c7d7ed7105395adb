/* SPDX-License-Identifier: MIT */
#include "daemon/worker/held/attach.h"

#include "base/cleanup.h"
#include "daemon/worker/core/fd_reserve.h"
#include "daemon/worker/datapath/cq.h"
#include "daemon/worker/held/held.h"
#include "daemon/worker/verbs/context.h"
#include "daemon/worker/verbs/domain.h"
#include "proto/names.h"

/* A cursor is a rank and a place in the table of handles. */
#define CURSOR_RANK (2 * MAX_HANDLES)

/* Has the next object that is kept add what is particular to it, and moves the cursor past it. */
static struct object *attach_next(const struct session *session, struct call *call, Vb__Kept *kept)
{
	const uint32_t cursor = call->request->describe_kept->cursor;
	uint32_t index = cursor % CURSOR_RANK;

	for (uint32_t rank = cursor / CURSOR_RANK; rank < RANKS; rank++, index = 0) {
		for (struct object *object; (object = handle_next(&session->handles, &index));
		     index++) {
			const struct object_type *type = object->type;

			if (type->rank == rank && type->attach &&
			    type->attach(object, call, kept)) {
				kept->next_cursor = rank * CURSOR_RANK + index + 1;
				return object;
			}
		}
	}
	return NULL;
}

static void describe_parents(Vb__Kept *kept, const struct object *object)
{
	if (object->context)
		SET(kept, context, object->context->object.handle);
	for (size_t i = 0; i < OBJECT_MAX_PARENTS && object->parents[i]; i++) {
		const struct object *parent = object->parents[i];

		if (parent->type->kind == VB__KIND__KIND_PD)
			SET(kept, pd, parent->handle);
		else if (parent->type->kind == VB__KIND__KIND_TD)
			SET(kept, td, parent->handle);
	}
}

bool held_reserve_for_attach(const struct session *session)
{
	/* Its connection. Each ring's memfd is closed at once, so those can use the link's. */
	size_t count = FD_RESERVE_FOR_LINK + 1;
	const struct poller *poller;
	const struct object *channel;

	/* A doorbell, and for a context an event pipe. */
	list_for_each(poller, &session->pollers, in_session)
		count += 1 + (poller == poller->context->poller);
	/* Both ends of a pipe. */
	objects_for_each(channel, session, CM_CHANNEL)
		count += 2;
	return fd_reserve_set(count);
}

int on_describe_kept(struct session *session, struct call *call)
{
	Vb__Kept *kept = CALL_NEW(call, Kept, kept);
	const struct object *object = attach_next(session, call, kept);
	const int r = call->lent ? held_begin_transfer(session) : 0;

	if (r < 0)
		call->lent = NULL;
	if (r < 0 || !object)
		return r;

	kept->kind = object->type->kind;
	kept->handle = object->handle;
	kept->support = object->support;
	kept->name = object->name;
	describe_parents(kept, object);
	call->reply.body_case = VB__REPLY__BODY_KEPT;
	call->reply.kept = kept;
	return 0;
}

int on_finish_attach(struct session *session, struct call *call)
{
	struct held *held = session->held;
	struct context *context;

	/* Only now, so that an attach that fails takes no events with it. */
	objects_for_each(context, session, CONTEXT)
		outbox_resume(&context->events);

	if (!held->is_counted && held->attaches < UINT32_MAX)
		held->attaches++;
	held->is_counted = true;
	fd_reserve_set(FD_RESERVE_FOR_LINK);
	call_answer_value(call, held->attaches);
	return 0;
}

static int refuse_renewed(const struct object *object)
{
	return refuse(
		EINVAL,
		"the %s has a ring of this client's already; renew only what an earlier client left, and once",
		kind_name(object->type->kind));
}

int on_renew_context(struct session *session, struct call *call)
{
	struct context *context;
	const int r = object_find(session, call->request->renew_context->context,
				  VB__KIND__KIND_CONTEXT, &context);

	if (r < 0)
		return r;
	if (context->poller->ring.data)
		return refuse_renewed(&context->object);
	return context_meet_client(context, call->frame->fds);
}

int on_renew_td(struct session *session, struct call *call)
{
	struct td *td;
	const int r = object_find(session, call->request->renew_td->td, VB__KIND__KIND_TD, &td);

	if (r < 0)
		return r;
	if (td->poller->ring.data)
		return refuse_renewed(&td->object);
	return poller_take_ring(td->poller, call->frame->fds[0], &call->frame->fds[1]);
}

int on_renew_cq(struct session *session, struct call *call)
{
	_cleanup_(shared_unmap) struct shared fresh = {};
	struct cq *cq;
	int r;

	r = object_find(session, call->request->renew_cq->cq, VB__KIND__KIND_CQ, &cq);
	if (r < 0)
		return r;
	if (!cq->is_private)
		return refuse_renewed(&cq->object);
	r = shared_map(&fresh, call->frame->fds[0], cq->ring.size, 0);
	if (r < 0)
		return r;

	if (cq->poller)
		poller_pause(cq->poller);
	cq_move_ring(cq, &fresh, cq->mask);
	return 0;
}

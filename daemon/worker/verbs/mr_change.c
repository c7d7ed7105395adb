/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/mr_change.h"

#include "daemon/worker/core/end.h"
#include "daemon/worker/datapath/command.h"
#include "daemon/worker/datapath/poller.h"
#include "daemon/worker/datapath/queue.h"
#include "daemon/worker/memory/buffer.h"
#include "daemon/worker/verbs/mr.h"
#include "daemon/worker/verbs/mw.h"

static struct pd *pd_of(const struct mr *mr)
{
	return (struct pd *)mr->object.parents[0];
}

static bool mr_is_paged(const struct mr *mr)
{
	return (mr->access & IBV_ACCESS_ON_DEMAND) && mr->object.support == VB__SUPPORT__NATIVE;
}

static int refuse_in_place(const char *why)
{
	return refuse(EOPNOTSUPP, "%s; register a new MR, and deregister this one", why);
}

static int check_change(const struct mr *mr, uint32_t access)
{
	const uint32_t changed = access ^ mr->access;
	const int r = mr_check_access(access);

	if (r < 0)
		return r;
	if (mr->object.is_declared)
		return refuse_declared(&mr->object);
	if (mr->address == 0 || mr->key.under_implicit)
		return refuse_in_place("an implicit or a dma-buf MR cannot be changed");
	if (changed & (PAGING_ACCESS | IBV_ACCESS_ZERO_BASED))
		return refuse_in_place("an MR keeps the way in which it is paged and addressed");
	if (mr->exposed == mr->local && mr->key.shift != 0 && (access & EXPOSING_ACCESS))
		return refuse_in_place(
			"an MR with another iova than its address cannot be opened to peers later");
	/* Destroying the MR would then not look for windows, or the device would not. */
	if (mr->key.was_bound &&
	    ((changed & IBV_ACCESS_MW_BIND) || mr->object.context->device.has_lax_windows))
		return refuse_in_place("a memory window may be bound to the MR");
	if ((access & WRITING_ACCESS) &&
	    !buffers_are_writable(mr->object.session, mr->address, mr->key.length))
		return mr_refuse_read_only();
	return 0;
}

/* Returns a positive errno. */
static int change_part(const struct mr *mr, struct ibv_mr *part, const struct pd *pd,
		       uint32_t access)
{
	const int flags =
		IBV_REREG_MR_CHANGE_ACCESS | (part->pd != pd->verbs ? IBV_REREG_MR_CHANGE_PD : 0);

	access &= PASSED_ACCESS | (mr_is_paged(mr) ? PASSED_PAGING : 0);
	if (part != mr->exposed)
		access &= ~(uint32_t)EXPOSING_ACCESS;
	return COMMAND(mr->object.context,
		       ops_of(&mr->object)
			       ->rereg_mr(part, flags, pd->verbs, NULL, 0, (int)access)) == 0
		       ? 0
		       : verb_errno();
}

static int change_parts(const struct mr *mr, const struct pd *pd, uint32_t access)
{
	const uint32_t lkey = mr->exposed->lkey, rkey = mr->exposed->rkey;
	int error = change_part(mr, mr->exposed, pd, access);

	if (error == 0 && mr->local != mr->exposed) {
		error = change_part(mr, mr->local, pd, access);
		/* After a refusal, the client and its peers go on using the keys that they have. */
		if (error != 0 && (change_part(mr, mr->exposed, pd_of(mr), mr->access) != 0 ||
				   mr->exposed->lkey != lkey || mr->exposed->rkey != rkey))
			give_up("its device has changed half of an MR, and cannot undo that");
	}
	if (error == EOPNOTSUPP)
		return refuse(
			error,
			"%s cannot change this MR in place; register a new MR, and deregister this one",
			context_name(mr->object.context));
	if (error == EINVAL && mr->key.was_bound)
		return mr_refuse_bound(error);
	return error == 0 ? 0 : context_refuse(mr->object.context, error, "change the MR");
}

/* The device may pin the pages anew. */
static int change_without_holes(const struct mr *mr, const struct pd *pd, uint32_t access)
{
	const struct session *session = mr->object.session;
	int r;

	if (mr_is_paged(mr) || mr->object.context->device.identity.soft)
		return change_parts(mr, pd, access);
	r = buffers_guard_holes(session, mr->address, mr->key.length);
	if (r < 0)
		return r;
	r = change_parts(mr, pd, access);
	buffers_unguard_holes(session, mr->address, mr->key.length);
	return r;
}

static int replace_lkey(struct mr *mr)
{
	const struct keeper *keeper = mr->object.session->keeper;
	struct context *context = mr->object.context;
	const uint32_t before = mr->key.lkey;
	int r;

	keys_remove(&context->keys, &mr->key);
	r = keys_add(&context->keys, &mr->key, KEY_AS_DEVICE, mr->exposed->lkey);
	if (r >= 0 && keeper)
		keeper->change_lkey(context, before, mr->key.lkey);
	return r;
}

/* During the command, work with its key meets the old rules here, and either in the device. */
static int mr_change(struct mr *mr, struct pd *pd, uint32_t access)
{
	struct context *context = mr->object.context;
	const uint32_t lkey = mr->exposed->lkey;
	int r = mr_check_windows(mr);

	if (r < 0)
		return r;
	/* A bind would read the keys that the provider is changing. */
	mr->key.bindable = NULL;
	r = change_without_holes(mr, pd, access);
	pollers_pause(mr->object.session, context);
	if (r < 0) {
		mr_point_key_at_parts(mr);
		return r;
	}

	object_stop_using(&mr->object, pd_of(mr));
	object_use(&mr->object, pd);
	context->unordered_mrs -= mr_is_unordered(mr);
	mr_init(mr, pd, access);
	mr_point_key_at_parts(mr);
	if (mr->exposed->lkey == lkey)
		return 0;
	return replace_lkey(mr);
}

int on_rereg_mr(struct session *session, struct call *call)
{
	const Vb__ReregMr *request = call->request->rereg_mr;
	struct mr *mr;
	struct pd *pd;
	int r;

	r = object_get(session, request->mr, VB__KIND__KIND_MR, &mr);
	if (r >= 0)
		r = object_lock_write(&mr->object.lock);
	if (r >= 0)
		r = object_get_optional(mr->object.context, request->pd, VB__KIND__KIND_PD, &pd);
	if (r < 0)
		return r;
	if (!pd)
		return refuse(EBADF, "no PD was given; pass the MR's own to keep that");

	pollers_pause(session, mr->object.context);
	r = check_change(mr, request->access);
	if (r >= 0)
		r = mws_check_cqs(&mr->object);
	if (r >= 0)
		r = mr_change(mr, pd, request->access);
	if (r < 0)
		return r;
	call->reply.body_case = VB__REPLY__BODY_MR;
	call->reply.mr = mr_to_wire(call, mr);
	return 0;
}

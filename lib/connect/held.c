/* SPDX-License-Identifier: MIT */
/* Attaching to a held session, and naming and finding its objects. */
#include <verbsd/private.h>

#include "base/lock.h"
#include "lib/cm/id.h"
#include "lib/connect/connection.h"
#include "lib/connect/listener.h"
#include "lib/core/descriptor.h"
#include "lib/core/socket.h"
#include "lib/memory/buffer.h"
#include "lib/verbs/ah.h"
#include "lib/verbs/cq.h"
#include "lib/verbs/mr.h"
#include "lib/verbs/mw.h"
#include "lib/verbs/qp.h"
#include "lib/verbs/srq.h"
#include "proto/names.h"
#include "proto/witness.h"

/* The kinds of object. Each defines its operations in its own module. */
static const struct object_type *const types[] = {
	[VB__KIND__KIND_CONTEXT] = &context_object_type,
	[VB__KIND__KIND_TD] = &td_object_type,
	[VB__KIND__KIND_PD] = &pd_object_type,
	[VB__KIND__KIND_BUFFER] = &buffer_object_type,
	[VB__KIND__KIND_MR] = &mr_object_type,
	[VB__KIND__KIND_CHANNEL] = &channel_object_type,
	[VB__KIND__KIND_CQ] = &cq_object_type,
	[VB__KIND__KIND_SRQ] = &srq_object_type,
	[VB__KIND__KIND_QP] = &qp_object_type,
	[VB__KIND__KIND_AH] = &ah_object_type,
	[VB__KIND__KIND_MW] = &mw_object_type,
	[VB__KIND__KIND_CM_CHANNEL] = &cm_channel_object_type,
	[VB__KIND__KIND_CM_ID] = &cm_id_object_type,
};

/* Makes the listener or the connection that a kept identifier was. */
static int restore_outlet(struct vbi_cm_id *id, const Vb__KeptCmId *from)
{
	struct vb_session *session = id->object.session;
	struct outlet *outlet = outlet_new(session, from->qp ? sizeof(struct vb_connection)
							     : sizeof(struct vb_listener));
	struct vb_qp *qp = object_lookup(session, from->qp, &qp_object_type);
	struct vb_connection *connection = (struct vb_connection *)outlet;

	if (!outlet)
		return fail_no_memory();
	outlet->channel = object_lookup(session, from->channel, &cm_channel_object_type);
	outlet->id = id;
	if (!from->qp) {
		listener_note_route((struct vb_listener *)outlet);
		return 0;
	}
	/* If it has ended since, an event waits that says so. */
	connection->state = CONNECTION_ESTABLISHED;
	if (qp)
		connection_set_qp(connection, qp);
	connection_note_route(connection);
	return 0;
}

/* An object is described after those that it uses, so they are here already. */
static int restore(struct vb_session *session, const Vb__Kept *wire, const struct frame *frame)
{
	const struct object_type *type =
		(size_t)wire->kind < ARRAY_SIZE(types) ? types[wire->kind] : NULL;
	struct vb_context *context = object_lookup(session, wire->context, &context_object_type);
	const struct kept kept = {
		.wire = wire,
		.session = session,
		.context = context,
		.pd = context ? object_lookup(session, wire->pd, &pd_object_type) : NULL,
		.fd = frame->n_fds == 1 ? frame->fds[0] : -1,
	};
	_cleanup_(object_releasep) void *made = NULL;
	int r = type ? type->restore(&kept, &made) : fail_bad_kept(&kept);
	struct object *object = made;

	if (r < 0)
		return r;
	object->support = (enum vb_support)wire->support;
	object->name = wire->name ? strdup(wire->name) : NULL;
	r = wire->name && !object->name ? fail_no_memory() : object_adopt(object, wire->handle);
	if (r < 0)
		return r;
	made = NULL;
	return type == &cm_id_object_type ? restore_outlet((struct vbi_cm_id *)object, wire->cm_id)
					  : 0;
}

static int restore_all(struct vb_session *session)
{
	Vb__DescribeKept describe = VB__DESCRIBE_KEPT__INIT;

	for (;;) {
		/* A buffer comes with its descriptor. */
		RESERVE_STDIO();
		CALL(.request = REQUEST(DESCRIBE_KEPT, describe_kept, &describe));
		int r = session_call(session, &call);

		if (r < 0 || call.reply->body_case != VB__REPLY__BODY_KEPT)
			return r;
		r = restore(session, call.reply->kept, &call.frame);
		if (r < 0)
			return r;
		describe.has_cursor = true;
		describe.cursor = call.reply->kept->next_cursor;
	}
}

static int finish(struct vb_session *session)
{
	Vb__FinishAttach request = VB__FINISH_ATTACH__INIT;
	CALL(.request = REQUEST(FINISH_ATTACH, finish_attach, &request),
	     .answer = VB__REPLY__BODY_VALUE);
	const int r = session_call(session, &call);

	if (r >= 0)
		session->attach_count = call.reply->value;
	return r;
}

int vb_attach(const char *socket, struct vb_session **out)
{
	struct vb_session *session = NULL;
	int r = session_open(socket_connect_held(socket_path(socket)), &session);

	if (r >= 0)
		r = restore_all(session);
	if (r >= 0)
		r = finish(session);
	if (r < 0) {
		vb_disconnect(session);
		return r;
	}
	vbi_tell_witness(WITNESS_SERVED);
	*out = session;
	return 0;
}

unsigned int vb_attach_count(const struct vb_session *session)
{
	return session->attach_count;
}

/* Names */

static_assert(VB_MAX_NAME_LENGTH == MAX_NAME_BYTES && VB_MAX_NAMES == MAX_NAMES, "limits of names");

#define LISTENER "listener"
#define CONNECTION "connection"

/* What a program knows by a name, and the word for its kind. */
struct named {
	void *pointer;
	const char *kind;
};

static bool has_name(const struct object *object, const char *name)
{
	return object->name && strcmp(object->name, name) == 0;
}

static struct named search(struct vb_session *session, const char *name)
{
	struct vb_context *context;
	struct object *object;
	struct outlet *outlet;

	list_for_each(context, &session->contexts, object.in_owner)
		list_for_each(object, &context->objects, in_owner)
			if (has_name(object, name))
				return (struct named){ object, kind_name(object->type->kind) };
	list_for_each(outlet, &session->outlets, in_session)
		if (outlet->id && has_name(&outlet->id->object, name))
			return (struct named){ outlet,
					       outlet->is_listener ? LISTENER : CONNECTION };
	return (struct named){};
}

/* `out` points to a pointer of the kind's type. */
static int find(struct vb_session *session, const char *kind, const char *name, void *out)
{
	struct named found;

	SCOPED_LOCK(&session->control);

	if (session->attach_count == 0)
		return fail(EOPNOTSUPP,
			    "only a held session has names; use vb_attach(), not vb_connect()");
	if (!name)
		return fail(EINVAL, "no name was given; pass that of a held %s", kind);
	found = search(session, name);
	if (!found.pointer)
		return fail(
			ENOENT,
			"the held session has no %s \"%.*s\"; put it in the provision's document, or make it and name it",
			kind, MAX_NAME_BYTES, name);
	if (strcmp(found.kind, kind) != 0)
		return fail(EINVAL, "the object \"%s\" is of the kind %s, not %s; find it as that",
			    name, found.kind, kind);
	*(void **)out = found.pointer;
	return 0;
}

static int set_name(struct object *object, const char *name)
{
	SCOPED_LOCK(&object->session->control);
	/* One byte too many is enough for the refusal. */
	_cleanup_(freep) char *copy = name ? strndup(name, MAX_NAME_BYTES + 1) : NULL;
	Vb__NameObject request = VB__NAME_OBJECT__INIT;
	CALL(.request = REQUEST(NAME_OBJECT, name_object, &request));
	int r;

	if (name && !copy)
		return fail_no_memory();
	request.kind = object->type->kind;
	request.handle = object->handle;
	request.name = copy;
	r = session_call(object->session, &call);
	if (r < 0)
		return r;
	free(object->name);
	object->name = TAKE_PTR(copy);
	return 0;
}

int vb_find_mr(struct vb_session *session, const char *name, struct vb_mr **mr)
{
	return find(session, kind_name(VB__KIND__KIND_MR), name, mr);
}

int vb_find_td(struct vb_session *session, const char *name, struct vb_td **td)
{
	return find(session, kind_name(VB__KIND__KIND_TD), name, td);
}

int vb_find_cq(struct vb_session *session, const char *name, struct vb_cq **cq)
{
	return find(session, kind_name(VB__KIND__KIND_CQ), name, cq);
}

int vb_find_srq(struct vb_session *session, const char *name, struct vb_srq **srq)
{
	return find(session, kind_name(VB__KIND__KIND_SRQ), name, srq);
}

int vb_find_qp(struct vb_session *session, const char *name, struct vb_qp **qp)
{
	return find(session, kind_name(VB__KIND__KIND_QP), name, qp);
}

int vb_find_listener(struct vb_session *session, const char *name, struct vb_listener **listener)
{
	return find(session, LISTENER, name, listener);
}

int vb_find_connection(struct vb_session *session, const char *name,
		       struct vb_connection **connection)
{
	return find(session, CONNECTION, name, connection);
}

int vb_name_mr(struct vb_mr *mr, const char *name)
{
	return set_name(&mr->object, name);
}

int vb_name_td(struct vb_td *td, const char *name)
{
	return set_name(&td->object, name);
}

int vb_name_cq(struct vb_cq *cq, const char *name)
{
	return set_name(&cq->object, name);
}

int vb_name_srq(struct vb_srq *srq, const char *name)
{
	return set_name(&srq->object, name);
}

int vb_name_qp(struct vb_qp *qp, const char *name)
{
	return set_name(&qp->object, name);
}

int vb_name_listener(struct vb_listener *listener, const char *name)
{
	return set_name(&listener->outlet.id->object, name);
}

int vb_name_connection(struct vb_connection *connection, const char *name)
{
	SCOPED_LOCK(&connection->outlet.lock);

	if (connection->state != CONNECTION_ESTABLISHED)
		return fail(EINVAL, "%s is not connected; name a connection once it has been made",
			    connection->peer_address);
	return set_name(&connection->outlet.id->object, name);
}

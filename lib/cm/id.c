/* SPDX-License-Identifier: MIT */
#include "lib/cm/id.h"

#include "base/lock.h"
#include "base/stable.h"
#include "lib/cm/group.h"

static void id_finish(_unused_ void *id)
{
}

static struct stable_pool ids = { sizeof(struct vbi_cm_id), id_finish };

struct vbi_cm_id *cm_id_new(struct vbi_cm_channel *channel)
{
	struct vbi_cm_id *id = stable_new(&ids);

	if (!id) {
		(void)fail_no_memory();
		return NULL;
	}
	object_init(&id->object, &cm_id_object_type, channel->object.session, NULL, &channel->ids);
	list_init(&id->groups);
	return id;
}

static int fail_unknown(uint32_t number)
{
	return fail(ENOENT, "the event channel has no identifier %u; do not use a destroyed one",
		    number);
}

int cm_id_keep_route(struct vbi_cm_id *id, const Vb__CmRoute *route)
{
	return cm_route_from_wire(&id->route, route)
		       ? 0
		       : session_end(id->object.session, "a reply had a route that cannot be");
}

int cm_id_call(struct vbi_cm_id *id, struct call *call)
{
	SCOPED_LOCK(&id->object.session->control);
	int r;

	if (id->object.is_gone)
		return fail_unknown(vbi_cm_id_number(id));
	for (size_t i = 0; i < ARRAY_SIZE(id->steps); i++)
		id->steps[i].mask = 0;
	r = session_call(id->object.session, call);
	if (r == 0 && call->answer == VB__REPLY__BODY_CM_ROUTE)
		r = cm_id_keep_route(id, call->reply->cm_route);
	return r;
}

int vbi_cm_create_id(struct vbi_cm_channel *channel, enum cm_port_space port_space,
		     enum ibv_qp_type qp_type, uint64_t tag, struct vbi_cm_id **out)
{
	SCOPED_LOCK(&channel->object.session->control);
	_cleanup_(object_releasep) struct vbi_cm_id *id = cm_id_new(channel);
	Vb__CreateCmId create = VB__CREATE_CM_ID__INIT;
	CALL(.request = REQUEST(CREATE_CM_ID, create_cm_id, &create),
	     .answer = VB__REPLY__BODY_CREATED);
	int r;

	if (!id)
		return -ENOMEM;
	id->tag = tag;
	id->is_datagram =
		port_space == CM_SPACE_IB ? qp_type == IBV_QPT_UD : port_space != CM_SPACE_TCP;

	create.channel = channel->object.handle;
	create.port_space = port_space;
	create.has_qp_type = true;
	create.qp_type = qp_type;
	r = session_call(channel->object.session, &call);
	if (r == 0)
		r = object_adopt_new(&id->object, call.reply->created->handle);
	if (r < 0)
		return r;
	*out = TAKE_PTR(id);
	return 0;
}

int cm_object_destroy(struct object *object)
{
	struct vb_session *session = object->session;

	SCOPED_LOCK(&session->control);
	const int r = object_destroy_in_worker(object);

	if (r < 0 && (!session_has_ended(session) || session_is_inherited(session)))
		return r;
	object_release(object);
	return 0;
}

int vbi_cm_destroy_id(struct vbi_cm_id *id, uint32_t *events)
{
	SCOPED_LOCK(&id->object.session->control);
	const uint32_t count = id->events;
	const int r = id->object.is_gone ? fail_unknown(vbi_cm_id_number(id))
					 : cm_object_destroy(&id->object);

	if (r == 0 && events)
		*events = count;
	return r;
}

int vbi_cm_migrate_id(struct vbi_cm_id *id, struct vbi_cm_channel *to, uint32_t *events)
{
	SCOPED_LOCK(&id->object.session->control);
	/* A move changes nothing of what the steps depend on. */
	struct cm_step steps[ARRAY_SIZE(id->steps)];
	Vb__MigrateCmId migrate = VB__MIGRATE_CM_ID__INIT;
	CALL(.request = REQUEST(MIGRATE_CM_ID, migrate_cm_id, &migrate));
	int r;

	if (to->object.session != id->object.session)
		return fail(EINVAL, "the event channel belongs to another session; make a new one");
	migrate.id = id->object.handle;
	migrate.channel = to->object.handle;
	memcpy(steps, id->steps, sizeof(steps));
	r = cm_id_call(id, &call);
	if (r < 0)
		return r;
	memcpy(id->steps, steps, sizeof(steps));

	list_remove(&id->object.in_owner);
	id->object.owner = &to->ids;
	list_append(&to->ids, &id->object.in_owner);
	if (events)
		*events = id->events;
	return 0;
}

void vbi_cm_set_tag(struct vbi_cm_id *id, uint64_t tag)
{
	SCOPED_LOCK(&id->object.session->control);
	id->tag = tag;
}

uint32_t vbi_cm_id_number(const struct vbi_cm_id *id)
{
	return handle_index(id->object.handle);
}

int vbi_cm_find_id(struct vbi_cm_channel *channel, uint32_t number, struct vbi_cm_id **out)
{
	SCOPED_LOCK(&channel->object.session->control);
	struct object *object = number == handle_index(number)
					? object_at(&channel->object.session->objects, number)
					: NULL;

	if (!object || object->owner != &channel->ids || !stable_get(object))
		return fail_unknown(number);
	*out = (struct vbi_cm_id *)object;
	return 0;
}

void vbi_cm_put_id(struct vbi_cm_id *id)
{
	if (id)
		stable_put(id);
}

void vbi_cm_get_route(struct vbi_cm_id *id, struct cm_route *route)
{
	SCOPED_LOCK(&id->object.session->control);
	*route = id->route;
}

static int id_restore(const struct kept *kept, void **out)
{
	const Vb__KeptCmId *from = kept->wire->cm_id;
	struct vbi_cm_channel *channel =
		from ? object_lookup(kept->session, from->channel, &cm_channel_object_type) : NULL;

	if (!channel)
		return fail_bad_kept(kept);
	*out = cm_id_new(channel);
	return *out ? cm_id_keep_route(*out, from->route) : -ENOMEM;
}

static void id_release(struct object *object)
{
	cm_groups_release((struct vbi_cm_id *)object);
	object->is_gone = true;
	stable_put(object);
}

DEFINE_OBJECT_TYPE(cm_id, CM_ID, object_hides_nothing, id_release, id_restore, object_has_no_events,
		   object_handle);

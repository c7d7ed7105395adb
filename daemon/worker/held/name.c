/* SPDX-License-Identifier: MIT */
#include "daemon/worker/held/name.h"

#include <string.h>

#include "base/cleanup.h"
#include "proto/names.h"

#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-"

struct object *name_find(const struct session *session, const char *name)
{
	struct object *object;

	handles_for_each(object, &session->handles)
		if (object->name && strcmp(object->name, name) == 0)
			return object;
	return NULL;
}

int name_set(struct object *object, const char *name)
{
	char *copy = strdup(name);

	if (!copy)
		return refuse_no_memory();
	name_clear(object);
	object->name = copy;
	return 0;
}

void name_clear(struct object *object)
{
	free(TAKE_PTR(object->name));
}

static int check_keep(const struct object *object)
{
	if (object->type->check_keep)
		return object->type->check_keep(object);
	return refuse(
		EINVAL,
		"a %s cannot have a name; name an MR, a thread domain, a CQ, an SRQ, a QP, a listener or a connection",
		kind_name(object->type->kind));
}

static uint32_t count_names(const struct session *session)
{
	const struct object *object;
	uint32_t count = 0;

	handles_for_each(object, &session->handles)
		count += object->name != NULL;
	return count;
}

static int check_name(const struct object *object, const char *name)
{
	const size_t length = strlen(name);
	const struct object *other;

	if (length == 0 || length > MAX_NAME_BYTES || strspn(name, NAME_CHARACTERS) != length)
		return refuse(EINVAL,
			      "that is not a name; use 1 to %d letters, digits, '.', '_' and '-'",
			      MAX_NAME_BYTES);

	other = name_find(object->session, name);
	if (other && other != object)
		return refuse(
			EEXIST,
			"the name \"%s\" belongs to another object (%s); find that one, or choose another name",
			name, kind_name(other->type->kind));
	if (!object->name && count_names(object->session) >= MAX_NAMES)
		return refuse(
			EDQUOT,
			"a held session has room for %d names; destroy an object, or take its name away",
			MAX_NAMES);
	return 0;
}

int on_name_object(struct session *session, struct call *call)
{
	const Vb__NameObject *request = call->request->name_object;
	struct object *object;
	int r;

	r = object_get(session, request->handle, request->kind, &object);
	if (r >= 0)
		r = check_keep(object);
	if (r < 0)
		return r;
	if (object->is_declared)
		return request->name && strcmp(request->name, object->name) == 0
			       ? 0
			       : refuse_declared(object);

	if (!request->name) {
		name_clear(object);
		return 0;
	}
	r = check_name(object, request->name);
	return r < 0 ? r : name_set(object, request->name);
}

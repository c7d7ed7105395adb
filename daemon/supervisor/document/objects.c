/* SPDX-License-Identifier: MIT */
/* The objects that a document names. */
#include "daemon/supervisor/document/objects.h"

#include <errno.h>
#include <string.h>

#include "daemon/supervisor/document/document.h"
#include "daemon/supervisor/document/values.h"

struct object {
	/* First, so that a Held's pointers are to these. It points into the rest. */
	Vb__Link__HeldObject message;
	Vb__QpCap cap;
	struct object_values values;
};

static const struct object_values *values_of(const Vb__Link__HeldObject *message)
{
	return &((const struct object *)message)->values;
}

/* The index of the object of that name, or -1. */
static int find(const Vb__Link__Held *held, const char *name)
{
	for (size_t i = 0; i < held->n_objects; i++)
		if (strcmp(held->objects[i]->name, name) == 0)
			return (int)i;
	return -1;
}

static int check_references(const struct field *object, const struct object_values *values,
			    const Vb__Link__Held *earlier, struct reason *reason)
{
	const struct {
		const char *key, *name, *noun;
		Vb__Kind type;
	} references[] = {
		{ "td", values->td, "td", VB__KIND__KIND_TD },
		{ "send_cq", values->send_cq, "cq", VB__KIND__KIND_CQ },
		{ "recv_cq", values->recv_cq, "cq", VB__KIND__KIND_CQ },
	};

	for (size_t i = 0; i < ARRAY_SIZE(references); i++) {
		const char *name = references[i].name;
		const int index = find(earlier, name);
		struct field member;

		if (!field_member(object, references[i].key, &member))
			continue;
		if (index < 0 || earlier->objects[index]->kind != references[i].type)
			return field_refuse(
				&member, reason,
				"no earlier %s is named \"%s\"; list one before this object",
				references[i].noun, name);
		if (strcmp(values_of(earlier->objects[index])->device, values->device) != 0)
			return field_refuse(
				&member, reason,
				"\"%s\" has another \"device\"; give both the same, or neither any",
				name);
	}
	return 0;
}

static int read_object(const struct field *object, struct object_values *values,
		       const Vb__Link__Held *earlier, struct reason *reason)
{
	const int r = object_values_read(object, values, reason);
	struct field name;
	int namesake;

	if (r < 0)
		return r;
	namesake = find(earlier, values->name);
	field_member(object, "name", &name);
	if (namesake >= 0)
		return field_refuse(&name, reason, "objects[%d] is named \"%s\" too; rename one",
				    namesake, values->name);
	return check_references(object, values, earlier, reason);
}

#define GIVE(message, member)                                               \
	((message)->member = (__typeof__((message)->member))values->member, \
	 (message)->has_##member = values->member != 0)
#define GIVE_NAME(message, member) ((message)->member = *values->member ? values->member : NULL)

static void fill_in_message(struct object *object)
{
	Vb__Link__HeldObject *message = &object->message;
	struct object_values *values = &object->values;

	vb__link__held_object__init(message);
	message->kind = (Vb__Kind)values->type;
	GIVE_NAME(message, name);
	GIVE_NAME(message, device);
	GIVE_NAME(message, td);
	GIVE_NAME(message, send_cq);
	GIVE_NAME(message, recv_cq);
	GIVE(message, size);
	GIVE(message, huge);
	GIVE(message, entries);
	GIVE(message, qp_type);
	GIVE(message, signal_all);
	message->access = (uint32_t)values->access;
	message->has_access = values->type == VB__KIND__KIND_MR;
	if (values->type != VB__KIND__KIND_QP)
		return;

	vb__qp_cap__init(&object->cap);
	message->cap = &object->cap;
	GIVE(message->cap, max_send_wr);
	GIVE(message->cap, max_recv_wr);
	GIVE(message->cap, max_send_sge);
	GIVE(message->cap, max_recv_sge);
	GIVE(message->cap, max_inline_data);
}

int objects_read(const struct field *array, Vb__Link__Held *held, struct reason *reason)
{
	int r = field_expect(array, json_type_array, "an array of objects", reason);
	size_t count;

	if (r < 0)
		return r;
	count = json_object_array_length(array->value);
	if (count > DOCUMENT_MAX_OBJECTS)
		return explain(reason, E2BIG,
			       "%s: there are more than %d; let the program make and name the rest",
			       array->path, DOCUMENT_MAX_OBJECTS);
	held->n_objects = 0;
	held->objects = calloc(MAX(count, 1), sizeof(Vb__Link__HeldObject *));
	if (!held->objects)
		return explain_no_memory(reason);

	for (size_t i = 0; i < count; i++) {
		_cleanup_(freep) struct object *object = calloc(1, sizeof(*object));
		const struct field item = field_item(array, i);

		if (!object)
			return explain_no_memory(reason);
		r = read_object(&item, &object->values, held, reason);
		if (r < 0)
			return r;
		fill_in_message(object);
		held->objects[held->n_objects++] = &TAKE_PTR(object)->message;
	}
	return 0;
}

void objects_clear(Vb__Link__Held *held)
{
	for (size_t i = 0; i < held->n_objects; i++)
		free(held->objects[i]);
	free(held->objects);
}

bool objects_are_equal(const Vb__Link__HeldObject *a, const Vb__Link__HeldObject *b)
{
	return memcmp(values_of(a), values_of(b), sizeof(struct object_values)) == 0;
}

void objects_print(const Vb__Link__Held *held, FILE *stream)
{
	fputc('[', stream);
	for (size_t i = 0; i < held->n_objects; i++) {
		fputs(i ? "," : "", stream);
		object_values_print(values_of(held->objects[i]), stream);
	}
	fputc(']', stream);
}

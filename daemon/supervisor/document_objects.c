/* SPDX-License-Identifier: MIT */
/* The objects that a document names. A new key is a line in `properties`. */
#include "daemon/supervisor/document_objects.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <string.h>

#include "daemon/supervisor/document.h"

#define MR (1U << VB__KIND__KIND_MR)
#define TD (1U << VB__KIND__KIND_TD)
#define CQ (1U << VB__KIND__KIND_CQ)
#define QP (1U << VB__KIND__KIND_QP)
#define ANY (MR | TD | CQ | QP)

static const struct word types[] = {
	{ "mr", VB__KIND__KIND_MR },
	{ "td", VB__KIND__KIND_TD },
	{ "cq", VB__KIND__KIND_CQ },
	{ "qp", VB__KIND__KIND_QP },
	{},
};

static const struct word qp_types[] = {
	{ "rc", IBV_QPT_RC },
	{ "uc", IBV_QPT_UC },
	{ "ud", IBV_QPT_UD },
	{},
};

static const struct word access_flags[] = {
	{ "local_write", IBV_ACCESS_LOCAL_WRITE },
	{ "remote_read", IBV_ACCESS_REMOTE_READ },
	{ "remote_write", IBV_ACCESS_REMOTE_WRITE },
	{ "remote_atomic", IBV_ACCESS_REMOTE_ATOMIC },
	{ "on_demand", IBV_ACCESS_ON_DEMAND },
	{ "relaxed_ordering", IBV_ACCESS_RELAXED_ORDERING },
	{},
};

/* What a document says of an object. A zero or an empty name was not given. */
struct values {
	char name[CONFIG_NAME_SIZE], device[CONFIG_NAME_SIZE];
	char td[CONFIG_NAME_SIZE], send_cq[CONFIG_NAME_SIZE], recv_cq[CONFIG_NAME_SIZE];
	uint64_t size;
	uint32_t type, access, huge, entries, qp_type, signal_all;
	uint32_t max_send_wr, max_recv_wr, max_send_sge, max_recv_sge, max_inline_data;
};

struct object {
	/* First, so that a Held's pointers are to these. It points into the rest. */
	Vb__Link__HeldObject message;
	Vb__QpCap cap;
	struct values values;
};

struct property {
	const char *key;
	size_t offset;
	enum {
		NAME,
		/* The name of an earlier object, of the type `target`. */
		REFERENCE,
		WORD,
		FLAGS,
		SIZE,
		COUNT,
		BOOLEAN,
	} form;
	/* The types of object that may have it, and those that must. */
	unsigned int allowed, required;
	uint32_t least, target;
	const struct word *words;
};

#define KEY(member) #member, offsetof(struct values, member)

/* In the order in which they are read: "type" and "device" decide what may follow. */
static const struct property properties[] = {
	{ KEY(name), NAME, ANY, ANY },
	{ KEY(type), WORD, ANY, ANY, .words = types },
	{ KEY(device), NAME, ANY },
	{ KEY(size), SIZE, MR, MR },
	{ KEY(access), FLAGS, MR, .words = access_flags },
	{ KEY(huge), BOOLEAN, MR },
	{ KEY(td), REFERENCE, CQ | QP, .target = VB__KIND__KIND_TD },
	{ KEY(entries), COUNT, CQ, .least = 1 },
	{ KEY(qp_type), WORD, QP, .words = qp_types },
	{ KEY(send_cq), REFERENCE, QP, QP, .target = VB__KIND__KIND_CQ },
	{ KEY(recv_cq), REFERENCE, QP, .target = VB__KIND__KIND_CQ },
	{ KEY(max_send_wr), COUNT, QP, .least = 1 },
	{ KEY(max_recv_wr), COUNT, QP, .least = 1 },
	{ KEY(max_send_sge), COUNT, QP, .least = 1 },
	{ KEY(max_recv_sge), COUNT, QP, .least = 1 },
	{ KEY(max_inline_data), COUNT, QP },
	{ KEY(signal_all), BOOLEAN, QP },
};

static const struct values *values_of(const Vb__Link__HeldObject *message)
{
	return &((const struct object *)message)->values;
}

static const char *word_for(const struct word *words, uint32_t value)
{
	while (words->value != value)
		words++;
	return words->text;
}

/* The index of the object of that name, or -1. */
static int find(const Vb__Link__Held *held, const char *name)
{
	for (size_t i = 0; i < held->n_objects; i++)
		if (strcmp(held->objects[i]->name, name) == 0)
			return (int)i;
	return -1;
}

static int check_reference(const struct field *field, const char *name, uint32_t type,
			   const char *device, const Vb__Link__Held *earlier, struct reason *reason)
{
	const int index = find(earlier, name);
	const struct values *target = index < 0 ? NULL : values_of(earlier->objects[index]);

	if (!target || target->type != type)
		return field_refuse(field, reason,
				    "no earlier %s is named \"%s\"; list one before this object",
				    word_for(types, type), name);
	if (strcmp(target->device, device) != 0)
		return field_refuse(
			field, reason,
			"\"%s\" has another \"device\"; give both the same, or neither any", name);
	return 0;
}

static int read_flags(const struct field *array, const struct word *words, uint32_t *flags,
		      struct reason *reason)
{
	int r = field_expect(array, json_type_array, "an array, such as [\"local_write\"]", reason);

	*flags = 0;
	for (size_t i = 0; r == 0 && i < json_object_array_length(array->value); i++) {
		const struct field item = field_item(array, i);
		uint32_t flag = 0;

		r = field_read_word(&item, words, &flag, reason);
		*flags |= flag;
	}
	if (r == 0 && (*flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(*flags & IBV_ACCESS_LOCAL_WRITE))
		return field_refuse(array, reason,
				    "remote writes and atomics need \"local_write\" too; add it");
	return r;
}

static int read_count(const struct field *field, uint32_t least, uint32_t *count,
		      struct reason *reason)
{
	uint64_t value;
	const int r = field_read(field, &value_count, &value, reason);

	if (r < 0)
		return r;
	if (value < least || value > INT32_MAX)
		return field_refuse(field, reason, "%s is out of range; write %u to %d",
				    quantity_count(value).text, least, INT32_MAX);
	*count = (uint32_t)value;
	return 0;
}

static int read_property(const struct field *field, const struct property *property,
			 struct values *values, const Vb__Link__Held *earlier,
			 struct reason *reason)
{
	void *out = (char *)values + property->offset;
	int r;

	switch (property->form) {
	case NAME:
		return field_read_name(field, out, reason);
	case REFERENCE:
		r = field_read_name(field, out, reason);
		if (r < 0)
			return r;
		return check_reference(field, out, property->target, values->device, earlier,
				       reason);
	case WORD:
		return field_read_word(field, property->words, out, reason);
	case FLAGS:
		return read_flags(field, property->words, out, reason);
	case SIZE:
		r = field_read(field, &value_size, out, reason);
		if (r == 0 && *(uint64_t *)out == 0)
			return field_refuse(field, reason,
					    "an MR cannot be empty; write 1 B or more");
		return r;
	case COUNT:
		return read_count(field, property->least, out, reason);
	default:
		*(uint32_t *)out = json_object_get_boolean(field->value);
		return field_expect(field, json_type_boolean, "true or false", reason);
	}
}

static int check_key(const struct field *object, const char *key, unsigned int type_bit,
		     struct reason *reason)
{
	struct suggestion suggestion = { .typed = key };
	struct field member;

	for (size_t i = 0; i < ARRAY_SIZE(properties); i++) {
		if (!(properties[i].allowed & type_bit))
			continue;
		if (strcmp(key, properties[i].key) == 0)
			return 0;
		suggestion_offer(&suggestion, properties[i].key);
	}
	field_member(object, key, &member);
	return field_refuse_key(&member, &suggestion, reason);
}

static int read_values(const struct field *object, struct values *values,
		       const Vb__Link__Held *earlier, struct reason *reason)
{
	struct json_object_iter entry;
	unsigned int type_bit = ANY;
	struct field member;
	int r = field_expect(object, json_type_object, "an object with a name and a type", reason);

	if (r == 0 && field_member(object, "type", &member)) {
		r = field_read_word(&member, types, &values->type, reason);
		type_bit = 1U << values->type;
	}
	if (r < 0)
		return r;
	json_object_object_foreachC(object->value, entry) {
		r = check_key(object, entry.key, type_bit, reason);
		if (r < 0)
			return r;
	}

	values->access = type_bit == MR ? IBV_ACCESS_LOCAL_WRITE : 0;
	values->qp_type = type_bit == QP ? IBV_QPT_RC : 0;
	for (size_t i = 0; r == 0 && i < ARRAY_SIZE(properties); i++)
		if (field_member(object, properties[i].key, &member))
			r = read_property(&member, &properties[i], values, earlier, reason);
		else if (properties[i].required & type_bit)
			r = field_refuse(&member, reason, "this key is missing; add it");
	if (r < 0)
		return r;
	if (!*values->recv_cq)
		memcpy(values->recv_cq, values->send_cq, sizeof(values->recv_cq));

	field_member(object, "name", &member);
	if (find(earlier, values->name) >= 0)
		return field_refuse(&member, reason, "objects[%d] is named \"%s\" too; rename one",
				    find(earlier, values->name), values->name);
	return 0;
}

#define GIVE(message, member) \
	((message)->member = values->member, (message)->has_##member = values->member != 0)
#define GIVE_NAME(message, member) ((message)->member = *values->member ? values->member : NULL)

static void fill_in_message(struct object *object)
{
	Vb__Link__HeldObject *message = &object->message;
	struct values *values = &object->values;

	vb__link__held_object__init(message);
	message->kind = values->type;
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
	message->access = values->access;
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
	held->objects = calloc(MAX(count, 1), sizeof(Vb__Link__HeldObject *));
	if (!held->objects)
		return explain_no_memory(reason);

	for (size_t i = 0; i < count; i++) {
		_cleanup_(freep) struct object *object = calloc(1, sizeof(*object));
		const struct field item = field_item(array, i);

		if (!object)
			return explain_no_memory(reason);
		r = read_values(&item, &object->values, held, reason);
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
	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): calloc() cleared the padding */
	return memcmp(values_of(a), values_of(b), sizeof(struct values)) == 0;
}

static void print_flags(const struct property *property, uint32_t flags, FILE *stream)
{
	const char *comma = "";

	fprintf(stream, ",\"%s\":[", property->key);
	for (const struct word *word = property->words; word->text; word++)
		if (flags & word->value) {
			fprintf(stream, "%s\"%s\"", comma, word->text);
			comma = ",";
		}
	fputc(']', stream);
}

static void print_property(const struct property *property, const void *value, FILE *stream)
{
	const char *key = property->key;
	const uint32_t *number = value;

	if (property->form == NAME || property->form == REFERENCE) {
		if (*(const char *)value)
			fprintf(stream, ",\"%s\":\"%s\"", key, (const char *)value);
	} else if (property->form == SIZE) {
		fprintf(stream, ",\"%s\":\"%s\"", key,
			quantity_size(*(const uint64_t *)value).text);
	} else if (property->form == FLAGS) {
		print_flags(property, *number, stream);
	} else if (property->form == WORD) {
		fprintf(stream, ",\"%s\":\"%s\"", key, word_for(property->words, *number));
	} else if (*number) {
		fprintf(stream, ",\"%s\":%s", key,
			property->form == BOOLEAN ? "true" : quantity_count(*number).text);
	}
}

void objects_print(const Vb__Link__Held *held, FILE *stream)
{
	fputc('[', stream);
	for (size_t i = 0; i < held->n_objects; i++) {
		const struct values *values = values_of(held->objects[i]);

		fprintf(stream, "%s{\"name\":\"%s\"", i ? "," : "", values->name);
		for (size_t p = 1; p < ARRAY_SIZE(properties); p++)
			if (properties[p].allowed & (1U << values->type))
				print_property(&properties[p],
					       (const char *)values + properties[p].offset, stream);
		fputc('}', stream);
	}
	fputc(']', stream);
}

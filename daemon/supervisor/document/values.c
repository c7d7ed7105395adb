/* SPDX-License-Identifier: MIT */
/* The keys of one of a document's objects. A new key is a line in `properties`. */
#include "daemon/supervisor/document/values.h"

#include <infiniband/verbs.h>
#include <string.h>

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

struct property {
	const char *key;
	size_t offset;
	enum {
		NAME,
		WORD,
		FLAGS,
		SIZE,
		COUNT,
		BOOLEAN,
	} form;
	/* The types of object that may have it, and those that must. */
	unsigned int allowed, required;
	uint32_t least;
	const struct word *words;
};

#define KEY(member) #member, offsetof(struct object_values, member)

/* In the order in which they are printed. */
static const struct property properties[] = {
	{ KEY(name), NAME, ANY, ANY },
	{ KEY(type), WORD, ANY, ANY, .words = types },
	{ KEY(device), NAME, ANY },
	{ KEY(size), SIZE, MR, MR },
	{ KEY(access), FLAGS, MR, .words = access_flags },
	{ KEY(huge), BOOLEAN, MR },
	{ KEY(td), NAME, CQ | QP },
	{ KEY(entries), COUNT, CQ, .least = 1 },
	{ KEY(qp_type), WORD, QP, .words = qp_types },
	{ KEY(send_cq), NAME, QP, QP },
	{ KEY(recv_cq), NAME, QP },
	{ KEY(max_send_wr), COUNT, QP, .least = 1 },
	{ KEY(max_recv_wr), COUNT, QP, .least = 1 },
	{ KEY(max_send_sge), COUNT, QP, .least = 1 },
	{ KEY(max_recv_sge), COUNT, QP, .least = 1 },
	{ KEY(max_inline_data), COUNT, QP },
	{ KEY(signal_all), BOOLEAN, QP },
};

static int read_flags(const struct field *array, const struct word *words, uint64_t *flags,
		      struct reason *reason)
{
	int r = field_expect(array, json_type_array, "an array, such as [\"local_write\"]", reason);

	*flags = 0;
	for (size_t i = 0; r == 0 && i < json_object_array_length(array->value); i++) {
		const struct field item = field_item(array, i);
		uint64_t flag = 0;

		r = field_read_word(&item, words, &flag, reason);
		*flags |= flag;
	}
	if (r == 0 && (*flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)) &&
	    !(*flags & IBV_ACCESS_LOCAL_WRITE))
		return field_refuse(array, reason,
				    "remote writes and atomics need \"local_write\" too; add it");
	return r;
}

static int read_count(const struct field *field, uint32_t least, uint64_t *count,
		      struct reason *reason)
{
	const int r = field_read(field, &value_count, count, reason);

	if (r == 0 && (*count < least || *count > INT32_MAX))
		return field_refuse(field, reason, "%s is out of range; write %u to %d",
				    quantity_count(*count).text, least, INT32_MAX);
	return r;
}

static int read_size(const struct field *field, uint64_t *size, struct reason *reason)
{
	const int r = field_read(field, &value_size, size, reason);

	if (r == 0 && *size == 0)
		return field_refuse(field, reason, "an MR cannot be empty; write 1 B or more");
	return r;
}

static int read_property(const struct field *field, const struct property *property,
			 struct object_values *values, struct reason *reason)
{
	void *out = (char *)values + property->offset;

	switch (property->form) {
	case NAME:
		return field_read_name(field, out, reason);
	case WORD:
		return field_read_word(field, property->words, out, reason);
	case FLAGS:
		return read_flags(field, property->words, out, reason);
	case SIZE:
		return read_size(field, out, reason);
	case COUNT:
		return read_count(field, property->least, out, reason);
	default:
		*(uint64_t *)out = json_object_get_boolean(field->value) != 0;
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

int object_values_read(const struct field *object, struct object_values *values,
		       struct reason *reason)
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
			r = read_property(&member, &properties[i], values, reason);
		else if (properties[i].required & type_bit)
			r = field_refuse(&member, reason, "this key is missing; add it");
	if (!*values->recv_cq)
		memcpy(values->recv_cq, values->send_cq, sizeof(values->recv_cq));
	return r;
}

static const char *word_for(const struct word *words, uint64_t value)
{
	while (words->value != value)
		words++;
	return words->text;
}

static void print_flags(const struct property *property, uint64_t flags, FILE *stream)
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
	const uint64_t *number = value;

	if (property->form == NAME) {
		if (*(const char *)value)
			fprintf(stream, ",\"%s\":\"%s\"", key, (const char *)value);
	} else if (property->form == SIZE) {
		fprintf(stream, ",\"%s\":\"%s\"", key, quantity_size(*number).text);
	} else if (property->form == FLAGS) {
		print_flags(property, *number, stream);
	} else if (property->form == WORD) {
		fprintf(stream, ",\"%s\":\"%s\"", key, word_for(property->words, *number));
	} else if (*number) {
		fprintf(stream, ",\"%s\":%s", key,
			property->form == BOOLEAN ? "true" : quantity_count(*number).text);
	}
}

void object_values_print(const struct object_values *values, FILE *stream)
{
	fprintf(stream, "{\"name\":\"%s\"", values->name);
	for (size_t i = 1; i < ARRAY_SIZE(properties); i++)
		if (properties[i].allowed & (1U << values->type))
			print_property(&properties[i], (const char *)values + properties[i].offset,
				       stream);
	fputc('}', stream);
}

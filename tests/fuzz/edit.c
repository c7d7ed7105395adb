/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/edit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/visit.h"

#define MAX_TEXT 80

/* What is known */

/* A handle's sort is its Vb__Kind. */
enum sort {
	ANY_HANDLE,
	KEY = 64,
	QP_NUMBER,
	ADDRESS,
};

static struct known {
	unsigned int sort;
	uint64_t value;
} known[256];
static size_t n_known;

static void know(unsigned int sort, uint64_t value)
{
	if (n_known < ARRAY_SIZE(known))
		known[n_known++] = (struct known){ sort, value };
}

void known_forget(void)
{
	n_known = 0;
}

void known_add_scene(void)
{
	const struct raw_objects *o = &objects;
	const struct raw_qp *qps[] = { &o->domain_rc, &o->ud, &o->peer, &o->rc, &o->fresh };
	const struct known others[] = {
		{ VB__KIND__KIND_CONTEXT, o->context },
		{ VB__KIND__KIND_TD, o->td },
		{ VB__KIND__KIND_PD, o->domain },
		{ VB__KIND__KIND_PD, o->pd },
		{ VB__KIND__KIND_BUFFER, o->buffer },
		{ VB__KIND__KIND_MR, o->odp_mr },
		{ VB__KIND__KIND_MR, o->mr },
		{ VB__KIND__KIND_CHANNEL, o->channel },
		{ VB__KIND__KIND_CQ, o->domain_cq.handle },
		{ VB__KIND__KIND_CQ, o->cq.handle },
		{ VB__KIND__KIND_SRQ, o->srq },
		{ VB__KIND__KIND_AH, o->ah },
		{ KEY, o->odp_lkey },
		{ KEY, o->lkey },
		{ ADDRESS, RAW_ADDRESS + RAW_BUFFER_SIZE },
		{ ADDRESS, RAW_ADDRESS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		know(others[i].sort, others[i].value);
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
		know(VB__KIND__KIND_QP, qps[i]->handle);
		know(QP_NUMBER, qps[i]->number);
	}
}

void known_learn(const Vb__Request *request, const Vb__Reply *reply)
{
	static const Vb__Kind created[] = {
		[VB__REQUEST__BODY_ALLOC_PD] = VB__KIND__KIND_PD,
		[VB__REQUEST__BODY_ALLOC_TD] = VB__KIND__KIND_TD,
		[VB__REQUEST__BODY_ALLOC_PARENT_DOMAIN] = VB__KIND__KIND_PD,
		[VB__REQUEST__BODY_MAP_BUFFER] = VB__KIND__KIND_BUFFER,
		[VB__REQUEST__BODY_CREATE_CHANNEL] = VB__KIND__KIND_CHANNEL,
		[VB__REQUEST__BODY_CREATE_SRQ] = VB__KIND__KIND_SRQ,
		[VB__REQUEST__BODY_CREATE_AH] = VB__KIND__KIND_AH,
	};

	if (request->body_case == VB__REQUEST__BODY_MAP_BUFFER)
		know(ADDRESS, request->map_buffer->address);
	if (reply->body_case == VB__REPLY__BODY_CREATED && request->body_case < ARRAY_SIZE(created))
		know(created[request->body_case], reply->created->handle);
	if (reply->body_case == VB__REPLY__BODY_CONTEXT)
		know(VB__KIND__KIND_CONTEXT, reply->context->handle);
	if (reply->body_case == VB__REPLY__BODY_CQ)
		know(VB__KIND__KIND_CQ, reply->cq->handle);
	if (reply->body_case == VB__REPLY__BODY_MR) {
		know(VB__KIND__KIND_MR, reply->mr->handle);
		know(KEY, reply->mr->lkey);
	}
	if (reply->body_case == VB__REPLY__BODY_QP) {
		know(VB__KIND__KIND_QP, reply->qp->handle);
		know(QP_NUMBER, reply->qp->qp_num);
	}
}

static unsigned int sort_of(const char *field)
{
	static const struct {
		const char *field;
		unsigned int sort;
	} sorts[] = {
		{ "context", VB__KIND__KIND_CONTEXT },
		{ "td", VB__KIND__KIND_TD },
		{ "pd", VB__KIND__KIND_PD },
		{ "domain", VB__KIND__KIND_PD },
		{ "implicit", VB__KIND__KIND_MR },
		{ "channel", VB__KIND__KIND_CHANNEL },
		{ "cq", VB__KIND__KIND_CQ },
		{ "send_cq", VB__KIND__KIND_CQ },
		{ "recv_cq", VB__KIND__KIND_CQ },
		{ "srq", VB__KIND__KIND_SRQ },
		{ "qp", VB__KIND__KIND_QP },
		{ "lkey", KEY },
		{ "dest_qp_num", QP_NUMBER },
		{ "address", ADDRESS },
		{ "addr", ADDRESS },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sorts); i++)
		if (strcmp(field, sorts[i].field) == 0)
			return sorts[i].sort;
	return ANY_HANDLE;
}

static struct known take_known(unsigned int sort, struct input *input)
{
	const struct known *fitting[ARRAY_SIZE(known)];
	const uint8_t age = take_byte(input);
	size_t count = 0;

	for (size_t i = n_known; i-- > 0;)
		if (sort == ANY_HANDLE ? known[i].sort < KEY : known[i].sort == sort)
			fitting[count++] = &known[i];
	return count > 0 ? *fitting[age % count] : (struct known){};
}

/* Fields */

enum change {
	TO_SMALL,
	TO_KNOWN,
	TO_OTHER_HANDLE,
	TO_EDGE,
	TO_ANY,
	BY_BIT,
	BY_STEP,
	CHANGES,
};

static void *member(ProtobufCMessage *message, unsigned int offset)
{
	return (char *)message + offset;
}

/* A request that has a handle's kind beside it gets that too. */
static uint64_t take_handle(ProtobufCMessage *message, unsigned int sort, struct input *input)
{
	const ProtobufCFieldDescriptor *kind =
		protobuf_c_message_descriptor_get_field_by_name(message->descriptor, "kind");
	const struct known choice = take_known(sort, input);

	if (kind && sort == ANY_HANDLE)
		*(uint32_t *)member(message, kind->offset) = choice.sort;
	return choice.value;
}

static uint64_t take_value(ProtobufCMessage *message, const char *field, uint64_t old,
			   struct input *input)
{
	uint64_t step;

	switch (take_choice(input, CHANGES)) {
	case TO_SMALL:
		return take_byte(input);
	case TO_KNOWN:
		return take_handle(message, sort_of(field), input);
	case TO_OTHER_HANDLE:
		return take_known(ANY_HANDLE, input).value;
	case TO_EDGE:
		return take_edge(input);
	case TO_ANY:
		return take_number(input, sizeof(uint64_t));
	case BY_BIT:
		return old ^ UINT64_C(1) << take_choice(input, 64);
	default:
		step = (uint64_t)take_byte(input) - 128;
		return old + (step << take_choice(input, 16));
	}
}

static void edit_number(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field,
			void *place, struct input *input)
{
	if (field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_FIXED64)
		*(uint64_t *)place = take_value(message, field->name, *(uint64_t *)place, input);
	else
		*(uint32_t *)place =
			(uint32_t)take_value(message, field->name, *(uint32_t *)place, input);
}

/* Returns its length. It has a terminator too. */
static size_t replace_text(void *pointer, struct input *input)
{
	const size_t length = take_choice(input, MAX_TEXT);
	char **text = pointer;

	free(*text);
	*text = calloc(1, length + 1);
	take_bytes(input, *text, length);
	return length;
}

/* Picks an item of a list of messages, and makes the list as long as that needs. */
static ProtobufCMessage **take_item(ProtobufCMessage *message,
				    const ProtobufCFieldDescriptor *field, struct input *input)
{
	const ProtobufCMessageDescriptor *type = field->descriptor;
	ProtobufCMessage ***items = member(message, field->offset);
	size_t *count = member(message, field->quantifier_offset);
	const size_t index = take_byte(input);
	uint8_t bytes[FRAME_MAX_BYTES];
	size_t size;

	/* A new item is a copy of the first, which has all that is required. */
	REQUIRE(*count > 0, "the sample's list %s is empty", field->name);
	size = protobuf_c_message_pack((*items)[0], bytes);
	*items = reallocarray(*items, MAX(*count, index + 1), sizeof(**items));
	for (; *count <= index; ++*count)
		(*items)[*count] = protobuf_c_message_unpack(type, NULL, size, bytes);
	return &(*items)[index];
}

static ProtobufCMessage *take_child(ProtobufCMessage *message,
				    const ProtobufCFieldDescriptor *field, struct input *input)
{
	const ProtobufCMessageDescriptor *type = field->descriptor;
	ProtobufCMessage **child = field->label == PROTOBUF_C_LABEL_REPEATED
					   ? take_item(message, field, input)
					   : member(message, field->offset);

	if (!*child) {
		*child = malloc(type->sizeof_message);
		protobuf_c_message_init(type, *child);
	}
	return *child;
}

void edit_apply(ProtobufCMessage *message, struct input *input)
{
	const ProtobufCFieldDescriptor *field;
	ProtobufCBinaryData *bytes;

	for (;; message = take_child(message, field, input)) {
		if (message->descriptor->n_fields == 0)
			return;
		field = &message->descriptor
				 ->fields[take_choice(input, message->descriptor->n_fields)];
		if (field->type != PROTOBUF_C_TYPE_MESSAGE)
			break;
	}
	REQUIRE(field->label != PROTOBUF_C_LABEL_REPEATED, "%s is a list that no edit can change",
		field->name);

	if (field->quantifier_offset)
		*(protobuf_c_boolean *)member(message, field->quantifier_offset) = true;
	if (field->type == PROTOBUF_C_TYPE_STRING) {
		replace_text(member(message, field->offset), input);
	} else if (field->type == PROTOBUF_C_TYPE_BYTES) {
		bytes = member(message, field->offset);
		bytes->len = replace_text(&bytes->data, input);
	} else {
		edit_number(message, field, member(message, field->offset), input);
	}
}

void edit_encode(const ProtobufCMessageDescriptor *type, char *edit, FILE *stream)
{
	char *path = strsep(&edit, "=");
	uint64_t number;

	for (const char *name; (name = strsep(&path, "."));) {
		const ProtobufCFieldDescriptor *field =
			protobuf_c_message_descriptor_get_field_by_name(type, name);

		REQUIRE(field, "%s has no field %s", type->name, name);
		fputc((int)(field - type->fields), stream);
		if (field->label == PROTOBUF_C_LABEL_REPEATED)
			fputc((int)strtoul(strsep(&path, "."), NULL, 10), stream);
		type = field->descriptor;
	}

	number = strtoull(edit + (*edit == '@'), NULL, 0);
	if (*edit == '@' || (isdigit((unsigned char)*edit) && number <= UINT8_MAX)) {
		fputc(*edit == '@' ? TO_KNOWN : TO_SMALL, stream);
		fputc((int)number, stream);
	} else if (isdigit((unsigned char)*edit)) {
		fputc(TO_ANY, stream);
		for (size_t i = 0; i < sizeof(number); i++)
			fputc((uint8_t)(number >> 8 * i), stream);
	} else {
		fprintf(stream, "%c%s", (int)strlen(edit), edit);
	}
}

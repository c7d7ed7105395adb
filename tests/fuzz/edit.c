/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/edit.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "proto/frame.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/known.h"

#define MAX_TEXT 80
/* A byte from here on that picks an optional message removes it. */
#define REMOVES 0xe0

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
		return take_handle(message, sort_of(message->descriptor, field), input);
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

static void remove_child(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	ProtobufCMessage **child = member(message, field->offset);

	protobuf_c_message_free_unpacked(TAKE_PTR(*child), NULL);
}

/* The members of a oneof share their place. None of those in requests is a message. */
static void choose_member(ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
	uint32_t *chosen = member(message, field->quantifier_offset);
	const ProtobufCFieldDescriptor *old =
		protobuf_c_message_descriptor_get_field(message->descriptor, *chosen);
	ProtobufCBinaryData *bytes = member(message, field->offset);

	if (old == field)
		return;
	if (old && old->type == PROTOBUF_C_TYPE_BYTES)
		free(bytes->data);
	if (field->type == PROTOBUF_C_TYPE_BYTES)
		*bytes = (ProtobufCBinaryData){};
	*chosen = field->id;
}

void edit_apply(ProtobufCMessage *message, struct input *input)
{
	const ProtobufCFieldDescriptor *field;
	ProtobufCBinaryData *bytes;

	for (;; message = take_child(message, field, input)) {
		uint8_t choice;

		if (message->descriptor->n_fields == 0)
			return;
		choice = take_byte(input);
		field = &message->descriptor->fields[choice % message->descriptor->n_fields];
		if (field->type != PROTOBUF_C_TYPE_MESSAGE)
			break;
		if (choice >= REMOVES && field->label == PROTOBUF_C_LABEL_OPTIONAL) {
			remove_child(message, field);
			return;
		}
	}
	REQUIRE(field->label != PROTOBUF_C_LABEL_REPEATED, "%s is a list that no edit can change",
		field->name);

	if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
		choose_member(message, field);
	else if (field->quantifier_offset)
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

	REQUIRE(edit, "the edit of %s has no value", path);
	for (const char *name; (name = strsep(&path, "."));) {
		const ProtobufCFieldDescriptor *field =
			protobuf_c_message_descriptor_get_field_by_name(type, name);
		unsigned int choice;

		REQUIRE(field, "%s has no field %s", type->name, name);
		choice = (unsigned int)(field - type->fields);
		if (!path && strcmp(edit, "-") == 0) {
			while (choice < REMOVES)
				choice += type->n_fields;
			fputc((int)choice, stream);
			return;
		}
		fputc((int)choice, stream);
		if (field->label == PROTOBUF_C_LABEL_REPEATED) {
			REQUIRE(path, "the list %s has no index", name);
			fputc((int)strtoul(strsep(&path, "."), NULL, 10), stream);
		}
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

/* SPDX-License-Identifier: MIT */
/* Changes one field of a request, as an input says. */
#pragma once

#include <stdio.h>

#include "proto/client.h"
#include "tests/fuzz/input.h"

/* `message` is one that protobuf-c has unpacked. */
void edit_apply(ProtobufCMessage *message, struct input *input);

/*
 * Writes the input for an edit such as "cap.max_send_wr=4". An item of a list is "steps.1.mask".
 * The value is a number, "@N" for the Nth newest that is known of its kind, "-" to remove
 * a message, or else text.
 */
void edit_encode(const ProtobufCMessageDescriptor *type, char *edit, FILE *stream);

/* SPDX-License-Identifier: MIT */
/* Replies on the admin socket. None waits, and each returns as frame_send() does. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/macro.h"
#include "proto/admin.pb-c.h"

/* A reply with the given body: REPLY(STATUS, status, &message). */
#define REPLY(CASE, member, body)                                               \
	(&(const Vb__Admin__Reply){                                             \
		.base = PROTOBUF_C_MESSAGE_INIT(&vb__admin__reply__descriptor), \
		.body_case = VB__ADMIN__REPLY__BODY_##CASE,                     \
		.member = (body) })

int reply_send(int connection, const Vb__Admin__Reply *reply);

/* `error` is positive. */
int reply_refusal(int connection, int error, const char *format, ...) _printf_(3, 4);
int reply_no_memory(int connection);
int reply_no_tenant(int connection, const char *name);
void reply_farewell(int connection, int error, const char *reason);

/* Counts an entry into a page of `bytes` so far. Any one entry fits an empty page. */
bool reply_page_fits(size_t *bytes, const ProtobufCMessage *entry);

static inline ProtobufCBinaryData reply_text(const char *text)
{
	return (ProtobufCBinaryData){ strlen(text), (uint8_t *)text };
}

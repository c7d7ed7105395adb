/* SPDX-License-Identifier: MIT */
/* A request, and the reply that is being made for it. */
#pragma once

#include "daemon/worker/session/object.h"
#include "proto/frame.h"

struct call {
	const Vb__Request *request;
	/* Has as many descriptors as the request should. NULL if the worker asks itself. */
	struct frame *frame;

	Vb__Reply reply;
	/* A descriptor to go with it, which stays ours, or NULL. See held/held.h. */
	const int *lent;
	/* The object that the request has made, or NULL. */
	struct object *made;
	struct arena arena;
};

/* Otherwise the object is for a held session's later clients, and gets no ring yet. */
static inline bool call_has_client(const struct call *call)
{
	return call->frame != NULL;
}

/* Makes the reply the last refusal, whose negative errno this is. */
void call_refuse(struct call *call, int error);

void call_clear(struct call *call);

/* Memory that lasts until the reply has been sent. Never NULL. */
void *call_alloc(struct call *call, size_t size);

/* An empty message in that memory: CALL_NEW(call, QpCap, qp_cap). */
#define CALL_NEW(call, Type, type)                                  \
	__extension__({                                             \
		Vb__##Type *new_ = call_alloc(call, sizeof(*new_)); \
		vb__##type##__init(new_);                           \
		new_;                                               \
	})

/* Gives the reply an empty body, and returns it: ANSWER(call, CQ, cq, cq). */
#define ANSWER(call, CASE, member, type)                                         \
	((call)->reply.body_case = VB__REPLY__BODY_##CASE,                       \
	 (call)->reply.member = call_alloc(call, sizeof(*(call)->reply.member)), \
	 vb__##type##__init((call)->reply.member), (call)->reply.member)

/* Gives a message an optional field. */
#define SET(message, field, value) ((message)->has_##field = true, (message)->field = (value))

void call_answer_value(struct call *call, uint32_t value);
void call_answer_created(struct call *call, struct object *object);

/* Notes the object that the request has made, and returns it, for a reply of another type. */
void *call_made(struct call *call, void *object);

/* Each returns 0, or a refusal. It may pause pollers, until it returns or makes a command. */
typedef int handler_fn(struct session *session, struct call *call);

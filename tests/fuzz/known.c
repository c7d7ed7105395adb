/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/known.h"

#include <string.h>

#include "tests/fuzz/visit.h"

static struct known known[256];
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
		{ VB__KIND__KIND_CM_CHANNEL, o->cm_channel },
		{ VB__KIND__KIND_CM_ID, o->cm_id },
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
		{ VB__KIND__KIND_MW, o->mw },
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
		[VB__REQUEST__BODY_CREATE_CM_CHANNEL] = VB__KIND__KIND_CM_CHANNEL,
		[VB__REQUEST__BODY_CREATE_CM_ID] = VB__KIND__KIND_CM_ID,
	};

	if (request->body_case == VB__REQUEST__BODY_MAP_BUFFER)
		know(ADDRESS, request->map_buffer->address);
	if (reply->body_case == VB__REPLY__BODY_CREATED && request->body_case < ARRAY_SIZE(created))
		know(created[request->body_case], reply->created->handle);
	if (reply->body_case == VB__REPLY__BODY_CONTEXT)
		know(VB__KIND__KIND_CONTEXT, reply->context->handle);
	if (reply->body_case == VB__REPLY__BODY_CQ)
		know(VB__KIND__KIND_CQ, reply->cq->handle);
	if (reply->body_case == VB__REPLY__BODY_MW)
		know(VB__KIND__KIND_MW, reply->mw->handle);
	if (reply->body_case == VB__REPLY__BODY_CM_EVENT && reply->cm_event->has_listener)
		know(VB__KIND__KIND_CM_ID, reply->cm_event->id);
	if (reply->body_case == VB__REPLY__BODY_MR) {
		know(VB__KIND__KIND_MR, reply->mr->handle);
		know(KEY, reply->mr->lkey);
	}
	if (reply->body_case == VB__REPLY__BODY_QP) {
		know(VB__KIND__KIND_QP, reply->qp->handle);
		know(QP_NUMBER, reply->qp->qp_num);
	}
}

unsigned int sort_of(const ProtobufCMessageDescriptor *type, const char *field)
{
	static const struct {
		const char *field;
		unsigned int sort;
	} sorts[] = {
		{ "context", VB__KIND__KIND_CONTEXT },
		{ "td", VB__KIND__KIND_TD },
		{ "pd", VB__KIND__KIND_PD },
		{ "domain", VB__KIND__KIND_PD },
		{ "mr", VB__KIND__KIND_MR },
		{ "implicit", VB__KIND__KIND_MR },
		{ "channel", VB__KIND__KIND_CHANNEL },
		{ "cq", VB__KIND__KIND_CQ },
		{ "send_cq", VB__KIND__KIND_CQ },
		{ "recv_cq", VB__KIND__KIND_CQ },
		{ "srq", VB__KIND__KIND_SRQ },
		{ "qp", VB__KIND__KIND_QP },
		{ "id", VB__KIND__KIND_CM_ID },
		{ "kept", VB__KIND__KIND_CM_CHANNEL },
		{ "qp_num", QP_NUMBER },
		{ "lkey", KEY },
		{ "dest_qp_num", QP_NUMBER },
		{ "address", ADDRESS },
		{ "addr", ADDRESS },
		{ "iova", ADDRESS },
	};

	if (strcmp(field, "channel") == 0 && strstr(type->short_name, "Cm"))
		return VB__KIND__KIND_CM_CHANNEL;
	for (size_t i = 0; i < ARRAY_SIZE(sorts); i++)
		if (strcmp(field, sorts[i].field) == 0)
			return sorts[i].sort;
	return ANY_HANDLE;
}

struct known take_known(unsigned int sort, struct input *input)
{
	const struct known *fitting[ARRAY_SIZE(known)];
	const uint8_t age = take_byte(input);
	size_t count = 0;

	for (size_t i = n_known; i-- > 0;)
		if (sort == ANY_HANDLE ? known[i].sort < KEY : known[i].sort == sort)
			fitting[count++] = &known[i];
	return count > 0 ? *fitting[age % count] : (struct known){};
}

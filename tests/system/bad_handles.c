/* SPDX-License-Identifier: MIT */
/* Handles that are stale, foreign, invented, or of the wrong kind, wherever a request has one. */
#include <errno.h>

#include "proto/names.h"
#include "tests/harness/scratch.h"
#include "tests/system/sample.h"

#define KIND(name) VB__KIND__KIND_##name

static const struct use {
	const char *request, *field;
	Vb__Kind kind;
} uses[] = {
	{ "query_features", "context", KIND(CONTEXT) },
	{ "query_port", "context", KIND(CONTEXT) },
	{ "query_pkey", "context", KIND(CONTEXT) },
	{ "list_hosts", "context", KIND(CONTEXT) },
	{ "query_clock", "context", KIND(CONTEXT) },
	{ "alloc_pd", "context", KIND(CONTEXT) },
	{ "alloc_td", "context", KIND(CONTEXT) },
	{ "alloc_parent_domain", "pd", KIND(PD) },
	{ "alloc_parent_domain", "td", KIND(TD) },
	{ "reg_mr", "pd", KIND(PD) },
	{ "reg_mr", "implicit", KIND(MR) },
	{ "rereg_mr", "mr", KIND(MR) },
	{ "rereg_mr", "pd", KIND(PD) },
	{ "reg_dmabuf_mr", "pd", KIND(PD) },
	{ "probe_dmabuf", "pd", KIND(PD) },
	{ "advise_mr", "pd", KIND(PD) },
	{ "create_channel", "context", KIND(CONTEXT) },
	{ "create_cq", "context", KIND(CONTEXT) },
	{ "create_cq", "channel", KIND(CHANNEL) },
	{ "create_cq", "domain", KIND(PD) },
	{ "resize_cq", "cq", KIND(CQ) },
	{ "set_cq_channel", "cq", KIND(CQ) },
	{ "set_cq_channel", "channel", KIND(CHANNEL) },
	{ "arm_cq", "cq", KIND(CQ) },
	{ "create_srq", "pd", KIND(PD) },
	{ "modify_srq", "srq", KIND(SRQ) },
	{ "resize_srq", "srq", KIND(SRQ) },
	{ "query_srq", "srq", KIND(SRQ) },
	{ "create_qp", "pd", KIND(PD) },
	{ "create_qp", "send_cq", KIND(CQ) },
	{ "create_qp", "recv_cq", KIND(CQ) },
	{ "create_qp", "srq", KIND(SRQ) },
	{ "modify_qp", "qp", KIND(QP) },
	{ "query_qp", "qp", KIND(QP) },
	{ "query_data_in_order", "qp", KIND(QP) },
	{ "query_ece", "qp", KIND(QP) },
	{ "set_ece", "qp", KIND(QP) },
	{ "attach_mcast", "qp", KIND(QP) },
	{ "detach_mcast", "qp", KIND(QP) },
	{ "create_ah", "pd", KIND(PD) },
	{ "alloc_mw", "pd", KIND(PD) },
	{ "create_cm_id", "channel", KIND(CM_CHANNEL) },
	{ "migrate_cm_id", "channel", KIND(CM_CHANNEL) },
	{ "take_cm_event", "channel", KIND(CM_CHANNEL) },
	{ "bind_cm_id", "id", KIND(CM_ID) },
	{ "resolve_cm_address", "id", KIND(CM_ID) },
	{ "resolve_cm_route", "id", KIND(CM_ID) },
	{ "query_cm_route", "id", KIND(CM_ID) },
	{ "listen_cm_id", "id", KIND(CM_ID) },
	{ "connect_cm_id", "id", KIND(CM_ID) },
	{ "accept_cm_id", "id", KIND(CM_ID) },
	{ "reject_cm_id", "id", KIND(CM_ID) },
	{ "disconnect_cm_id", "id", KIND(CM_ID) },
	{ "query_cm_qp_step", "id", KIND(CM_ID) },
	{ "notify_cm_id", "id", KIND(CM_ID) },
	{ "set_cm_option", "id", KIND(CM_ID) },
	{ "migrate_cm_id", "id", KIND(CM_ID) },
	{ "join_cm_group", "id", KIND(CM_ID) },
	{ "leave_cm_group", "id", KIND(CM_ID) },
	{ "post_cm_event", "id", KIND(CM_ID) },
};

static uint32_t handle_of(const struct raw_objects *o, Vb__Kind kind)
{
	const uint32_t handles[] = {
		[KIND(CONTEXT)] = o->context, [KIND(TD)] = o->td,
		[KIND(PD)] = o->pd,	      [KIND(BUFFER)] = o->buffer,
		[KIND(MR)] = o->mr,	      [KIND(CHANNEL)] = o->channel,
		[KIND(CQ)] = o->cq.handle,    [KIND(SRQ)] = o->srq,
		[KIND(QP)] = o->fresh.handle, [KIND(AH)] = o->ah,
		[KIND(MW)] = o->mw,	      [KIND(CM_CHANNEL)] = o->cm_channel,
		[KIND(CM_ID)] = o->cm_id,
	};

	return handles[kind];
}

static void assert_use_refused(const struct use *use, uint32_t handle, int error)
{
	_cleanup_(sample_clear) struct sample sample = sample_make(use->request);
	_cleanup_(freep) char *what =
		format_string("%s.%s = %#x", use->request, use->field, handle);

	sample_set(&sample, use->field, handle);
	assert_refused(what, sample.body, sample.fd, error);
}

static void assert_destroy_refused(Vb__Kind kind, uint32_t handle, int error)
{
	_cleanup_(freep) char *what = format_string("destroying %#x as kind %d", handle, kind);

	assert_refused(what, RAW_MESSAGE(Destroy, destroy, .kind = kind, .handle = handle), -1,
		       error);
}

/* Offers the handle everywhere that one of this kind is wanted. */
static void assert_not_taken_as(Vb__Kind kind, uint32_t handle)
{
	for (size_t i = 0; i < ARRAY_SIZE(uses); i++)
		if (uses[i].kind == kind)
			assert_use_refused(&uses[i], handle, EBADF);
	assert_destroy_refused(kind, handle, EBADF);
}

static void assert_none_taken(const struct raw_objects *from)
{
	for (Vb__Kind kind = FIRST_KIND; kind <= LAST_KIND; kind++)
		assert_not_taken_as(kind, handle_of(from, kind));
}

SCENE_CASE("handles");

TEST(stale_handles_are_refused)
{
	struct raw_objects old;

	scene_enter();
	old = objects;
	raw_destroy_objects(&client, &old);
	assert_none_taken(&old);

	/* New objects take the old ones' places in the table. */
	objects = raw_make_objects(&client);
	raw_add_cm_objects(&client, &objects);
	assert_none_taken(&old);
	assert_still_works();
}

/* The stranger holds nothing, so no number can name an object of its own. */
TEST(handles_of_another_session_are_refused)
{
	struct raw owner;

	scene_enter();
	owner = client;
	client = raw_open(verbsd->socket);
	assert_none_taken(&objects);

	raw_close(&client);
	client = owner;
	assert_still_works();
}

TEST(handles_of_the_wrong_kind_are_refused)
{
	scene_enter();
	for (Vb__Kind wanted = FIRST_KIND; wanted <= LAST_KIND; wanted++)
		for (Vb__Kind given = FIRST_KIND; given <= LAST_KIND; given++)
			if (given != wanted)
				assert_not_taken_as(wanted, handle_of(&objects, given));
	assert_still_works();
}

TEST(invented_handles_are_refused)
{
	scene_enter();
	for (Vb__Kind kind = FIRST_KIND; kind <= LAST_KIND; kind++) {
		assert_not_taken_as(kind, UINT32_MAX);
		assert_not_taken_as(kind, handle_of(&objects, kind) ^ UINT32_C(1) << 31);
		assert_not_taken_as(kind, handle_of(&objects, kind) + 1000);
		assert_destroy_refused(kind, 0, EBADF);
	}
	assert_still_works();
}

TEST(objects_of_another_context_are_refused)
{
	_cleanup_(sample_clear) struct sample open = sample_make("open_device");
	uint32_t context, pd;

	scene_enter();
	context = raw_call(&client, open.body, open.fd)->context->handle;
	pd = raw_call(&client, RAW_MESSAGE(AllocPd, alloc_pd, .context = context), -1)
		     ->created->handle;

	assert_use_refused(&(struct use){ "create_qp", "pd" }, pd, EINVAL);
	assert_use_refused(&(struct use){ "create_cq", "domain" }, pd, EINVAL);
	assert_refused("a thread domain of another context",
		       RAW_MESSAGE(AllocParentDomain, alloc_parent_domain, .pd = pd,
				   RAW_SET(td, objects.td)),
		       -1, EINVAL);
	assert_refused("a channel of another context",
		       RAW_MESSAGE(CreateCq, create_cq, .context = context, .entries = 1,
				   RAW_SET(channel, objects.channel)),
		       open.fd, EINVAL);
	assert_still_works();
}

TEST(objects_in_use_are_not_destroyed)
{
	const Vb__Kind used[] = { KIND(CONTEXT), KIND(TD), KIND(PD),	    KIND(BUFFER),
				  KIND(CHANNEL), KIND(CQ), KIND(CM_CHANNEL) };

	scene_enter();
	for (size_t i = 0; i < ARRAY_SIZE(used); i++)
		assert_destroy_refused(used[i], handle_of(&objects, used[i]), EBUSY);
	assert_still_works();
}

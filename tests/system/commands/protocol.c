/* SPDX-License-Identifier: MIT */
/* Several requests in flight, from a client that speaks the protocol itself. */
#include <poll.h>
#include <sys/socket.h>

#include "proto/client.h"
#include "tests/harness/raw_objects.h"
#include "tests/system/commands/rig.h"

static struct raw client;
static struct raw_objects objects;

static void start(void)
{
	rig_start(NULL);
	client = raw_open(verbsd->socket);
	objects = raw_make_objects(&client);
}

static void leave(void)
{
	raw_drop_rings(&objects);
	raw_close(&client);
	await_release();
}

COMMAND_CASE("protocol", .set_up = start, .tear_down = leave);

static void ask(uint32_t id, void *body)
{
	Vb__Request request = raw_request(body);

	request.has_id = true;
	request.id = id;
	raw_send(&client, &request, NULL, 0);
}

static const Vb__Reply *expect_reply(uint32_t id, enum raw_outcome outcome)
{
	ck_assert_msg(raw_receive(&client) == outcome, "request %u: %s", id, client.reason);
	ck_assert(client.reply->has_id);
	ck_assert_uint_eq(client.reply->id, id);
	return client.reply;
}

static void stall(uint32_t id, void *body)
{
	firmware->tickets = 1;
	ask(id, body);
	await_stalled(1);
}

/* The worker has read all that came before, and has answered none of it. */
static void overtake(void)
{
	ask(1000, RAW_MESSAGE(QueryTenant, query_tenant));
	expect_reply(1000, RAW_DONE);
}

#define DESTROY(KIND, its_handle) \
	RAW_MESSAGE(Destroy, destroy, .kind = VB__KIND__KIND_##KIND, .handle = (its_handle))

TEST(requests_on_one_qp_keep_their_order)
{
	Vb__QueryQp *query = RAW_MESSAGE(QueryQp, query_qp, objects.fresh.handle);
	struct raw_connection connection, move;

	stall(1, raw_connection(&connection, &objects, &objects.fresh, &objects.fresh));
	ask(2, query);
	ask(3, raw_move(&move, &objects.fresh, IBV_QPS_ERR));
	ask(4, query);
	ask(5, DESTROY(QP, objects.fresh.handle));
	ask(6, query);
	overtake();

	release(0);
	expect_reply(1, RAW_DONE);
	ck_assert_uint_eq(expect_reply(2, RAW_DONE)->qp_attr->qp_state, IBV_QPS_RTS);
	expect_reply(3, RAW_DONE);
	ck_assert_uint_eq(expect_reply(4, RAW_DONE)->qp_attr->qp_state, IBV_QPS_ERR);
	expect_reply(5, RAW_DONE);
	expect_reply(6, RAW_REFUSED);
	ck_assert_int_eq(client.error, EBADF);
}

/* In a thread domain, to reset a QP or to destroy one takes its CQ's write lock. */
TEST(a_request_that_waits_for_the_cq_keeps_its_place_on_its_qp)
{
	const struct raw_qp other =
		raw_make_qp(&client, objects.domain, &objects.domain_cq, IBV_QPT_RC);
	struct raw_connection move;

	stall(1, DESTROY(QP, other.handle));
	ask(2, raw_move(&move, &objects.domain_rc, IBV_QPS_RESET));
	ask(3, RAW_MESSAGE(QueryQp, query_qp, objects.domain_rc.handle));
	overtake();

	release(0);
	expect_reply(1, RAW_DONE);
	expect_reply(2, RAW_DONE);
	ck_assert_uint_eq(expect_reply(3, RAW_DONE)->qp_attr->qp_state, IBV_QPS_RESET);
}

TEST(the_users_of_a_cq_do_not_starve_its_resize)
{
	_cleanup_(closep) int ring = raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS);
	Vb__Request resize = raw_request(
		RAW_MESSAGE(ResizeCq, resize_cq, .cq = objects.cq.handle, .entries = 4));

	resize.has_id = true;
	resize.id = 2;
	stall(1, DESTROY(QP, objects.fresh.handle));
	raw_send(&client, &resize, &ring, 1);
	ask(3, DESTROY(QP, objects.ud.handle));
	overtake();

	release(0);
	for (uint32_t id = 1; id <= 3; id++)
		expect_reply(id, RAW_DONE);
}

TEST(an_object_is_destroyed_once)
{
	stall(1, DESTROY(AH, objects.ah));
	ask(2, DESTROY(AH, objects.ah));
	overtake();
	release(0);
	expect_reply(1, RAW_DONE);
	expect_reply(2, RAW_REFUSED);
	ck_assert_int_eq(client.error, EBADF);
}

TEST(nothing_is_made_on_an_object_that_is_going)
{
	const uint32_t pd = raw_call(&client, RAW_MESSAGE(AllocPd, alloc_pd, objects.context), -1)
				    ->created->handle;

	stall(1, DESTROY(PD, pd));
	ask(2, RAW_MESSAGE(AllocMw, alloc_mw, pd, IBV_MW_TYPE_1));
	overtake();
	release(0);
	expect_reply(1, RAW_DONE);
	expect_reply(2, RAW_REFUSED);
	ck_assert_int_eq(client.error, EBADF);
}

/* Its handle can be guessed. */
TEST(an_object_that_is_being_made_is_out_of_reach)
{
	Vb__AllocPd *alloc = RAW_MESSAGE(AllocPd, alloc_pd, objects.context);
	const uint32_t next = raw_call(&client, alloc, -1)->created->handle + 1;

	stall(1, alloc);
	ask(2, DESTROY(PD, next));
	overtake();
	release(0);
	ck_assert_uint_eq(expect_reply(1, RAW_DONE)->created->handle, next);
	expect_reply(2, RAW_DONE);
}

TEST(work_for_a_qp_that_is_going_is_a_violation)
{
	const struct submission send = { .queue = objects.rc.handle,
					 .kind = SUBMIT_SEND,
					 .opcode = IBV_WR_SEND };
	struct raw_connection move;

	stall(1, raw_move(&move, &objects.rc, IBV_QPS_RESET));
	raw_submit(&objects.ring, &send, NULL, 0);
	ck_assert_int_eq(raw_receive(&client), RAW_ENDED);
	ck_assert_int_eq(client.error, EPROTO);
}

/* The pause is the input: a worker that went on reading would do so well within it. */
static void expect_silence(void)
{
	ck_assert_int_eq(poll(&(struct pollfd){ client.socket, POLLIN }, 1, 100), 0);
}

TEST(the_worker_takes_a_bounded_number_of_requests)
{
	Vb__AllocPd *alloc = RAW_MESSAGE(AllocPd, alloc_pd, objects.context);
	uint32_t answered = 0;

	firmware->tickets = MAX_REQUESTS_IN_FLIGHT + 1;
	for (uint32_t id = 0; id <= MAX_REQUESTS_IN_FLIGHT; id++)
		ask(id, alloc);
	await_stalled(MAX_REQUESTS_IN_FLIGHT);
	expect_silence();
	ck_assert_uint_eq(firmware->stalled, MAX_REQUESTS_IN_FLIGHT);

	release(0);
	for (uint32_t i = 0; i <= MAX_REQUESTS_IN_FLIGHT; i++) {
		ck_assert_int_eq(raw_receive(&client), RAW_DONE);
		answered |= 1U << client.reply->id;
	}
	ck_assert_uint_eq(answered, (2U << MAX_REQUESTS_IN_FLIGHT) - 1);
}

/* As those of release 1.0. */
TEST(a_request_with_no_id_is_not_overtaken_and_stops_no_traffic)
{
	const struct submission write = { .queue = objects.rc.handle,
					  .kind = SUBMIT_SEND,
					  .opcode = IBV_WR_RDMA_WRITE,
					  .flags = IBV_SEND_SIGNALED };

	firmware->tickets = 1;
	raw_ask(&client, RAW_MESSAGE(QueryQp, query_qp, objects.fresh.handle), -1);
	await_stalled(1);
	raw_ask(&client, RAW_MESSAGE(QueryTenant, query_tenant), -1);
	raw_submit(&objects.ring, &write, NULL, 0);
	ck_assert_uint_eq(raw_reap(&client, &objects.cq).status, IBV_WC_SUCCESS);
	expect_silence();

	release(0);
	ck_assert_int_eq(raw_receive(&client), RAW_DONE);
	ck_assert(!client.reply->has_id && client.reply->body_case == VB__REPLY__BODY_QP_ATTR);
	ck_assert_int_eq(raw_receive(&client), RAW_DONE);
}

/* The tear-down sees the ledger empty. */
TEST(a_session_ends_without_waiting_for_the_device)
{
	stall(1, DESTROY(QP, objects.rc.handle));
	raw_close(&client);
	await_empty_ledger();
}

TEST(a_held_session_detaches_when_the_command_has_ended)
{
	Vb__OpenDevice *open = RAW_MESSAGE(OpenDevice, open_device, .name = (char *)"soft0");
	_cleanup_(closep) int ring = raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS);
	struct vb_session *next;
	uint32_t context;

	raw_close(&client);
	await_empty_ledger();
	expect_ok(apply("{'name': 'job', 'devices': ['soft0'], 'objects': []}"));
	client = raw_open(run_path("provisions/job/held"));
	context = raw_call(&client, open, ring)->context->handle;

	stall(1, RAW_MESSAGE(AllocPd, alloc_pd, context));
	ask(2, RAW_MESSAGE(DescribeKept, describe_kept));
	overtake();
	shutdown(client.socket, SHUT_WR);
	expect_silence();
	ck_assert_uint_eq(in_use("pds"), 1);

	release(0);
	expect_reply(1, RAW_DONE);
	while (raw_receive(&client) != RAW_ENDED)
		continue;
	expect_ok(vb_attach(JOB_SOCKET, &next));
	ck_assert_uint_eq(in_use("pds"), 0);
	vb_disconnect(next);
	delete_job();
}

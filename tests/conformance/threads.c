/* SPDX-License-Identifier: MIT */
/* Many threads on shared objects. This is the case to run under ThreadSanitizer. */
#include <pthread.h>
#include <stdatomic.h>

#include "tests/conformance/suite.h"
#include "tests/harness/dialling.h"

#define THREADS 4
#define EACH 250
#define TOTAL ((size_t)THREADS * EACH)

struct crew {
	struct pair pairs[THREADS];
	void (*work)(struct crew *crew, size_t index);
	pthread_barrier_t start;
	atomic_uint next_index;
	atomic_uint completed;
	atomic_bool seen[TOTAL];
};

static void *run_member(void *argument)
{
	struct crew *crew = argument;
	const size_t index = crew->next_index++;

	pthread_barrier_wait(&crew->start);
	crew->work(crew, index);
	return NULL;
}

static void run_crew(struct crew *crew, void (*work)(struct crew *crew, size_t index))
{
	pthread_t threads[THREADS];

	crew->work = work;
	pthread_barrier_init(&crew->start, NULL, THREADS);
	for (size_t i = 0; i < THREADS; i++)
		ck_assert_int_eq(pthread_create(&threads[i], NULL, run_member, crew), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&crew->start);
}

/* Takes whichever thread's completions are there. Each must come exactly once. */
static void reap(struct crew *crew, struct vb_cq *cq, struct patience *patience)
{
	struct ibv_wc wc[4];
	const int count = expect_ok(vb_poll_cq(cq, ARRAY_SIZE(wc), wc));

	for (int i = 0; i < count; i++) {
		ck_assert_int_eq(wc[i].status, IBV_WC_SUCCESS);
		ck_assert_uint_lt(wc[i].wr_id, TOTAL);
		ck_assert(!atomic_exchange(&crew->seen[wc[i].wr_id], true));
		crew->completed++;
	}
	if (count == 0)
		patience_wait(patience, "the other threads' completions");
	else
		*patience = (struct patience){};
}

static void add_ones(struct crew *crew, size_t index)
{
	struct peer *a = crew->pairs[0].a;
	struct patience patience = {};

	for (size_t id = index * EACH; id < (index + 1) * EACH; id++) {
		struct ibv_sge sge = peer_sge(a, id * sizeof(uint64_t), sizeof(uint64_t));
		struct ibv_send_wr wr = peer_wr(a, id, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);
		int r;

		wr.wr.atomic.compare_add = 1;
		while ((r = vb_post_send(a->qp, &wr, NULL)) == -ENOMEM)
			reap(crew, a->send_cq, &patience);
		expect_ok(r);
	}
	while (crew->completed < TOTAL)
		reap(crew, a->send_cq, &patience);
}

DAEMON_CASE("threads", .tear_down = expect_release);

TEST(one_qp_and_one_cq)
{
	const struct pair p = PAIR(.cap.max_send_wr = 16);
	const uint64_t *fetched = (uint64_t *)p.a->data;
	struct crew crew = { .pairs = { p } };

	run_crew(&crew, add_ones);
	ck_assert_uint_eq(*(uint64_t *)p.b->data, TOTAL);
	for (size_t id = 1; id < TOTAL; id++)
		ck_assert_msg(id % EACH == 0 || fetched[id] > fetched[id - 1],
			      "Request %zu overtook its thread's last", id);
}

static void receive_and_send(struct crew *crew, size_t index)
{
	const struct pair p = crew->pairs[0];
	struct patience patience = {};

	for (size_t id = index * EACH; id < (index + 1) * EACH; id++) {
		post_recv(p.b, id, id * 8, 8);
		post_send(p.a, id, 0, 8);
		reap(crew, p.b->recv_cq, &patience);
	}
	while (crew->completed < TOTAL)
		reap(crew, p.b->recv_cq, &patience);
}

TEST_LOOP(one_receive_queue, 0, 2)
{
	const struct pair p =
		PAIR(.cq_entries = TOTAL, .srq_depth = _i ? TOTAL : 0, .cap = { TOTAL, TOTAL });
	struct crew crew = { .pairs = { p } };

	pattern_fill(p.a->data, 8, 1);
	run_crew(&crew, receive_and_send);
	for (size_t id = 0; id < TOTAL; id++)
		expect_pattern(p.b->data + id * 8, 8, 1);
}

static void talk(struct crew *crew, size_t index)
{
	for (int i = 0; i < 20; i++)
		check_traffic(crew->pairs[index]);
}

/* On the default ring, and with a thread domain each. */
TEST_LOOP(a_pair_for_each_thread, 0, 2)
{
	struct peer *a = PEER(), *b = PEER();
	struct crew crew = {};

	for (size_t i = 0; i < THREADS; i++)
		crew.pairs[i] = pair_connect(PEER(.beside = a, .thread_domain = _i),
					     PEER(.beside = b, .thread_domain = _i));
	run_crew(&crew, talk);
}

static void churn(struct peer *peer)
{
	const struct vb_qp_attr attr =
		VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = peer->send_cq, .recv_cq = peer->recv_cq);
	struct vb_mr *mr;
	struct vb_qp *qp;
	void *data;

	expect_ok(vb_alloc_buffer(peer->session, 4096, 0, &data));
	expect_ok(vb_reg_mr(peer->pd, data, 4096, ACCESS_ALL, &mr));
	expect_ok(vb_create_qp(peer->pd, &attr, &qp));
	expect_ok(vb_connect_qp(qp, NULL));
	expect_ok(vb_post_recv(qp, &(struct ibv_recv_wr){}, NULL));
	expect_ok(vb_destroy_qp(qp));
	expect_ok(vb_dereg_mr(mr));
	expect_ok(vb_free_buffer(peer->session, data));
}

static void talk_or_churn(struct crew *crew, size_t index)
{
	if (index == 0)
		talk(crew, 0);
	for (int i = 0; index > 0 && i < 20; i++)
		churn(crew->pairs[0].a);
}

TEST(objects_come_and_go_under_traffic)
{
	run_crew(&(struct crew){ .pairs[0] = PAIR() }, talk_or_churn);
}

static void echo_from_the_stack(struct crew *crew, size_t index)
{
	struct peer *a = crew->pairs[index].a;

	for (uint32_t i = 0; i < 50; i++) {
		uint8_t out[3000], back[3000] = {};

		pattern_fill(out, sizeof(out), index * 100 + i);
		post_sge(a, 1, IBV_WR_RDMA_WRITE, mr_sge(a->mr, out, sizeof(out)));
		post_sge(a, 2, IBV_WR_RDMA_READ, mr_sge(a->mr, back, sizeof(back)));
		expect_success(a->send_cq, 1);
		expect_success(a->send_cq, 2);
		expect_pattern(back, sizeof(back), index * 100 + i);
	}
}

TEST(one_implicit_mr)
{
	struct peer *owner = PEER(), *b = PEER();
	struct vb_mr *implicit = peer_register_implicit(owner);
	struct crew crew = {};

	for (size_t i = 0; i < THREADS; i++) {
		struct peer *a = PEER(.beside = owner);
		const struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = a->send_cq,
							  .recv_cq = a->recv_cq);

		expect_ok(vb_create_qp(owner->pd, &attr, &a->qp));
		a->mr = implicit;
		crew.pairs[i] = pair_connect(a, PEER(.beside = b));
	}
	run_crew(&crew, echo_from_the_stack);
}

static void fail_and_look(struct crew *crew, size_t index)
{
	struct vb_context *context;
	char name[16];

	snprintf(name, sizeof(name), "absent%zu", index);
	ck_assert_int_eq(vb_open_device(crew->pairs[0].a->session, name, &context), -ENODEV);
	pthread_barrier_wait(&crew->start);
	ck_assert_ptr_nonnull(strstr(vb_last_error(), name));
}

TEST(each_thread_has_its_own_last_error)
{
	run_crew(&(struct crew){ .pairs[0].a = PEER() }, fail_and_look);
}

static void poll_until_caught(struct crew *crew, _unused_ size_t index)
{
	struct patience patience = {};
	struct ibv_wc wc;

	for (unsigned int round = 1; !crew->completed; round++) {
		if (vb_poll_cq(crew->pairs[0].a->send_cq, 1, &wc) == -EDEADLK) {
			ck_assert_ptr_nonnull(strstr(vb_last_error(), "CQ"));
			crew->completed++;
		}
		if (round % 100000 == 0)
			patience_wait(&patience, "two threads to meet in a thread domain");
	}
}

TEST(the_debug_switch_catches_two_threads_in_a_domain)
{
	struct crew crew = {};

	require_verbsd("that switch");
	setenv("VERBSD_DEBUG", "threads", 1);
	crew.pairs[0] = PAIR(.thread_domain = true);
	check_traffic(crew.pairs[0]);
	run_crew(&crew, poll_until_caught);
	check_traffic(crew.pairs[0]);
}

struct dialler {
	struct peer *peer;
	const char *address;
	int result;
};

static void *dial_while_cancelled(void *argument)
{
	const struct vb_connection_attr attr = VB_CONNECTION_ATTR(.timeout_ms = 1);
	struct dialler *dialler = argument;
	struct vb_connection *connection;

	pthread_cancel(pthread_self());
	dialler->result = vb_resolve(dialler->peer->session, dialler->address, NULL, &connection);
	if (dialler->result == 0)
		dialler->result = vb_dial(connection, dialler->peer->qp, &attr);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	return NULL;
}

DAEMON_CASE("threads that dial", .skip = UNLESS_CONNECTION_MANAGER, .tear_down = expect_release);

TEST(cancelling_cuts_short_neither_resolving_nor_dialling)
{
	const struct server where = serve(PEER()->session);
	struct dialler dialler = { PEER(), where.address };
	pthread_t thread;

	ck_assert_int_eq(pthread_create(&thread, NULL, dial_while_cancelled, &dialler), 0);
	ck_assert_int_eq(pthread_join(thread, NULL), 0);
	ck_assert_int_eq(dialler.result, -ETIMEDOUT);
}

/* SPDX-License-Identifier: MIT */
/* What else may happen while a thread waits for the device. */
#include <poll.h>
#include <string.h>
#include <sys/wait.h>

#include "tests/system/commands/rig.h"

COMMAND_CASE("upsets", .tear_down = await_release);

static int connect_to_itself(void *qp)
{
	struct vb_endpoint itself;

	return vb_qp_endpoint(qp, &itself) ?: vb_connect_qp(qp, &itself);
}

static int change_timer(void *qp)
{
	return vb_modify_qp(qp, &(struct ibv_qp_attr){ .min_rnr_timer = 1 }, IBV_QP_MIN_RNR_TIMER);
}

static int destroy_qp(void *qp)
{
	return vb_destroy_qp(qp);
}

static int reset_qp(void *qp)
{
	return vb_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_RESET }, IBV_QP_STATE);
}

/* `_i` is 1 if the command has taken effect by then. */
TEST_LOOP(a_qp_that_fails_during_a_change_stays_failed, 0, 2)
{
	struct errand errand;
	struct pair p;

	rig_start(NULL);
	p = PAIR();
	errand_stall(&errand, change_timer, p.a->qp);
	if (_i) {
		release(1);
		await_stalled(1);
	}
	post_sge(p.a, 1, IBV_WR_SEND, (struct ibv_sge){ (uintptr_t)p.a->data, 8, 0 });
	expect_completion(p.a->send_cq, 1, IBV_WC_LOC_PROT_ERR);
	release(0);
	ck_assert_int_eq(errand_finish(&errand), _i ? 0 : -EINVAL);

	/* The worker knows it without asking the device. */
	firmware->tickets = 1;
	errand_start(&errand, change_timer, p.a->qp);
	ck_assert(!errand_stalls(&errand));
	ck_assert_int_eq(errand_finish(&errand), -EINVAL);
	release(0);
	expect_state(p.a->qp, IBV_QPS_ERR);
}

TEST_LOOP(what_completes_while_its_qp_goes_is_dropped, 0, 2)
{
	struct errand errand;
	struct pair p;

	rig_start(NULL);
	p = PAIR();
	post_recv(p.a, 1, 0, 8);
	post_send(p.a, 2, 0, 8);
	errand_stall(&errand, _i ? destroy_qp : reset_qp, p.a->qp);

	post_recv(p.b, 3, 0, 8);
	post_send(p.b, 4, 0, 8);
	expect_success(p.b->recv_cq, 3);
	expect_success(p.b->send_cq, 4);
	release(0);
	errand_succeed(&errand);
	expect_no_completion(p.a->send_cq);
	expect_no_completion(p.a->recv_cq);
}

TEST(a_post_during_a_reset_is_refused)
{
	struct ibv_send_wr wr;
	struct errand errand;
	struct pair p;

	rig_start(NULL);
	p = PAIR();
	wr = peer_wr(p.a, 1, IBV_WR_SEND, NULL);
	errand_stall(&errand, reset_qp, p.a->qp);
	expect_refusal(vb_post_send(p.a->qp, &wr, NULL), EINVAL, "RESET");
	release(0);
	errand_succeed(&errand);
	peer_move(p.b, IBV_QPS_RESET);
	check_traffic(pair_connect(p.a, p.b));
}

/* The pause is the input: an order or a request reaches the worker well within it. */
static void let_order_arrive(const struct errand *order)
{
	poll(NULL, 0, 200);
	ck_assert(!order->is_done);
}

static int resize_cq(void *cq)
{
	return vb_resize_cq(cq, 1000);
}

static int free_window(void *mw)
{
	return vb_dealloc_mw(mw);
}

static int deregister(void *mr)
{
	return vb_dereg_mr(mr);
}

/* The device has done the bind, and the worker cannot poll the CQ that says so. */
TEST_LOOP(a_bind_is_not_taken_for_stuck_during_a_resize, 0, 2)
{
	struct errand errand, freeing;
	struct ibv_mw_bind bind = {};
	struct ibv_mw *mw;
	struct vb_mr *mr;
	struct pair p;

	rig_start(NULL);
	p = PAIR();
	mr = peer_register(p.a, 0, p.a->size, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	succeed(vb_alloc_mw(p.a->pd, IBV_MW_TYPE_1, &mw));
	bind.bind_info = (struct ibv_mw_bind_info){ vb_mr_for_bind(mr), (uintptr_t)p.a->data, 8,
						    IBV_ACCESS_REMOTE_READ };
	errand_stall(&errand, resize_cq, p.a->send_cq);
	succeed(vb_bind_mw(p.a->qp, mw, &bind));
	if (_i)
		errand_start(&freeing, deregister, mr);
	else
		errand_start(&freeing, free_window, mw);
	let_order_arrive(&freeing);

	release(0);
	errand_succeed(&errand);
	if (_i) {
		ck_assert_int_lt(errand_finish(&freeing), 0);
		ck_assert_ptr_nonnull(strstr(freeing.reason, "is bound"));
		succeed(vb_dealloc_mw(mw));
	} else {
		errand_succeed(&freeing);
	}
	check_traffic(p);
}

static int arm_solicited(void *cq)
{
	return vb_req_notify_cq(cq, 1);
}

/* The worker makes a QP of its own to disarm a CQ. */
TEST(an_event_about_a_temporary_qp_is_dropped)
{
	struct errand errand;
	struct pair p;

	rig_start(NULL);
	p = PAIR(.channel = true);
	firmware->has_event_for_each_change = true;
	errand_stall(&errand, arm_solicited, p.a->recv_cq);
	do {
		/* The loop has had a turn between the two. */
		query_port(p.a->context);
		query_port(p.a->context);
		release(1);
	} while (errand_stalls(&errand));
	release(0);
	errand_succeed(&errand);
	check_traffic(p);
}

static int reload(void *admin)
{
	return vb_admin_reload(admin);
}

/* The request has passed the old policy, and the device does not have the path yet. */
TEST(a_reload_stops_a_qp_that_was_being_connected)
{
	struct errand errand, order;
	struct peer *peer;
	FILE *config;

	rig_start(blue_tenant(""));
	peer = PEER();
	errand_stall(&errand, connect_to_itself, peer->qp);
	for (int i = 0; i < 2; i++) {
		release(1);
		await_stalled(1);
	}
	config = fopen(verbsd->config, "we");
	ck_assert_ptr_nonnull(config);
	fputs(blue_tenant("peers = 192.0.2.0/24"), config);
	fclose(config);
	errand_start(&order, reload, the_admin());
	let_order_arrive(&order);

	release(0);
	errand_succeed(&order);
	errand_succeed(&errand);
	expect_state(peer->qp, IBV_QPS_ERR);
}

/* A stranger's QP is aimed at one that now connects elsewhere. */
TEST_LOOP(a_qp_that_must_stop_is_stopped_before_its_target_connects, 0, 3)
{
	int (*const commands[])(void *qp) = { change_timer, reset_qp, destroy_qp };
	struct errand errand, connecting;
	struct peer *stranger, *target;

	rig_start(NULL);
	expect_ok(apply("{'name': 'job', 'devices': ['soft0']}"));
	stranger = PEER(.socket = JOB_SOCKET);
	target = PEER();
	peer_walk(stranger, peer_path(stranger, target), IBV_QPS_RTS);
	errand_stall(&errand, commands[_i], stranger->qp);

	errand_start(&connecting, connect_to_itself, target->qp);
	if (commands[_i] == change_timer) {
		errand_succeed(&connecting);
		wait_event(stranger->context, IBV_EVENT_QP_FATAL);
		release(0);
		ck_assert_int_eq(errand_finish(&errand), -EINVAL);
	} else {
		/* Until the command takes effect, the QP could still send. */
		let_order_arrive(&connecting);
		release(0);
		errand_succeed(&connecting);
		errand_succeed(&errand);
	}
	peers_close();
	delete_job();
}

static int remove_device(void *admin)
{
	return vb_admin_set_fault(admin, &VB_FAULT(.kind = VB_FAULT_VANISH, .device = "soft0"),
				  NULL);
}

TEST_LOOP(a_device_that_goes_is_given_up_after_the_command, 0, 2)
{
	struct errand errand, order;
	struct peer *peer;

	rig_start(NULL);
	peer = PEER();
	errand_stall(&errand, _i ? destroy_qp : connect_to_itself, peer->qp);
	errand_start(&order, remove_device, the_admin());
	let_order_arrive(&order);

	release(0);
	errand_succeed(&order);
	errand_succeed(&errand);
	wait_event(peer->context, IBV_EVENT_DEVICE_FATAL);
	succeed(vb_close_device(peer->context));
}

/* The health check that waits for the command holds up no other request. */
TEST(a_command_that_never_ends_has_its_worker_killed)
{
	struct patience patience = {};
	struct errand errand;
	struct peer *peer;
	struct vb_pd *pd;
	int r;

	rig_start("[daemon]\nworker_timeout = 2s\n");
	verbsd->workers_may_die = true;
	peer = PEER();
	errand_stall(&errand, connect_to_itself, peer->qp);
	while ((r = vb_alloc_pd(peer->context, &pd) ?: vb_dealloc_pd(pd)) == 0)
		patience_wait(&patience, "the worker to be killed");
	expect_refusal(r, ECONNRESET, "stuck");
	ck_assert_int_eq(errand_finish(&errand), -ECONNRESET);
	ck_assert_ptr_nonnull(strstr(errand.reason, "stuck"));
}

static int connect_and_wait_for_cancel(void *qp)
{
	const int r = connect_to_itself(qp);

	pthread_testcancel();
	return r;
}

/* It is the thread that reads the replies for all. */
TEST(a_thread_that_is_cancelled_finishes_its_call)
{
	struct errand errand;
	struct peer *peer;
	void *result;

	rig_start(NULL);
	peer = PEER();
	errand_stall(&errand, connect_and_wait_for_cancel, peer->qp);
	ck_assert_int_eq(pthread_cancel(errand.thread), 0);
	query_port(peer->context);
	release(0);
	ck_assert_int_eq(pthread_join(errand.thread, &result), 0);
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
	expect_state(peer->qp, IBV_QPS_RTS);
}

TEST(a_child_does_not_wait_for_the_call_of_a_thread_that_it_lacks)
{
	struct errand errand;
	struct peer *peer;
	pid_t child;
	int status;

	rig_start(NULL);
	peer = PEER();
	errand_stall(&errand, connect_to_itself, peer->qp);
	child = fork();
	if (child == 0) {
		const int r = change_timer(peer->qp);

		vb_disconnect(peer->session);
		_exit(r == -ECONNRESET ? EXIT_SUCCESS : EXIT_FAILURE);
	}
	ck_assert_int_eq(waitpid(child, &status, 0), child);
	ck_assert_int_eq(status, 0);
	release(0);
	errand_succeed(&errand);
}

/* One thread waits in the socket, and the other for that one. */
TEST(memory_is_shared_while_threads_wait)
{
	_cleanup_(freep) char *memory = calloc(1, MIB);
	struct errand first, second;
	struct peer *peer, *other;

	rig_start(NULL);
	peer = PEER();
	other = PEER(.beside = peer);
	succeed(vb_share_memory(peer->session, memory, 1));
	errand_stall(&first, connect_to_itself, peer->qp);
	firmware->tickets = 1;
	errand_start(&second, connect_to_itself, other->qp);
	await_stalled(2);

	succeed(vb_share_memory(peer->session, memory, MIB));
	succeed(vb_unshare_memory(peer->session, memory, MIB));
	succeed(vb_unshare_memory(peer->session, memory, 1));
	release(0);
	errand_succeed(&first);
	errand_succeed(&second);
}

/* SPDX-License-Identifier: MIT */
/* What becomes of the work that a program leaves outstanding. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/system/held/owner.h"

#define MESSAGE 256
/* Programs put pointers there. */
#define ID(number) (UINT64_C(0xfedcba9800000000) + (number))

static void offer(struct peer *owner, uint32_t number)
{
	post_recv(owner, ID(number), (size_t)number * MESSAGE, MESSAGE);
}

static void send_numbered(struct peer *peer, uint32_t number)
{
	pattern_fill(peer->data, MESSAGE - number, number);
	post_send(peer, number, 0, MESSAGE - number);
	expect_success(peer->send_cq, number);
}

static void expect_numbered(struct peer *owner, uint32_t number)
{
	const struct ibv_wc wc = expect_success(owner->recv_cq, ID(number));

	ck_assert_int_eq(wc.opcode, IBV_WC_RECV);
	ck_assert_uint_eq(wc.byte_len, MESSAGE - number);
	ck_assert_uint_eq(wc.qp_num, vb_qp_num(owner->qp));
	expect_pattern(owner->data + (size_t)number * MESSAGE, MESSAGE - number, number);
}

static void expect_full(struct peer *owner)
{
	expect_refusal(try_post_recv(owner, &(struct ibv_recv_wr){}, NULL), ENOMEM, "outstanding");
}

HELD_CASE("work");

TEST(receives_survive_with_their_ids)
{
	struct peer owner, *peer = provide_connected(&owner);

	for (uint32_t number = 0; number < 5; number++)
		offer(&owner, number);
	send_numbered(peer, 0);
	send_numbered(peer, 1);
	expect_numbered(&owner, 0);
	detach(&owner);
	send_numbered(peer, 2);

	/* The second program polls nothing, and posts around the end of the queue. */
	reattach(&owner);
	for (uint32_t number = 5; number <= DEPTH; number++)
		offer(&owner, number);
	expect_full(&owner);
	send_numbered(peer, 3);

	reattach(&owner);
	expect_full(&owner);
	expect_numbered(&owner, 1);
	offer(&owner, DEPTH + 1);
	for (uint32_t number = 2; number <= DEPTH + 1; number++) {
		if (number > 3)
			send_numbered(peer, number);
		expect_numbered(&owner, number);
	}

	reattach(&owner);
	expect_no_completion(owner.recv_cq);
	check_traffic((struct pair){ &owner, peer });
	detach(&owner);
}

TEST(a_resized_cq_keeps_its_size_and_its_receives)
{
	struct peer owner, *peer = provide_connected(&owner);

	for (uint32_t number = 0; number < 4; number++)
		offer(&owner, number);
	send_numbered(peer, 0);
	send_numbered(peer, 1);
	expect_numbered(&owner, 0);
	expect_ok(vb_resize_cq(owner.recv_cq, 64 * DEPTH));
	send_numbered(peer, 2);

	reattach(&owner);
	ck_assert_uint_eq(vb_cq_entries(owner.recv_cq), 64 * DEPTH);
	expect_numbered(&owner, 1);
	expect_ok(vb_resize_cq(owner.recv_cq, DEPTH));

	reattach(&owner);
	ck_assert_uint_eq(vb_cq_entries(owner.recv_cq), DEPTH);
	send_numbered(peer, 3);
	expect_numbered(&owner, 2);
	expect_numbered(&owner, 3);
	expect_no_completion(owner.recv_cq);
	detach(&owner);
}

TEST(a_reset_forgets_inherited_receives)
{
	struct peer owner, *peer = provide_connected(&owner);

	offer(&owner, 0);
	offer(&owner, 1);
	send_numbered(peer, 0);
	reattach(&owner);
	peer_move(&owner, IBV_QPS_RESET);
	peer_move(peer, IBV_QPS_RESET);

	reattach(&owner);
	pair_connect(&owner, peer);
	for (uint32_t number = 2; number < DEPTH + 2; number++)
		offer(&owner, number);
	send_numbered(peer, 2);
	expect_numbered(&owner, 2);
	detach(&owner);
}

static void find_shared(struct peer *owner)
{
	struct vb_qp_attr attr = VB_QP_ATTR();

	expect_ok(vb_find_qp(owner->session, "shared", &owner->qp));
	expect_ok(vb_query_qp(owner->qp, NULL, 0, &attr));
	owner->srq = attr.srq;
	owner->recv_cq = attr.recv_cq;
}

/* It is deeper than one answer of the worker's covers, and only its QP has a name. */
TEST_LOOP(an_srq_keeps_its_receives, 0, 2)
{
	const uint32_t depth = 2049;
	const bool grows = _i;
	struct peer owner, *peer = PEER();
	struct ibv_sge sge;
	struct ibv_recv_wr *rest;

	provide(64 * KIB);
	owner = attach();
	expect_ok(vb_create_srq(owner.pd, &VB_SRQ_ATTR(.max_wr = grows ? 2 : depth, .max_sge = 1),
				&owner.srq));
	expect_ok(vb_create_cq(owner.context, &VB_CQ_ATTR(), &owner.recv_cq));
	expect_ok(vb_create_qp(owner.pd,
			       &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = owner.recv_cq,
					   .recv_cq = owner.recv_cq, .srq = owner.srq),
			       &owner.qp));
	expect_ok(vb_name_qp(owner.qp, "shared"));
	pair_connect(&owner, peer);

	offer(&owner, 0);
	offer(&owner, 1);
	if (grows)
		expect_ok(vb_modify_srq(owner.srq, &(struct ibv_srq_attr){ .max_wr = depth },
					IBV_SRQ_MAX_WR));
	sge = peer_sge(&owner, 0, MESSAGE);
	rest = chain_recvs(&sge, depth - 2);
	expect_ok(try_post_recv(&owner, rest, NULL));
	free(rest);
	send_numbered(peer, 0);

	reattach(&owner);
	find_shared(&owner);
	expect_full(&owner);
	send_numbered(peer, 1);
	expect_numbered(&owner, 0);
	expect_numbered(&owner, 1);
	offer(&owner, 2);
	offer(&owner, 3);
	expect_full(&owner);
	detach(&owner);
}

TEST(a_kept_completion_keeps_its_time)
{
	struct peer owner, *peer = PEER();
	struct vb_wc_times times[2];
	struct ibv_wc wcs[2];
	uint64_t marks[3];
	int r;

	provide(64 * KIB);
	owner = attach();
	r = vb_create_cq(owner.context, &VB_CQ_ATTR(.flags = VB_CQ_WALLCLOCK), &owner.recv_cq);
	ck_assert_int_eq(r, rig_is_soft() ? 0 : -EOPNOTSUPP);
	if (r == 0) {
		expect_ok(vb_create_qp(owner.pd,
				       &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = owner.recv_cq,
						   .recv_cq = owner.recv_cq),
				       &owner.qp));
		expect_ok(vb_name_qp(owner.qp, "shared"));
		pair_connect(&owner, peer);
		marks[0] = clock_read(CLOCK_REALTIME);
		for (uint32_t i = 0; i < 2; i++) {
			offer(&owner, i);
			send_numbered(peer, i);
			marks[i + 1] = clock_read(CLOCK_REALTIME);
		}

		reattach(&owner);
		find_shared(&owner);
		ck_assert_int_eq(vb_poll_cq_timed(owner.recv_cq, 2, wcs, times), 2);
		for (size_t i = 0; i < 2; i++)
			ck_assert(marks[i] <= times[i].wallclock_ns &&
				  times[i].wallclock_ns <= marks[i + 1]);
	}
	detach(&owner);
}

/* The sender gives up while the receiver stands still, with more than their link holds unsent. */
static void send_part_of_a_message(struct peer *peer, const struct peer *owner, pid_t worker)
{
	struct patience patience = {};

	memset(peer->data, 0xff, peer->size);
	owner->data[0] = 0;
	stop_process(worker);
	post_send(peer, 1, 0, (uint32_t)peer->size);
	peer_move(peer, IBV_QPS_RESET);
	ck_assert_int_eq(kill(worker, SIGCONT), 0);
	while (*(volatile uint8_t *)owner->data != 0xff)
		patience_wait(&patience, "the start of the message");
}

/* The owner's QP becomes a new one on its SRQ, with room for as many sends as its CQ has. */
static void connect_unnamed(struct peer *owner, struct peer *peer)
{
	const struct ibv_qp_cap cap = { .max_send_wr = vb_cq_entries(owner->send_cq),
					.max_send_sge = 1 };

	expect_ok(
		vb_create_qp(owner->domain,
			     &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = owner->send_cq,
					 .recv_cq = owner->recv_cq, .srq = owner->srq, .cap = cap),
			     &owner->qp));
	pair_connect(owner, peer);
}

static void write_unsignalled(struct peer *owner, uint32_t count)
{
	struct ibv_send_wr wr = peer_wr(owner, 0, IBV_WR_RDMA_WRITE, NULL);

	wr.num_sge = 0;
	wr.send_flags = 0;
	for (uint32_t i = 0; i < count; i++)
		post_wr(owner, wr);
}

/* The second time, it comes after a QP whose finished sends seem to take up the whole CQ. */
TEST_LOOP(an_unnamed_qp_gives_back_the_receive_that_it_took_from_an_srq, 0, 2)
{
	const uint32_t size = 16 * MIB;
	struct peer owner, *peer = PEER(.size = size);
	pid_t worker;

	provide(size);
	worker = newest_worker();
	owner = attach();
	expect_ok(vb_create_srq(owner.domain, &VB_SRQ_ATTR(.max_wr = 2, .max_sge = 1), &owner.srq));
	expect_ok(vb_name_srq(owner.srq, "srq"));
	if (_i) {
		connect_unnamed(&owner, PEER(.beside = peer));
		write_unsignalled(&owner, vb_cq_entries(owner.send_cq) - 1);
	}
	connect_unnamed(&owner, peer);
	write_unsignalled(&owner, (uint32_t)_i);
	offer(&owner, 0);
	post_recv(&owner, ID(1), 0, size);
	send_numbered(peer, 0);
	expect_numbered(&owner, 0);
	/* Only the soft device can be stopped halfway. On others the receive stays in the SRQ. */
	if (rig_is_soft())
		send_part_of_a_message(peer, &owner, worker);

	reattach(&owner);
	expect_ok(vb_find_srq(owner.session, "srq", &owner.srq));
	if (rig_is_soft()) {
		expect_flush(owner.recv_cq, ID(1));
		offer(&owner, 1);
	}
	expect_no_completion(owner.recv_cq);
	offer(&owner, 2);
	expect_full(&owner);
	detach(&owner);
}

/* Their peers have no receives, so the sends stay. Each QP's would fit in the CQ, but not all. */
TEST(the_sends_of_unnamed_qps_do_not_overrun_a_kept_cq)
{
	struct peer owner, *peer = provide_connected(&owner);
	const uint32_t sends = vb_cq_entries(owner.send_cq) - 1;
	struct peer unnamed = owner;

	expect_ok(
		vb_create_srq(owner.domain, &VB_SRQ_ATTR(.max_wr = 1, .max_sge = 1), &unnamed.srq));
	expect_ok(vb_name_srq(unnamed.srq, "srq"));
	for (int i = 0; i < 6; i++) {
		connect_unnamed(&unnamed, PEER(.beside = peer));
		for (uint32_t number = 0; number < sends; number++)
			post_send(&unnamed, number, 0, 1);
		expect_state(unnamed.qp, IBV_QPS_RTS);
	}

	reattach(&owner);
	expect_no_completion(owner.send_cq);
	check_traffic((struct pair){ &owner, peer });
	detach(&owner);
}

static struct ibv_sge unnamed_memory(struct peer *owner, uint32_t seed)
{
	struct vb_mr *mr;
	void *data;

	expect_ok(vb_alloc_buffer(owner->session, MESSAGE, 0, &data));
	expect_ok(vb_reg_mr(owner->pd, data, MESSAGE, IBV_ACCESS_LOCAL_WRITE, &mr));
	pattern_fill(data, MESSAGE, seed);
	return mr_sge(mr, data, MESSAGE);
}

TEST(receives_into_unnamed_memory_end_in_errors)
{
	struct peer owner, *peer = provide_connected(&owner);
	const struct ibv_sge sge = unnamed_memory(&owner, 0);

	post_recv_sge(&owner, 1, sge);
	post_recv_sge(&owner, 2, sge);
	send_numbered(peer, 1);
	reattach(&owner);

	expect_completion(owner.recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	post_send(peer, 2, 0, MESSAGE);
	expect_completion(owner.recv_cq, 2, IBV_WC_LOC_PROT_ERR);
	detach(&owner);
}

TEST(the_operator_hears_once_of_an_error_that_nobody_polls)
{
	struct peer owner, *peer = provide_connected(&owner);

	post_recv_sge(&owner, 1, unnamed_memory(&owner, 0));
	send_numbered(peer, 1);
	for (int i = 0; i < 3; i++)
		reattach(&owner);

	expect_completion(owner.recv_cq, 1, IBV_WC_LOC_PROT_ERR);
	assert_contains(list_refusals("job", 1)[0]->reason, "give the MR a name");
	detach(&owner);
}

/* Some devices give the MR new keys. */
TEST(a_message_is_kept_when_its_mr_has_changed)
{
	struct peer owner, *peer = provide_connected(&owner);
	struct vb_mr *mr;
	int r;

	expect_ok(vb_reg_mr(owner.pd, owner.data, MESSAGE, IBV_ACCESS_LOCAL_WRITE, &mr));
	expect_ok(vb_name_mr(mr, "changed"));
	post_recv_sge(&owner, ID(0), mr_sge(mr, owner.data, MESSAGE));
	send_numbered(peer, 0);
	r = vb_rereg_mr(mr, owner.pd, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ);
	ck_assert(r == 0 || (r == -EOPNOTSUPP && !rig_is_soft()));

	reattach(&owner);
	expect_numbered(&owner, 0);
	detach(&owner);
}

static void post_writes(struct peer *owner, uint32_t count, uint32_t first_signalled)
{
	struct ibv_sge sge = peer_sge(owner, 0, MESSAGE);

	for (uint32_t i = 0; i < count; i++) {
		struct ibv_send_wr wr = peer_wr(owner, ID(i), IBV_WR_RDMA_WRITE, &sge);

		wr.send_flags = i >= first_signalled ? IBV_SEND_SIGNALED : 0;
		post_wr(owner, wr);
	}
}

/* A request comes after the work in the ring, so that is taken and not discarded. */
static void reattach_after_posts(struct peer *owner)
{
	expect_state(owner->qp, IBV_QPS_RTS);
	reattach(owner);
}

TEST(old_sends_neither_complete_nor_take_room)
{
	const struct {
		uint32_t count, first_signalled;
	} left[] = {
		{ DEPTH, 0 }, { 1, DEPTH }, { DEPTH - 1, DEPTH }, { DEPTH, DEPTH }, { DEPTH, 3 }
	};
	struct peer owner;

	provide_connected(&owner);
	for (size_t i = 0; i < ARRAY_SIZE(left); i++) {
		post_writes(&owner, left[i].count, left[i].first_signalled);
		reattach_after_posts(&owner);
		post_writes(&owner, DEPTH, DEPTH - 1);
		expect_success(owner.send_cq, ID(DEPTH - 1));
		expect_no_completion(owner.send_cq);
	}
	detach(&owner);
}

/* The peer has no receives, so the old sends cannot end, and the second program's cannot start. */
TEST(new_sends_wait_behind_stalled_ones)
{
	struct peer owner, *peer = provide_connected(&owner);

	for (uint32_t program = 0; program < 3; program++) {
		if (program > 0)
			reattach_after_posts(&owner);
		for (uint32_t i = 0; i < DEPTH; i++)
			post_send(&owner, ID(program * DEPTH + i), 0, program + 1);
	}

	for (uint32_t i = 0; i < 2 * DEPTH; i++) {
		post_recv(peer, i, 0, MESSAGE);
		ck_assert_uint_eq(expect_success(peer->recv_cq, i).byte_len, i < DEPTH ? 1 : 3);
	}
	for (uint32_t i = 0; i < DEPTH; i++)
		expect_success(owner.send_cq, ID(2 * DEPTH + i));
	expect_no_completion(owner.send_cq);
	detach(&owner);
}

TEST(a_send_from_unnamed_memory_may_finish)
{
	struct peer owner, *peer = provide_connected(&owner);

	post_sge(&owner, 1, IBV_WR_SEND, unnamed_memory(&owner, 7));
	expect_state(owner.qp, IBV_QPS_RTS);

	/* The worker closes this pipe when it starts to detach. */
	ck_assert_int_eq(shutdown(vb_session_fd(owner.session), SHUT_WR), 0);
	wait_readable(vb_async_fd(owner.context));
	post_recv(peer, 1, 0, MESSAGE);
	expect_success(peer->recv_cq, 1);
	expect_pattern(peer->data, MESSAGE, 7);

	reattach(&owner);
	check_traffic((struct pair){ &owner, peer });
	detach(&owner);
}

static struct vb_channel *add_channel(struct peer *owner)
{
	struct vb_channel *channel;

	expect_refusal(vb_req_notify_cq(owner->recv_cq, 0), EINVAL, "vb_set_cq_channel");
	expect_ok(vb_create_comp_channel(owner->context, &channel));
	expect_ok(vb_set_cq_channel(owner->recv_cq, channel));
	expect_ok(vb_req_notify_cq(owner->recv_cq, 0));
	return channel;
}

TEST(a_solicited_arming_goes_with_its_program)
{
	struct peer owner, *peer = provide_connected(&owner);
	struct vb_channel *channel;
	struct vb_cq *fired;

	expect_ok(vb_create_comp_channel(owner.context, &channel));
	expect_ok(vb_set_cq_channel(owner.recv_cq, channel));
	expect_ok(vb_req_notify_cq(owner.recv_cq, 1));
	offer(&owner, 0);

	reattach(&owner);
	channel = add_channel(&owner);
	send_numbered(peer, 0);
	expect_ok(vb_get_cq_event(channel, &fired));
	expect_numbered(&owner, 0);
	detach(&owner);
}

TEST(each_program_brings_its_own_channel)
{
	struct peer owner, *peer = provide_connected(&owner);
	struct vb_channel *channel = add_channel(&owner);
	struct vb_cq *fired;

	expect_refusal(vb_set_cq_channel(owner.recv_cq, channel), EBUSY, "already");
	expect_refusal(vb_set_cq_channel(owner.send_cq, NULL), EINVAL, "no completion channel");
	expect_refusal(vb_destroy_comp_channel(channel), EBUSY, "CQ");
	offer(&owner, 0);

	reattach(&owner);
	ck_assert_uint_eq(ledger_read(verbsd).of[VB__RESOURCE__CHANNELS], 0);
	channel = add_channel(&owner);
	send_numbered(peer, 0);
	wait_readable(vb_channel_fd(channel));
	expect_ok(vb_get_cq_event(channel, &fired));
	ck_assert_ptr_eq(fired, owner.recv_cq);
	expect_numbered(&owner, 0);
	detach(&owner);
}

TEST(a_qp_that_fails_between_programs_is_reported_to_the_next)
{
	struct peer owner, *peer = provide_connected(&owner);
	struct ibv_sge sge = peer_sge(peer, 0, 8);
	struct ibv_send_wr wr = peer_wr(peer, 1, IBV_WR_RDMA_WRITE, &sge);
	struct rlimit limit, low;

	wr.wr.rdma.remote_addr += owner.size;
	detach(&owner);
	post_wr(peer, wr);
	wait_state(peer->qp, IBV_QPS_ERR);

	/* An attach that stops part of the way, wherever that is, takes no event with it. */
	ck_assert_int_eq(getrlimit(RLIMIT_NOFILE, &limit), 0);
	for (low = (struct rlimit){ 0, limit.rlim_max };; low.rlim_cur++) {
		int r;

		ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &low), 0);
		r = vb_attach(HELD_SOCKET, &owner.session);
		ck_assert_int_eq(setrlimit(RLIMIT_NOFILE, &limit), 0);
		if (r == 0)
			break;
	}
	expect_ok(vb_find_qp(owner.session, "qp", &owner.qp));
	owner.context = vb_context_of_pd(vb_pd_of_qp(owner.qp));
	ck_assert_ptr_eq(wait_event(owner.context, IBV_EVENT_QP_ACCESS_ERR).qp, owner.qp);

	reattach(&owner);
	ck_assert(!is_readable(vb_async_fd(owner.context)));
	detach(&owner);
}

TEST(a_ud_qp_keeps_its_endpoint)
{
	struct peer owner, *peer = PEER(.type = IBV_QPT_UD);
	struct vb_endpoint before, after;

	provide(64 * KIB);
	owner = attach();
	owner.type = IBV_QPT_UD;
	expect_ok(vb_create_qp(
		owner.domain,
		&VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = owner.send_cq, .recv_cq = owner.recv_cq),
		&owner.qp));
	expect_ok(vb_name_qp(owner.qp, "datagrams"));
	pair_connect(&owner, peer);
	expect_ok(vb_qp_endpoint(owner.qp, &before));
	post_recv(&owner, ID(1), 0, VB_GRH_SIZE + MESSAGE);

	reattach(&owner);
	expect_ok(vb_find_qp(owner.session, "datagrams", &owner.qp));
	expect_ok(vb_qp_endpoint(owner.qp, &after));
	ck_assert_mem_eq(&after, &before, sizeof(after));
	send_numbered(peer, 0);
	ck_assert_uint_eq(expect_success(owner.recv_cq, ID(1)).byte_len, VB_GRH_SIZE + MESSAGE);
	expect_pattern(owner.data + VB_GRH_SIZE, MESSAGE, 0);
	detach(&owner);
}

TEST(only_a_kept_qp_stays_in_its_multicast_group, .omit_if = !rig_is_soft())
{
	const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct peer owner, *sender = PEER(.type = IBV_QPT_UD);
	struct vb_qp *qps[2];

	provide(64 * KIB);
	owner = attach();
	for (size_t i = 0; i < ARRAY_SIZE(qps); i++) {
		expect_ok(vb_create_qp(owner.domain,
				       &VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = owner.send_cq,
						   .recv_cq = owner.recv_cq),
				       &qps[i]));
		expect_ok(vb_connect_qp(qps[i], NULL));
		expect_ok(vb_attach_mcast(qps[i], &group, 0));
	}
	expect_ok(vb_name_qp(qps[0], "member"));
	reattach(&owner);
	ck_assert_uint_eq(in_use("memberships"), 1);

	expect_ok(vb_find_qp(owner.session, "member", &owner.qp));
	expect_ok(vb_qp_endpoint(owner.qp, &sender->remote_endpoint));
	expect_ok(vb_connect_qp(sender->qp, NULL));
	post_recv(&owner, 2, 0, VB_GRH_SIZE + 64);
	send_to_group(sender, &group, 64);
	expect_success(owner.recv_cq, 2);
	expect_pattern(owner.data + VB_GRH_SIZE, 64, 1);
	expect_ok(vb_detach_mcast(owner.qp, &group, 0));
	detach(&owner);
}

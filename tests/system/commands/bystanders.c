/* SPDX-License-Identifier: MIT */
/* While one thread waits for the device, traffic and the other threads go on. */
#include <dirent.h>
#include <sys/single_threaded.h>

#include "base/macro.h"
#include "proto/client.h"
#include "tests/system/commands/rig.h"

static void start(void)
{
	rig_start(NULL);
}

COMMAND_CASE("bystanders", .set_up = start, .tear_down = expect_release);

/* Each of these takes an object through its whole life. */

static int live_qp(const struct peer *peer, struct vb_srq *srq)
{
	const struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = peer->send_cq,
						  .recv_cq = peer->recv_cq, .srq = srq);
	const struct ibv_qp_attr reset = { .qp_state = IBV_QPS_RESET };
	struct vb_endpoint itself;
	struct ibv_qp_attr now;
	struct ibv_ece ece;
	struct vb_qp *qp;

	return vb_create_qp(peer->domain, &attr, &qp) ?: vb_query_ece(qp, &ece) ?:
	       vb_set_ece(qp, &ece) ?: vb_qp_endpoint(qp, &itself) ?: vb_connect_qp(qp, &itself) ?:
	       vb_query_qp(qp, &now, sizeof(now), NULL) ?: vb_modify_qp(qp, &reset, IBV_QP_STATE) ?:
	       vb_connect_qp(qp, &itself) ?: vb_destroy_qp(qp);
}

static int live_plain_qp(void *peer)
{
	return live_qp(peer, NULL);
}

static int live_srq(void *argument)
{
	const struct peer *peer = argument;
	struct ibv_srq_attr attr = { .srq_limit = 1 };
	struct vb_srq *srq;

	/* A QP that leaves the SRQ of a thread domain is an exception: see architecture.md. */
	return vb_create_srq(peer->domain, &VB_SRQ_ATTR(.max_wr = 4), &srq) ?:
	       vb_modify_srq(srq, &attr, IBV_SRQ_LIMIT) ?: vb_query_srq(srq, &attr, sizeof(attr)) ?:
	       (peer->td ? 0 : live_qp(peer, srq)) ?: vb_destroy_srq(srq);
}

/* The CQ's poller arms it for any completion, so the solicited arming has to disarm it. */
static int live_cq(void *argument)
{
	const struct peer *peer = argument;
	struct vb_cq *cq = NULL;
	struct vb_qp *qp;

	return vb_create_cq(peer->context,
			    &VB_CQ_ATTR(.domain = peer->domain, .channel = peer->channel), &cq) ?:
	       vb_create_qp(peer->domain,
			    &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq), &qp) ?:
	       vb_req_notify_cq(cq, 1) ?: vb_resize_cq(cq, 1000) ?: vb_destroy_qp(qp) ?:
	       vb_destroy_cq(cq);
}

static int live_mr(void *argument)
{
	const struct peer *peer = argument;
	struct vb_mr *mr;

	return vb_reg_mr(peer->domain, peer->data, peer->size, ACCESS_ALL, &mr) ?:
	       vb_rereg_mr(mr, peer->domain, IBV_ACCESS_LOCAL_WRITE) ?: vb_dereg_mr(mr);
}

static int live_mw(void *argument)
{
	const struct peer *peer = argument;
	struct ibv_mw *mw;

	return vb_alloc_mw(peer->pd, IBV_MW_TYPE_2, &mw) ?: vb_dealloc_mw(mw);
}

static int live_ah(void *argument)
{
	const struct peer *peer = argument;
	struct ibv_qp_attr attr;
	struct ibv_ah *ah;

	return vb_query_qp(peer->qp, &attr, sizeof(attr), NULL) ?:
	       vb_create_ah(peer->pd, &attr.ah_attr, &ah) ?: vb_destroy_ah(ah);
}

static int live_membership(void *argument)
{
	const struct peer *peer = argument;
	const union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	const struct vb_qp_attr attr =
		VB_QP_ATTR(.type = IBV_QPT_UD, .send_cq = peer->send_cq, .recv_cq = peer->recv_cq);
	struct vb_qp *qp;

	return vb_create_qp(peer->domain, &attr, &qp) ?: vb_attach_mcast(qp, &group, 0) ?: vb_detach_mcast(qp, &group, 0) ?: vb_destroy_qp(qp);
}

static int live_pd(void *argument)
{
	const struct peer *peer = argument;
	struct vb_pd *pd, *domain;

	return vb_alloc_pd(peer->context, &pd) ?:
	       vb_alloc_parent_domain(pd, &VB_PARENT_DOMAIN_ATTR(), &domain) ?:
	       vb_dealloc_pd(domain) ?: vb_dealloc_pd(pd);
}

static int (*const lives[])(void *peer) = { live_plain_qp, live_srq, live_cq, live_mr,
					    live_mw,	   live_ah,  live_pd, live_membership };

static struct pair pair_beside(struct peer *peer, bool thread_domain)
{
	struct peer *a = PEER(.beside = peer, .channel = true, .thread_domain = thread_domain);

	return pair_connect(a, PEER(.beside = a));
}

/* Outside a thread domain, the subject's QP has the very CQs that the traffic uses. */
TEST_LOOP(each_command_of_an_object_holds_up_nothing_else, 0, 2 * ARRAY_SIZE(lives))
{
	const bool in_thread_domain = _i % 2;
	const struct pair subject = pair_beside(NULL, in_thread_domain);
	const struct pair other = pair_beside(subject.a, false);
	struct errand errand;
	unsigned int stalls = 0;

	errand_stall(&errand, lives[_i / 2], subject.a);
	do {
		check_traffic(in_thread_domain ? other : subject);
		succeed(lives[stalls++ % ARRAY_SIZE(lives)](other.a));
		release(1);
	} while (errand_stalls(&errand));
	release(0);
	errand_succeed(&errand);
	/* Making it and destroying it, at the least. */
	ck_assert_uint_ge(stalls, 4);
	check_traffic(subject);
}

static int resize_receives(void *peer)
{
	return vb_resize_cq(((struct peer *)peer)->recv_cq, 1000);
}

TEST(what_completes_during_a_resize_is_there_afterwards)
{
	const struct pair p = pair_beside(NULL, false);
	struct errand errand;

	expect_ok(vb_req_notify_cq(p.a->recv_cq, 0));
	post_recv(p.a, 0, 0, 8);
	post_recv(p.a, 1, 0, 8);
	errand_stall(&errand, resize_receives, p.a);
	for (uint64_t i = 0; i < 2; i++) {
		post_send(p.b, i, 0, 8);
		expect_success(p.b->send_cq, i);
		release(1 - (uint32_t)i);
		await_stalled(1 - (uint32_t)i);
	}
	errand_succeed(&errand);
	wait_readable(vb_channel_fd(p.a->channel));
	expect_success(p.a->recv_cq, 0);
	expect_success(p.a->recv_cq, 1);
}

TEST(a_qp_that_the_device_fails_costs_the_poller_no_command)
{
	struct peer *peer = PEER(), *silent = PEER();
	struct ibv_qp_attr path = peer_path(peer, silent);

	path.timeout = path.retry_cnt = 1;
	peer_walk(peer, path, IBV_QPS_RTS);

	firmware->tickets = 1;
	post_send(peer, 1, 0, 8);
	expect_completion(peer->send_cq, 1, IBV_WC_RETRY_EXC_ERR);
	post_recv(peer, 2, 0, 8);
	expect_flush(peer->recv_cq, 2);
	ck_assert_uint_eq(firmware->tickets, 1);
	release(0);
}

/* There are more threads than the worker takes requests. */
TEST(many_threads_make_and_destroy_objects_at_once)
{
	const struct pair p = pair_beside(NULL, false);
	struct errand errands[3 * ARRAY_SIZE(lives)];

	static_assert(ARRAY_SIZE(errands) > MAX_REQUESTS_IN_FLIGHT, "some wait in the library");
	firmware->command_usec = 3000;
	for (size_t i = 0; i < ARRAY_SIZE(errands); i++)
		errand_start(&errands[i], lives[i % ARRAY_SIZE(lives)], p.a);
	for (size_t i = 0; i < ARRAY_SIZE(errands); i++) {
		do {
			check_traffic(p);
			succeed(vb_resize_cq(p.a->send_cq, 64U << i % 3));
		} while (!errands[i].is_done);
		errand_succeed(&errands[i]);
	}
}

static unsigned int count_threads(pid_t process)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/task", process);
	DIR *threads = opendir(path);
	unsigned int count = 0;

	ck_assert_ptr_nonnull(threads);
	for (const struct dirent *entry; (entry = readdir(threads));)
		count += entry->d_name[0] != '.';
	closedir(threads);
	return count;
}

TEST(a_program_with_one_thread_costs_no_spare_thread)
{
	const struct pair p = pair_beside(NULL, false);
	const unsigned int threads = count_threads(newest_worker());
	struct errand errand;

	if (!__libc_single_threaded)
		tap_skip("a sanitizer has started a thread");
	errand_stall(&errand, live_pd, p.a);
	ck_assert_uint_gt(count_threads(newest_worker()), threads);
	release(0);
	errand_succeed(&errand);
}

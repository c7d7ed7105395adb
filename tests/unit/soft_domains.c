/* SPDX-License-Identifier: MIT */
/* The soft device's profiles, domains, paging and threads. */
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "tests/unit/soft_rig.h"

#define ROUNDS 20000
#define MANY 65536

static struct {
	/* Which call fails, counted from 1. */
	int calls, failing, held;
	bool use_default;
} lender;

static struct ibv_td *td;

static void *lend(_unused_ struct ibv_pd *pd, void *context, size_t size, size_t alignment,
		  _unused_ uint64_t type)
{
	ck_assert_ptr_eq(context, &lender);
	if (++lender.calls == lender.failing)
		return NULL;
	if (lender.use_default)
		return IBV_ALLOCATOR_USE_DEFAULT; /* NOLINT(performance-no-int-to-ptr) */
	lender.held++;
	return memset(aligned_alloc(alignment, size), 0xff, size);
}

static void take_back(_unused_ struct ibv_pd *pd, _unused_ void *context, void *memory,
		      _unused_ uint64_t type)
{
	lender.held--;
	free(memory);
}

/* Gives `near` a parent domain, and a single-threaded CQ in it. */
static void enter_parent_domain(void)
{
	struct ibv_parent_domain_init_attr attr = {
		.pd = near.pd,
		.td = td = ibv_alloc_td(near.context, &(struct ibv_td_init_attr){}),
		.comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS |
			     IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
		.alloc = lend,
		.free = take_back,
		.pd_context = &lender,
	};
	struct ibv_cq_init_attr_ex cq = {
		.cqe = 16,
		.cq_context = &near,
		.channel = near.channel,
		.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
		.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED,
	};

	ck_assert_int_eq(soft_ops.destroy_qp(near.qp), 0);
	ck_assert_int_eq(soft_ops.destroy_cq(near.cq), 0);
	cq.parent_domain = near.pd = ibv_alloc_parent_domain(near.context, &attr);
	ck_assert(td && near.pd);
	near.cq = ibv_cq_ex_to_cq(ibv_create_cq_ex(near.context, &cq));
	ck_assert_ptr_nonnull(near.cq);
	end_create_qp(&near, IBV_QPT_RC);
}

START_TEST(a_parent_domain_lends_the_queues)
{
	struct ibv_pd *pd;

	rig_open(SAME_SESSION, IBV_QPT_RC);
	pd = near.pd;
	lender.use_default = _i;
	enter_parent_domain();
	ck_assert(lender.calls == 3 && lender.held == (_i ? 0 : 3));
	rig_connect();
	rig_start(IBV_WR_RDMA_WRITE, 1, 8);
	end_expect(&near, 1, IBV_WC_SUCCESS);

	ck_assert_int_eq(soft_ops.dereg_mr(near.mr), 0);
	ck_assert_int_eq(soft_ops.destroy_cq(near.cq), EBUSY);
	ck_assert_int_eq(soft_ops.destroy_qp(near.qp), 0);
	ck_assert_int_eq(soft_ops.dealloc_pd(near.pd), EBUSY);
	ck_assert_int_eq(soft_ops.destroy_comp_channel(near.channel), EBUSY);
	ck_assert_int_eq(soft_ops.destroy_cq(near.cq), 0);
	ck_assert(lender.calls == 3 && lender.held == 0);
	ck_assert_int_eq(ibv_dealloc_td(td), EBUSY);
	ck_assert_int_eq(soft_ops.dealloc_pd(pd), EBUSY);
	ck_assert_int_eq(soft_ops.dealloc_pd(near.pd), 0);
	ck_assert_int_eq(ibv_dealloc_td(td), 0);
	ck_assert_int_eq(soft_ops.dealloc_pd(pd), 0);
	ck_assert_int_eq(soft_ops.destroy_comp_channel(near.channel), 0);
	ck_assert_int_eq(soft_ops.close_device(near.context), 0);
}
END_TEST

START_TEST(a_failed_allocation_leaves_nothing)
{
	struct ibv_qp_init_attr init = { .cap = { 1, 1, 1, 1 }, .qp_type = IBV_QPT_RC };

	rig_open(SAME_SESSION, IBV_QPT_RC);
	enter_parent_domain();
	init.send_cq = init.recv_cq = near.cq;
	lender.failing = lender.calls + _i;
	ck_assert_ptr_null(soft_ops.create_qp(near.pd, &init));
	ck_assert(errno == ENOMEM && lender.held == 3);
}
END_TEST

static void *poll_for_ever(_unused_ void *argument)
{
	struct ibv_wc wc;

	while (ibv_poll_cq(near.cq, 1, &wc) >= 0)
		;
	return NULL;
}

START_TEST(two_threads_in_a_domain_abort)
{
	struct ibv_send_wr wr, *bad;
	struct ibv_sge sge;
	pthread_t thread;

	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	rig_open(SAME_SESSION, IBV_QPT_RC);
	enter_parent_domain();
	rig_connect();
	sge = end_sge(&near, 0, MIB);
	wr = rig_request(IBV_WR_RDMA_WRITE, 1, &sge);
	wr.send_flags = 0;
	ck_assert_int_eq(pthread_create(&thread, NULL, poll_for_ever, NULL), 0);
	while (ibv_post_send(near.qp, &wr, &bad) == 0)
		;
}
END_TEST

START_TEST(bare_has_no_extras)
{
	struct ibv_device_attr_ex attr;

	end_open(&near, SAME_SESSION, "bare0", SOFT_PROFILE_BARE);
	end_create_qp(&near, IBV_QPT_RC);
	end_connect(&near, near.qp->qp_num, IBV_QPS_RTS);

	ck_assert(!ibv_alloc_td(near.context, &(struct ibv_td_init_attr){}) && errno == EOPNOTSUPP);
	ck_assert(!ibv_create_cq_ex(near.context, &(struct ibv_cq_init_attr_ex){ .cqe = 1 }));
	ck_assert(!soft_ops.reg_mr_iova2(near.pd, NULL, SIZE_MAX, 0, IBV_ACCESS_ON_DEMAND));
	ck_assert_int_eq(errno, EOPNOTSUPP);
	ck_assert_int_eq(ibv_advise_mr(near.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, NULL, 0),
			 EOPNOTSUPP);
	ck_assert_int_eq(ibv_query_device_ex(near.context, NULL, &attr), 0);
	ck_assert_uint_eq(attr.odp_caps.general_caps, 0);
	ck_assert_int_eq(soft_ops.query_qp_data_in_order(near.qp, IBV_WR_RDMA_WRITE, 0), 0);
}
END_TEST

static void use_implicit_key(struct end *end)
{
	end->mr = end->ops->reg_mr_iova2(end->pd, NULL, SIZE_MAX, 0,
					 IBV_ACCESS_ON_DEMAND | IBV_ACCESS_LOCAL_WRITE);
	ck_assert_ptr_nonnull(end->mr);
}

START_TEST(ud_pages_only_its_sends)
{
	rig_pair(SAME_SESSION, IBV_QPT_UD);
	use_implicit_key(&near);
	end_receive(&far, 1, end_sge(&far, 0, 128));
	use_implicit_key(&far);
	end_receive(&far, 2, end_sge(&far, 0, 128));
	rig_start(IBV_WR_SEND, 1, 8);
	rig_start(IBV_WR_SEND, 2, 8);
	end_expect(&far, 1, IBV_WC_SUCCESS);
	end_expect(&far, 2, IBV_WC_LOC_PROT_ERR);
}
END_TEST

START_TEST(advice_takes_odp_keys_only)
{
	struct ibv_sge sge;

	rig_open(SAME_SESSION, IBV_QPT_RC);
	sge = end_sge(&near, 0, 8);
	ck_assert_int_eq(ibv_advise_mr(near.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge, 1), EINVAL);
	use_implicit_key(&near);
	sge = end_sge(&near, 0, 8);
	ck_assert_int_eq(ibv_advise_mr(near.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
				       IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1),
			 0);
}
END_TEST

/* It races with the device on purpose, as a program that polls its buffer does. */
__attribute__((no_sanitize("thread"))) static bool earlier_bytes_came(uint8_t value, size_t last)
{
	const volatile uint8_t *bytes = far.bytes;

	while (bytes[last] != value)
		;
	for (size_t i = last; i-- > 0;)
		if (bytes[i] != value)
			return false;
	return true;
}

START_TEST(data_comes_in_order)
{
	rig_open(OTHER_SESSION, IBV_QPT_RC);
	ck_assert_int_eq(far.ops->query_qp_data_in_order(far.qp, IBV_WR_RDMA_WRITE, 0), 0);
	rig_connect();
#ifndef __x86_64__
	tap_skip("only x86 keeps stores in order");
#endif
	ck_assert_int_eq(far.ops->query_qp_data_in_order(far.qp, IBV_WR_RDMA_WRITE, 0), 1);
	for (uint8_t value = 1; value < 200; value++) {
		const uint32_t length = 300U * value;

		memset(near.bytes, value, length);
		rig_start(IBV_WR_RDMA_WRITE, value, length);
		ck_assert(earlier_bytes_came(value, length - 1));
		end_expect(&near, value, IBV_WC_SUCCESS);
	}
}
END_TEST

static void *feed_srq(_unused_ void *argument)
{
	for (uint64_t i = 0; i < ROUNDS; i++)
		end_receive(&far, i, end_sge(&far, i * 8, 8));
	return NULL;
}

static void *drain_cq(_unused_ void *argument)
{
	for (uint64_t i = 0; i < ROUNDS; i++) {
		end_expect(&far, i, IBV_WC_SUCCESS);
		ck_assert_mem_eq(far.bytes + i * 8, near.bytes, 8);
	}
	return NULL;
}

START_TEST(threads_share_an_srq)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = ROUNDS, .max_sge = 1 } };
	pthread_t feeder, drainer;

	rig_open(_i, IBV_QPT_RC);
	far.srq = far.ops->create_srq(far.pd, &init);
	far.cq = far.ops->create_cq(far.context, ROUNDS, &far, far.channel, 0);
	end_create_qp(&far, IBV_QPT_RC);
	rig_connect();
	ck_assert_int_eq(pthread_create(&feeder, NULL, feed_srq, NULL), 0);
	ck_assert_int_eq(pthread_create(&drainer, NULL, drain_cq, NULL), 0);
	for (uint64_t i = 0; i < ROUNDS + 100; i++) {
		if (i < ROUNDS)
			rig_start(IBV_WR_SEND, i, 8);
		if (i >= 100)
			end_expect(&near, i - 100, IBV_WC_SUCCESS);
	}
	pthread_join(feeder, NULL);
	pthread_join(drainer, NULL);
}
END_TEST

START_TEST(many_qps_and_mrs_fit)
{
	static bool seen[1 << 24];
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC };

	rig_open(OTHER_SESSION, IBV_QPT_RC);
	init.send_cq = init.recv_cq = near.cq;
	seen[0] = seen[1] = seen[near.qp->qp_num] = seen[far.qp->qp_num] = true;
	for (int i = 0; i < MANY; i++) {
		const struct ibv_qp *qp = soft_ops.create_qp(near.pd, &init);

		near.mr = soft_ops.reg_mr_iova2(near.pd, near.bytes, 8, (uintptr_t)near.bytes, 0);
		if (!qp || seen[qp->qp_num] || !near.mr)
			ck_abort_msg("QP or MR %d is missing, or its number is taken", i);
		seen[qp->qp_num] = true;
	}
	end_create_qp(&near, IBV_QPT_RC);
	rig_connect();
	rig_start(IBV_WR_RDMA_WRITE, 1, 8);
	end_expect(&near, 1, IBV_WC_SUCCESS);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("soft domains");
	TCase *tcase = rig_case(suite, "domains");

	tcase_add_loop_test(tcase, a_parent_domain_lends_the_queues, 0, 2);
	tcase_add_loop_test(tcase, a_failed_allocation_leaves_nothing, 1, 3);
	tcase_add_test_raise_signal(tcase, two_threads_in_a_domain_abort, SIGABRT);
	tcase_add_test(tcase, bare_has_no_extras);
	tcase_add_test(tcase, ud_pages_only_its_sends);
	tcase_add_test(tcase, advice_takes_odp_keys_only);
	tcase_add_test(tcase, data_comes_in_order);
	tcase_add_loop_test(tcase, threads_share_an_srq, 0, PLACES);
	tcase_add_test(tcase, many_qps_and_mrs_fit);
	return tap_run(suite);
}

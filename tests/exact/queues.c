/* SPDX-License-Identifier: MIT */
/* Solicited events, resizing an SRQ, timestamps and ECE. */
#include <poll.h>
#include <sched.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/exact/rig.h"

static bool is_readable(int fd, int timeout_ms)
{
	return TEMP_FAILURE_RETRY(poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms)) == 1;
}

static void send_message(unsigned int flags)
{
	struct ibv_sge sge = scratch_sge(8);

	post_send(rig.near, (struct ibv_send_wr){ .sg_list = &sge,
						  .num_sge = 1,
						  .opcode = IBV_WR_SEND,
						  .send_flags = flags });
	expect_status(await_completion(rig.near_cq).status, IBV_WC_SUCCESS);
	expect_status(await_completion(rig.far_cq).status, IBV_WC_SUCCESS);
}

EXACT_CASE("queues");

TEST(solicited_only)
{
	struct ibv_comp_channel *channel = ibv_create_comp_channel(rig.context);
	struct ibv_qp_attr attr;
	struct ibv_cq *fired;
	void *unused;

	must(channel);
	must(rig.far_cq = ibv_create_cq(rig.context, 8, NULL, channel, 0));
	rig_connect(NULL);
	for (int round = 0; round < 3; round++) {
		post_receive(scratch_sge(64));
		post_receive(scratch_sge(64));
		expect_zero(ibv_req_notify_cq(rig.far_cq, 1));
		send_message(0);
		/* By its answer, verbsd has sent any event for that message. */
		expect_zero(
			ibv_query_qp(rig.far, &attr, IBV_QP_STATE, &(struct ibv_qp_init_attr){}));
		must(!is_readable(channel->fd, 0));

		send_message(IBV_SEND_SOLICITED);
		expect_zero(ibv_get_cq_event(channel, &fired, &unused));
		ibv_ack_cq_events(fired, 1);
	}
}

TEST(srq_resize)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 8, .max_sge = 1 } };
	struct ibv_srq_attr attr = { .max_wr = 64 };
	struct ibv_srq *srq = ibv_create_srq(rig.pd, &init);

	must(srq);
	rig_connect(srq);
	for (int i = 0; i < 4; i++)
		post_receive(scratch_sge(64));
	expect_zero(ibv_modify_srq(srq, &attr, IBV_SRQ_MAX_WR));
	expect_zero(ibv_query_srq(srq, &attr));
	must(attr.max_wr >= 64);

	for (int i = 4; i < 64; i++)
		post_receive(scratch_sge(64));
	for (int i = 0; i < 64; i++)
		send_message(0);
}

static uint64_t read_clock(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	expect_zero(ibv_query_rt_values_ex(rig.context, &values));
	return (uint64_t)values.raw_clock.tv_nsec;
}

/* Soft-RoCE has neither timestamps nor ECE, and the soft device has both. */
static bool is_soft_roce(void)
{
	return strncmp(rig.device, "rxe", 3) == 0;
}

TEST(timestamps_are_as_announced)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 8,
					    .wc_flags =
						    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
						    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK };
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct ibv_device_attr_ex attr;
	uint64_t start, date;
	struct ibv_cq_ex *cq;
	int error;

	expect_zero(ibv_query_device_ex(rig.context, NULL, &attr));
	cq = ibv_create_cq_ex(rig.context, &init);
	if (is_soft_roce()) {
		must(!cq && errno == EOPNOTSUPP);
		must(attr.completion_timestamp_mask == 0 && attr.hca_core_clock == 0);
		must(ibv_query_rt_values_ex(rig.context, &values) == EOPNOTSUPP);
		return;
	}

	must(cq && attr.completion_timestamp_mask && attr.hca_core_clock);
	rig.near_cq = ibv_cq_ex_to_cq(cq);
	rig_connect(NULL);
	start = read_clock();
	date = clock_read(CLOCK_REALTIME);
	post_send(rig.near, (struct ibv_send_wr){ .opcode = IBV_WR_RDMA_WRITE });
	while ((error = ibv_start_poll(cq, &(struct ibv_poll_cq_attr){})) == ENOENT)
		sched_yield();
	expect_zero(error);
	expect_status(cq->status, IBV_WC_SUCCESS);
	must(ibv_wc_read_completion_ts(cq) >= start &&
	     ibv_wc_read_completion_ts(cq) <= read_clock());
	must(ibv_wc_read_completion_wallclock_ns(cq) >= date &&
	     ibv_wc_read_completion_wallclock_ns(cq) <= clock_read(CLOCK_REALTIME));
	ibv_end_poll(cq);
}

TEST(ece_is_taken_back_as_it_was_given)
{
	const int wanted = is_soft_roce() ? EOPNOTSUPP : 0;
	struct ibv_ece ece = { .vendor_id = 1 };

	must(ibv_query_ece(rig.near, &ece) == wanted);
	must(ibv_set_ece(rig.far, &ece) == wanted);
	must(ibv_set_ece(rig.far, &(struct ibv_ece){}) == EOPNOTSUPP);
}

TEST(multicast_attach)
{
	const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct ibv_qp_init_attr init = { .send_cq = rig.far_cq,
					 .recv_cq = rig.far_cq,
					 .cap = { 1, 1, 1, 1 },
					 .qp_type = IBV_QPT_UD };
	struct ibv_qp *qp = ibv_create_qp(rig.pd, &init);

	must(qp);
	must(ibv_attach_mcast(rig.far, &group, 0) == EINVAL);
	must(ibv_attach_mcast(qp, &rig.address.grh.dgid, 0) == EINVAL);
	must(ibv_detach_mcast(qp, &group, 0) == EINVAL);
	expect_zero(ibv_attach_mcast(qp, &group, 0));
	expect_zero(ibv_attach_mcast(qp, &group, 0));
	must(ibv_destroy_qp(qp) == EBUSY);
	must(ibv_detach_mcast(qp, &group, 0xc001) == EINVAL);
	expect_zero(ibv_detach_mcast(qp, &group, 0));
	must(ibv_detach_mcast(qp, &group, 0) == EINVAL);
	expect_zero(ibv_destroy_qp(qp));
}

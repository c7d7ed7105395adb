/* SPDX-License-Identifier: MIT */
/* Two ends of soft-device traffic, driven from one thread. */
#include "tests/unit/soft_rig.h"

#include <dlfcn.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/device/provider/transition.h"
#include "daemon/supervisor/soft/fabric.h"

struct end near, far;
int rig_spare_port;

static struct {
	struct event_base *events;
	struct fabric *fabric;
	struct fabric_port *ports[PLACES + 1];
	struct fabric_leases leases[PLACES + 1];
	_Atomic uint64_t filters[PLACES + 1];
	struct fabric_account account;
	int sockets[PLACES + 1];
	pthread_t thread;
	int stop;
	void *twin;
	struct ibv_ah *ah;
} rig;

static void on_stop(_unused_ evutil_socket_t fd, _unused_ short what, _unused_ void *argument)
{
	event_base_loopbreak(rig.events);
}

static void *run_fabric(_unused_ void *argument)
{
	event_base_dispatch(rig.events);
	for (size_t i = 0; i < ARRAY_SIZE(rig.ports); i++) {
		fabric_port_free(rig.ports[i]);
		close(rig.sockets[i]);
	}
	return NULL;
}

void *twin_symbol(const char *name)
{
	void *symbol = dlsym(rig.twin, name);

	ck_assert_ptr_nonnull(symbol);
	return symbol;
}

void rig_start_fabric(void)
{
	int fds[ARRAY_SIZE(rig.ports)];

	rig.twin = dlopen(SOFT_TWIN, RTLD_NOW | RTLD_LOCAL);
	ck_assert_msg(rig.twin, "%s", dlerror());
	rig.events = event_base_new();
	ck_assert_int_eq(fabric_new(rig.events, NULL, &rig.fabric), 0);
	for (size_t i = 0; i < ARRAY_SIZE(rig.ports); i++) {
		int ends[2];

		ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends), 0);
		rig.sockets[i] = ends[0];
		fds[i] = ends[1];
		rig.leases[i] = (struct fabric_leases){};
		rig.filters[i] = 0;
		ck_assert_int_eq(fabric_port_new(rig.fabric, i + 1, ends[0], &rig.leases[i],
						 &rig.filters[i], &rig.account, &rig.ports[i]),
				 0);
	}

	soft_join(fds[SAME_SESSION]);
	((__typeof__(&soft_join))twin_symbol("soft_join"))(fds[OTHER_SESSION]);
	rig_spare_port = fds[PLACES];

	rig.stop = eventfd(0, EFD_CLOEXEC);
	ck_assert_int_eq(event_base_once(rig.events, rig.stop, EV_READ, on_stop, NULL, NULL), 0);
	ck_assert_int_eq(pthread_create(&rig.thread, NULL, run_fabric, NULL), 0);
}

void rig_stop_fabric(void)
{
	ck_assert_int_eq(eventfd_write(rig.stop, 1), 0);
	ck_assert_int_eq(pthread_join(rig.thread, NULL), 0);
}

TCase *rig_case(Suite *suite, const char *name)
{
	TCase *tcase = tap_case(name, 120, rig_start_fabric, NULL);

	suite_add_tcase(suite, tcase);
	return tcase;
}

static struct ibv_qp_attr default_attr(const struct end *end)
{
	struct ibv_gid_entry gids[3];

	ck_assert_int_eq(end->ops->query_gid_table(end->context, gids, ARRAY_SIZE(gids), 0), 3);
	return (struct ibv_qp_attr){
		.path_mtu = IBV_MTU_1024,
		.qkey = RIG_QKEY,
		.rq_psn = RIG_PSN,
		.sq_psn = RIG_PSN,
		.qp_access_flags = RIG_REMOTE,
		.ah_attr = { .grh = { gids[2].gid, .sgid_index = RIG_GID_IPV4, .hop_limit = 9 },
			     .is_global = 1,
			     .port_num = 1 },
		.max_rd_atomic = 16,
		.max_dest_rd_atomic = 16,
		.min_rnr_timer = 12,
		.port_num = 1,
		.timeout = 10,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
}

void end_open(struct end *end, enum place place, const char *name, enum soft_profile profile)
{
	__typeof__(&soft_open) open_device = soft_open;

	end->ops = &soft_ops;
	if (place == OTHER_SESSION) {
		end->ops = twin_symbol("soft_ops");
		open_device = twin_symbol("soft_open");
	}
	end->context = open_device(name, profile);
	ck_assert_ptr_nonnull(end->context);
	end->pd = end->ops->alloc_pd(end->context);
	end->channel = end->ops->create_comp_channel(end->context);
	end->cq = end->ops->create_cq(end->context, 2 * RIG_DEPTH, end, end->channel, 0);
	end->bytes = calloc(1, RIG_BYTES);
	end->mr = end->ops->reg_mr_iova2(end->pd, end->bytes, RIG_BYTES, (uintptr_t)end->bytes,
					 RIG_ACCESS);
	ck_assert(end->cq && end->mr);
	fcntl(end->channel->fd, F_SETFL, O_NONBLOCK);
	fcntl(end->context->async_fd, F_SETFL, O_NONBLOCK);
	end->attr = default_attr(end);
}

void end_create_qp(struct end *end, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = end->cq,
		.recv_cq = end->cq,
		.srq = end->srq,
		.cap = { RIG_DEPTH, RIG_DEPTH, 32, 32, 1024 },
		.qp_type = type,
	};

	end->qp = end->ops->create_qp(end->pd, &init);
	ck_assert_ptr_nonnull(end->qp);
}

void end_move(struct end *end, enum ibv_qp_state state)
{
	struct transition transition;

	ck_assert(transition_find(end->qp->qp_type, end_state(end), state, &transition));
	end->attr.qp_state = state;
	ck_assert_int_eq(
		end->ops->modify_qp(end->qp, &end->attr, (int)transition.required | IBV_QP_STATE),
		0);
}

void end_connect(struct end *end, uint32_t peer, enum ibv_qp_state state)
{
	end->attr.dest_qp_num = peer;
	while (end_state(end) < state)
		end_move(end, end_state(end) + 1);
}

enum ibv_qp_state end_state(struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	ck_assert_int_eq(end->ops->query_qp(end->qp, &attr, IBV_QP_STATE, &init), 0);
	return attr.qp_state;
}

void rig_open(enum place place, enum ibv_qp_type type)
{
	end_open(&near, SAME_SESSION, "soft0", SOFT_PROFILE_FULL);
	end_open(&far, place, "soft0", SOFT_PROFILE_FULL);
	end_create_qp(&near, type);
	end_create_qp(&far, type);
	for (size_t i = 0; i < RIG_BYTES; i++)
		near.bytes[i] = (uint8_t)(i % 251 + 1);
}

void rig_connect(void)
{
	end_connect(&near, far.qp->qp_num, IBV_QPS_RTS);
	end_connect(&far, near.qp->qp_num, IBV_QPS_RTS);
}

void rig_pair(enum place place, enum ibv_qp_type type)
{
	rig_open(place, type);
	rig_connect();
}

struct ibv_sge end_sge(const struct end *end, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->bytes + offset, length, end->mr->lkey };
}

void end_receive(struct end *end, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 }, *bad;

	ck_assert_int_eq(end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad)
				  : ibv_post_recv(end->qp, &wr, &bad),
			 0);
}

struct ibv_send_wr rig_request(enum ibv_wr_opcode opcode, uint64_t id, struct ibv_sge *sge)
{
	struct ibv_send_wr wr = {
		.wr_id = id,
		.sg_list = sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = (uint32_t)id,
	};

	if (near.qp->qp_type == IBV_QPT_UD) {
		if (!rig.ah)
			rig.ah = near.ops->create_ah(near.pd, &near.attr.ah_attr);
		wr.wr.ud.ah = rig.ah;
		wr.wr.ud.remote_qpn = far.qp->qp_num;
		wr.wr.ud.remote_qkey = RIG_QKEY;
	} else if (opcode >= IBV_WR_ATOMIC_CMP_AND_SWP) {
		wr.wr.atomic.remote_addr = (uintptr_t)far.bytes;
		wr.wr.atomic.rkey = far.mr->rkey;
	} else {
		wr.wr.rdma.remote_addr = (uintptr_t)far.bytes;
		wr.wr.rdma.rkey = far.mr->rkey;
	}
	return wr;
}

void rig_post(struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	ck_assert_int_eq(ibv_post_send(near.qp, &wr, &bad), 0);
}

void rig_start(enum ibv_wr_opcode opcode, uint64_t id, uint32_t length)
{
	struct ibv_sge sge = end_sge(&near, 0, length);

	rig_post(rig_request(opcode, id, &sge));
}

void await_readable(int fd)
{
	ck_assert_int_eq(poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, RIG_GUARD_MS), 1);
}

bool is_readable(int fd)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 0) == 1;
}

struct ibv_wc end_expect(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	while (ibv_poll_cq(end->cq, 1, &wc) == 0) {
		ck_assert_int_eq(ibv_req_notify_cq(end->cq, 0), 0);
		if (ibv_poll_cq(end->cq, 1, &wc) == 1)
			break;
		await_readable(end->channel->fd);
		ck_assert_int_eq(end->ops->get_cq_event(end->channel, &cq, &context), 0);
		ck_assert(cq == end->cq && context == end);
		end->ops->ack_cq_events(cq, 1);
	}
	ck_assert_uint_eq(wc.wr_id, id);
	ck_assert_int_eq(wc.status, status);
	return wc;
}

void end_expect_nothing(struct end *end)
{
	struct ibv_wc wc;

	ck_assert_int_eq(ibv_poll_cq(end->cq, 1, &wc), 0);
}

void end_expect_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	await_readable(end->context->async_fd);
	ck_assert_int_eq(end->ops->get_async_event(end->context, &event), 0);
	ck_assert_int_eq(event.event_type, type);
	end->ops->ack_async_event(&event);
}

/* SPDX-License-Identifier: MIT */
/*
 * What the worker does differently on iWARP, for which no test has a device. The kernel's node is a
 * mock here, so these show that the code does what it means to, and not that a kernel agrees.
 */
#include <errno.h>
#include <fcntl.h>
#include <rdma/rdma_user_cm.h>
#include <string.h>
#include <unistd.h>

#include "base/macro.h"
#include "daemon/device/kernel_cm.h"
#include "daemon/device/provider/transition.h"
#include "tests/harness/tap.h"

#define GUID 0x1234
#define MAX_ABANDONED 256

static struct ibv_device device = { .name = "mock0" };

static struct {
	int fd;
	uint64_t uids[MAX_ABANDONED + 1];
	uint32_t made, destroyed, disconnects;
	/* None waits while its `uid` is 0. */
	struct rdma_ucm_event_resp event;
} kernel = { .fd = -1 };

/* The linker sends the calls of kernel_cm.c to the five mocks. */
struct ibv_device **mock_list(int *count) __asm__("__wrap_ibv_get_device_list");
void mock_free_list(struct ibv_device **list) __asm__("__wrap_ibv_free_device_list");
int mock_index(struct ibv_device *which) __asm__("__wrap_ibv_get_device_index");
__be64 mock_guid(struct ibv_device *which) __asm__("__wrap_ibv_get_device_guid");
ssize_t mock_write(int fd, const void *bytes, size_t size) __asm__("__wrap_write");
ssize_t real_write(int fd, const void *bytes, size_t size) __asm__("__real_write");

struct ibv_device **mock_list(_unused_ int *count)
{
	static struct ibv_device *list[] = { &device, NULL };

	return list;
}

void mock_free_list(_unused_ struct ibv_device **list)
{
}

int mock_index(_unused_ struct ibv_device *which)
{
	return 0;
}

__be64 mock_guid(_unused_ struct ibv_device *which)
{
	return GUID;
}

static void answer(uint64_t response, const void *bytes, size_t size)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): that is how the kernel is told. */
	memcpy((void *)(uintptr_t)response, bytes, size);
}

ssize_t mock_write(int fd, const void *bytes, size_t size)
{
	const struct rdma_ucm_query_addr_resp place = { .node_guid = GUID, .port_num = 1 };
	struct {
		struct rdma_ucm_cmd_hdr header;
		union {
			struct rdma_ucm_create_id create;
			struct rdma_ucm_query query;
			struct rdma_ucm_get_event get_event;
		};
	} command = {};

	if (fd != kernel.fd)
		return real_write(fd, bytes, size);
	memcpy(&command, bytes, MIN(size, sizeof(command)));
	switch (command.header.cmd) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		answer(command.create.response, &kernel.made, sizeof(kernel.made));
		kernel.uids[kernel.made++] = command.create.uid;
		break;
	case RDMA_USER_CM_CMD_QUERY:
		if (command.query.option == RDMA_USER_CM_QUERY_ADDR)
			answer(command.query.response, &place, sizeof(place));
		break;
	case RDMA_USER_CM_CMD_GET_EVENT:
		errno = EAGAIN;
		if (!kernel.event.uid)
			return -1;
		answer(command.get_event.response, &kernel.event, sizeof(kernel.event));
		kernel.event.uid = 0;
		break;
	default:
		kernel.destroyed += command.header.cmd == RDMA_USER_CM_CMD_DESTROY_ID;
		kernel.disconnects += command.header.cmd == RDMA_USER_CM_CMD_DISCONNECT;
	}
	return (ssize_t)size;
}

static struct cm *cm;

static void start(enum ibv_transport_type transport)
{
	device.transport_type = transport;
	memset(&kernel, 0, sizeof(kernel));
	ck_assert_int_eq(kernel_cm_open("/dev/null", &cm), 0);
	kernel.fd = cm->fd;
}

static void finish(void)
{
	kernel.fd = -1;
	if (cm)
		cm->ops->close(cm);
	cm = NULL;
}

static uint32_t start_connecting(void)
{
	struct cm_route route;
	uint32_t id;

	ck_assert_int_eq(cm->ops->create_id(cm, CM_SPACE_TCP, IBV_QPT_RC, 1, &id), 0);
	ck_assert_int_eq(cm->ops->query_route(cm, id, &route), 0);
	ck_assert_str_eq(route.device, device.name);
	ck_assert_int_eq(cm->ops->connect(cm, id, &(struct cm_parameters){}), 0);
	return id;
}

/* Returns what `take_event` makes of it. */
static int raise_event(uint32_t id, Vb__CmEventType type)
{
	kernel.event = (struct rdma_ucm_event_resp){ kernel.uids[id], id, type };
	return cm->ops->take_event(cm, &(struct cm_event){});
}

TEST_CASE("iWARP", .tear_down = finish);

TEST(an_identifier_that_is_connecting_is_destroyed_when_tcp_has_answered)
{
	uint32_t id;

	start(IBV_TRANSPORT_IWARP);
	id = start_connecting();
	ck_assert_int_eq(cm->ops->disconnect(cm, id), -EINVAL);
	ck_assert_int_eq(cm->ops->destroy_id(cm, id), 0);
	ck_assert_int_eq(raise_event(id, VB__CM_EVENT_TYPE__CM_ADDR_CHANGE), -EAGAIN);
	ck_assert_uint_eq(kernel.destroyed + kernel.disconnects, 0);
	ck_assert_int_eq(raise_event(id, VB__CM_EVENT_TYPE__CM_UNREACHABLE), -EAGAIN);
	ck_assert_uint_eq(kernel.destroyed, 1);
}

TEST_LOOP(any_other_is_destroyed_at_once, 0, 2)
{
	uint32_t id;

	start(_i ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB);
	id = start_connecting();
	if (_i)
		ck_assert_int_eq(raise_event(id, VB__CM_EVENT_TYPE__CM_ESTABLISHED), 0);
	ck_assert_int_eq(cm->ops->disconnect(cm, id), 0);
	ck_assert_int_eq(cm->ops->destroy_id(cm, id), 0);
	ck_assert(kernel.disconnects == 1 && kernel.destroyed == 1);
}

TEST(only_so_many_are_left_for_later)
{
	start(IBV_TRANSPORT_IWARP);
	for (int i = 0; i <= MAX_ABANDONED; i++) {
		ck_assert_uint_eq(kernel.destroyed, 0);
		ck_assert_int_eq(cm->ops->destroy_id(cm, start_connecting()), 0);
	}
	ck_assert_uint_eq(kernel.destroyed, 1);
}

static bool may_move(enum ibv_qp_state from, enum ibv_qp_state to, unsigned int mask)
{
	struct transition transition;

	return transition_find_iwarp(from, to, &transition) && !(transition.required & ~mask) &&
	       !(mask & ~transition.allowed);
}

TEST(a_qp_takes_the_steps_of_librdmacm_and_no_path)
{
	const unsigned int mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT;

	ck_assert(may_move(IBV_QPS_RESET, IBV_QPS_INIT, mask));
	ck_assert(may_move(IBV_QPS_INIT, IBV_QPS_INIT, mask));
	ck_assert(may_move(IBV_QPS_INIT, IBV_QPS_RTR, mask));
	ck_assert(may_move(IBV_QPS_RTR, IBV_QPS_RTR, IBV_QP_PORT));
	ck_assert(may_move(IBV_QPS_RTS, IBV_QPS_SQD, IBV_QP_STATE));

	ck_assert(!may_move(IBV_QPS_RESET, IBV_QPS_INIT, IBV_QP_STATE));
	ck_assert(!may_move(IBV_QPS_RESET, IBV_QPS_RTS, mask));
	ck_assert(!may_move(IBV_QPS_INIT, IBV_QPS_RTR, mask | IBV_QP_AV));
	ck_assert(!may_move(IBV_QPS_RTS, IBV_QPS_UNKNOWN, IBV_QP_STATE));
}

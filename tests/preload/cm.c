/* SPDX-License-Identifier: MIT */
/* What is the drop-in's own in serving librdmacm. tests/rdmacm/ has what the kernel does too. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_cma_abi.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "tests/harness/namespace.h"
#include "tests/preload/rig.h"

#define NODE "/dev/infiniband/rdma_cm"

static struct rdma_event_channel *channel;

static void start_with(const char *keys)
{
	start_daemon(blue_tenant(keys));
	rig_capture_stderr();
	channel = rdma_create_event_channel();
	ck_assert_ptr_nonnull(channel);
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	expect_zero(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

static struct sockaddr_in loopback(uint16_t port)
{
	return (struct sockaddr_in){ AF_INET, htobe16(port), { htobe32(INADDR_LOOPBACK) } };
}

static int bind_to(struct rdma_cm_id *id, uint16_t port)
{
	struct sockaddr_in address = loopback(port);

	return rdma_bind_addr(id, (struct sockaddr *)&address);
}

static void take_event(enum rdma_cm_event_type type, const struct rdma_cm_id *id)
{
	struct rdma_cm_event *event;

	expect_zero(rdma_get_cm_event(channel, &event));
	ck_assert(event->event == type && event->id == id);
	expect_zero(rdma_ack_cm_event(event));
}

DAEMON_CASE("librdmacm", .tear_down = rig_tear_down);

TEST(its_start_is_refused_nothing_and_leaves_nothing)
{
	start_with("ports = none");
	rdma_destroy_event_channel(channel);
	list_refusals(NULL, 0);
	ck_assert(in_use("channels") == 0 && in_use("cm_ids") == 0);
}

TEST(a_quota_and_a_policy_are_said_and_a_busy_port_is_not)
{
	struct rdma_cm_id *first, *second, *third;

	start_with("max_cm_ids = 2\nmax_channels = 1\nports = 7471");
	first = new_id();
	second = new_id();
	expect_failure(rdma_create_id(channel, &third, NULL, RDMA_PS_TCP), -1, EDQUOT,
		       "max_cm_ids");
	expect_null(rdma_create_event_channel(), EDQUOT, "max_channels");
	expect_failure(bind_to(first, 7472), -1, EPERM, "ports");
	expect_zero(bind_to(first, 7471));
	expect_quiet(bind_to(second, 7471), -1, EADDRINUSE, "choose another port");
}

TEST(the_end_of_the_session_removes_the_device_and_a_new_session_has_it_again)
{
	struct rdma_cm_id *ids[2];
	struct rdma_cm_event *event;

	start_with("");
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		expect_zero(bind_to(ids[i] = new_id(), 0));
	expect_ok(vb_admin_revoke_session(the_admin(), newest_session()));

	take_event(RDMA_CM_EVENT_DEVICE_REMOVAL, ids[0]);
	expect_said("the session has ended");
	take_event(RDMA_CM_EVENT_DEVICE_REMOVAL, ids[1]);
	expect_failure(rdma_get_cm_event(channel, &event), -1, ECONNRESET, NULL);
	expect_failure(rdma_listen(ids[0], 1), -1, ECONNRESET, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		expect_zero(rdma_destroy_id(ids[i]));
	rdma_destroy_event_channel(channel);

	channel = rdma_create_event_channel();
	expect_zero(bind_to(ids[0] = new_id(), 0));
	ck_assert_ptr_nonnull(ibv_create_cq(ids[0]->verbs, 1, NULL, NULL, 0));
}

TEST(poll_shows_the_end_of_the_session_as_an_event_and_leaves_other_pipes_alone)
{
	struct pollfd fds[] = { { -1, POLLIN }, { -1, POLLIN }, { -1, POLLIN } };
	struct rdma_cm_id *id;
	int ends[2];

	start_with("");
	id = new_id();
	expect_ok(vb_admin_revoke_session(the_admin(), newest_session()));
	wait_readable(channel->fd);
	expect_zero(pipe(ends));
	expect_zero(close(ends[1]));
	fds[1].fd = ends[0];
	fds[2].fd = channel->fd;

	ck_assert_int_eq(poll(fds, ARRAY_SIZE(fds), -1), 2);
	ck_assert(fds[0].revents == 0 && fds[1].revents == POLLHUP && fds[2].revents == POLLIN);
	take_event(RDMA_CM_EVENT_DEVICE_REMOVAL, id);
	expect_said("the session has ended");
	ck_assert_int_eq(ppoll(fds, ARRAY_SIZE(fds), NULL, NULL), 2);
	ck_assert_int_eq(fds[2].revents, POLLIN);
}

TEST(librdmacm_has_the_devices_in_the_order_of_their_list)
{
	struct ibv_context **contexts;
	struct ibv_device **list;
	int count;

	START_DAEMON(.config = "[device one]\nsoft = full\n[device two]\nsoft = full\n"
			       "[device three]\nsoft = full");
	rig_capture_stderr();
	contexts = rdma_get_devices(&count);
	list = ibv_get_device_list(NULL);
	ck_assert_int_eq(count, 3);
	for (int i = 0; i < count; i++)
		ck_assert_ptr_eq(contexts[i]->device, list[i]);
	ibv_free_device_list(list);
	rdma_free_devices(contexts);
}

TEST(a_job_in_a_network_namespace_may_start_from_its_own_address_and_not_bind_it)
{
	struct sockaddr_in own = loopback(0), peer = loopback(7471);
	struct rdma_cm_id *id;

	start_with("");
	enter_namespace();
	ck_assert_int_eq(inet_pton(AF_INET, OWN_HOST, &own.sin_addr), 1);
	id = new_id();
	expect_quiet(rdma_bind_addr(id, (struct sockaddr *)&own), -1, EADDRNOTAVAIL,
		     "network namespace");

	own.sin_port = htobe16(7472);
	expect_zero(
		rdma_resolve_addr(id, (struct sockaddr *)&own, (struct sockaddr *)&peer, 60000));
	take_event(RDMA_CM_EVENT_ADDR_RESOLVED, id);
	own = loopback(7472);
	ck_assert_mem_eq(rdma_get_local_addr(id), &own, sizeof(own));
}

TEST(the_node_and_its_files_are_shown)
{
	_cleanup_(freep) char *version = NULL;
	struct stat status;

	start_with("");
	ck_assert(stat(NODE, &status) == 0 && S_ISCHR(status.st_mode));
	ck_assert(fstat(channel->fd, &status) == 0 && S_ISCHR(status.st_mode));
	expect_zero(access(NODE, R_OK | W_OK));
	version = read_text_file("/sys/class/misc/rdma_cm/abi_version");
	ck_assert_str_eq(version, "4\n");
	expect_failure(access("/sys/class/misc/rdma_cm/other", F_OK), -1, ENOENT, NULL);
}

TEST(a_descriptor_that_was_closed_unseen_is_no_longer_the_nodes)
{
	struct stat status;
	int ends[2];

	start_with("");
	expect_zero(pipe(ends));
	ck_assert_int_eq(syscall(SYS_dup3, ends[0], channel->fd, 0), channel->fd);
	ck_assert(fstat(channel->fd, &status) == 0 && S_ISFIFO(status.st_mode));
	expect_failure(rdma_create_id(channel, &(struct rdma_cm_id *){ NULL }, NULL, RDMA_PS_TCP),
		       -1, EBADF, NULL);
}

#define COMMAND(type, CMD, ...)                                           \
	((struct ucma_abi_##type){ .cmd = UCMA_CMD_##CMD,                 \
				   .in = sizeof(struct ucma_abi_##type) - \
					 sizeof(struct ucma_abi_cmd_hdr), \
				   __VA_ARGS__ })
#define ANSWER_IN(answer) .out = sizeof(answer), .response = (uintptr_t) & (answer)
#define WRITE(command) write(channel->fd, &(command), sizeof(command))
#define expect_written(command) ck_assert_int_eq(WRITE(command), sizeof(command))

static uint32_t create_raw_id(void)
{
	struct ucma_abi_create_id_resp created;

	expect_written(
		COMMAND(create_id, CREATE_ID, ANSWER_IN(created), .uid = 1, .ps = RDMA_PS_TCP));
	return created.id;
}

/* librdmacm keeps to these if its try of AF_IB has failed, as it may for a quota. */
TEST(the_older_commands_work)
{
	const struct sockaddr_in source = loopback(7471), destination = loopback(7472);
	struct ucma_abi_query_route_resp route;
	struct ucma_abi_event_resp event;
	struct ucma_abi_resolve_ip resolve;
	struct ucma_abi_bind_ip bind;

	start_with("");
	bind = COMMAND(bind_ip, BIND_IP, .id = create_raw_id());
	memcpy(&bind.addr, &source, sizeof(source));
	expect_written(bind);
	resolve = COMMAND(resolve_ip, RESOLVE_IP, .id = bind.id, .timeout_ms = 60000);
	memcpy(&resolve.dst_addr, &destination, sizeof(destination));
	expect_written(resolve);
	expect_written(COMMAND(get_event, GET_EVENT, ANSWER_IN(event)));
	expect_written(COMMAND(resolve_route, RESOLVE_ROUTE, .id = bind.id, .timeout_ms = 60000));
	expect_written(COMMAND(get_event, GET_EVENT, ANSWER_IN(event)));
	ck_assert(event.event == RDMA_CM_EVENT_ROUTE_RESOLVED && event.uid == 1);

	expect_written(COMMAND(query, QUERY_ROUTE, ANSWER_IN(route), .id = bind.id));
	ck_assert_mem_eq(&route.src_addr, &source, sizeof(source));
	ck_assert_mem_eq(&route.dst_addr, &destination, sizeof(destination));
	ck_assert(route.node_guid != 0 && route.port_num == 1 && route.num_paths == 1);
	ck_assert(route.ib_route[0].mtu == IBV_MTU_4096 && route.ib_route[0].pkey == 0xffff);
	ck_assert_mem_eq(&route.ib_route[0].dgid[12], &destination.sin_addr, 4);
}

TEST(a_bad_command_fails_as_in_the_kernel)
{
	struct ucma_abi_cmd_hdr unknown = { .cmd = 1000 }, cut = { UCMA_CMD_LISTEN, 8 };
	struct ucma_abi_destroy_id_resp answer;
	uint32_t id;

	start_with("");
	id = create_raw_id();
	expect_quiet(write(channel->fd, "", 1), -1, EINVAL, "no command");
	expect_quiet(WRITE(unknown), -1, EINVAL, "command 1000");
	expect_quiet(WRITE(cut), -1, EINVAL, "too short");
	expect_quiet(WRITE(COMMAND(listen, LISTEN, .id = id + 1)), -1, ENOENT, "no identifier");
	expect_quiet(WRITE(COMMAND(listen, LISTEN, .id = ~0U)), -1, ENOENT, "no identifier");
	expect_quiet(WRITE(COMMAND(bind, BIND, .id = id, .addr_size = 999)), -1, EINVAL, "size");
	expect_quiet(WRITE(COMMAND(destroy_id, DESTROY_ID, .id = id, .out = 1, .response = 1)), -1,
		     ENOSPC, "no room");
	expect_written(COMMAND(destroy_id, DESTROY_ID, ANSWER_IN(answer), .id = id));
}

DAEMON_CASE("librdmacm's trace");

TEST(each_command_has_a_line)
{
	static const char *const lines[] = {
		"*rdma_create_event_channel() = 0x*",
		"*rdma_create_id(0x*, ps=0x106, qp_type=2) = id *",
		"*rdma_bind_addr(id=*, addr=127.0.0.1:7471) = ok\n*",
		"*rdma_bind_addr(id=*, addr=127.0.0.1:7471) = EADDRINUSE: *",
		"*rdma_resolve_addr(id=*, dst=127.0.0.1:7472) = ok\n*",
		"*rdma_get_cm_event(0x*) = ADDR_RESOLVED, id *, status 0\n*",
		"*rdma_destroy_event_channel(0x*) = ok\n",
	};
	_cleanup_(freep) char *path = format_string("%s/trace.log", scratch_parent());
	_cleanup_(closep) int log = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct sockaddr_in destination = loopback(7472);
	_cleanup_(freep) char *text = NULL;
	struct rdma_cm_id *id;

	start_daemon(NULL);
	setenv("VERBSD_DEBUG", "1", 1);
	ck_assert_int_eq(dup2(log, STDERR_FILENO), STDERR_FILENO);
	channel = rdma_create_event_channel();
	id = new_id();
	expect_zero(bind_to(id, 7471));
	ck_assert_int_eq(bind_to(new_id(), 7471), -1);
	expect_zero(rdma_resolve_addr(id, NULL, (struct sockaddr *)&destination, 60000));
	take_event(RDMA_CM_EVENT_ADDR_RESOLVED, id);
	rdma_destroy_event_channel(channel);

	text = read_text_file(path);
	for (size_t i = 0; i < ARRAY_SIZE(lines); i++)
		ck_assert_msg(fnmatch(lines[i], text, 0) == 0, "no \"%s\" in:\n%.3000s", lines[i],
			      text);
}

/* SPDX-License-Identifier: MIT */
/* Event channels as descriptors, and what becomes of their events. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "tests/rdmacm/rig.h"

#define FOREVER (-1)

TEST_CASE("channels");

/* ADDR_RESOLVED follows. */
static void cause_event(struct rdma_cm_id *id)
{
	union address address = address_of(IPV4, htobe16(7471));

	expect_ok(rdma_resolve_addr(id, NULL, &address.any, TIMEOUT_MS));
}

static bool is_taken(__be16 port)
{
	union address address = address_of(IPV4, port);
	struct rdma_cm_id *id;
	int error;

	expect_ok(rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP));
	error = rdma_bind_addr(id, &address.any) == 0 ? 0 : errno;
	ck_assert(error == 0 || error == EADDRINUSE);
	expect_ok(rdma_destroy_id(id));
	return error;
}

TEST(the_descriptor_is_readable_while_an_event_waits)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	const int fd = id->channel->fd, epoll = epoll_create1(0);
	struct epoll_event ready = { .events = EPOLLIN | EPOLLET };
	struct rdma_cm_event *event;

	ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
	expect_ok(fcntl(fd, F_SETFL, O_NONBLOCK));
	expect_ok(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &ready));
	ck_assert(!is_readable(fd, 0));
	expect_error(rdma_get_cm_event(id->channel, &event), EAGAIN);

	cause_event(id);
	ck_assert_int_eq(epoll_wait(epoll, &ready, 1, FOREVER), 1);
	ck_assert(is_readable(fd, 0));
	expect_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert(!is_readable(fd, 0));
	expect_error(rdma_get_cm_event(id->channel, &event), EAGAIN);

	expect_ok(rdma_resolve_route(id, TIMEOUT_MS));
	ck_assert_int_eq(epoll_wait(epoll, &ready, 1, FOREVER), 1);
	expect_ok(rdma_destroy_id(id));
	ck_assert(!is_readable(fd, 0));
}

TEST(migrating_takes_the_waiting_events_along)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct rdma_event_channel *old = id->channel, *new = new_channel();

	cause_event(id);
	ck_assert(is_readable(old->fd, FOREVER));
	expect_ok(rdma_migrate_id(id, new));
	ck_assert(!is_readable(old->fd, 0) && is_readable(new->fd, 0));
	rdma_destroy_event_channel(old);
	ck_assert_ptr_eq(expect_event(new, RDMA_CM_EVENT_ADDR_RESOLVED).event.id, id);

	expect_ok(rdma_migrate_id(id, NULL));
	expect_ok(rdma_resolve_route(id, TIMEOUT_MS));
	ck_assert_int_eq(id->event->event, RDMA_CM_EVENT_ROUTE_RESOLVED);
	expect_ok(rdma_destroy_id(id));
}

TEST(a_listener_that_goes_rejects_its_unread_requests)
{
	const struct pair pair = prepare_pair(IPV4);
	const int fd = pair.listener->channel->fd;

	expect_ok(rdma_connect(pair.client, NULL));
	ck_assert(is_readable(fd, FOREVER));
	expect_ok(rdma_destroy_id(pair.listener));
	ck_assert(!is_readable(fd, 0));
	expect_event(pair.client->channel, RDMA_CM_EVENT_REJECTED);
}

static atomic_bool is_acknowledged;

static void *destroy(void *id)
{
	return rdma_destroy_id(id) == 0 && is_acknowledged ? id : NULL;
}

/* The port is free once the other thread has its count of events, and before it waits. */
TEST(destroying_a_listener_waits_for_its_request_to_be_acknowledged)
{
	const struct pair pair = prepare_pair(IPV4);
	const __be16 port = rdma_get_src_port(pair.listener);
	struct rdma_cm_event *event;
	pthread_t thread;
	void *result;

	expect_ok(rdma_connect(pair.client, NULL));
	expect_ok(rdma_get_cm_event(pair.listener->channel, &event));
	expect_ok(rdma_destroy_id(event->id));
	expect_ok(pthread_create(&thread, NULL, destroy, pair.listener));
	while (is_taken(port))
		;
	is_acknowledged = true;
	expect_ok(rdma_ack_cm_event(event));
	expect_ok(pthread_join(thread, &result));
	ck_assert_ptr_nonnull(result);
}

static void *acknowledge_for_ever(void *channel)
{
	struct rdma_cm_event *event;

#ifdef __SANITIZE_ADDRESS__
	/* librdmacm leaks the event that a cancelled thread waits for. */
	__lsan_disable();
#endif
	while (rdma_get_cm_event(channel, &event) == 0)
		rdma_ack_cm_event(event);
	return NULL;
}

/* With a count that is too high it hangs, and with one too low a freed identifier is used. */
TEST(identifiers_are_destroyed_while_a_thread_takes_their_events_until_it_is_cancelled)
{
	struct rdma_event_channel *channel = new_channel();
	pthread_t thread;
	void *result;

	/* It keeps librdmacm's PD, which the last identifier of a device would free. */
	new_listener(RDMA_PS_TCP, address_of(IPV4, 0));
	expect_ok(pthread_create(&thread, NULL, acknowledge_for_ever, channel));
	for (int i = 0; i < 100; i++) {
		struct rdma_cm_id *id;

		expect_ok(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
		cause_event(id);
		expect_ok(rdma_destroy_id(id));
	}
	expect_ok(pthread_cancel(thread));
	expect_ok(pthread_join(thread, &result));
	ck_assert_ptr_eq(result, PTHREAD_CANCELED);
}

static void ignore(_unused_ int signal)
{
}

TEST(a_signal_breaks_the_wait)
{
	const struct itimerval often = { { .tv_usec = 20000 }, { .tv_usec = 20000 } };
	struct rdma_event_channel *channel = new_channel();
	struct rdma_cm_event *event;

	expect_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = ignore }, NULL));
	expect_ok(setitimer(ITIMER_REAL, &often, NULL));
	expect_error(rdma_get_cm_event(channel, &event), EINTR);
	expect_ok(setitimer(ITIMER_REAL, &(struct itimerval){}, NULL));
}

TEST(a_channel_and_its_identifiers_go_with_its_last_descriptor)
{
	struct rdma_cm_id *id = new_listener(RDMA_PS_TCP, address_of(IPV4, 0));
	const int first = id->channel->fd, second = dup(first), null = open("/dev/null", O_RDONLY);
	const int third = fcntl(second, F_DUPFD_CLOEXEC, 100), fourth = dup2(third, 200);

	expect_ok(close(first));
	expect_ok(close(second));
	expect_ok(close(third));
	id->channel->fd = fourth;
	expect_ok(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &(uint8_t){ 0 }, 1));
	ck_assert(is_taken(rdma_get_src_port(id)));

	ck_assert_int_eq(dup2(null, fourth), fourth);
	ck_assert(!is_taken(rdma_get_src_port(id)));
	expect_error(rdma_disconnect(id), EBADF);
}

TEST(closing_a_channel_frees_its_ports)
{
	struct rdma_cm_id *id = new_listener(RDMA_PS_TCP, address_of(IPV4, 0));

	rdma_destroy_event_channel(id->channel);
	ck_assert(!is_taken(rdma_get_src_port(id)));
}

/* By then, librdmacm has opened the device in the parent, and keeps it open. */
TEST(a_child_connects_by_itself_and_leaves_its_parents_channel_alone)
{
	struct pair pair = prepare_pair(IPV4);
	const pid_t child = fork();
	int status;

	if (child == 0) {
		expect_error(rdma_listen(pair.listener, 1), EACCES);
		rdma_destroy_event_channel(pair.listener->channel);
		pair = connect_pair(IPV4);
		/* Soft-RoCE takes no send from a child in its parent's context. */
		if (pair.client->verbs->cmd_fd < 0)
			expect_traffic(pair.client->qp, pair.server->qp);
		_exit(0);
	}
	ck_assert(waitpid(child, &status, 0) == child && status == 0);
	expect_ok(rdma_connect(pair.client, NULL));
	accept_request(&pair);
}

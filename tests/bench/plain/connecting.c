/* SPDX-License-Identifier: MIT */
/* Connecting RC QPs with librdmacm, one after another, to a server in a child process. */
#include <rdma/rdma_cma.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/gid.h"
#include "tests/bench/plain/job.h"

#define DEPTH 16
#define TIMEOUT_MS 10000

/* The client or the server. All its QPs share a PD and a CQ. */
struct end {
	struct rdma_event_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
};

static struct sockaddr_in find_address(struct ibv_context *context)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct ibv_gid_entry gids[256];
	const ssize_t count = ibv_query_gid_table(context, gids, ARRAY_SIZE(gids), 0);

	for (ssize_t i = 0; i < count; i++) {
		if (gid_is_ipv4(gids[i].gid.raw)) {
			memcpy(&address.sin_addr, gids[i].gid.raw + GID_IPV4_OFFSET,
			       sizeof(address.sin_addr));
			return address;
		}
	}
	errx(EXIT_FAILURE, "%s has no IPv4 address", ibv_get_device_name(context->device));
}

static struct rdma_cm_event take_event(const struct end *end)
{
	struct rdma_cm_event *event, copy;

	DONE(rdma_get_cm_event(end->channel, &event));
	copy = *event;
	DONE(rdma_ack_cm_event(event));
	return copy;
}

static _Noreturn void fail_on(const struct rdma_cm_event *event)
{
	errx(EXIT_FAILURE, "%s has come, with status %d", rdma_event_str(event->event),
	     event->status);
}

static void await_event(const struct end *end, enum rdma_cm_event_type type)
{
	const struct rdma_cm_event event = take_event(end);

	if (event.event != type)
		fail_on(&event);
}

static void make_qp(struct end *end, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .cap = { DEPTH, DEPTH, 1, 1, 0 }, .qp_type = IBV_QPT_RC };

	if (!end->pd) {
		end->pd = MADE(ibv_alloc_pd(id->verbs));
		end->cq = MADE(ibv_create_cq(id->verbs, DEPTH, NULL, NULL, 0));
	}
	attr.send_cq = attr.recv_cq = end->cq;
	DONE(rdma_create_qp(id, end->pd, &attr));
}

static void destroy(struct rdma_cm_id *id)
{
	rdma_destroy_qp(id);
	DONE(rdma_destroy_id(id));
}

/* It writes the port that it listens on to `report`, and returns when `count` have hung up. */
static void serve(struct sockaddr_in address, int report, unsigned int count)
{
	struct end end = { MADE(rdma_create_event_channel()) };
	struct rdma_cm_id *listener;

	DONE(rdma_create_id(end.channel, &listener, NULL, RDMA_PS_TCP));
	DONE(rdma_bind_addr(listener, (struct sockaddr *)&address));
	DONE(rdma_listen(listener, 0));
	address.sin_port = rdma_get_src_port(listener);
	DONE(write(report, &address.sin_port, sizeof(address.sin_port)) < 0);

	while (count > 0) {
		const struct rdma_cm_event event = take_event(&end);

		if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			make_qp(&end, event.id);
			DONE(rdma_accept(event.id, NULL));
		} else if (event.event == RDMA_CM_EVENT_DISCONNECTED) {
			DONE(rdma_disconnect(event.id));
			destroy(event.id);
			count--;
		} else if (event.event != RDMA_CM_EVENT_ESTABLISHED) {
			fail_on(&event);
		}
	}
}

static pid_t start_server(struct sockaddr_in *address, unsigned int count)
{
	int ends[2];
	pid_t server;

	DONE(pipe(ends));
	server = fork();
	if (server == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		serve(*address, ends[1], count);
		_exit(EXIT_SUCCESS);
	}
	close(ends[1]);
	if (read(ends[0], &address->sin_port, sizeof(address->sin_port)) <= 0)
		errx(EXIT_FAILURE, "the server has not started");
	close(ends[0]);
	return server;
}

static struct rdma_cm_id *connect_to(struct end *end, struct sockaddr_in *server)
{
	struct sockaddr_in source = { .sin_family = AF_INET, .sin_addr = server->sin_addr };
	struct rdma_cm_id *id;

	DONE(rdma_create_id(end->channel, &id, NULL, RDMA_PS_TCP));
	DONE(rdma_resolve_addr(id, (struct sockaddr *)&source, (struct sockaddr *)server,
			       TIMEOUT_MS));
	await_event(end, RDMA_CM_EVENT_ADDR_RESOLVED);
	DONE(rdma_resolve_route(id, TIMEOUT_MS));
	await_event(end, RDMA_CM_EVENT_ROUTE_RESOLVED);
	make_qp(end, id);
	DONE(rdma_connect(id, NULL));
	await_event(end, RDMA_CM_EVENT_ESTABLISHED);
	return id;
}

static void hang_up(const struct end *end, struct rdma_cm_id *id)
{
	DONE(rdma_disconnect(id));
	await_event(end, RDMA_CM_EVENT_DISCONNECTED);
	destroy(id);
}

static double rate_of_connections(const struct work *work, bool keeps_them)
{
	const unsigned int warm_up = work->size / 4 + 1;
	struct rdma_cm_id **ids = MADE(calloc(work->size, sizeof(struct rdma_cm_id *)));
	struct sockaddr_in address = find_address(work->pd->context);
	const pid_t server = start_server(&address, warm_up + work->size);
	struct end end = { MADE(rdma_create_event_channel()) };
	uint64_t start, time;
	int status;

	for (unsigned int i = 0; i < warm_up; i++)
		hang_up(&end, connect_to(&end, &address));

	start = job_begin();
	for (unsigned int i = 0; i < work->size; i++) {
		ids[i] = connect_to(&end, &address);
		if (!keeps_them)
			hang_up(&end, ids[i]);
	}
	time = clock_now() - start;

	for (unsigned int i = 0; keeps_them && i < work->size; i++)
		hang_up(&end, ids[i]);
	free(ids);
	if (waitpid(server, &status, 0) < 0 || status != 0)
		errx(EXIT_FAILURE, "the server has failed");
	return (double)work->size * NSEC_PER_SEC / (double)time;
}

double connect_many(const struct work *work)
{
	return rate_of_connections(work, true);
}

double connect_and_hang_up(const struct work *work)
{
	return rate_of_connections(work, false);
}

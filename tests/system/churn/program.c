/* SPDX-License-Identifier: MIT */
#include "tests/system/churn/program.h"

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <verbsd/verbsd.h>

#include "base/macro.h"

/* What a client keeps at most. A server also has those of dead clients, until it hears. */
#define CLIENT_ENDS 8
#define SERVER_ENDS 256

#define MUST(call) ((call) >= 0 ? (void)0 : give_up(#call))

/* The private data of a request, which the server sends back. */
struct greeting {
	uint32_t place, life, number;
};

struct end {
	struct vb_connection *connection;
	struct vb_qp *qp;
	struct greeting greeting;
};

static const struct setting *setting;
static struct vb_session *session;
static struct vb_pd *pd;
static struct vb_cq *cq;
static const char *host;

static void report(enum step step)
{
	if (write(setting->steps, &(uint8_t){ step }, 1) != 1)
		_exit(EXIT_FAILURE);
}

static _Noreturn void give_up(const char *what)
{
	fprintf(stderr, "# %s: %s\n", what, vb_last_error());
	report(STEP_FAILED);
	_exit(EXIT_FAILURE);
}

static void open_session(void)
{
	struct vb_context *context;
	struct vb_host **hosts;

	MUST(vb_connect(NULL, &session));
	MUST(vb_open_device(session, setting->device, &context));
	MUST(vb_alloc_pd(context, &pd));
	MUST(vb_create_cq(context, NULL, &cq));
	MUST(vb_get_host_list(session, &hosts));
	for (; *hosts && !host; hosts++)
		if (strcmp((*hosts)->device, setting->device) == 0 &&
		    !strchr((*hosts)->address, ':'))
			host = (*hosts)->address;
	if (!host)
		give_up("the device has no IPv4 address");
}

/* It carries nothing, and large queues would take an emulated CPU much of the test's time. */
static void make_qp(struct end *end)
{
	MUST(vb_create_qp(pd,
			  &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq,
				      .cap = { 1, 1, 1, 1 }),
			  &end->qp));
	report(STEP_OTHER);
}

static void close_end(struct end *end)
{
	MUST(vb_close_connection(end->connection));
	report(STEP_OTHER);
	MUST(vb_destroy_qp(end->qp));
	*end = (struct end){};
}

static struct greeting greeting_of(const struct vb_connection *connection)
{
	struct greeting greeting;
	size_t length;
	const void *data = vb_connection_private_data(connection, &length);

	if (length < sizeof(greeting))
		give_up("the private data is too short");
	memcpy(&greeting, data, sizeof(greeting));
	return greeting;
}

static bool still_lives(uint32_t place, uint32_t life)
{
	return life % 2 == 0 && setting->board->lives[place] == life;
}

/* It never waits for one client, so that a killed one cannot hold up the others. */
static void check_end(struct end *end, int r)
{
	if (r == 0 || r == -EINPROGRESS)
		return;
	if (r != -ENOTCONN && still_lives(end->greeting.place, end->greeting.life))
		give_up("a connection to a living client has failed");
	close_end(end);
}

static void accept_request(struct vb_listener *listener, struct end *end)
{
	const int r = vb_get_request(listener, 0, &end->connection);

	if (r == -EAGAIN)
		return;
	MUST(r);
	end->greeting = greeting_of(end->connection);
	if (end->greeting.place >= PROGRAMS)
		give_up("a request has the wrong private data");
	make_qp(end);
	check_end(end, vb_accept(end->connection, end->qp,
				 &VB_CONNECTION_ATTR(&end->greeting, sizeof(end->greeting),
						     .flags = VB_CONNECTION_NO_WAIT)));
}

static _Noreturn void serve(unsigned int place)
{
	static struct end ends[SERVER_ENDS];
	struct pollfd fds[SERVER_ENDS + 1];
	char address[VB_ADDRESS_SIZE];
	struct vb_listener *listener;

	snprintf(address, sizeof(address), "%s:0", host);
	MUST(vb_listen(session, address, &listener));
	setting->board->ports[place] = vb_listener_port(listener);

	for (;;) {
		struct end *vacant = NULL;

		for (size_t i = 0; i < SERVER_ENDS; i++) {
			fds[i] = (struct pollfd){ -1, POLLIN };
			if (ends[i].connection)
				fds[i].fd = vb_connection_fd(ends[i].connection);
			else
				vacant = &ends[i];
		}
		fds[SERVER_ENDS] = (struct pollfd){ vb_listener_fd(listener), POLLIN };
		if (!vacant)
			give_up("the connections of dead clients do not end");
		MUST(poll(fds, ARRAY_SIZE(fds), -1));

		for (size_t i = 0; i < SERVER_ENDS; i++)
			if (fds[i].revents)
				check_end(&ends[i], vb_check_connection(ends[i].connection));
		if (fds[SERVER_ENDS].revents)
			accept_request(listener, vacant);
	}
}

static void dial(struct end *end, uint32_t server)
{
	const uint32_t life = setting->board->lives[server];
	const uint16_t port = setting->board->ports[server];
	char address[VB_ADDRESS_SIZE];
	struct greeting answer;

	if (port == 0) {
		usleep(1000);
		return;
	}
	snprintf(address, sizeof(address), "%s:%u", host, port);
	MUST(vb_resolve(session, address, NULL, &end->connection));
	report(STEP_OTHER);
	make_qp(end);
	if (vb_dial(end->connection, end->qp,
		    &VB_CONNECTION_ATTR(&end->greeting, sizeof(end->greeting))) < 0) {
		if (still_lives(server, life))
			give_up("a connection to a living server has failed");
		close_end(end);
		return;
	}
	answer = greeting_of(end->connection);
	if (memcmp(&answer, &end->greeting, sizeof(answer)) != 0)
		give_up("the answer is to another request");
	report(STEP_CONNECTED);
}

static _Noreturn void call_servers(unsigned int place, unsigned int seed)
{
	struct greeting greeting = { place, setting->board->lives[place] };
	static struct end ends[CLIENT_ENDS];

	for (;; greeting.number++) {
		struct end *end = &ends[rand_r(&seed) % CLIENT_ENDS];

		if (end->connection)
			close_end(end);
		end->greeting = greeting;
		dial(end, (uint32_t)rand_r(&seed) % SERVERS);
	}
}

void program_run(const struct setting *shared, unsigned int place, unsigned int seed)
{
	setting = shared;
	open_session();
	if (place < SERVERS)
		serve(place);
	call_servers(place, seed);
}

/* SPDX-License-Identifier: MIT */
/* A request that the worker answers by itself, and the least that any request can cost. */
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/writer.h"

#define ECHO_BYTES 64

static void run_queries(void *qp, _unused_ uint32_t depth, uint32_t count)
{
	struct ibv_qp_attr attr;

	for (uint32_t i = 0; i < count; i++)
		MUST(vb_query_qp(qp, &attr, sizeof(attr), NULL));
}

double qp_query(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);

	return time_latency(bench, run_queries, writer.qp);
}

static void run_echoes(void *subject, _unused_ uint32_t depth, uint32_t count)
{
	const int *fd = subject;
	char message[ECHO_BYTES] = {};

	for (uint32_t i = 0; i < count; i++)
		if (send(*fd, message, sizeof(message), 0) < 0 ||
		    recv(*fd, message, sizeof(message), 0) != sizeof(message))
			errx(EXIT_FAILURE, "the echo has stopped");
}

static _Noreturn void serve_echoes(int fd)
{
	char message[ECHO_BYTES];

	while (recv(fd, message, sizeof(message), 0) > 0)
		send(fd, message, sizeof(message), 0);
	_exit(EXIT_SUCCESS);
}

double socket_echo(const struct bench *bench)
{
	double latency;
	pid_t server;
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		err(EXIT_FAILURE, "cannot make a pair of sockets");
	server = process_fork();
	close(ends[server == 0 ? 0 : 1]);
	if (server == 0)
		serve_echoes(ends[1]);

	latency = time_latency(bench, run_echoes, &ends[0]);
	close(ends[0]);
	process_join(server, "the echo");
	return latency;
}

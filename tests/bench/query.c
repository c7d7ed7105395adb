/* SPDX-License-Identifier: MIT */
/* A request that the worker answers by itself, and the least that any request can cost. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "tests/bench/timing.h"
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

	return time_batches(bench, run_queries, writer.qp, 1) / NSEC_PER_USEC;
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

double socket_echo(const struct bench *bench)
{
	int ends[2];
	const pid_t server =
		socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();
	char message[ECHO_BYTES];
	double nanoseconds;

	if (server < 0)
		err(EXIT_FAILURE, "cannot start the echo");
	close(ends[server == 0 ? 0 : 1]);
	if (server == 0) {
		while (recv(ends[1], message, sizeof(message), 0) > 0)
			send(ends[1], message, sizeof(message), 0);
		_exit(EXIT_SUCCESS);
	}

	nanoseconds = time_batches(bench, run_echoes, &ends[0], 1);
	close(ends[0]);
	waitpid(server, NULL, 0);
	return nanoseconds / NSEC_PER_USEC;
}

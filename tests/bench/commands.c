/* SPDX-License-Identifier: MIT */
/* Writes on one QP, while another thread waits for a slow device. */
#include <pthread.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/writer.h"
#include "tests/harness/scratch.h"
#include "tests/system/commands/firmware.h"

/* Set by tests/connectx/with-connectx. */
#define MODEL_VARIABLE "CONNECTX_DIR"

static struct firmware *firmware;

static bool is_soft(const struct bench *bench)
{
	return strcmp(bench->device, BENCH_SOFT_DEVICE) == 0;
}

static void set_command_time(const struct bench *bench, unsigned int milliseconds)
{
	_cleanup_(freep) char *path = NULL;
	FILE *file;

	if (is_soft(bench)) {
		firmware->command_usec = milliseconds * USEC_PER_MSEC;
		return;
	}
	path = format_string("%s/command_us", getenv(MODEL_VARIABLE));
	file = fopen(path, "we");
	if (!file || fprintf(file, "%u000", milliseconds) < 0 || fclose(file) != 0)
		err(EXIT_FAILURE, "cannot write %s", path);
}

struct life {
	const struct writer *writer;
	atomic_bool is_over;
};

static void *live(void *argument)
{
	struct life *life = argument;
	struct vb_cq *cq = life->writer->cq;
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RESET }, now;
	struct vb_endpoint itself;
	struct vb_qp *qp;

	MUST(vb_create_qp(life->writer->pd,
			  &VB_QP_ATTR(.type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq), &qp));
	MUST(vb_qp_endpoint(qp, &itself));
	MUST(vb_connect_qp(qp, &itself));
	MUST(vb_query_qp(qp, &now, sizeof(now), NULL));
	MUST(vb_modify_qp(qp, &attr, IBV_QP_STATE));
	MUST(vb_destroy_qp(qp));
	life->is_over = true;
	return NULL;
}

static double slowest_write(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);
	struct life life = { &writer };
	uint64_t slowest = 0;
	pthread_t thread;

	set_command_time(bench, bench->size);
	if (pthread_create(&thread, NULL, live, &life) != 0)
		errx(EXIT_FAILURE, "cannot start a thread");
	do {
		const uint64_t start = clock_now();

		writer_run(&writer, 1, 1);
		slowest = MAX(slowest, clock_now() - start);
	} while (!life.is_over);
	pthread_join(thread, NULL);
	set_command_time(bench, 0);
	return (double)slowest;
}

static double one_command(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);
	struct ibv_qp_attr attr;
	uint64_t start, elapsed;

	set_command_time(bench, bench->size);
	start = clock_now();
	MUST(vb_query_qp(writer.qp, &attr, sizeof(attr), NULL));
	elapsed = clock_now() - start;
	set_command_time(bench, 0);
	return (double)elapsed;
}

static double measure_slowly(const struct bench *bench, measurement *measure)
{
	struct bench slow = *bench;

	if (!firmware)
		firmware = firmware_create();
	slow.program = is_soft(bench) ? FIRMWARE_DAEMON : NULL;
	return measure_with(&slow, "", measure);
}

double write_beside_commands(const struct bench *bench)
{
	return measure_slowly(bench, slowest_write);
}

double slow_command(const struct bench *bench)
{
	return measure_slowly(bench, one_command);
}

const char *unless_slowable(const struct bench *bench)
{
	return is_soft(bench) || getenv(MODEL_VARIABLE)
		       ? NULL
		       : "only the soft device and the model ConnectX can be made slow";
}

/* SPDX-License-Identifier: MIT */
/* How fast one client's writes go through verbsd. */
#include <string.h>

#include "base/cleanup.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/writer.h"

double round_trip(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_SMALL);

	return time_latency(bench, writer_run, &writer);
}

/* The crowd shares the writer's PD, CQ and server. Half of it is older than the busy QP and MR. */
static double round_trip_in_crowd(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_SMALL);
	struct writer crowd = writer;

	for (unsigned int i = 0; i < bench->size; i++) {
		writer_move_on(&crowd);
		if (i == bench->size / 2)
			writer = crowd;
	}
	return time_latency(bench, writer_run, &writer);
}

static double small_rate(const struct bench *bench, bool thread_domain)
{
	_cleanup_(writer_close) struct writer writer =
		writer_open(bench, thread_domain, WRITER_SMALL);

	return time_rate(bench, writer_run, &writer, 1);
}

double rate_in_domain(const struct bench *bench)
{
	return small_rate(bench, true);
}

double rate_without_domain(const struct bench *bench)
{
	return small_rate(bench, false);
}

double instant_round_trip(const struct bench *bench)
{
	return measure_instantly(bench, round_trip);
}

double instant_round_trip_in_crowd(const struct bench *bench)
{
	return measure_instantly(bench, round_trip_in_crowd);
}

double instant_rate(const struct bench *bench)
{
	return measure_instantly(bench, rate_in_domain);
}

static double implicit_rate(const struct bench *bench, bool staged)
{
	static uint8_t outside_buffers[WRITER_LARGE];
	_cleanup_(writer_close) struct writer writer = writer_open(bench, true, WRITER_LARGE);
	struct vb_mr *mr;

	MUST(vb_reg_mr(writer.pd, NULL, SIZE_MAX, IBV_ACCESS_ON_DEMAND, &mr));
	writer.source.lkey = vb_mr_lkey(mr);
	if (staged) {
		memset(outside_buffers, 0xa5, sizeof(outside_buffers));
		writer.source.addr = (uintptr_t)outside_buffers;
	}
	return time_rate(bench, writer_run, &writer, 1);
}

double rate_staged(const struct bench *bench)
{
	return implicit_rate(bench, true);
}

double rate_zero_copy(const struct bench *bench)
{
	return implicit_rate(bench, false);
}

const char *unless_soft(const struct bench *bench)
{
	return strcmp(bench->device, BENCH_SOFT_DEVICE) == 0
		       ? NULL
		       : "only the soft device can complete at once, as the bare rings do";
}

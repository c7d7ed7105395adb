/* SPDX-License-Identifier: MIT */
/* How fast writes go through verbsd. */
#include <string.h>

#include "base/cleanup.h"
#include "tests/bench/timing.h"
#include "tests/bench/writer.h"

static void run_batch(void *writer, uint32_t depth, uint32_t count)
{
	writer_run(writer, depth, count);
}

static double time_small_writes(const struct bench *bench, bool thread_domain, uint32_t depth)
{
	_cleanup_(writer_close) struct writer writer =
		writer_open(bench, thread_domain, WRITER_SMALL);

	return time_batches(bench, run_batch, &writer, depth);
}

double round_trip(const struct bench *bench)
{
	return time_small_writes(bench, true, 1);
}

double rate_in_domain(const struct bench *bench)
{
	return millions_per_second(time_small_writes(bench, true, BENCH_DEPTH));
}

double rate_without_domain(const struct bench *bench)
{
	return millions_per_second(time_small_writes(bench, false, BENCH_DEPTH));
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
	return millions_per_second(time_batches(bench, run_batch, &writer, BENCH_DEPTH));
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
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);

	if (vb_device_is_soft(vb_context_device(writer.context)))
		return NULL;
	return "only the soft device completes at once, as the bare rings do";
}

/* SPDX-License-Identifier: MIT */
/* How long it takes to register a fresh buffer. */
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macro.h"
#include "tests/bench/writer.h"

#define REGISTERED (64 * MIB)

static double time_registration(const struct bench *bench, unsigned int access)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);
	struct vb_mr *mr;
	uint64_t start;
	void *data;

	MUST(vb_alloc_buffer(writer.session, REGISTERED, 0, &data));
	start = clock_now();
	MUST(vb_reg_mr(writer.pd, data, REGISTERED, IBV_ACCESS_LOCAL_WRITE | access, &mr));
	return (double)(clock_now() - start) / NSEC_PER_USEC;
}

double register_odp(const struct bench *bench)
{
	return time_registration(bench, IBV_ACCESS_ON_DEMAND);
}

double register_pinned(const struct bench *bench)
{
	return time_registration(bench, 0);
}

const char *unless_native_odp(const struct bench *bench)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);

	if (MUST(vb_query_feature(writer.context, VB_FEATURE_ODP)) == VB_NATIVE)
		return NULL;
	return "ODP is emulated by pinning here; --odp native uses the device's, if it has any";
}

/* SPDX-License-Identifier: MIT */
/* How long it takes to register a fresh buffer, and to attach to one that is held. */
#include <inttypes.h>
#include <string.h>
#include <verbsd/admin.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macro.h"
#include "tests/bench/writer.h"
#include "tests/harness/scratch.h"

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

/* Uses the first and the last byte, and disconnects. */
static double stop_clock(uint64_t start, struct vb_session *session, struct vb_mr *mr)
{
	uint64_t elapsed;

	MUST(vb_mr_write(mr, 0, "a", 1));
	MUST(vb_mr_write(mr, vb_mr_length(mr) - 1, "z", 1));
	elapsed = clock_now() - start;
	vb_disconnect(session);
	return (double)elapsed / NSEC_PER_USEC;
}

double start_anew(const struct bench *bench)
{
	const uint64_t start = clock_now();
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_mr *mr;
	void *data;

	MUST(vb_connect(bench->daemon->socket, &session));
	MUST(vb_open_device(session, bench->device, &context));
	MUST(vb_alloc_pd(context, &pd));
	MUST(vb_alloc_buffer(session, bench->held_bytes, 0, &data));
	MUST(vb_reg_mr(pd, data, bench->held_bytes, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ,
		       &mr));
	return stop_clock(start, session, mr);
}

static double time_attach(const char *socket)
{
	const uint64_t start = clock_now();
	struct vb_session *session;
	struct vb_mr *mr;

	MUST(vb_attach(socket, &session));
	MUST(vb_find_mr(session, "cache", &mr));
	return stop_clock(start, session, mr);
}

double start_attached(const struct bench *bench)
{
	_cleanup_(freep) char *document = format_string(
		"{ \"name\": \"held\", \"objects\": [{ \"name\": \"cache\", \"type\": \"mr\", "
		"\"device\": \"%s\", \"size\": %" PRIu64 ", "
		"\"access\": [\"local_write\", \"remote_read\"] }] }",
		bench->device, bench->held_bytes);
	struct vb_provision_info *provision;
	struct vb_admin *admin;
	double elapsed;

	MUST(vb_admin_connect(bench->daemon->admin_socket, &admin));
	MUST(vb_admin_apply_provision(admin, document, strlen(document), &provision));
	/* The first run of the program, and then its restart. */
	time_attach(provision->socket);
	elapsed = time_attach(provision->socket);

	vb_admin_free_provision(provision);
	MUST(vb_admin_delete_provision(admin, "held"));
	vb_admin_disconnect(admin);
	return elapsed;
}

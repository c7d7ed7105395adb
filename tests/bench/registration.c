/* SPDX-License-Identifier: MIT */
/* How long it takes to register a fresh buffer, and to attach to one that is held. */
#include <inttypes.h>
#include <string.h>
#include <verbsd/admin.h>

#include "base/cleanup.h"
#include "base/macro.h"
#include "tests/bench/daemons.h"
#include "tests/bench/measurements.h"
#include "tests/bench/writer.h"
#include "tests/harness/scratch.h"

/* An emulated CPU may take longer to pin a large MR than a worker is given. */
#define PATIENT "[daemon]\nworker_timeout = never"

static double time_registration(const struct bench *bench, unsigned int access)
{
	_cleanup_(writer_close) struct writer writer = writer_open(bench, false, WRITER_SMALL);
	struct stopwatch watch;
	struct vb_mr *mr;
	void *data;

	MUST(vb_alloc_buffer(writer.session, bench->size * MIB, 0, &data));
	watch = stopwatch_start();
	MUST(vb_reg_mr(writer.pd, data, bench->size * MIB, IBV_ACCESS_LOCAL_WRITE | access, &mr));
	return stopwatch_stop(bench, watch);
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
static double finish(const struct bench *bench, struct stopwatch watch, struct vb_session *session,
		     struct vb_mr *mr)
{
	double elapsed;

	MUST(vb_mr_write(mr, 0, "a", 1));
	MUST(vb_mr_write(mr, vb_mr_length(mr) - 1, "z", 1));
	elapsed = stopwatch_stop(bench, watch);
	vb_disconnect(session);
	return elapsed;
}

static double time_anew(const struct bench *bench)
{
	const struct stopwatch watch = stopwatch_start();
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_mr *mr;
	void *data;

	MUST(vb_connect(bench->daemon->socket, &session));
	MUST(vb_open_device(session, bench->device, &context));
	MUST(vb_alloc_pd(context, &pd));
	MUST(vb_alloc_buffer(session, bench->size * MIB, 0, &data));
	MUST(vb_reg_mr(pd, data, bench->size * MIB, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ,
		       &mr));
	return finish(bench, watch, session, mr);
}

double start_anew(const struct bench *bench)
{
	return measure_with(bench, PATIENT, time_anew);
}

static double time_restart(const struct bench *bench, const char *socket)
{
	struct vb_session *session;
	struct stopwatch watch;
	struct vb_mr *mr;

	/* The program's first run. */
	MUST(vb_attach(socket, &session));
	vb_disconnect(session);

	watch = stopwatch_start();
	MUST(vb_attach(socket, &session));
	MUST(vb_find_mr(session, "cache", &mr));
	return finish(bench, watch, session, mr);
}

static double time_attached(const struct bench *bench)
{
	_cleanup_(freep) char *document = format_string(
		"{ \"name\": \"held\", \"objects\": [{ \"name\": \"cache\", \"type\": \"mr\", "
		"\"device\": \"%s\", \"size\": %" PRIu64 ", "
		"\"access\": [\"local_write\", \"remote_read\"] }] }",
		bench->device, bench->size * MIB);
	struct vb_provision_info *provision;
	struct vb_admin *admin;
	double elapsed;

	MUST(vb_admin_connect(bench->daemon->admin_socket, &admin));
	MUST(vb_admin_apply_provision(admin, document, strlen(document), &provision));
	elapsed = time_restart(bench, provision->socket);

	vb_admin_free_provision(provision);
	MUST(vb_admin_delete_provision(admin, "held"));
	vb_admin_disconnect(admin);
	return elapsed;
}

double start_attached(const struct bench *bench)
{
	return measure_with(bench, PATIENT, time_attached);
}

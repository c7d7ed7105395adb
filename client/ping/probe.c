/* SPDX-License-Identifier: MIT */
#include "client/ping/probe.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "client/core/command.h"
#include "client/core/words.h"

#define PATIENCE_SECONDS 30

int probe_open(struct probe *probe, const char *device)
{
	if (vb_connect(NULL, &probe->session) < 0 ||
	    vb_open_device(probe->session, device, &probe->context) < 0)
		return fail_as_library();
	return EXIT_SUCCESS;
}

static int create_queues(struct probe *probe, struct vb_pd *pd)
{
	struct vb_qp_attr attr = VB_QP_ATTR(.type = IBV_QPT_RC, .flags = VB_QP_SIGNAL_ALL);
	const int r = vb_create_cq(probe->context, NULL, &probe->cq);

	if (r < 0)
		return r;
	attr.send_cq = attr.recv_cq = probe->cq;
	attr.cap.max_send_wr = PROBE_MAX_DEPTH;
	return vb_create_qp(pd, &attr, &probe->qp);
}

int probe_prepare(struct probe *probe, size_t region_size, bool is_target,
		  struct probe_offer *offer)
{
	const unsigned int remote =
		is_target ? IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ : 0;
	const size_t size = is_target ? region_size : 2 * region_size;
	struct vb_pd *pd;
	void *buffer;

	if (vb_alloc_pd(probe->context, &pd) < 0 ||
	    vb_alloc_buffer(probe->session, size, 0, &buffer) < 0 ||
	    vb_reg_mr(pd, buffer, size, IBV_ACCESS_LOCAL_WRITE | remote, &probe->mr) < 0 ||
	    create_queues(probe, pd) < 0)
		return fail_as_library();

	probe->region = buffer;
	probe->region_size = region_size;
	if (!offer)
		return EXIT_SUCCESS;

	*offer = (struct probe_offer){ .region_size = htobe32((uint32_t)region_size) };
	if (is_target) {
		offer->address = htobe64((uintptr_t)buffer);
		offer->key = htobe32(vb_mr_rkey(probe->mr));
	}
	return vb_qp_endpoint(probe->qp, &offer->endpoint) < 0 ? fail_as_library() : EXIT_SUCCESS;
}

int probe_check_region(uint32_t size)
{
	if (size == 0 || size > PROBE_MAX_REGION)
		return fail("the other end asks for %u bytes; ping takes 1 B to 64 MiB", size);
	return EXIT_SUCCESS;
}

int probe_connect(struct probe *probe, const struct probe_offer *peer)
{
	const int r = vb_connect_qp(probe->qp, &peer->endpoint);

	probe->is_refused = r == -EPERM;
	probe->remote_address = be64toh(peer->address);
	probe->remote_key = be32toh(peer->key);
	return r < 0 ? fail_as_library() : EXIT_SUCCESS;
}

void probe_close(struct probe *probe)
{
	vb_disconnect(probe->session);
}

const char *probe_device(const struct probe *probe)
{
	return vb_device_name(vb_context_device(probe->context));
}

/* A write from the region, or a read into the second one, at the same offset at both ends. */
static int probe_post(struct probe *probe, enum ibv_wr_opcode opcode, size_t offset, size_t size)
{
	const size_t local = opcode == IBV_WR_RDMA_READ ? probe->region_size + offset : offset;
	struct ibv_sge sge = {
		.addr = (uintptr_t)(probe->region + local),
		.length = (uint32_t)size,
		.lkey = vb_mr_lkey(probe->mr),
	};
	struct ibv_send_wr wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = opcode,
		.wr.rdma = { probe->remote_address + offset, probe->remote_key },
	};

	return vb_post_send(probe->qp, &wr, NULL) < 0 ? fail_as_library() : EXIT_SUCCESS;
}

static int explain_completion(const struct probe *probe, enum ibv_wc_status status)
{
	const bool is_soft = vb_device_is_soft(vb_context_device(probe->context));

	if (vb_check_session(probe->session) < 0)
		return fail_as_library();
	if (status != IBV_WC_RETRY_EXC_ERR)
		return fail("a request ended with status %s (%d); see what the other end says",
			    status_name(status), status);
	return fail("the other end does not answer on %s; %s", probe_device(probe),
		    is_soft ? "a soft device reaches only the sessions of the same daemon"
			    : "check the link, and both ends' GIDs in \"verbsctl devices\"");
}

/* Waits for at least one completion, and adds how many came to `*completed`. */
static int probe_wait(struct probe *probe, uint64_t *completed)
{
	struct ibv_wc completions[PROBE_MAX_DEPTH];
	int count;

	backoff_reset(&probe->backoff);
	while ((count = vb_poll_cq(probe->cq, PROBE_MAX_DEPTH, completions)) == 0)
		if (backoff_step(&probe->backoff) > PATIENCE_SECONDS * NSEC_PER_SEC)
			return fail("nothing completed within %d seconds; check the link of %s",
				    PATIENCE_SECONDS, probe_device(probe));
	if (count < 0)
		return fail_as_library();

	for (int i = 0; i < count; i++)
		if (completions[i].status != IBV_WC_SUCCESS)
			return explain_completion(probe, completions[i].status);
	*completed += (uint64_t)count;
	return EXIT_SUCCESS;
}

/* The traffic */

/* Enough in flight to fill a link, and little enough for a small quota. */
#define IN_FLIGHT_BYTES MIB

/* The pattern that is written last. The round trips before it use 1 and up. */
#define FINAL_SEED 0

/* Never 0, and different at every offset from the patterns of the next 254 seeds. */
static uint8_t pattern_at(size_t offset, uint64_t seed)
{
	return (uint8_t)(1 + (((uint32_t)offset * UINT32_C(2654435761) >> 16) + seed) % 255);
}

static void fill(uint8_t *bytes, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size; i++)
		bytes[i] = pattern_at(i, seed);
}

static int check(const uint8_t *bytes, size_t size, uint64_t seed)
{
	for (size_t i = 0; i < size; i++)
		if (bytes[i] != pattern_at(i, seed))
			return fail(
				"the data is wrong: byte %zu is 0x%02x, not 0x%02x; do not trust this path until you know why",
				i, bytes[i], pattern_at(i, seed));
	return EXIT_SUCCESS;
}

static uint64_t plan_depth(const struct plan *plan)
{
	const uint64_t fitting = MAX(IN_FLIGHT_BYTES / plan->bandwidth_size, 1);

	return MIN(MIN(fitting, plan->count), PROBE_MAX_DEPTH);
}

size_t plan_region_size(const struct plan *plan)
{
	return plan_depth(plan) * plan->bandwidth_size;
}

static int transfer(struct probe *probe, enum ibv_wr_opcode opcode, size_t size, uint64_t *ns)
{
	const uint64_t start = clock_now();
	uint64_t completed = 0;

	if (probe_post(probe, opcode, 0, size) || probe_wait(probe, &completed))
		return EXIT_FAILURE;
	*ns = clock_now() - start;
	return EXIT_SUCCESS;
}

static int read_back(struct probe *probe, size_t size, uint64_t seed, uint64_t *ns)
{
	if (transfer(probe, IBV_WR_RDMA_READ, size, ns))
		return EXIT_FAILURE;
	return check(probe->region + probe->region_size, size, seed);
}

static int compare_times(const void *left, const void *right)
{
	const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static struct latency summarize(uint64_t *times, uint64_t count)
{
	qsort(times, count, sizeof(*times), compare_times);
	return (struct latency){ times[0], times[count / 2], times[count * 99 / 100],
				 times[count - 1] };
}

static int measure_latency(struct probe *probe, const struct plan *plan,
			   struct measurement *measurement)
{
	_cleanup_(freep) uint64_t *writes = calloc(plan->count, sizeof(*writes));
	_cleanup_(freep) uint64_t *reads = calloc(plan->count, sizeof(*reads));
	const size_t size = plan->latency_size;

	if (!writes || !reads)
		return fail("out of memory");
	for (uint64_t i = 0; i < plan->count; i++) {
		const uint64_t seed = 1 + i % 254;

		fill(probe->region, size, seed);
		if (transfer(probe, IBV_WR_RDMA_WRITE, size, &writes[i]) ||
		    read_back(probe, size, seed, &reads[i]))
			return EXIT_FAILURE;
		measurement->checked_bytes += size;
	}
	measurement->write = summarize(writes, plan->count);
	measurement->read = summarize(reads, plan->count);
	return EXIT_SUCCESS;
}

static int stream(struct probe *probe, const struct plan *plan)
{
	const uint64_t depth = plan_depth(plan);
	const size_t size = plan->bandwidth_size;
	uint64_t posted = 0, completed = 0;

	while (completed < plan->count) {
		for (; posted < plan->count && posted - completed < depth; posted++)
			if (probe_post(probe, IBV_WR_RDMA_WRITE, posted % depth * size, size))
				return EXIT_FAILURE;
		if (probe_wait(probe, &completed))
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}

static int measure_bandwidth(struct probe *probe, const struct plan *plan,
			     struct measurement *measurement)
{
	const double bytes = (double)plan->count * (double)plan->bandwidth_size;
	uint64_t start, ns;

	fill(probe->region, probe->region_size, FINAL_SEED);
	start = clock_now();
	if (stream(probe, plan))
		return EXIT_FAILURE;
	ns = clock_now() - start;
	measurement->bytes_per_second = (uint64_t)(bytes * NSEC_PER_SEC / (double)MAX(ns, 1));

	measurement->checked_bytes += probe->region_size;
	return read_back(probe, probe->region_size, FINAL_SEED, &ns);
}

int measure(struct probe *probe, const struct plan *plan, struct measurement *measurement)
{
	*measurement = (struct measurement){};
	if (measure_latency(probe, plan, measurement))
		return EXIT_FAILURE;
	return measure_bandwidth(probe, plan, measurement);
}

int measure_check_target(const struct probe *probe)
{
	return check(probe->region, probe->region_size, FINAL_SEED);
}

int measure_locally(struct probe *initiator, struct probe *target, const struct plan *plan,
		    struct measurement *measurement)
{
	struct probe_offer from_initiator, from_target;

	if (probe_prepare(initiator, plan_region_size(plan), false, &from_initiator) ||
	    probe_prepare(target, plan_region_size(plan), true, &from_target) ||
	    probe_connect(target, &from_initiator) || probe_connect(initiator, &from_target))
		return EXIT_FAILURE;
	return measure(initiator, plan, measurement) || measure_check_target(target);
}

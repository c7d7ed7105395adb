/* SPDX-License-Identifier: MIT */
/*
 * verbsd-selftest-job DEVICE RESULTS: a small program of plain libibverbs, which `verbsctl
 * selftest` runs with and without the drop-in. It connects two RC QPs of one port, checks the data
 * that each kind of work moves, and writes lines of KIND, NAME and VALUE, with tabs between, to
 * RESULTS.
 */
#include "client/selftest/job.h"

#include <dlfcn.h>
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/macro.h"

#define LARGE 65536
#define SMALL 64
#define DEPTH 16
#define IMMEDIATE 0x1234
#define POLLS_BEFORE_YIELD 4096
#define PATIENCE_SECONDS 15
#define MEASURE_NSEC (200 * NSEC_PER_MSEC)
#define MAX_SAMPLES 1000

struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *data;
};

static FILE *results;
static struct ibv_context *context;
static struct ibv_pd *pd;
static struct ibv_device_attr device_attr;
static struct ibv_port_attr port_attr;
static uint8_t port;
static unsigned int remote_access = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
static struct end requester, responder;

/* `error` is 0 or a positive errno. */
static void check(int error, const char *verb)
{
	if (error)
		errx(error == EPERM || error == EDQUOT ? JOB_EXIT_FORBIDDEN : EXIT_FAILURE,
		     "%s: %s", verb, strerror(error));
}

static void *made(void *object, const char *verb)
{
	if (!object)
		check(errno ?: EIO, verb);
	return object;
}

static void name_library(const char *name, const void *function)
{
	Dl_info library;
	_cleanup_(freep) char *path =
		dladdr(function, &library) ? realpath(library.dli_fname, NULL) : NULL;

	if (path)
		fprintf(results, JOB_LIBRARY "\t%s\t%s\n", name, basename(path));
}

static void open_device(const char *name)
{
	struct ibv_device **list = made(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct ibv_device **device = list;

	while (*device && strcmp(ibv_get_device_name(*device), name) != 0)
		device++;
	if (!*device)
		errx(EXIT_FAILURE, "libibverbs does not list %s", name);
	context = made(ibv_open_device(*device), "ibv_open_device");
	ibv_free_device_list(list);
	name_library("provider", context->ops.poll_cq);
	name_library("libibverbs", ibv_open_device);

	check(ibv_query_device(context, &device_attr), "ibv_query_device");
	if (device_attr.atomic_cap != IBV_ATOMIC_NONE)
		remote_access |= IBV_ACCESS_REMOTE_ATOMIC;
	while (port_attr.state != IBV_PORT_ACTIVE) {
		if (port == device_attr.phys_port_cnt)
			errx(EXIT_FAILURE, "%s has no active port", name);
		check(ibv_query_port(context, ++port, &port_attr), "ibv_query_port");
	}
	pd = made(ibv_alloc_pd(context), "ibv_alloc_pd");
}

/* RoCE v2 comes before v1, and then IPv4 before a global address before a link-local one. */
static int rank_gid(const struct ibv_gid_entry *entry)
{
	struct in6_addr address;

	memcpy(&address, entry->gid.raw, sizeof(address));
	return 4 * (entry->gid_type == IBV_GID_TYPE_ROCE_V2) + 2 * IN6_IS_ADDR_V4MAPPED(&address) +
	       !IN6_IS_ADDR_LINKLOCAL(&address);
}

static struct ibv_ah_attr path_to_self(void)
{
	struct ibv_ah_attr path = { .dlid = port_attr.lid, .port_num = port };
	int best = -1;

	if (port_attr.link_layer != IBV_LINK_LAYER_ETHERNET &&
	    !(port_attr.flags & IBV_QPF_GRH_REQUIRED))
		return path;
	for (int i = 0; i < port_attr.gid_tbl_len && i <= UINT8_MAX; i++) {
		struct ibv_gid_entry entry;

		if (ibv_query_gid_ex(context, port, i, &entry, 0) != 0 || rank_gid(&entry) <= best)
			continue;
		best = rank_gid(&entry);
		path.grh = (struct ibv_global_route){ .dgid = entry.gid,
						      .sgid_index = (uint8_t)i,
						      .hop_limit = 64 };
	}
	if (best < 0)
		errx(EXIT_FAILURE, "port %u has no GID; give its interface an IP address", port);
	path.is_global = 1;
	return path;
}

static void make_end(struct end *end)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_RC, .cap = { DEPTH, 1, 1, 1 } };

	/* cppcheck-suppress invalidFunctionArg */
	end->data = mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	check(end->data == MAP_FAILED ? errno : 0, "mmap");
	end->mr = made(ibv_reg_mr(pd, end->data, LARGE, IBV_ACCESS_LOCAL_WRITE | remote_access),
		       "ibv_reg_mr");
	end->cq = made(ibv_create_cq(context, 2 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
	attr.send_cq = attr.recv_cq = end->cq;
	end->qp = made(ibv_create_qp(pd, &attr), "ibv_create_qp");
}

static void connect_end(const struct end *end, const struct end *peer)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = port,
		.qp_access_flags = remote_access,
		.path_mtu = port_attr.active_mtu,
		.dest_qp_num = peer->qp->qp_num,
		.ah_attr = path_to_self(),
		.max_dest_rd_atomic = 1,
		.max_rd_atomic = 1,
		.min_rnr_timer = 12,
		.timeout = 17,
		.retry_cnt = 7,
		.rnr_retry = 6,
	};

	check(ibv_modify_qp(end->qp, &attr,
			    IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	      "ibv_modify_qp to INIT");
	attr.qp_state = IBV_QPS_RTR;
	check(ibv_modify_qp(end->qp, &attr,
			    IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				    IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				    IBV_QP_MIN_RNR_TIMER),
	      "ibv_modify_qp to RTR");
	attr.qp_state = IBV_QPS_RTS;
	check(ibv_modify_qp(end->qp, &attr,
			    IBV_QP_STATE | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				    IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC),
	      "ibv_modify_qp to RTS");
}

static void post(enum ibv_wr_opcode opcode, uint32_t length)
{
	struct ibv_sge sge = { (uintptr_t)requester.data, length, requester.mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = opcode,
				  .send_flags = IBV_SEND_SIGNALED,
				  .imm_data = htobe32(IMMEDIATE) };

	if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = (uintptr_t)responder.data;
		wr.wr.atomic.rkey = responder.mr->rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = (uintptr_t)responder.data;
		wr.wr.rdma.rkey = responder.mr->rkey;
	}
	check(ibv_post_send(requester.qp, &wr, &(struct ibv_send_wr *){ NULL }), "ibv_post_send");
}

static struct ibv_wc complete(const struct end *end, const char *work)
{
	const uint64_t limit = clock_coarse() + PATIENCE_SECONDS * NSEC_PER_SEC;
	struct ibv_wc wc;
	int count;

	for (unsigned int polls = 0; (count = ibv_poll_cq(end->cq, 1, &wc)) == 0; polls++) {
		if (polls < POLLS_BEFORE_YIELD)
			continue;
		if (clock_coarse() > limit)
			errx(EXIT_FAILURE, "the %s did not complete within %d s", work,
			     PATIENCE_SECONDS);
		sched_yield();
	}
	if (count < 0)
		errx(EXIT_FAILURE, "ibv_poll_cq failed for the %s", work);
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the %s failed: %s (vendor's code 0x%x)", work,
		     ibv_wc_status_str(wc.status), wc.vendor_err);
	return wc;
}

static void answer(const char *name, uint64_t value)
{
	fprintf(results, JOB_ANSWER "\t%s\t%" PRIu64 "\n", name, value);
}

static void transfer(const char *work, enum ibv_wr_opcode opcode)
{
	const bool is_read = opcode == IBV_WR_RDMA_READ;
	uint8_t *from = (is_read ? responder : requester).data;
	uint8_t *to = (is_read ? requester : responder).data;

	for (size_t i = 0; i < LARGE; i++)
		from[i] = (uint8_t)((i + opcode) % 251 + 1);
	memset(to, 0, LARGE);
	post(opcode, LARGE);
	answer(work, complete(&requester, work).opcode);
	if (opcode == IBV_WR_SEND_WITH_IMM) {
		const struct ibv_wc wc = complete(&responder, "receive");

		answer("receive", wc.opcode);
		answer("receive's length", wc.byte_len);
		answer("receive's immediate", be32toh(wc.imm_data));
	}
	/* A write's completion does not say that the responder's CPU can see it. A read's does. */
	if (opcode == IBV_WR_RDMA_WRITE) {
		post(IBV_WR_RDMA_READ, 1);
		complete(&requester, "read");
	}
	for (size_t i = 0; i < LARGE; i++)
		if (to[i] != (i + opcode) % 251 + 1)
			errx(EXIT_FAILURE, "the %s left wrong data at byte %zu", work, i);
}

static void find_answers(void)
{
	struct ibv_sge sge = { (uintptr_t)responder.data, LARGE, responder.mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };
	uint64_t fetched;

	answer("vendor", device_attr.vendor_id);
	answer("part", device_attr.vendor_part_id);
	answer("MTU", port_attr.active_mtu);
	answer("link layer", port_attr.link_layer);

	check(ibv_post_recv(responder.qp, &wr, &(struct ibv_recv_wr *){ NULL }), "ibv_post_recv");
	transfer("send", IBV_WR_SEND_WITH_IMM);
	transfer("write", IBV_WR_RDMA_WRITE);
	transfer("read", IBV_WR_RDMA_READ);
	if (!(remote_access & IBV_ACCESS_REMOTE_ATOMIC))
		return;
	for (int i = 0; i < 2; i++) {
		post(IBV_WR_ATOMIC_FETCH_AND_ADD, sizeof(fetched));
		complete(&requester, "atomic");
	}
	memcpy(&fetched, requester.data, sizeof(fetched));
	answer("atomic", fetched);
}

static int compare_times(const void *a, const void *b)
{
	const uint64_t *x = a, *y = b;

	return (*x > *y) - (*x < *y);
}

/* The median time for each work request, when `batch` are posted and then all awaited. */
static void measure(const char *work, enum ibv_wr_opcode opcode, uint32_t length, int batch)
{
	const uint64_t limit = clock_now() + MEASURE_NSEC;
	uint64_t times[MAX_SAMPLES];
	size_t count = 0;

	do {
		const uint64_t start = clock_now();

		for (int i = 0; i < batch; i++)
			post(opcode, length);
		for (int i = 0; i < batch; i++)
			complete(&requester, work);
		times[count++] = (clock_now() - start) / batch;
	} while (count < MAX_SAMPLES && clock_now() < limit);
	qsort(times, count, sizeof(*times), compare_times);
	fprintf(results, JOB_SPEED "\t%s\t%" PRIu64 "\n", work, times[count / 2]);
}

static void destroy_end(const struct end *end)
{
	check(ibv_destroy_qp(end->qp), "ibv_destroy_qp");
	check(ibv_destroy_cq(end->cq), "ibv_destroy_cq");
	check(ibv_dereg_mr(end->mr), "ibv_dereg_mr");
	munmap(end->data, LARGE);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		errx(2, "this is a part of \"verbsctl selftest\"");
	results = fopen(argv[2], "we");
	if (!results)
		err(EXIT_FAILURE, "cannot write %s", argv[2]);
	setlinebuf(results);

	open_device(argv[1]);
	make_end(&requester);
	make_end(&responder);
	connect_end(&requester, &responder);
	connect_end(&responder, &requester);

	find_answers();
	measure("64 B write", IBV_WR_RDMA_WRITE, SMALL, 1);
	measure("64 B read", IBV_WR_RDMA_READ, SMALL, 1);
	measure("64 B write of 16", IBV_WR_RDMA_WRITE, SMALL, DEPTH);
	measure("64 KiB write of 16", IBV_WR_RDMA_WRITE, LARGE, DEPTH);

	destroy_end(&requester);
	destroy_end(&responder);
	check(ibv_dealloc_pd(pd), "ibv_dealloc_pd");
	check(ibv_close_device(context) ? errno : 0, "ibv_close_device");
	if (ferror(results) || fclose(results) != 0)
		err(EXIT_FAILURE, "cannot write %s", argv[2]);
	return EXIT_SUCCESS;
}

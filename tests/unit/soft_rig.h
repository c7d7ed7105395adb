/* SPDX-License-Identifier: MIT */
/*
 * Two ends of soft-device traffic, driven from one thread.
 *
 * A second copy of the device, loaded as a module, stands for another session: it has an engine
 * and a fabric port of its own. Every test needs a process of its own.
 */
#pragma once

#include "daemon/device/soft/soft.h"
#include "tests/harness/tap.h"

#define RIG_BYTES (4 * MIB)
#define RIG_DEPTH 1024
#define RIG_QKEY 0x1234
#define RIG_PSN 0xfffffe
#define RIG_GID_IPV4 3
#define RIG_GUARD_MS 30000
#define RIG_REMOTE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define RIG_ACCESS (IBV_ACCESS_LOCAL_WRITE | RIG_REMOTE)

/* Where the second end is. Loop tests run over both. */
enum place {
	SAME_SESSION,
	OTHER_SESSION,
	PLACES,
};

struct end {
	const struct device_ops *ops;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_srq *srq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	uint8_t *bytes;
	/* What end_connect() sets. */
	struct ibv_qp_attr attr;
};

/* `near` holds a pattern, and `far` zeroes. */
extern struct end near, far;

/* A fabric port that no device has joined. */
extern int rig_spare_port;

/* A function of the other session's device. */
void *twin_symbol(const char *name);

/* Adds a case whose tests each get a running fabric. */
TCase *rig_case(Suite *suite, const char *name);
/* The sessions are numbered from 1, in the order of `enum place`, and the spare port is last. */
void rig_start_fabric(void);
void rig_stop_fabric(void);

void end_open(struct end *end, enum place place, const char *name, enum soft_profile profile);
void end_create_qp(struct end *end, enum ibv_qp_type type);
/* Takes the QP from the state that it is in up to `state`. */
void end_connect(struct end *end, uint32_t peer, enum ibv_qp_state state);
void end_move(struct end *end, enum ibv_qp_state state);
enum ibv_qp_state end_state(struct end *end);

/* Opens both ends, with QPs in RESET. Then connects them. Or does both. */
void rig_open(enum place place, enum ibv_qp_type type);
void rig_connect(void);
void rig_pair(enum place place, enum ibv_qp_type type);

struct ibv_sge end_sge(const struct end *end, size_t offset, uint32_t length);
void end_receive(struct end *end, uint64_t id, struct ibv_sge sge);
/* A signalled request from `near` to the start of `far`'s memory, or to its QP. */
struct ibv_send_wr rig_request(enum ibv_wr_opcode opcode, uint64_t id, struct ibv_sge *sge);
void rig_post(struct ibv_send_wr wr);
/* Posts a request for the first `length` bytes. */
void rig_start(enum ibv_wr_opcode opcode, uint64_t id, uint32_t length);

void await_readable(int fd);
bool is_readable(int fd);
struct ibv_wc end_expect(struct end *end, uint64_t id, enum ibv_wc_status status);
void end_expect_nothing(struct end *end);
void end_expect_event(struct end *end, enum ibv_event_type type);

/* SPDX-License-Identifier: MIT */
/* A raw client's objects on soft0, and its side of their rings. */
#pragma once

#include <fcntl.h>

#include "proto/ring.h"
#include "tests/harness/raw.h"

#define RAW_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* Where the worker maps the buffer. It is free under both sanitizers. */
#define RAW_ADDRESS UINT64_C(0x550000000000)
/* Multiples of any page size. The MR is the first half of the buffer. */
#define RAW_MR_SIZE (64 * KIB)
#define RAW_BUFFER_SIZE (2 * RAW_MR_SIZE)

#define RAW_DEPTH 16
#define RAW_MAX_SGE 4
#define RAW_CQ_ENTRIES 64
#define RAW_QKEY 0x1234

struct raw_ring {
	struct submission_ring *shared;
	int doorbell;
	uint32_t position;
};

struct raw_cq {
	uint32_t handle;
	struct completion_ring *shared;
	uint32_t position;
};

struct raw_qp {
	uint32_t handle;
	uint32_t number;
};

/* Objects of every kind. Rings and descriptors last until raw_drop_rings(). */
struct raw_objects {
	uint32_t context, pd, channel, srq, ah, buffer, mr, lkey, rkey;
	uint32_t odp_mr, odp_lkey; /* The same range, on demand. */
	bool has_windows; /* Whether the tenant may have any. */
	uint32_t mw, mw_rkey; /* Of type 2, and not bound. `mr` allows binds. */
	uint8_t *data; /* The buffer, at another address than the worker's. */
	int channel_fd, async_fd;
	uint8_t gid[16];
	uint32_t gid_index, service_level, traffic_class;

	/* On the default thread. `rc` and `peer` are connected, and `fresh` is in RESET. */
	struct raw_ring ring;
	struct raw_cq cq;
	struct raw_qp rc, peer, ud, fresh;

	/* In a thread domain. `domain_rc` is connected to itself. */
	uint32_t td, domain;
	struct raw_ring domain_ring;
	struct raw_cq domain_cq;
	struct raw_qp domain_rc;

	/* 0 until raw_add_cm_objects(). The identifier is for RC, and is not bound. */
	uint32_t cm_channel, cm_id;
};

int raw_memfd(size_t size, int seals);

struct raw_objects raw_make_objects(struct raw *raw);
/* Only `context`, `pd`, `cq`, and `rc` in INIT, on any device. */
struct raw_objects raw_make_few_objects(struct raw *raw, const char *device);
void raw_add_cm_objects(struct raw *raw, struct raw_objects *objects);
void raw_destroy_objects(struct raw *raw, const struct raw_objects *objects);

/* One more, in RESET. */
struct raw_qp raw_make_qp(struct raw *raw, uint32_t pd, const struct raw_cq *cq,
			  enum ibv_qp_type type);

void raw_drop_rings(struct raw_objects *objects);
/* For the next client of a held session, which has kept the thread domain and both CQs. */
void raw_renew_rings(struct raw *raw, struct raw_objects *objects);

/* The address of soft0 itself. It points into `objects`. */
Vb__AhAttr raw_own_address(const struct raw_objects *objects);

struct raw_connection {
	Vb__AhAttr address;
	Vb__QpAttr attrs[3];
	Vb__ModifyQp__Step steps[3], *step_list[3];
	Vb__ModifyQp request;
};

/* The request that takes an RC QP from RESET to RTS. It lives in `connection`. */
Vb__ModifyQp *raw_connection(struct raw_connection *connection, const struct raw_objects *objects,
			     const struct raw_qp *qp, const struct raw_qp *peer);

/* The same for one step that needs no attribute, such as to RESET or ERR. */
Vb__ModifyQp *raw_move(struct raw_connection *connection, const struct raw_qp *qp,
		       enum ibv_qp_state state);

/* Has a step of either request load an alternate path too. */
void raw_add_alternate_path(struct raw_connection *connection, size_t step, Vb__AhAttr *path);

void raw_reset_qp(struct raw *raw, const struct raw_qp *qp);
/* Resets `rc` and `peer`, and connects them again. */
void raw_reconnect(struct raw *raw, const struct raw_objects *objects);

/* A signalled bind of `mw`, over all of `mr`, for writes. It gives the window its next rkey. */
struct submission raw_bind(const struct raw_objects *objects, const struct raw_qp *qp);

/* Writes a request into the ring, with as much payload as is given. */
void raw_push(struct raw_ring *ring, const struct submission *head, const void *payload,
	      size_t size);
/* The same, and wakes the worker. */
void raw_submit(struct raw_ring *ring, const struct submission *head, const void *payload,
		size_t size);
void raw_ring_doorbell(const struct raw_ring *ring);

/* Waits for the next completion. The session must last until it comes. */
struct completion raw_reap(struct raw *raw, struct raw_cq *cq);

/* SPDX-License-Identifier: MIT */
/* A QP with all that it needs, and pairs of them. Whatever goes wrong fails the Check test. */
#pragma once

#include "tests/harness/expect.h"
#include "tests/harness/steps.h"

#define ACCESS_REMOTE (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE)

/* Zeroes give an RC QP in a new session, with 64 KiB of pinned memory that is open to all. */
struct peer_options {
	const char *socket; /* Or $VERBSD_SOCKET. */
	const char *device; /* Or $VERBSD_TEST_DEVICE, or the default. */
	struct peer *beside; /* Share this one's session and context. */
	size_t size;
	unsigned int more_access;

	/* Any of these three puts everything in a parent domain. */
	bool parent_domain;
	bool thread_domain;
	const struct vb_parent_domain_attr *allocator;

	bool channel;
	uint32_t cq_entries;
	uint64_t cq_flags;
	uint32_t srq_depth; /* Not 0: receive through an SRQ. */

	enum ibv_qp_type type;
	uint32_t qp_flags;
	struct ibv_qp_cap cap;
};

struct peer {
	struct vb_session *session;
	struct vb_context *context;
	struct vb_pd *pd;
	struct vb_td *td;
	struct vb_pd *domain; /* The parent domain, or else `pd`. */
	uint8_t *data;
	size_t size;
	struct vb_mr *mr;
	struct vb_channel *channel;
	struct vb_cq *send_cq;
	struct vb_cq *recv_cq;
	struct vb_srq *srq;
	struct vb_qp *qp;
	enum ibv_qp_type type;
	size_t header; /* The bytes that a receive has before its payload. */

	struct peer *remote;
	struct vb_endpoint remote_endpoint;
	struct ibv_ah *ah; /* From a UD QP to `remote`. */

	bool owns_session;
	struct peer *next;
};

struct pair {
	struct peer *a;
	struct peer *b;
};

#define PEER(...) peer_open(&(struct peer_options){ __VA_ARGS__ })
#define PAIR(...) pair_open(&(struct peer_options){ __VA_ARGS__ })

/* If set, it sees the options of each new peer first, and may skip the test. */
extern void (*peer_vet)(const struct peer_options *options);

/* The QP is in RESET. */
struct peer *peer_open(const struct peer_options *options);
/* Two of a kind, connected. */
struct pair pair_open(const struct peer_options *options);
struct pair pair_connect(struct peer *a, struct peer *b);

/* Destroys the objects one at a time, and keeps the session, the context and the peer. */
void peer_destroy_objects(struct peer *peer);
/* Disconnects and frees every peer. For a teardown fixture. */
void peers_close(void);

struct vb_mr *peer_register(struct peer *peer, size_t offset, size_t length, unsigned int access);
struct vb_mr *peer_register_implicit(struct peer *peer);

/* For tests that choose their own attributes: those of every step towards `remote`. */
struct ibv_qp_attr peer_path(struct peer *peer, struct peer *remote);
/* Takes the steps from the QP's state up to `state`. */
void peer_walk(struct peer *peer, struct ibv_qp_attr path, enum ibv_qp_state state);
/* To a state that needs no attribute: RESET or ERR. */
void peer_move(struct peer *peer, enum ibv_qp_state state);

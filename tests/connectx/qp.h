/* SPDX-License-Identifier: MIT */
/* QPs. */
#pragma once

#include "tests/connectx/cq.h"
#include "tests/connectx/key.h"
#include "tests/connectx/packet.h"
#include "tests/connectx/srq.h"

/* How far the requester is with the first WQE of the send queue. */
struct sending {
	/* What waits for an answer, or NULL. */
	struct packet *packet;
	uint32_t offset;
	uint8_t retries, rnr_retries;
	/* It does nothing before this time. */
	uint64_t resume;
};

/* The receive that a message in mid-arrival has taken. */
struct receiving {
	bool is_taken, is_excused;
	uint16_t index;
};

struct qp {
	struct object object;
	enum ibv_qp_type type;
	struct object *pd;
	struct cq *send_cq, *recv_cq;
	struct srq *srq;
	struct queue send, recv;
	/* By this, libmlx5 finds the QP of a CQE. */
	uint32_t user_index;
	uint32_t ece_options;

	/* The driver learns that the hardware has failed a QP only when it queries that. */
	enum ibv_qp_state state, driver_state;
	/* The PSNs are the next to send and to expect. */
	struct ib_uverbs_query_qp_resp attr;
	bool is_established, has_told_last_wqe;

	struct sending sending;
	struct receiving receiving;
};

static inline struct access qp_access(const struct qp *qp, unsigned int needs, uint32_t operation)
{
	return (struct access){ qp->pd, object_number(&qp->object), qp->type, needs, operation };
}

/* What every CQE of the QP has. `opcode` is that of a send WQE. A `syndrome` of 0 is success. */
struct mlx5_cqe64 qp_cqe(const struct qp *qp, uint16_t index, uint8_t opcode, uint8_t syndrome);

/* Forgets how far the first send has got. */
void qp_drop_send(struct qp *qp);
/* A key goes away or changes, and WQEs that are already posted may have it. */
void qps_excuse_queued_work(void);

int qp_create(const struct command *command);
int qp_modify(const struct command *command);
int qp_query(const struct command *command);
int qp_destroy(const struct command *command);

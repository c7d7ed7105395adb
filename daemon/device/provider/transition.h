/* SPDX-License-Identifier: MIT */
/* The state machine of a QP. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

/* Bits of enum ibv_qp_attr_mask. IBV_QP_STATE is always among the allowed. */
struct transition {
	unsigned int required;
	unsigned int allowed;
};

/* Returns false if a QP cannot go from the one state to the other, or either is no state. */
bool transition_find(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
		     struct transition *transition);

/* The same on iWARP. Its QPs have no path or P_Key, and its drivers differ in the moves they take.
 */
bool transition_find_iwarp(enum ibv_qp_state from, enum ibv_qp_state to,
			   struct transition *transition);

/* Copies the attributes that `mask` names, but for the state. */
void transition_merge(struct ibv_qp_attr *to, const struct ibv_qp_attr *from, unsigned int mask);

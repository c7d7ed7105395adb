/* SPDX-License-Identifier: MIT */
/* Which changes of state a QP may make. It shares no code with verbsd, which it checks. */
#pragma once

#include <infiniband/verbs.h>

/* `mask` has bits of enum ibv_qp_attr_mask. What verbs forbids is a complaint. */
int states_check(enum ibv_qp_type type, enum ibv_qp_state from, enum ibv_qp_state to,
		 uint32_t mask);

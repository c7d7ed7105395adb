/* SPDX-License-Identifier: MIT */
/* Address handles. */
#pragma once

#include "daemon/worker/verbs/domain.h"

struct ah {
	struct object object;
	struct ibv_ah *verbs;
	const struct pd *root;
	struct ibv_ah_attr path;
};

/* SPDX-License-Identifier: MIT */
/* What to call things in a sentence. */
#pragma once

#include <stdint.h>

#include "proto/client.pb-c.h"

/* Each takes any value. */
const char *kind_name(Vb__Kind kind);
const char *qp_type_name(uint32_t type);
const char *qp_state_name(uint32_t state);
const char *opcode_name(uint32_t opcode);

/* SPDX-License-Identifier: MIT */
/* The firmware's own commands, which libmlx5 sends through DEVX to learn of the order of data. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `in` has at least 8 bytes, and `out` is zeroed. */
int firmware_execute(const uint8_t *in, uint8_t *out, size_t out_length);

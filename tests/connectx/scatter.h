/* SPDX-License-Identifier: MIT */
/* Moves a packet's data to and from the SGEs of a WQE. */
#pragma once

#include "tests/connectx/key.h"
#include "tests/connectx/packet.h"

struct sges {
	const struct mlx5_wqe_data_seg *list;
	size_t count;
	struct access access;
};

/* To a ConnectX, a byte count of 0 means 2 GiB. */
uint64_t sges_length(const struct sges *sges);

/* These return 0 or an MLX5_CQE_SYNDROME. `offset` counts from the start of the first SGE. */
uint8_t sges_check(const struct sges *sges);
uint8_t sges_gather(const struct sges *sges, uint64_t offset, struct packet *packet);
uint8_t sges_scatter(const struct sges *sges, uint64_t offset, const struct packet *packet);

/* SPDX-License-Identifier: MIT */
/* A port's GIDs. */
#pragma once

#include "daemon/device/device.h"

/* The entries in use that an address can name. Returns how many. The caller frees them. */
int gid_table_read(const struct device *device, uint8_t port, struct ibv_gid_entry **entries);

/* The one most likely to reach a peer, or NULL if there are none. */
const struct ibv_gid_entry *gid_table_best(const struct ibv_gid_entry *entries, int count);

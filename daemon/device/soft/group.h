/* SPDX-License-Identifier: MIT */
/* Multicast groups: which QPs of this process are attached to which. */
#pragma once

#include "daemon/device/soft/qp.h"

/* For each process, in any mix of groups and QPs. */
#define SOFT_MAX_ATTACHMENTS 8192

/* The bit that stands for the group in a worker's filter: see fabric.proto. */
uint64_t soft_group_bit(const union ibv_gid *group);

/*
 * The next QP after `*place` that is attached to the group, or NULL. `*place` is NULL at first. The
 * QPs are of every soft device.
 */
struct soft_qp *soft_group_next(const union ibv_gid *group, struct list **place);

/* It gives up the lock while it waits for the fabric. */
int soft_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);
int soft_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid);

/* SPDX-License-Identifier: MIT */
/* Where real devices do not do what they advertise. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "proto/link.pb-c.h"

/* Call it before there is a second thread. */
int quirks_prepare(void);

/* Why the device's on-demand paging is not to be used, or NULL. The soft device is not real. */
const char *quirks_against_odp(const struct ibv_device_attr_ex *attr, bool is_real,
			       Vb__Link__OdpMode mode);

/* The length of the longest MR that it can page on demand. */
uint64_t quirks_max_odp_length(const struct ibv_device_attr_ex *attr, bool is_real);

/* Whether it trusts its users with memory windows of type 2: see worker/datapath/binding.h. */
bool quirks_has_lax_windows(const struct ibv_device_attr_ex *attr, bool is_real);

/* Whether it refuses a send that is not signalled. `habits` are a soft device's. */
bool quirks_signals_every_send(const struct ibv_device_attr_ex *attr, uint32_t habits);

/* Whether it is known that a QP is in ERR, and flushed, once a fatal completion can be polled. */
bool quirks_fails_qps_itself(const struct ibv_device_attr_ex *attr, bool is_real);

/* Whether a receive that is posted in ERR is flushed only by another move to ERR. */
bool quirks_leaves_receives_lying(const struct ibv_device_attr_ex *attr, bool is_real);

/* Whether a CQ must not be polled while one of its QPs is destroyed. */
bool quirks_cleans_cqs_unsafely(const struct ibv_device_attr_ex *attr);

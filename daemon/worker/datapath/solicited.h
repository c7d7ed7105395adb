/* SPDX-License-Identifier: MIT */
/*
 * Events for solicited completions only.
 *
 * A completion does not say whether it was solicited. Only an event does, from a device's CQ that
 * is armed for just those. But a poller arms its CQs for any completion, in order to sleep. So from
 * its client's first solicited arming on, a CQ **follows its client**: the device has it armed only
 * as the client does. Completions then may not wake the poller. The client rings the doorbell
 * instead when it finds the CQ empty, and the poller also looks now and then.
 *
 * A CQ that is silent follows its client from the start, since nothing else would wake the poller.
 */
#pragma once

#include "daemon/worker/datapath/cq.h"

/* The longest that a poller sleeps while it has such a CQ. */
#define FOLLOWING_SLEEP_MS 10

/* For the main thread, with the CQ's poller paused: arms it in the device and in the ring. */
int cq_arm_solicited(struct cq *cq);
/* These two are for the main thread as well. The second is for when its client has gone. */
void cq_start_following(struct cq *cq);
void cq_stop_following(struct cq *cq);

/* Brings the device's armings up to date with the client's, and heats the CQs that have news. */
void cqs_follow(struct poller *poller);

/* SPDX-License-Identifier: MIT */
/*
 * The quotas on waiting connection requests and on unread events, and the figures for metrics.
 * The network decides how many requests come, so each costs a bounded amount to reject.
 *
 * Call receipts_settle() after a turn that has removed anything.
 */
#pragma once

#include "proto/link.h"

void cm_quota_start(struct cm_counts *shared);

/*
 * For a connection request that has come in. It is refused unless the tenant also has room for its
 * event, which the caller adds, and for its identifier. That is charged from now on, so a client
 * that has been told of a request can take it.
 */
int cm_quota_add_request(void);
/* The request leaves its channel. That leaves room for its identifier, if it is made at once. */
void cm_quota_yield_id(void);
/* It has been accepted, rejected or destroyed. */
void cm_quota_remove_request(void);

/* The worker has rejected a request by itself, for the reason in `last_refusal`. */
void cm_quota_note_rejection(void);

/* Before a client's request that will bring an event, unless it ends a connection. */
int cm_quota_check_events(void);
/* No event is lost, so this goes past the quota if it must. */
void cm_quota_add_event(void);
void cm_quota_remove_event(void);

/* `change` is 1 or -1. */
void cm_quota_count_listener(int change);
void cm_quota_count_connection(int change);

/* A quota may have room again: an identifier has gone, or a new policy has come. */
void cm_quota_review(void);

/* SPDX-License-Identifier: MIT */
/*
 * Keeping strangers out of each other's connections.
 *
 * A device checks the address that a packet came from, but not the QP. Tenants share addresses, so
 * any QP that is aimed at another would pass for that one's peer. Each worker therefore says where
 * it wants to aim a QP, and waits for a verdict. Between sessions of different users or tenants:
 *
 *  - A QP cannot be aimed at a QP of this host that is connected elsewhere.
 *  - Before a QP connects, the others that are aimed at it are stopped, unless it names them.
 *  - Where the target is not ours to see, the first QP that is aimed at it keeps it. If the
 *    connection manager has ended that QP's connection, it is stopped for the next one instead.
 */
#pragma once

#include "base/list.h"
#include "daemon/supervisor/core/reason.h"
#include "proto/link.h"

struct aim;
struct session;
struct sessions;

/* Part of a session. */
struct session_aims {
	struct list all;
	uint64_t count;

	/* Its worker waits for a verdict, until no stranger is aimed at `awaited`. */
	bool is_waiting;
	struct aim *awaited;

	/* Its QPs that must stop: those that its worker has not been told of, and how many in all.
	 */
	struct list to_stop;
	uint64_t n_stopping;
};

/* Gives the sessions that have been resumed what the last supervisor knew of their QPs. */
int aims_resume(const struct sessions *sessions);
/* Every session has been freed. */
void aims_close(void);

/* Returns 0, or -EPROTO with a clause, if no worker would have sent this. */
int aim_check_form(const struct session *session, const Vb__Link__Aim *aim,
		   struct reason *violation);

/* Unless this refuses it, the worker is owed a verdict, which may have to wait. */
int aim_request(struct session *session, const Vb__Link__Aim *aim, struct refusal *refusal);

/* For both, the QP need not be one that we know. */
void aim_note_stopped(struct session *session, const Vb__Link__Stopped *stopped);
void aim_note_disconnected(struct session *session, const Vb__Link__QpName *qp);

/* For link.c: whether each message is due, and what it says. */
bool aims_verdict_is_due(const struct session *session);
void aims_grant(struct session *session);
bool aims_stop_is_due(const struct session *session);
void aims_take_stop(struct session *session, Vb__Link__QpName *qp);

/* Its worker has gone. */
void aims_release(struct session *session);
/* Only lets go of them, and leaves their records to the next supervisor. */
void aims_free(struct session *session);

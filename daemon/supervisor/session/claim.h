/* SPDX-License-Identifier: MIT */
/*
 * Keeping strangers off each other's ports.
 *
 * The kernel lets two identifiers have one port if both ask to reuse it, or if their addresses,
 * families or port spaces differ. A stranger could use that to keep a server from listening, or to
 * get requests that were meant for it. So each worker claims a port before it binds it. Strangers
 * share a port only if the `ports` of both name it, and each has an address of its own.
 */
#pragma once

#include "base/list.h"
#include "daemon/supervisor/core/reason.h"
#include "proto/link.h"

struct session;
struct sessions;

/* Part of a session. */
struct session_claims {
	struct list all;
	uint64_t count;
};

/* Gives the sessions that have been resumed the claims that the last supervisor granted. */
int claims_resume(const struct sessions *sessions);
/* Every session has been freed. */
void claims_close(void);

/* Returns 0, or -EPROTO with a clause, if no worker would have sent this. */
int claim_check_form(const struct session *session, const Vb__Link__Claim *claim,
		     struct reason *violation);

/* Returns the port that the identifier now has, 0 if it has none, or a negative errno. */
int claim_request(struct session *session, const Vb__Link__Claim *claim, struct refusal *refusal);

/* Whether it has a port that is no longer open to its tenant. */
bool claims_are_outdated(const struct session *session);

/* Its worker has gone. */
void claims_release(struct session *session);
/* Only lets go of them, and leaves their records to the next supervisor. */
void claims_free(struct session *session);

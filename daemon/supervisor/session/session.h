/* SPDX-License-Identifier: MIT */
/*
 * A session, from its admission until its worker has been reaped.
 *
 * The supervisor keeps a copy of the client's connection until then. So a client sees a hang-up
 * only when the device has stopped touching its memory, and its tenant has everything back.
 */
#pragma once

#include "daemon/supervisor/record/record.h"
#include "daemon/supervisor/session/aim.h"
#include "daemon/supervisor/session/claim.h"
#include "daemon/supervisor/session/health_check.h"
#include "daemon/supervisor/session/link.h"
#include "daemon/supervisor/session/opener.h"
#include "daemon/supervisor/session/worker.h"
#include "daemon/supervisor/tenant/tenant.h"

struct sessions {
	struct event_base *events;
	struct tenants *tenants;
	char worker_program[PATH_MAX];
	struct opener opener;

	/* In the order of their ids. */
	struct list all;
	uint64_t last_id;
	struct list watches;
	struct checker checker;
	/* NULL until a session has a soft device. */
	struct fabric *fabric;
};

/* A session only moves down this list, and may skip steps. */
enum session_state {
	/* A held session's worker is making the document's objects. */
	SESSION_BUILDING,
	SESSION_RUNNING,
	/* Its worker has gone, and its client has not been told why. */
	SESSION_DESERTED,
	/* Its client has had its farewell, and its worker has been told to exit, or been killed. */
	SESSION_ENDING,
};

/* How far a worker has got with giving up what its tenant has lost. */
struct compliance {
	/* Its peer has lost this tenant. It is ending, unless its provision is damaged. */
	bool is_stale;
	/* Its tenant's count when it was last told, and the Check that will confirm that, or 0. */
	uint64_t narrowings, awaited_check;
	/* Kills a worker that does not confirm a narrower policy, or stop a QP. */
	struct event *deadline;
	/* What its last Hold added to the pinned bytes, until it is seen to be done with them. */
	uint64_t pinning;
};

struct session {
	struct list in_sessions;
	struct sessions *sessions;
	uint64_t id;
	enum session_state state;
	bool is_held;
	struct record *record;
	struct log_source log;

	/* Its client. Between those of a held session, the two are -1 and IDENTITY_NOBODY. */
	int connection;
	struct identity peer;
	struct successor *successor;

	/* Its account. The worker writes the page, whose figures count for the tenant. */
	struct tenant *tenant;
	struct receipt receipt;
	struct session_page *page;
	Vb__Admin__Traffic traffic;
	struct cm_figures cm;

	/* Its worker, and what goes on between that and the supervisor. */
	struct worker worker;
	struct link link;
	struct health_check health_check;
	struct compliance compliance;
	struct session_aims aims;
	struct session_claims claims;
	/* -1 and NULL without a soft device. */
	int fabric_socket;
	struct fabric_port *port;
};

static inline bool session_is_ending(const struct session *session)
{
	return session->state >= SESSION_DESERTED;
}

/* A provision is one job, whoever runs it. A tenant of the configuration may have many users. */
static inline bool sessions_are_strangers(const struct session *a, const struct session *b)
{
	return a->tenant != b->tenant || (!a->tenant->provision && a->peer.uid != b->peer.uid);
}

/* What happens to a session. All but the first are of a held one. */
struct session_change {
	enum {
		/* Its worker has let go of what its tenant has lost. */
		SESSION_NARROWED,
		SESSION_READY,
		/* It could not make its objects, and will end. */
		SESSION_REFUSED,
		SESSION_ATTACHED,
		SESSION_DETACHED,
		/* A client that waited to be attached has been sent away. */
		SESSION_TURNED_AWAY,
		/* It has a context of a device that has gone, or no longer has one. */
		SESSION_LOST,
	} kind;
	/* Of SESSION_REFUSED. The index is the worker's word, and SIZE_MAX if it gave none. */
	const struct refusal *refusal;
	size_t object;
	/* Of SESSION_LOST: the worker's word too, or NULL. */
	const char *device;
};

/* In the `watches` of struct sessions. Either function may take its own watch out. */
struct session_watch {
	struct list in_watches;
	/* All that the session was charged is back. It is still in the list of sessions. */
	void (*ended)(struct session_watch *watch, const struct session *session);
	/* May be NULL. */
	void (*changed)(struct session_watch *watch, const struct session *session,
			const struct session_change *change);
};

void sessions_init(struct sessions *sessions, struct event_base *events, struct tenants *tenants);
/* Prepares to start workers, and to check them. The tenants have been configured. */
int sessions_open(struct sessions *sessions, struct reason *reason);
/* Calls session_free() for each. They need not be open. */
void sessions_clear(struct sessions *sessions);

/* For SIGCHLD: frees each session whose worker has exited. */
void sessions_reap(struct sessions *sessions);

/* NULL if there is none. */
struct session *session_find(const struct sessions *sessions, uint64_t id);

/* For a client that has no session too. It does not wait, and `error` is positive. */
void session_send_farewell(int connection, int error, const char *reason);

/* Brings its use and its `traffic`, and the tenant's, up to date. Traffic never goes down. */
void session_read_page(struct session *session);

/* Ends a session that its peer would no longer get, and gives any other its tenant's policy. */
void session_reconfigure(struct session *session);

/*
 * Whether a session may still be using something that it has lost. `tenant` is NULL for all of
 * them. The watches hear of each session that no longer does.
 */
bool sessions_lag(const struct sessions *sessions, const struct tenant *tenant);

/* Tells the client why, and has the worker exit. The session lasts until that is reaped. */
void session_end(struct session *session, const char *reason);

/* The same, but these kill the worker. */
void session_revoke(struct session *session);
void session_dismiss(struct session *session, const char *reason);
/* For a worker that is at fault. `violation` is like "it did not ...". */
void session_kill(struct session *session, const char *violation);

/* The rest is for this folder. */

/* It is charged nothing, and nobody knows of it. NULL without memory. */
struct session *session_new(struct sessions *sessions, struct tenant *tenant, struct record *record,
			    uint64_t id);
/* Watches its worker, and serves its link and its `fabric_socket`. */
int session_watch(struct session *session);
void session_record_policy(const struct session *session);
/* Makes `wanted` its totals, or refuses as ledger_charge() does. No surplus stands in the way. */
int session_charge(struct session *session, const struct amounts *wanted, struct refusal *refusal);

/*
 * After that, gives a session that connects by address the surplus for its next connections, if the
 * tenant has room. Returns whether it has.
 */
bool session_advance(struct session *session);
/* Refunds the surplus of each session that shares a quota with this tenant. */
void sessions_take_surplus(const struct sessions *sessions, const struct tenant *tenant);
void session_enlist(struct session *session);

/* Tells the watches. */
void session_announce(const struct session *session, const struct session_change *change);

/* Its worker has 10 seconds for the next step of what it has been told to give up. */
void session_expect_compliance(struct session *session);
/* It has taken one. */
void session_note_compliance(struct session *session);
/* Its worker has answered a Check. */
void session_note_check(struct session *session);

/* Kills its worker, hangs up, and frees it and its record. */
void session_discard(struct session *session);

/* Only lets go of it. It goes on if the store has its descriptors, or else its worker exits. */
void session_free(struct session *session);

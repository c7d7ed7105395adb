/* SPDX-License-Identifier: MIT */
/* A session that has objects before its first client, and keeps the named ones after each. */
#pragma once

#include "daemon/worker/held/fd_transfer.h"
#include "daemon/worker/session.h"

struct held {
	const Vb__Link__Held *document;
	/* For each of its objects, until they are made: an MR's memfd, or a negative errno. */
	int *memfds;

	uint32_t n_names;
	/* How many clients have finished attaching, and whether the present one is among them. */
	uint32_t attaches;
	bool is_counted;
	struct fd_transfer transfer;
};

/* Makes the session a held one. It comes before confine(), after which no memfd can be made. */
void held_init(struct session *session, const Vb__Link__Held *document);

/* Makes the document's objects and tells the supervisor, or tells it why not and exits. */
void held_make_objects(struct session *session);

/* Between clients: keeps the descriptors that the next will need. False if there are too few. */
bool held_reserve_for_attach(const struct session *session);

/* Takes back all that the client could reach, releases what has no name, and hangs up. */
void held_detach(struct session *session);

/* SPDX-License-Identifier: MIT */
/* Peers that connect by address. Whatever goes wrong fails the Check test. */
#pragma once

#include "tests/harness/peer.h"

struct server {
	struct vb_listener *listener;
	/* What to dial. */
	char address[VB_ADDRESS_SIZE];
};

/* The two ends of a connection. */
struct dialled {
	struct vb_connection *client, *server;
};

#define NO_WAIT(...) (&VB_CONNECTION_ATTR(.flags = VB_CONNECTION_NO_WAIT, __VA_ARGS__))

/* Listens on any free port of every address. */
struct server serve(struct vb_session *session);

/* Resolves the address, and sends the request. `attr` may be NULL, or is from NO_WAIT(). */
struct vb_connection *start_dial(struct peer *client, const char *address,
				 const struct vb_connection_attr *attr);
struct vb_connection *wait_request(struct vb_listener *listener);

/* Waits until vb_check_connection() gives another result than `from`, and returns that. */
int wait_change(struct vb_connection *connection, int from);

/* Accepts the request with the server's QP, and waits until both ends are connected. */
void complete_dial(struct dialled ends, struct peer *client, struct peer *server);

/* All of those, with a listener of the server's session. */
struct dialled dial_pair(struct peer *client, struct peer *server, const struct server *where);

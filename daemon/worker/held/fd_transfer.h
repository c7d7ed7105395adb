/* SPDX-License-Identifier: MIT */
/*
 * Sending a held buffer's memfd to a client. Until it is read, a descriptor counts against a limit
 * that all the daemon's processes share, so a worker has at most one on its way: over all its
 * clients, since one that has been detached can keep its socket open and unread.
 */
#pragma once

#include <stdbool.h>

struct fd_transfer {
	/* The last descriptor may be unread. */
	bool is_open;
	/* The connection that it went over, if that client has gone, or else -1. */
	int old_client;
};

/* Ends the transfer if its descriptor has been read or dropped. */
void fd_transfer_update(struct fd_transfer *transfer, int client);

/* Opens it, or refuses. */
int fd_transfer_begin(struct fd_transfer *transfer, int client);

/* Takes the connection of a client that has gone. */
void fd_transfer_take_connection(struct fd_transfer *transfer, int client);

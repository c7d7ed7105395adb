/* SPDX-License-Identifier: MIT */
/*
 * Sending a held buffer's memfd to a client. Until it is read, a descriptor counts against a limit
 * that all the daemon's processes share, so a worker has at most one on its way: over all its
 * clients, since one that has been detached can keep its socket open and unread.
 */
#pragma once

#include <stdbool.h>

struct loan {
	/* The last descriptor may be unread. */
	bool is_open;
	/* The connection that it went over, if that client has gone, or else -1. */
	int debtor;
};

/* Closes the loan if its descriptor has been read or dropped. */
void loan_review(struct loan *loan, int client);

/* Opens it, or refuses. */
int loan_begin(struct loan *loan, int client);

/* Takes the connection of a client that has gone. */
void loan_part(struct loan *loan, int client);

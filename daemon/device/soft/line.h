/* SPDX-License-Identifier: MIT */
/*
 * Lines: the sockets on which the connection managers of two sessions talk.
 *
 * A line carries all the connections that one session asks of another, so a worker has at most two
 * for each peer. It lasts until either worker has gone, and the hang-up is how the other learns of
 * that. What comes on a line drives connections, so this module and connection.c call each other.
 */
#pragma once

#include "base/numbers.h"
#include "daemon/device/soft/cm_packet.h"
#include "daemon/device/soft/engine.h"

struct soft_line {
	/* It has no descriptor until the fabric has answered. */
	struct soft_watch watch;
	struct list in_lines;
	/* The session at the other end, and whether it was that one which made the line. */
	uint64_t session;
	bool is_incoming;
	/* It is about to be closed. */
	bool is_broken;
	/* Closes a line that is broken, or asks the fabric again for one that has no descriptor. */
	struct soft_timer timer;
	/* Packets that wait for room in the socket, and those that wait out an injected fault. */
	struct list outbox, withheld;
	uint32_t n_waiting;

	/* The identifiers that use it. */
	struct list users;
	struct numbers users_by_connection;
};

/* The outgoing line to a session, which need not be up yet. NULL if there is no memory. */
struct soft_line *soft_line_to(uint64_t session);

/* The packet arrives, in its turn, or else the line is closed. */
void soft_line_send(struct soft_line *line, const struct soft_cm_packet *packet);

/* Takes over the fabric's answer to a call: a descriptor, or -1. */
void soft_line_called(uint64_t session, bool is_gone, int fd);

/* Takes over `fd`. It replaces any earlier line from the same session. */
void soft_line_accept(uint64_t session, int fd);

/* Asks again for the lines that the fabric has not answered. */
void soft_lines_recall(void);

/* Passes on the packets that no fault withholds any longer. */
void soft_lines_release(void);

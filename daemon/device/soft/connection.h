/* SPDX-License-Identifier: MIT */
/*
 * Making and ending connections between identifiers, with the states of InfiniBand's connection
 * management. For a UD identifier, a connection is one request and one answer.
 *
 * The functions that are named for an operation of struct cm_ops do what it says.
 */
#pragma once

#include "daemon/device/soft/identifier.h"

/* It gives up the lock while it asks the fabric who listens. */
int soft_connection_connect(struct soft_id *id, const struct cm_parameters *parameters);
int soft_connection_accept(struct soft_id *id, const struct cm_parameters *parameters,
			   uint64_t owner);
int soft_connection_reject(struct soft_id *id, enum cm_reject_reason reason, const uint8_t *data,
			   uint8_t length);
int soft_connection_disconnect(struct soft_id *id);
int soft_connection_notify(struct soft_id *id, enum ibv_event_type event);

/* Tells the peer, if there is one, that the identifier has gone. It raises no event. */
void soft_connection_abort(struct soft_id *id);

/* Ends the connection, if there is one, as if each end had been killed for the other. */
void soft_connection_sever(struct soft_id *id);

/* False if the packet breaks the protocol. */
bool soft_connection_hear(struct soft_line *line, const struct soft_cm_packet *packet);

/* The line's users lose their peers. */
void soft_connections_lose_line(struct soft_line *line);

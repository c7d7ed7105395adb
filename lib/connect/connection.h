/* SPDX-License-Identifier: MIT */
/* Connections that are made by address. */
#pragma once

#include "lib/connect/outlet.h"

enum connection_state {
	CONNECTION_RESOLVED,
	CONNECTION_REQUESTED,
	CONNECTION_DIALLING,
	CONNECTION_ACCEPTING,
	CONNECTION_ESTABLISHED,
};

struct vb_connection {
	struct outlet outlet;
	/* How far it has come. It stays there when the outlet ends. */
	enum connection_state state;
	/* A thread waits for its next event, so no other may take that. */
	bool is_awaited;
	/* The handle of the QP that it was dialled or accepted with. That may have gone. */
	_Atomic uint32_t qp;
	/* From the peer's last message. */
	struct cm_parameters peer;

	char device[IBV_SYSFS_NAME_MAX];
	char local_address[VB_ADDRESS_SIZE], peer_address[VB_ADDRESS_SIZE];
};

/* Takes the device and the addresses from its identifier. */
void connection_note_route(struct vb_connection *connection);

/* The QP is the connection's until it is reset, or given to another. */
void connection_set_qp(struct vb_connection *connection, struct vb_qp *qp);

/* The failure that an event stands for, if it is none of those that were expected. */
int connection_fail_by_event(const struct vb_connection *connection,
			     const struct vbi_cm_event *event);

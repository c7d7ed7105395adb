/* SPDX-License-Identifier: MIT */
/*
 * The ports of identifiers, which the supervisor's fabric keeps for all sessions. Each function
 * that asks it gives up the lock until the answer has come, and only one thread may call those.
 */
#pragma once

#include "daemon/device/soft/identifier.h"
#include "proto/fabric.h"

/*
 * Binds the identifier to its source address, and sets the port there if that is 0. For one that is
 * bound, it passes on its options and whether it listens.
 */
int soft_binding_set(struct soft_id *id, bool listens);

/* Harmless if the identifier is not bound. */
void soft_binding_release(struct soft_id *id);

/* Releases those of all identifiers, and does not wait. */
void soft_bindings_release_all(void);

/* Who listens at the identifier's destination. -ECONNREFUSED if nobody does. */
int soft_binding_locate(const struct soft_id *id, uint64_t *session, uint32_t *listener);

/* Takes the fabric's answer. */
void soft_binding_hear(const Vb__Fabric__Verdict *verdict);

/* No answer will come, because of `error`. */
void soft_binding_abandon(int error);

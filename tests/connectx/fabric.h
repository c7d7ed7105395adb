/* SPDX-License-Identifier: MIT */
/*
 * Carries packets between the processes that have the device open, through a file that all map.
 *
 * Each process is a node, and serves its own QPs and memory. It owns a few packets, which it lends
 * to a responder and gets back with the answer. No lock is shared, so a process may die at any
 * time.
 */
#pragma once

#include <stddef.h>

#include "tests/connectx/packet.h"

/* A QP's number and a key's index have 24 bits: the node, and then this many for the handle. */
#define HANDLE_BITS 17

/* Fails with EUSERS if 127 other processes have joined. */
int fabric_join(void);
bool fabric_is_joined(void);
/* The number by which the whole device knows an object of this process. */
uint32_t fabric_number(uint32_t handle);

/* NULL while all of the node's packets are in use. */
struct packet *fabric_take(void);
void fabric_send(struct packet *packet);
/* Also true, with ANSWER_NONE, if the responder's process is gone. */
bool fabric_is_answered(struct packet *packet);
/* Gives the packet up, even if its answer is still to come. */
void fabric_release(struct packet *packet);

/* Has `respond` answer each packet that waits for this node. Returns whether there was any. */
bool fabric_serve(void (*respond)(struct packet *packet));

/*
 * Copy between a packet and the process's memory, with the last byte last. They return false where
 * the CPU would fault.
 */
bool fabric_load(struct packet *packet, size_t offset, uint64_t address, size_t length);
bool fabric_store(const struct packet *packet, size_t offset, uint64_t address, size_t length);

/* A sleep ends at `deadline`, or at the first wake after `wakes` was read. */
uint32_t fabric_wakes(void);
void fabric_sleep(uint32_t wakes, uint64_t deadline);
/* It is safe in a signal handler. */
void fabric_wake_self(void);

/* SPDX-License-Identifier: MIT */
/* A context's lkeys. Its pollers read the table, so it changes only while they are paused. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * Whose work may still point into some memory after its MRs have gone: see memory/freed_buffer.h.
 * Each is 0 for nobody, the handle of one QP or SRQ, or POSTED_BY_MANY.
 */
struct posters {
	_Atomic uint32_t of_sends, of_receives;
};

#define POSTED_BY_MANY UINT32_MAX

/* What an lkey opens. */
struct key {
	uint32_t lkey;
	uint32_t device_lkey;
	/* The range as the client's SGEs name it. */
	uint64_t iova, length;
	/* An SGE's address plus this, modulo 2^64, is its address under `device_lkey`. */
	uint64_t shift;
	const struct pd *root;
	bool writable;
	/* The device's key covers all of the worker, and works on after this one has gone. */
	bool under_implicit;
	/* The two parts that pollers write. The first: a window may have been bound to it. */
	atomic_bool was_bound;
	struct posters posters;
	/* How many are known to be bound to it, under the lock of datapath/window.c. */
	uint32_t n_windows;
	/* The device's MR at `iova`. NULL if no window may be bound to it. */
	struct ibv_mr *bindable;
};

/* A hash table with linear probing, at most half full. Starts as zeroes. */
struct key_slots {
	struct key **at;
	/* A power of two, or 0. */
	uint32_t size;
};

struct key_table {
	struct key_slots slots;
	/* A copy with more room, which pollers do not see until the next keys_add(). */
	struct key_slots larger;
	uint32_t count;
	/* Counters for the keys that we choose. */
	uint32_t next_private, next_implicit;
};

enum key_choice {
	/* The device's own if possible: programs often take lkey and rkey to be the same. */
	KEY_AS_DEVICE,
	/* Not the device's, which is implicit. */
	KEY_PRIVATE,
	KEY_IMPLICIT,
};

/* Call it just before keys_add(). It may take long, and needs no poller to be paused. */
int keys_make_room(struct key_table *table);
/* Sets key->lkey. `own` is the lkey that the device has for the range at key->iova. */
int keys_add(struct key_table *table, struct key *key, enum key_choice choice, uint32_t own);
void keys_remove(struct key_table *table, struct key *key);
void keys_clear(struct key_table *table);

/* Any thread may call it. `poster` is a value of struct posters. */
void posters_add(_Atomic uint32_t *posters, uint32_t poster);
void posters_add_all(struct posters *to, const struct posters *from);

static inline uint32_t keys_home(const struct key_slots *slots, uint32_t lkey)
{
	const uint32_t hash = lkey * UINT32_C(2654435761);

	return (uint32_t)((uint64_t)hash * slots->size >> 32);
}

/* The slot that has the key, or else the empty one where it would go. */
static inline struct key **keys_probe(const struct key_slots *slots, uint32_t lkey)
{
	uint32_t i = keys_home(slots, lkey);

	while (slots->at[i] && slots->at[i]->lkey != lkey)
		i = (i + 1) & (slots->size - 1);
	return &slots->at[i];
}

static inline struct key *keys_find(const struct key_table *table, uint32_t lkey)
{
	return table->slots.at ? *keys_probe(&table->slots, lkey) : NULL;
}

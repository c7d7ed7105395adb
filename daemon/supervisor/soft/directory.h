/* SPDX-License-Identifier: MIT */
/*
 * The directory: which identifiers of the soft devices' connection manager are bound to which
 * ports, and which of them listen. All sessions and all soft devices share it, as all programs and
 * devices share the kernel's. Its rules and errnos are the kernel's too.
 */
#pragma once

#include "base/list.h"
#include "proto/fabric.h"

/* See Binding in fabric.proto. The next supervisor reads it, so members are only added, at the end.
 */
struct binding_record {
	/* 0 in a slot that is free. A slot whose session has ended is free too. */
	uint64_t session;
	uint64_t identifier, device;
	uint8_t address[16];
	uint16_t space, port;
	uint8_t reuses_address, is_single_family, listens;
};

/* Keeps a slot for the next supervisor. It can fail only the first time that a slot is written. */
typedef int binding_keep_fn(uint32_t slot, const struct binding_record *record);

/* A session, as the owner of bindings. */
struct binder {
	uint64_t session;
	/* The count of its tenant's. */
	uint32_t *n_bindings;
	struct list bindings;
};

struct directory;

void binder_init(struct binder *binder, uint64_t session, uint32_t *n_bindings);

int directory_new(binding_keep_fn *keep, struct directory **out);
/* Every binder has been forgotten. */
void directory_free(struct directory *directory);

/* These two fill in the verdict's results. -EBADMSG is for what no worker of ours would ask. */
int directory_bind(struct directory *directory, struct binder *binder,
		   const Vb__Fabric__Binding *request, Vb__Fabric__Verdict *verdict);
int directory_locate(const struct directory *directory, const Vb__Fabric__Place *place,
		     Vb__Fabric__Verdict *verdict);

void directory_unbind(struct directory *directory, const struct binder *binder,
		      uint64_t identifier);

/* Frees all of a binder's ports, and leaves what has been kept, since it may only be restarting. */
void directory_forget(struct directory *directory, struct binder *binder);

/* Takes in the next slot that was kept. `binder` is NULL if the record's session has gone. */
int directory_recall(struct directory *directory, struct binder *binder,
		     const struct binding_record *record);

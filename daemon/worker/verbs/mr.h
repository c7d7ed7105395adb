/* SPDX-License-Identifier: MIT */
/*
 * Memory regions.
 *
 * A provider may touch an SGE's address with the CPU, so the device never gets an SGE with an iova
 * that the client chose. It gets the worker's own address, under a **local** MR. If the iova is
 * another, and peers or windows need it, the device has a second MR: the **exposed** one.
 */
#pragma once

#include "daemon/worker/verbs/domain.h"
#include "proto/transport.h"

#define PAGING_ACCESS (IBV_ACCESS_ON_DEMAND | IBV_ACCESS_HUGETLB)
/* The other says that all pages are huge, and mlx5 fails each fault on one that is not. */
#define PASSED_PAGING IBV_ACCESS_ON_DEMAND
/* With any of these, someone other than the worker gives the device an address in the MR. */
#define EXPOSING_ACCESS (REMOTE_ACCESS | IBV_ACCESS_MW_BIND)
#define PASSED_ACCESS (IBV_ACCESS_LOCAL_WRITE | EXPOSING_ACCESS | IBV_ACCESS_RELAXED_ORDERING)
/* The kernel pins the pages of such an MR for writing. */
#define WRITING_ACCESS (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND)

struct mr {
	struct object object;
	/* An implicit MR's has no length: the client registers ranges under it. */
	struct key key;
	/* Where the worker has its pages. 0 for an implicit MR, and for a dma-buf. */
	uint64_t address;
	/*
	 * Mostly they are the same. They are NULL for an emulated implicit MR, for a range under a
	 * native one, and once the device has gone.
	 */
	struct ibv_mr *local, *exposed;
	/* As the client asked. */
	uint32_t access;
	bool implicit;
};

handler_fn on_reg_mr;

/* Refuses if a memory window is bound to it. Otherwise the MR must be destroyed at once. */
int mr_begin_destroy(struct mr *mr);

/* What registering an MR and changing one have in common. */

int mr_refuse_read_only(void);
int mr_refuse_bound(int error);
/* Waits for the binds to it, and refuses if a window is known to be bound. It may pause pollers. */
int mr_check_windows(const struct mr *mr);
/* Whether it counts among its context's `unordered_mrs`. */
bool mr_is_unordered(const struct mr *mr);
/* Call it whenever the device has made or changed the local and the exposed MR. */
void mr_point_key_at_parts(struct mr *mr);
Vb__Mr *mr_to_wire(struct call *call, const struct mr *mr);

/* The rest are the steps of a registration, in their order, for those of other kinds of memory. */

extern const struct object_type mr_type;

int mr_check_access(uint32_t access);
/* `start` is the MR's address, or its offset in a dma-buf. */
int mr_check_iova(uint64_t iova, uint64_t start, uint64_t length);

/* It follows object_new(). The caller sets the key's `iova`, `length` and `shift`. */
void mr_init(struct mr *mr, const struct pd *pd, uint32_t access);

/* Registers all of the MR's memory with the device, and reports errors as a verb does. */
typedef struct ibv_mr *mr_part_fn(const struct mr *mr, const void *source, uint64_t iova,
				  uint32_t access);
/* Makes the local and the exposed MR. Returns the device's error, and sets no refusal. */
int mr_register_parts(struct mr *mr, uint32_t access, mr_part_fn *register_part,
		      const void *source);

/* Gives it an lkey, and answers the request. */
int mr_publish(struct mr *mr, struct call *call);

/* SPDX-License-Identifier: MIT */
/* Protection, thread and parent domains. */
#pragma once

#include "daemon/worker/session/call.h"
#include "daemon/worker/session/context.h"

struct td {
	struct object object;
	struct poller *poller;
	/* NULL if it is emulated. */
	struct ibv_td *verbs;
};

struct pd {
	struct object object;
	/* An emulated parent domain has its PD's. */
	struct ibv_pd *verbs;
	/* The PD whose keys it shares: itself, unless it is a parent domain. */
	const struct pd *root;
	struct td *td;
	/* The provider takes its queues' memory from us, and that is charged as it comes. */
	bool has_allocator;
};

/* The poller that takes the posts of the domain's queues. */
static inline struct poller *pd_poller(const struct pd *pd)
{
	return pd->td ? pd->td->poller : pd->object.context->poller;
}

/* Whether the device knows it as a parent domain. */
static inline bool pd_is_native_parent(const struct pd *pd)
{
	return pd->verbs != pd->root->verbs;
}

/* What to charge for a queue that the device will make. `pd` may be NULL. */
uint64_t pd_queue_cost(const struct pd *pd, uint32_t depth, uint32_t payload_size);

/* As context_refuse() with errno, for a creation that the allocator may have failed. */
int pd_refuse(const struct pd *pd, const char *what);

handler_fn on_alloc_pd, on_alloc_td, on_alloc_parent_domain;

/* Whether it was our allocator that made this thread's verb fail. pd_refuse() then says why. */
bool allocator_has_refused(void);

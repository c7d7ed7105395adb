/* SPDX-License-Identifier: MIT */
/* libverbsd: a tenant's limits, and what it uses. Any program may ask about its own tenant. */
#ifndef VERBSD_TENANT_H
#define VERBSD_TENANT_H

#include <verbsd/verbsd.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a tenant's limits count. */

enum vb_quota {
	VB_QUOTA_SESSIONS = 0,
	VB_QUOTA_CONTEXTS = 1,
	VB_QUOTA_THREADS = 2,
	VB_QUOTA_PDS = 3,
	VB_QUOTA_MRS = 4,
	VB_QUOTA_CQS = 5,
	VB_QUOTA_CHANNELS = 6,
	VB_QUOTA_QPS = 7,
	VB_QUOTA_SRQS = 8,
	VB_QUOTA_AHS = 9,
	VB_QUOTA_BUFFERS = 10,
	VB_QUOTA_MEMORY = 11,
	VB_QUOTA_PINNED = 12,
	VB_QUOTA_ODP = 13,
	VB_QUOTA_MWS = 14,
	VB_QUOTA_CM_IDS = 15,
	VB_QUOTA_CM_REQUESTS = 16,
	VB_QUOTA_CM_EVENTS = 17,
	VB_QUOTA_MEMBERSHIPS = 18,
};

/* "qps", whose key in the configuration is max_qps, and so on. NULL past the last quota. */
const char *vb_quota_str(enum vb_quota quota);
/* 1 if it counts bytes, and 0 if it counts objects. */
int vb_quota_is_bytes(enum vb_quota quota);

/* An amount for each quota. */
struct vb_amounts;

/* 0 for a quota that the library or the daemon does not know. */
uint64_t vb_amount(const struct vb_amounts *amounts, enum vb_quota quota);

/* What a tenant may start in a second. */

enum vb_rate {
	VB_RATE_BANDWIDTH = 0, /* Bytes that its sends, writes, reads and atomics carry. */
	VB_RATE_MESSAGES = 1, /* Those work requests. */
	VB_RATE_REQUESTS = 2, /* Control requests, and new sessions. */
};

/* "message_rate", whose key is max_message_rate, and so on. NULL past the last rate. */
const char *vb_rate_str(enum vb_rate rate);

/* A limit for each rate. */
struct vb_rates;

/* 0 for a rate that the library or the daemon does not know. */
uint64_t vb_rate_limit(const struct vb_rates *rates, enum vb_rate rate);

/* The library allocates it, and later releases add members at its end. */
struct vb_tenant {
	/* How much of the struct this library has. */
	size_t size;
	const char *name;
	/* These are for all of its sessions together. */
	const struct vb_amounts *limits;
	const struct vb_amounts *used;
	const struct vb_rates *rates;
};

/* The session's tenant, as it is now. The result outlives the session. */
int vb_query_tenant(struct vb_session *session, struct vb_tenant **tenant);
/* Takes NULL. */
void vb_free_tenant(struct vb_tenant *tenant);

#ifdef __cplusplus
}
#endif

#endif

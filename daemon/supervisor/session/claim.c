/* SPDX-License-Identifier: MIT */
/* Keeping strangers off each other's ports. */
#include "daemon/supervisor/session/claim.h"

#include <errno.h>
#include <search.h>
#include <string.h>

#include "daemon/supervisor/record/claim_record.h"
#include "daemon/supervisor/session/session.h"
#include "daemon/supervisor/tenant/ports.h"

#define N_BUCKETS 1024

struct claim {
	struct claim_record record;
	uint32_t slot;
	/* NULL while it is unused. */
	struct session *session;
	struct list in_session, in_bucket;
};

static struct slots records = { "claims", sizeof(struct claim_record), -1 };
/* The claims by session and handle, and by port. */
static void *tree;
static struct list buckets[N_BUCKETS];
static struct port_set claimed;
/* Claims that keep their slots for the next identifier. */
static struct list unused = { &unused, &unused };
static uint32_t n_slots;

static int compare(const void *left, const void *right)
{
	const struct claim_record *a = left, *b = right;

	if (a->session != b->session)
		return a->session > b->session ? 1 : -1;
	return (a->handle > b->handle) - (a->handle < b->handle);
}

static struct claim *find(const struct session *session, uint32_t handle)
{
	struct claim *const *found =
		tfind(&(const struct claim_record){ session->id, handle }, &tree, compare);

	return found ? *found : NULL;
}

static struct list *bucket_of(uint32_t port)
{
	struct list *bucket = &buckets[port % N_BUCKETS];

	if (!bucket->next)
		list_init(bucket);
	return bucket;
}

/* The rules */

static bool may_share(const struct session *session, const struct claim_record *wanted,
		      const struct claim *other)
{
	if (!sessions_are_strangers(session, other->session))
		return true;
	return wanted->has_address && other->record.has_address &&
	       memcmp(wanted->address, other->record.address, sizeof(wanted->address)) != 0 &&
	       tenant_names_port(session->tenant, wanted->port) &&
	       tenant_names_port(other->session->tenant, wanted->port);
}

static int check_strangers(const struct session *session, const struct claim_record *wanted,
			   struct refusal *refusal)
{
	const struct list *bucket = bucket_of(wanted->port);
	const struct claim *other;

	list_for_each(other, bucket, in_bucket) {
		if (other->record.port != wanted->port || may_share(session, wanted, other))
			continue;
		*refusal = (struct refusal){ .error = EADDRINUSE, .key = "ports" };
		return explain(&refusal->reason, EADDRINUSE,
			       "another user or tenant of this host has bound port %u; use another",
			       wanted->port);
	}
	return 0;
}

/* No port that is picked is privileged, or one that anybody has. 0 if none is left. */
static uint16_t pick(const struct tenant *tenant, struct port_set *open)
{
	uint32_t port = 0;

	port_set_subtract(open, &claimed, NULL);
	if (tenant->config->ports.count == 0)
		port = port_set_pick(open, EPHEMERAL_PORTS);
	if (port == 0)
		port = port_set_pick(
			open, (struct port_range){ LINK_FIRST_UNPRIVILEGED_PORT, UINT16_MAX });
	return (uint16_t)port;
}

bool claims_are_outdated(const struct session *session)
{
	const struct claim *claim;
	struct port_set open;

	if (session->claims.count == 0)
		return false;
	tenant_find_open_ports(session->tenant, &open);
	list_for_each(claim, &session->claims.all, in_session)
		if (!port_set_has(&open, claim->record.port))
			return true;
	return false;
}

/* Keeping the lists */

static int enlist(struct claim *claim, struct session *session, const struct claim_record *record)
{
	claim->record = *record;
	if (!tsearch(claim, &tree, compare))
		return -ENOMEM;
	claim->session = session;
	list_remove(&claim->in_session);
	list_append(&session->claims.all, &claim->in_session);
	list_append(bucket_of(record->port), &claim->in_bucket);
	port_set_put(&claimed, record->port);
	session->claims.count++;
	return 0;
}

static void delist(struct claim *claim)
{
	const uint16_t port = claim->record.port;
	const struct list *bucket = bucket_of(port);
	const struct claim *other;

	tdelete(claim, &tree, compare);
	claim->session->claims.count--;
	claim->session = NULL;
	list_remove(&claim->in_bucket);
	list_remove(&claim->in_session);
	list_append(&unused, &claim->in_session);

	list_for_each(other, bucket, in_bucket)
		if (other->record.port == port)
			return;
	port_set_remove(&claimed, port);
}

static void forget(struct claim *claim)
{
	(void)slots_write(&records, claim->slot, &(const struct claim_record){});
	delist(claim);
}

/* It has the next slot. NULL without memory. */
static struct claim *add_unused(void)
{
	struct claim *claim = calloc(1, sizeof(*claim));

	if (!claim)
		return NULL;
	claim->slot = n_slots++;
	list_append(&unused, &claim->in_session);
	return claim;
}

static int grant(struct session *session, const struct claim_record *record,
		 struct refusal *refusal)
{
	struct claim *claim = list_is_empty(&unused)
				      ? add_unused()
				      : container_of(unused.prev, struct claim, in_session);
	int r = claim ? enlist(claim, session, record) : -ENOMEM;

	if (r == 0) {
		r = slots_write(&records, claim->slot, record);
		if (r == 0)
			return record->port;
		delist(claim);
	}
	*refusal = (struct refusal){ .error = -r };
	return explain(&refusal->reason, -r,
		       "verbsd cannot keep a record of the port: %s; tell its operator",
		       strerror(-r));
}

/* What workers say */

int claim_check_form(const struct session *session, const Vb__Link__Claim *claim,
		     struct reason *violation)
{
	if (claim->port > UINT16_MAX ||
	    (claim->has_address &&
	     claim->address.len != sizeof(((struct claim_record *)NULL)->address)))
		return explain(violation, EPROTO, "it described a port wrongly");
	if (claim->has_port && !find(session, claim->handle) &&
	    session->claims.count >= session->receipt.charged.of[VB__RESOURCE__CM_IDS])
		return explain(violation, EPROTO, "it claimed more ports than it has identifiers");
	return 0;
}

int claim_request(struct session *session, const Vb__Link__Claim *request, struct refusal *refusal)
{
	struct claim_record wanted = { session->id, request->handle, (uint16_t)request->port,
				       (uint8_t)request->has_address };
	struct claim *known = find(session, request->handle);
	struct port_set open;
	int r;

	if (request->has_port)
		tenant_find_open_ports(session->tenant, &open);
	if (known && wanted.port == known->record.port && request->has_port &&
	    port_set_has(&open, wanted.port))
		return wanted.port;
	if (known)
		forget(known);
	if (!request->has_port)
		return 0;

	if (request->has_address)
		memcpy(wanted.address, request->address.data, sizeof(wanted.address));
	if (wanted.port == 0) {
		wanted.port = pick(session->tenant, &open);
		return wanted.port ? grant(session, &wanted, refusal) : 0;
	}
	if (!port_set_has(&open, wanted.port))
		return tenant_refuse_port(session->tenant, wanted.port, refusal);
	r = check_strangers(session, &wanted, refusal);
	return r < 0 ? r : grant(session, &wanted, refusal);
}

/* Sessions that come and go */

static void free_unused(void)
{
	struct claim *claim;

	list_for_each(claim, &unused, in_session)
		free(claim);
	list_init(&unused);
	n_slots = 0;
}

static void drop_all_if_none_is_left(void)
{
	if (tree)
		return;
	free_unused();
	slots_drop(&records);
}

void claims_release(struct session *session)
{
	struct claim *claim;

	list_for_each(claim, &session->claims.all, in_session)
		forget(claim);
	drop_all_if_none_is_left();
}

void claims_free(struct session *session)
{
	struct claim *claim;

	list_for_each(claim, &session->claims.all, in_session)
		delist(claim);
}

static int recall(const struct sessions *sessions, const struct claim_record *record)
{
	struct session *session = record->session ? session_find(sessions, record->session) : NULL;
	struct claim *claim = add_unused();

	if (!claim)
		return -ENOMEM;
	return session ? enlist(claim, session, record)
		       : slots_write(&records, claim->slot, &(const struct claim_record){});
}

int claims_resume(const struct sessions *sessions)
{
	struct claim_record record;
	int r = 0;

	slots_open(&records);
	while (r == 0 && slots_read(&records, n_slots, &record))
		r = recall(sessions, &record);
	drop_all_if_none_is_left();
	return r;
}

void claims_close(void)
{
	free_unused();
	slots_close(&records);
}

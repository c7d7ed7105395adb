/* SPDX-License-Identifier: MIT */
#include "daemon/supervisor/soft/directory.h"

#include <errno.h>
#include <search.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "proto/cm.h"

#define EPHEMERAL_PORTS (FABRIC_LAST_EPHEMERAL_PORT - FABRIC_FIRST_EPHEMERAL_PORT + 1)

static const uint16_t spaces[] = { CM_SPACE_TCP, CM_SPACE_UDP, CM_SPACE_IB, CM_SPACE_IPOIB };

struct binding {
	struct binding_record record;
	/* A binding that is free keeps its slot, for the next one. */
	uint32_t slot;
	struct binder *binder;
	/* In its binder's list, or among the free ones. */
	struct list in_bindings;
	/* The next that has the same port. */
	struct binding *next;
};

struct space {
	/* Ephemeral ports go out in turn. */
	uint32_t turn;
	struct binding *by_port[UINT16_MAX + 1];
};

struct directory {
	binding_keep_fn *keep;
	/* A search tree, by session and identifier. */
	void *bindings;
	struct list free_bindings;
	uint32_t n_slots;
	/* Each is made for its first binding. */
	struct space *spaces[ARRAY_SIZE(spaces)];
};

/* -1 if there is no such port space. */
static int index_of_space(uint32_t space)
{
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		if (spaces[i] == space)
			return (int)i;
	return -1;
}

static struct space *open_space(struct directory *directory, uint16_t number)
{
	struct space **space = &directory->spaces[index_of_space(number)];

	if (!*space)
		*space = calloc(1, sizeof(**space));
	return *space;
}

static struct binding **sharers_of(const struct directory *directory,
				   const struct binding_record *record)
{
	return &directory->spaces[index_of_space(record->space)]->by_port[record->port];
}

static int compare_bindings(const void *a, const void *b)
{
	const struct binding_record *left = a, *right = b;

	if (left->session != right->session)
		return left->session < right->session ? -1 : 1;
	return (left->identifier > right->identifier) - (left->identifier < right->identifier);
}

static struct binding *find(const struct directory *directory, const struct binder *binder,
			    uint64_t identifier)
{
	const struct binding_record key = { .session = binder->session, .identifier = identifier };
	struct binding_record *const *found = tfind(&key, &directory->bindings, compare_bindings);

	return found ? container_of(*found, struct binding, record) : NULL;
}

static int keep_slot(const struct directory *directory, uint32_t slot,
		     const struct binding_record *record)
{
	return directory->keep ? directory->keep(slot, record) : 0;
}

/* The new slot goes last among the free ones. */
static int add_slot(struct directory *directory)
{
	struct binding *binding = calloc(1, sizeof(*binding));

	if (!binding)
		return -ENOMEM;
	binding->slot = directory->n_slots++;
	list_append(&directory->free_bindings, &binding->in_bindings);
	return 0;
}

/* Takes the last free slot. The record's space is open. */
static int insert(struct directory *directory, struct binder *binder,
		  const struct binding_record *record)
{
	struct binding *binding =
		container_of(directory->free_bindings.prev, struct binding, in_bindings);
	struct binding **sharers = sharers_of(directory, record);
	int r;

	binding->record = *record;
	if (!tsearch(&binding->record, &directory->bindings, compare_bindings))
		return -ENOMEM;
	r = keep_slot(directory, binding->slot, record);
	if (r < 0) {
		tdelete(&binding->record, &directory->bindings, compare_bindings);
		return r;
	}

	binding->binder = binder;
	binding->next = *sharers;
	*sharers = binding;
	list_remove(&binding->in_bindings);
	list_append(&binder->bindings, &binding->in_bindings);
	++*binder->n_bindings;
	return 0;
}

static void release(struct directory *directory, struct binding *binding)
{
	struct binding **place = sharers_of(directory, &binding->record);

	while (*place != binding)
		place = &(*place)->next;
	*place = binding->next;
	tdelete(&binding->record, &directory->bindings, compare_bindings);
	--*binding->binder->n_bindings;
	list_remove(&binding->in_bindings);
	list_append(&directory->free_bindings, &binding->in_bindings);
}

static int check_pair(const struct binding_record *a, const struct binding_record *b)
{
	if (a->reuses_address && !a->listens && b->reuses_address && !b->listens)
		return 0;
	if (a->is_single_family && b->is_single_family &&
	    gid_is_ipv4(a->address) != gid_is_ipv4(b->address))
		return 0;
	/* Unlike TCP, rdma_cm says this of a wildcard. */
	if (gid_is_wildcard(a->address) || gid_is_wildcard(b->address))
		return -EADDRNOTAVAIL;
	return memcmp(a->address, b->address, sizeof(a->address)) == 0 ? -EADDRINUSE : 0;
}

/* Whether the record can share its port with the others that are bound to it. */
static int check_port(const struct directory *directory, const struct binding_record *record)
{
	uint32_t count = 0;
	int r = 0;

	for (const struct binding *other = *sharers_of(directory, record); other && r == 0;
	     other = other->next) {
		if (compare_bindings(&other->record, record) == 0)
			continue;
		r = ++count < FABRIC_BINDINGS_PER_NUMBER ? check_pair(record, &other->record)
							 : -ENOBUFS;
	}
	return r;
}

static int choose_port(struct space *space, struct binding_record *record)
{
	for (uint32_t i = 0; i < EPHEMERAL_PORTS; i++) {
		record->port = (uint16_t)(FABRIC_FIRST_EPHEMERAL_PORT + space->turn);
		space->turn = (space->turn + 1) % EPHEMERAL_PORTS;
		if (!space->by_port[record->port])
			return 0;
	}
	return -EADDRNOTAVAIL;
}

static int add(struct directory *directory, struct binder *binder, struct binding_record *record)
{
	struct space *space = open_space(directory, record->space);
	int r;

	if (!space)
		return -ENOMEM;
	if (*binder->n_bindings >= FABRIC_BINDINGS_PER_TENANT)
		return -ENOSPC;
	r = record->port ? check_port(directory, record) : choose_port(space, record);
	if (r == 0 && list_is_empty(&directory->free_bindings))
		r = add_slot(directory);
	return r < 0 ? r : insert(directory, binder, record);
}

static int change(const struct directory *directory, struct binding *binding,
		  const struct binding_record *record)
{
	const int r = record->listens ? check_port(directory, record) : 0;

	if (r < 0)
		return r;
	binding->record = *record;
	return keep_slot(directory, binding->slot, record);
}

static bool is_valid(const Vb__Fabric__Place *place)
{
	return index_of_space(place->space) >= 0 && place->port <= UINT16_MAX &&
	       place->address.len == sizeof(struct in6_addr);
}

int directory_bind(struct directory *directory, struct binder *binder,
		   const Vb__Fabric__Binding *request, Vb__Fabric__Verdict *verdict)
{
	struct binding *binding = find(directory, binder, request->identifier);
	const Vb__Fabric__Place *place = request->place;
	struct binding_record record = {
		.session = binder->session,
		.identifier = request->identifier,
		.device = place->device,
		.space = (uint16_t)place->space,
		.port = (uint16_t)place->port,
	};
	int r;

	if (!is_valid(place))
		return -EBADMSG;
	memcpy(record.address, place->address.data, sizeof(record.address));
	if (binding)
		record = binding->record;
	record.reuses_address = request->reuses_address != 0;
	record.is_single_family = request->is_single_family != 0;
	record.listens = request->listens != 0;

	r = binding ? change(directory, binding, &record) : add(directory, binder, &record);
	verdict->has_port = r == 0;
	verdict->port = record.port;
	return r;
}

static bool hears(const struct binding_record *record, const Vb__Fabric__Place *place)
{
	if (!record->listens)
		return false;
	if (gid_is_wildcard(record->address))
		return !record->is_single_family ||
		       gid_is_ipv4(record->address) == gid_is_ipv4(place->address.data);
	return record->device == place->device &&
	       memcmp(record->address, place->address.data, sizeof(record->address)) == 0;
}

int directory_locate(const struct directory *directory, const Vb__Fabric__Place *place,
		     Vb__Fabric__Verdict *verdict)
{
	const struct binding *binding;
	const struct space *space;

	if (!is_valid(place))
		return -EBADMSG;
	space = directory->spaces[index_of_space(place->space)];
	binding = space ? space->by_port[place->port] : NULL;
	while (binding && !hears(&binding->record, place))
		binding = binding->next;
	if (!binding)
		return -ECONNREFUSED;

	verdict->has_session = verdict->has_identifier = true;
	verdict->session = binding->record.session;
	verdict->identifier = binding->record.identifier;
	return 0;
}

static void unbind(struct directory *directory, struct binding *binding)
{
	(void)keep_slot(directory, binding->slot, &(struct binding_record){});
	release(directory, binding);
}

void directory_unbind(struct directory *directory, const struct binder *binder, uint64_t identifier)
{
	struct binding *binding = find(directory, binder, identifier);

	if (binding)
		unbind(directory, binding);
	if (identifier == 0)
		list_for_each(binding, &binder->bindings, in_bindings)
			unbind(directory, binding);
}

void directory_forget(struct directory *directory, struct binder *binder)
{
	struct binding *binding;

	list_for_each(binding, &binder->bindings, in_bindings)
		release(directory, binding);
}

int directory_recall(struct directory *directory, struct binder *binder,
		     const struct binding_record *record)
{
	const int r = add_slot(directory);

	if (r < 0 || !binder || index_of_space(record->space) < 0)
		return r;
	return open_space(directory, record->space) ? insert(directory, binder, record) : -ENOMEM;
}

void binder_init(struct binder *binder, uint64_t session, uint32_t *n_bindings)
{
	binder->session = session;
	binder->n_bindings = n_bindings;
	list_init(&binder->bindings);
}

int directory_new(binding_keep_fn *keep, struct directory **out)
{
	struct directory *directory = calloc(1, sizeof(*directory));

	if (!directory)
		return -ENOMEM;
	directory->keep = keep;
	list_init(&directory->free_bindings);
	*out = directory;
	return 0;
}

void directory_free(struct directory *directory)
{
	struct binding *binding;

	list_for_each(binding, &directory->free_bindings, in_bindings)
		free(binding);
	for (size_t i = 0; i < ARRAY_SIZE(spaces); i++)
		free(directory->spaces[i]);
	free(directory);
}

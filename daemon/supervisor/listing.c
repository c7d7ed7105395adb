/* SPDX-License-Identifier: MIT */
/* The pages of the admin protocol's listings. */
#include "daemon/supervisor/listing.h"

#include <assert.h>
#include <string.h>
#include <sys/socket.h>

#include "daemon/supervisor/session.h"
#include "proto/frame.h"

#define PAGE_ENTRIES 128

/* The largest entry: a name, two lists of ten-byte numbers, and less than 64 bytes besides. */
static_assert(PAGE_ENTRIES * (CONFIG_NAME_SIZE + 2 * 10 * RESOURCE_COUNT + 64) < FRAME_MAX_BYTES,
	      "a page fits a frame");

static void describe_session(struct session *session, Vb__Admin__Session *entry)
{
	vb__admin__session__init(entry);
	entry->id = session->id;
	entry->tenant = (char *)session->receipt.account->tenant;
	entry->uid = session->peer.uid;
	entry->pid = (uint32_t)session->peer.pid;
	entry->process.data = (uint8_t *)session->peer.process;
	entry->process.len = strlen(session->peer.process);
	entry->worker_pid = (uint32_t)session->worker;
	entry->started_usec = session->started_usec;
	entry->n_held = RESOURCE_COUNT;
	entry->held = session->receipt.held.of;
}

/* The cursor is the least id that is still to be listed. */
int listing_send_sessions(struct supervisor *supervisor, uint64_t cursor, int connection)
{
	Vb__Admin__Session entries[PAGE_ENTRIES], *pointers[PAGE_ENTRIES];
	Vb__Admin__SessionList page = VB__ADMIN__SESSION_LIST__INIT;
	Vb__Admin__Reply reply = VB__ADMIN__REPLY__INIT;
	struct session *session;

	list_for_each(session, &supervisor->sessions, link) {
		if (session->id < cursor)
			continue;
		if (page.n_sessions == PAGE_ENTRIES) {
			page.has_next = true;
			page.next = session->id;
			break;
		}
		pointers[page.n_sessions] = &entries[page.n_sessions];
		describe_session(session, &entries[page.n_sessions++]);
	}
	page.sessions = pointers;
	reply.body_case = VB__ADMIN__REPLY__BODY_SESSIONS;
	reply.sessions = &page;
	return frame_send(connection, &reply, NULL, 0, MSG_DONTWAIT);
}

static void describe_tenant(struct account *account, Vb__Admin__Tenant *entry)
{
	vb__admin__tenant__init(entry);
	entry->name = (char *)account->tenant;
	entry->n_limits = entry->n_used = RESOURCE_COUNT;
	entry->limits = account->limits.of;
	entry->used = account->used.of;
}

/* The cursor is an index. */
int listing_send_tenants(struct supervisor *supervisor, uint64_t cursor, int connection)
{
	Vb__Admin__Tenant entries[PAGE_ENTRIES], *pointers[PAGE_ENTRIES];
	Vb__Admin__TenantList page = VB__ADMIN__TENANT_LIST__INIT;
	Vb__Admin__Reply reply = VB__ADMIN__REPLY__INIT;

	for (; cursor < supervisor->n_tenants && page.n_tenants < PAGE_ENTRIES; cursor++) {
		pointers[page.n_tenants] = &entries[page.n_tenants];
		describe_tenant(&supervisor->tenants[cursor].account, &entries[page.n_tenants++]);
	}
	page.tenants = pointers;
	page.has_next = cursor < supervisor->n_tenants;
	page.next = cursor;
	reply.body_case = VB__ADMIN__REPLY__BODY_TENANTS;
	reply.tenants = &page;
	return frame_send(connection, &reply, NULL, 0, MSG_DONTWAIT);
}

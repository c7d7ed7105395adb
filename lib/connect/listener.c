/* SPDX-License-Identifier: MIT */
#include "lib/connect/listener.h"

#include "base/clock.h"
#include "base/lock.h"
#include "lib/connect/address.h"
#include "lib/connect/connection.h"
#include "lib/verbs/host.h"

void listener_note_route(struct vb_listener *listener)
{
	struct cm_route route;

	vbi_cm_get_route(listener->outlet.id, &route);
	listener->outlet.is_listener = true;
	listener->address = route.source;
}

/*
 * If two listeners want one port, and either is on every address, the kernel says the same as for
 * an address that no device has. The latter fails with any port.
 */
static int explain_unavailable(struct outlet *outlet, const union cm_address *address)
{
	const struct last_error reason = last_error;
	union cm_address any_port = *address;

	any_port.in.sin_port = 0;
	if (cm_address_port(address) != 0 && vbi_cm_bind(outlet->id, &any_port) == 0)
		return fail(
			EADDRINUSE,
			"port %u is taken; choose another port, or end the program that has this one",
			cm_address_port(address));
	last_error = reason;
	return -EADDRNOTAVAIL;
}

static int try_address(struct outlet *outlet, const union cm_address *address)
{
	int r = outlet_renew_id(outlet);

	/* Whatever the host's net.ipv6.bindv6only says. */
	if (r == 0 && address->any.sa_family == AF_INET6 && cm_address_is_wildcard(address))
		r = vbi_cm_set_option(outlet->id, VBI_CM_FAMILY_ONLY, false);
	if (r == 0)
		r = vbi_cm_bind(outlet->id, address);
	if (r == -EADDRNOTAVAIL)
		return explain_unavailable(outlet, address);
	return r < 0 ? r : vbi_cm_listen(outlet->id);
}

int vb_listen(struct vb_session *session, const char *address, struct vb_listener **out)
{
	_cleanup_(outlet_closep) struct vb_listener *listener = NULL;
	struct candidates candidates;
	int r = address_look_up(address, true, &candidates);

	if (r >= 0)
		r = outlet_open(session, sizeof(*listener), &listener);
	if (r < 0)
		return r;

	/* Only an address that no device has is a reason to try the name's next. */
	for (size_t i = 0; i < candidates.count; i++) {
		r = try_address(&listener->outlet, &candidates.of[i]);
		if (r != -EADDRNOTAVAIL && r != -ENODEV)
			break;
	}
	if (r < 0)
		return r;
	listener_note_route(listener);
	*out = TAKE_PTR(listener);
	return 0;
}

int vb_close_listener(struct vb_listener *listener)
{
	return outlet_close(&listener->outlet);
}

int vb_listener_fd(const struct vb_listener *listener)
{
	return vbi_cm_channel_fd(listener->outlet.channel);
}

uint16_t vb_listener_port(const struct vb_listener *listener)
{
	return cm_address_port(&listener->address);
}

static int choose_address(const struct vb_listener *listener, char text[VB_ADDRESS_SIZE])
{
	_cleanup_(vb_free_host_listp) struct vb_host **hosts = NULL;
	const bool needs_ipv4 = listener->address.any.sa_family == AF_INET;
	const int count = vb_get_host_list(listener->outlet.session, &hosts);

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++) {
		if (needs_ipv4 && strchr(hosts[i]->address, ':'))
			continue;
		address_join(text, hosts[i]->address, vb_listener_port(listener));
		return 0;
	}
	return fail(
		ENODATA,
		"no active port of yours has an %s address; bring a link up and give it one, or ask the operator to check the tenant's gid",
		needs_ipv4 ? "IPv4" : "IP");
}

int vb_listener_address(struct vb_listener *listener, char *address, size_t size)
{
	char text[VB_ADDRESS_SIZE];
	int r = 0;

	if (cm_address_is_wildcard(&listener->address))
		r = choose_address(listener, text);
	else
		address_format(text, &listener->address);
	if (r < 0)
		return r;
	if (strlen(text) >= size)
		return fail(ERANGE, "%s does not fit in %zu bytes; pass VB_ADDRESS_SIZE", text,
			    size);
	memcpy(address, text, strlen(text) + 1);
	return 0;
}

/* If this fails, the request is rejected. */
static int adopt_request(struct vb_session *session, const struct vbi_cm_event *event,
			 struct vb_connection **out)
{
	_cleanup_(outlet_closep) struct vb_connection *connection = NULL;
	int r = outlet_open(session, sizeof(*connection), &connection);

	if (r == 0)
		r = vbi_cm_migrate_id(event->id, connection->outlet.channel, NULL);
	if (r < 0) {
		outlet_discard_id(event->id);
		return r;
	}
	outlet_set_id(&connection->outlet, event->id);
	connection->state = CONNECTION_REQUESTED;
	connection->peer = event->parameters;
	connection_note_route(connection);
	*out = TAKE_PTR(connection);
	return 0;
}

static int fail_stopped(const struct vb_listener *listener, const struct vbi_cm_event *event)
{
	char address[VB_ADDRESS_SIZE];

	if (event->reason[0])
		return fail(ENODEV, "%s", event->reason);
	address_format(address, &listener->address);
	return fail(
		ENODEV,
		"the listener on %s has lost its device or its port; close it, and listen again",
		address);
}

/* The manager knows no way to the QP of a peer that has given up. */
static bool is_stale(struct vbi_cm_id *request)
{
	struct ibv_qp_attr attr;
	int mask;

	return vbi_cm_init_qp_attr(request, IBV_QPS_RTR, &attr, &mask) == -EINVAL;
}

/* Returns 1 with a connection, and 0 if no request waits. */
static int take_request(struct vb_listener *listener, struct vb_connection **out)
{
	struct outlet *outlet = &listener->outlet;
	struct vbi_cm_event event;
	int r;

	SCOPED_LOCK(&outlet->lock);

	if (outlet->error)
		return outlet_fail_ended(outlet);
	while ((r = outlet_take_event(outlet, &event)) > 0) {
		if (event.type == VB__CM_EVENT_TYPE__CM_ADDR_CHANGE)
			continue;
		if (event.type != VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST)
			return outlet_end(outlet, fail_stopped(listener, &event));
		if (!is_stale(event.id))
			return adopt_request(outlet->session, &event, out) ?: 1;
		outlet_discard_id(event.id);
	}
	return r;
}

int vb_get_request(struct vb_listener *listener, int timeout_ms, struct vb_connection **out)
{
	const uint64_t deadline =
		timeout_ms < 0 ? NO_DEADLINE : clock_now() + (uint64_t)timeout_ms * NSEC_PER_MSEC;
	int r;

	while ((r = take_request(listener, out)) == 0) {
		r = outlet_wait(&listener->outlet, deadline);
		if (r == -EINTR)
			return fail(EINTR, "a signal came before a connection request");
		if (r < 0)
			return fail_routinely(EAGAIN, "no connection request waits on port %u",
					      vb_listener_port(listener));
	}
	return MIN(r, 0);
}

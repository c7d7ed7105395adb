/* SPDX-License-Identifier: MIT */
/* Finding the device and the path that lead to an address. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/lock.h"
#include "lib/connect/address.h"
#include "lib/connect/connection.h"
#include "lib/core/sized.h"
#include "lib/verbs/host.h"

#define RESOLVE_ATTR_LEAST SIZE_THROUGH(struct vb_resolve_attr, timeout_ms)
#define DEFAULT_TIMEOUT_MS 10000

struct attempt {
	struct vb_connection *connection;
	/* NULL if the routes decide. */
	const union cm_address *source;
	const union cm_address *destination;
	uint32_t timeout_ms;
	uint64_t deadline;
};

static int fail_no_way(const struct attempt *attempt, int error)
{
	const struct vb_connection *connection = attempt->connection;

	if (error == ETIMEDOUT)
		return fail(
			ETIMEDOUT,
			"found no way to %s within %u ms; check the address, and that its host is up",
			connection->peer_address, attempt->timeout_ms);
	if (host_is_only_ours(connection->outlet.session, attempt->destination) > 0)
		return fail_only_ours(attempt->destination, "reach");
	return fail(
		EHOSTUNREACH,
		"no device of yours reaches %s (%s); \"verbsctl addresses\" shows the networks that yours are on",
		connection->peer_address, strerror(error));
}

static int await_event(const struct attempt *attempt, Vb__CmEventType wanted)
{
	const struct outlet *outlet = &attempt->connection->outlet;
	struct vbi_cm_event event;
	int r;

	do {
		if (outlet_wait(outlet, attempt->deadline) == -EAGAIN)
			return fail_no_way(attempt, ETIMEDOUT);
		r = outlet_take_event(outlet, &event);
	} while (r == 0 || (r > 0 && event.type == VB__CM_EVENT_TYPE__CM_ADDR_CHANGE));

	if (r < 0 || event.type == wanted)
		return MIN(r, 0);
	/* A refusal by the tenant's configuration has a better sentence. */
	if ((event.type == VB__CM_EVENT_TYPE__CM_ADDR_ERROR ||
	     event.type == VB__CM_EVENT_TYPE__CM_ROUTE_ERROR) &&
	    (!event.reason[0] || event.status == -ENODEV))
		return fail_no_way(attempt, -event.status);
	return connection_fail_by_event(attempt->connection, &event);
}

static int try_address(const struct attempt *attempt)
{
	struct outlet *outlet = &attempt->connection->outlet;
	int r = outlet_renew_id(outlet);

	address_format(attempt->connection->peer_address, attempt->destination);
	if (r == 0)
		r = vbi_cm_resolve_addr(outlet->id, attempt->source, attempt->destination,
					attempt->timeout_ms);
	/* The kernel looks for a route at once. With a source, ENODEV is about that. */
	if (r == -ENETUNREACH || r == -EHOSTUNREACH || (r == -ENODEV && !attempt->source))
		return fail_no_way(attempt, -r);
	if (r == 0)
		r = await_event(attempt, VB__CM_EVENT_TYPE__CM_ADDR_RESOLVED);
	if (r == 0)
		r = vbi_cm_resolve_route(outlet->id, attempt->timeout_ms);
	return r < 0 ? r : await_event(attempt, VB__CM_EVENT_TYPE__CM_ROUTE_RESOLVED);
}

/* A source with no host is in either family. */
static bool choose_source(const struct candidates *sources, sa_family_t family,
			  union cm_address *source)
{
	for (size_t i = 0; i < sources->count; i++) {
		*source = sources->of[i];
		if (source->any.sa_family == family)
			return true;
		if (family == AF_INET && cm_address_is_wildcard(source)) {
			*source = (union cm_address){ .in = { AF_INET, source->in6.sin6_port } };
			return true;
		}
	}
	return false;
}

/* If all fail, the first one's failure is told. */
static int try_each(const struct attempt *attempt, const struct candidates *sources,
		    const struct candidates *destinations)
{
	struct last_error first_reason = {};
	int first = 0;

	for (size_t i = 0; i < destinations->count; i++) {
		struct attempt each = *attempt;
		union cm_address source;
		int r;

		each.destination = &destinations->of[i];
		each.source = sources ? &source : NULL;
		if (sources && !choose_source(sources, each.destination->any.sa_family, &source))
			continue;
		r = try_address(&each);
		if (r == 0)
			return 0;
		if (first == 0) {
			first = r;
			first_reason = last_error;
		}
	}
	if (first == 0)
		return fail(EINVAL,
			    "one of the source and the destination is IPv4, and the other IPv6");
	last_error = first_reason;
	return first;
}

int vb_resolve(struct vb_session *session, const char *address, const struct vb_resolve_attr *given,
	       struct vb_connection **out)
{
	SHIELD();
	_cleanup_(outlet_closep) struct vb_connection *connection = NULL;
	struct candidates sources = {}, destinations = {};
	struct vb_resolve_attr attr;
	struct attempt attempt = {};
	int r = sized_import(&attr, sizeof(attr), given, RESOLVE_ATTR_LEAST, "VB_RESOLVE_ATTR");

	if (r >= 0 && attr.timeout_ms > INT32_MAX)
		r = fail(EINVAL, "timeout_ms is %" PRIu64 "; the most is %d", attr.timeout_ms,
			 INT32_MAX);
	if (r >= 0)
		r = address_look_up(address, false, &destinations);
	if (r >= 0 && attr.source)
		r = address_look_up(attr.source, true, &sources);
	if (r >= 0)
		r = outlet_open(session, sizeof(*connection), &connection);
	if (r < 0)
		return r;

	attempt.connection = connection;
	attempt.timeout_ms = (uint32_t)attr.timeout_ms ?: DEFAULT_TIMEOUT_MS;
	attempt.deadline = clock_now() + attempt.timeout_ms * NSEC_PER_MSEC;
	r = try_each(&attempt, attr.source ? &sources : NULL, &destinations);
	if (r < 0)
		return r;
	connection->state = CONNECTION_RESOLVED;
	connection_note_route(connection);
	*out = TAKE_PTR(connection);
	return 0;
}

/* SPDX-License-Identifier: MIT */
#include "lib/verbs/host.h"

#include <ifaddrs.h>

#include "base/gid.h"
#include "base/lock.h"
#include "base/namespace.h"
#include "lib/core/result.h"
#include "lib/verbs/context.h"

DEFINE_CLEANUP(struct ifaddrs *, freeifaddrs)
DEFINE_CLEANUP(struct vb_device **, vb_free_device_list)

struct hosts {
	/* It ends with NULL. */
	struct vb_host **list;
	size_t count;
};

static bool is_loopback(const char *address)
{
	union ibv_gid gid;

	return gid_parse(gid.raw, address) != AF_UNSPEC && gid_is_loopback(gid.raw);
}

/* Lower is better. The daemon lists real devices before soft ones. */
static int rank_of(const struct vb_host *host)
{
	return 2 * is_loopback(host->address) + (strchr(host->address, ':') != NULL);
}

static int add_host(struct hosts *hosts, const char *device, const Vb__HostList__Host *from)
{
	struct vb_host **list =
		reallocarray(hosts->list, hosts->count + 2, sizeof(struct vb_host *));
	char address[INET6_ADDRSTRLEN];
	struct vb_host *host;
	size_t place;

	if (!list)
		return fail_no_memory();
	hosts->list = list;
	if (from->address.len != sizeof(union ibv_gid))
		return fail(EPROTO, "the daemon sent an address of %zu bytes; upgrade libverbsd",
			    from->address.len);

	host = result_new(sizeof(*host));
	if (!host)
		return fail_no_memory();
	host->address = result_string(host, gid_format(from->address.data, address));
	host->device = result_string(host, device);
	host->port = from->port;
	if (!result_finish(host))
		return fail_no_memory();

	for (place = hosts->count; place > 0 && rank_of(list[place - 1]) > rank_of(host); place--)
		list[place] = list[place - 1];
	list[place] = host;
	list[++hosts->count] = NULL;
	return 0;
}

static int add_context(struct hosts *hosts, const struct vb_context *context)
{
	Vb__ListHosts request = VB__LIST_HOSTS__INIT;
	CALL(.request = REQUEST(LIST_HOSTS, list_hosts, &request), .answer = VB__REPLY__BODY_HOSTS);
	int r;

	request.context = context->object.handle;
	r = session_call(context->object.session, &call);
	for (size_t i = 0; r >= 0 && i < call.reply->hosts->n_hosts; i++)
		r = add_host(hosts, context->device.name, call.reply->hosts->hosts[i]);
	return r;
}

static int add_device(struct hosts *hosts, struct vb_session *session, const char *name)
{
	struct vb_context *context;
	int r;

	SCOPED_LOCK(&session->control);

	/* One that is open costs the tenant nothing more. It may be of a device that has gone. */
	list_for_each(context, &session->contexts, object.in_owner) {
		if (strcmp(context->device.name, name) == 0 && add_context(hosts, context) == 0)
			return 0;
	}
	r = vb_open_device(session, name, &context);
	if (r < 0)
		return r;
	r = add_context(hosts, context);
	(void)vb_close_device(context);
	return r;
}

int vb_get_host_list(struct vb_session *session, struct vb_host ***out)
{
	_cleanup_(vb_free_device_listp) struct vb_device **devices = NULL;
	struct hosts hosts = { .list = calloc(1, sizeof(struct vb_host *)) };
	int r = hosts.list ? vb_get_device_list(session, &devices) : fail_no_memory();

	for (size_t i = 0; r >= 0 && devices[i]; i++)
		r = add_device(&hosts, session, devices[i]->name);
	if (r < 0) {
		vb_free_host_list(hosts.list);
		return r;
	}
	*out = hosts.list;
	return (int)hosts.count;
}

void vb_free_host_list(struct vb_host **list)
{
	result_free_list((void **)list);
}

/* An empty string for what is no IP address. Returns `text`. */
static const char *text_of(const struct sockaddr *address, char text[INET6_ADDRSTRLEN])
{
	const void *any = address;

	text[0] = '\0';
	if (address && address->sa_family == AF_INET)
		inet_ntop(AF_INET, &((const struct sockaddr_in *)any)->sin_addr, text,
			  INET6_ADDRSTRLEN);
	else if (address && address->sa_family == AF_INET6)
		gid_format(((const struct sockaddr_in6 *)any)->sin6_addr.s6_addr, text);
	return text;
}

static int is_on_an_interface(const char *address)
{
	SHIELD();
	_cleanup_(freeifaddrsp) struct ifaddrs *all = NULL;
	char text[INET6_ADDRSTRLEN];

	if (getifaddrs(&all) < 0)
		return fail(errno, "cannot list the addresses of this network namespace: %m");
	for (const struct ifaddrs *each = all; each; each = each->ifa_next)
		if (strcmp(text_of(each->ifa_addr, text), address) == 0)
			return 1;
	return 0;
}

int host_is_only_ours(struct vb_session *session, const union cm_address *address)
{
	_cleanup_(vb_free_host_listp) struct vb_host **hosts = NULL;
	char text[INET6_ADDRSTRLEN];
	uint64_t ours;
	int r;

	if (!*text_of(&address->any, text) || cm_address_is_wildcard(address) || is_loopback(text))
		return 0;
	ours = network_namespace();
	if (!ours || !session->network_namespace || ours == session->network_namespace)
		return 0;
	r = is_on_an_interface(text);
	if (r <= 0)
		return r;

	/* Some container runtimes copy the host's address into the namespace. */
	r = vb_get_host_list(session, &hosts);
	for (int i = 0; i < r; i++)
		if (strcmp(hosts[i]->address, text) == 0)
			return 0;
	return r < 0 ? r : 1;
}

int fail_only_ours(const union cm_address *address, const char *what)
{
	char text[INET6_ADDRSTRLEN];

	return fail(
		EADDRNOTAVAIL,
		"cannot %s %s, which only this job's network namespace has; RDMA uses the host's addresses, so listen on every address, and tell peers one that \"verbsctl addresses\" prints",
		what, text_of(&address->any, text));
}

/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/catalog.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/landlock.h"
#include "daemon/device/soft/soft.h"
#include "daemon/worker/datapath/poller.h"
#include "daemon/worker/verbs/port.h"

static bool refuses_real_devices;

void catalog_refuse_real_devices(void)
{
	refuses_real_devices = true;
}

/* Sets no refusal. */
static int open_device(const struct session *session, const char *name, struct device *device)
{
	if (!policy_grants_device(&session->policy, name))
		return -ENODEV;
	if (refuses_real_devices && device_is_real(session->policy.settings, name))
		return -EPERM;
	return device_open(session->policy.settings, name, device);
}

/* Returns whether the session has any. */
static bool map_ports(const struct session *session, const char *name, const struct device *device,
		      struct port_map *ports)
{
	view_map_ports(session->policy.view, name, device->attr.phys_port_cnt, ports);
	return view_withdraw_ports(session->policy.granted->view, name, ports);
}

/* A device that cannot be opened is shown, so that whoever tries it learns why. */
static bool is_shown(const struct session *session, const char *name)
{
	struct port_map ports;
	struct device device;
	bool has_ports;

	if (!policy_grants_device(&session->policy, name))
		return false;
	if (!view_picks_ports(session->policy.view, name) &&
	    !view_picks_ports(session->policy.granted->view, name))
		return true;
	if (open_device(session, name, &device) < 0)
		return true;
	has_ports = map_ports(session, name, &device, &ports);
	device_close(&device);
	return has_ports;
}

/*
 * The host's numbers for nodes would tell of hidden devices. These go by the order in which the
 * session meets its own, and stay the same while others come and go.
 */
static int number_node(struct device_identity *device)
{
	static char(*names)[sizeof(device->name)];
	static unsigned int count;
	void *more;

	for (device->node = 0; device->node < count; device->node++)
		if (strcmp(names[device->node], device->name) == 0)
			return 0;
	more = reallocarray(names, count + 1, sizeof(*names));
	if (!more)
		return refuse_no_memory();
	names = more;
	memcpy(names[count++], device->name, sizeof(*names));
	return 0;
}

int catalog_list(const struct session *session, struct device_identity **devices)
{
	const int count = device_list(session->policy.settings, devices);
	int shown = 0;

	if (count < 0)
		return refuse(-count, "the daemon cannot list the devices: %s", strerror(-count));

	for (int i = 0; i < count; i++)
		if (is_shown(session, (*devices)[i].name))
			(*devices)[shown++] = (*devices)[i];
	for (int i = 0; i < shown; i++)
		if (number_node(&(*devices)[i]) < 0)
			return -ENOMEM;
	return shown;
}

/* The name of one that the session would otherwise have, or NULL. An empty `name` matches any. */
static const char *find_vanished(const struct session *session, const char *name)
{
	for (size_t i = 0; i < session->policy.settings->n_devices; i++) {
		const char *other = session->policy.settings->devices[i]->name;

		if ((!*name || strcasecmp(name, other) == 0) &&
		    policy_grants_device(&session->policy, other) && soft_has_vanished(other))
			return other;
	}
	return NULL;
}

static int refuse_no_device(const struct session *session, const char *name)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	const int count = catalog_list(session, &devices);
	const char *limit =
		session->policy.view->n_devices + session->policy.granted->view->n_devices > 0
			? "devices"
			: NULL;
	char names[REASON_MAX_BYTES / 2] = "";
	const char *vanished = find_vanished(session, name);

	if (count < 0)
		return count;
	if (vanished)
		return refuse(
			ENODEV,
			"there is no device %s while a fault is injected; \"verbsctl fault return\" brings it back",
			vanished);
	if (count == 0 && limit)
		return refuse_by_key(
			limit, ENODEV,
			"none of the devices of tenant %s is there; ask the operator to check its devices",
			session->policy.tenant);
	if (count == 0)
		return refuse(
			ENODEV,
			"the daemon sees no RDMA device; load a driver, add one with \"rdma link add\", or start verbsd with --soft");

	for (int i = 0; i < count; i++) {
		const size_t used = strlen(names);

		(void)snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
			       devices[i].name);
	}
	return refuse_by_key(limit, ENODEV, "there is no device \"%.64s\"; choose from %s", name,
			     names);
}

static const char *cure_for_open(int error)
{
	if (error == EMFILE || error == ENFILE)
		return "have the operator raise its LimitNOFILE";
	if (error == ENOMEM)
		return "have the operator raise its limits on memory";
	return "have the operator run \"verbsctl doctor\", which checks that the daemon's user may use /dev/infiniband";
}

static int open_named(const struct session *session, const char *name, struct device *device,
		      struct port_map *ports)
{
	const int r = open_device(session, name, device);

	if (r == -ENODEV)
		return refuse_no_device(session, name);
	if (r == -EPERM && refuses_real_devices)
		return refuse_by_key(
			"landlock", EPERM,
			"verbsd refuses real devices, such as %.64s, since it has no Landlock to confine its workers; have the operator " LANDLOCK_CURE
			", or " LANDLOCK_WAIVER,
			name);
	if (r < 0)
		return refuse(-r, "the daemon cannot open %.64s: %s; %s", name, strerror(-r),
			      cure_for_open(-r));

	if (map_ports(session, name, device, ports))
		return 0;
	device_close(device);
	return refuse_by_key(
		"devices", ENODEV,
		"%.64s has none of the ports that tenant %s was given; ask the operator to check its devices",
		name, session->policy.tenant);
}

int catalog_open(const struct session *session, const char *name, struct device *device,
		 struct port_map *ports)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	int count;

	if (name)
		return open_named(session, name, device, ports);

	count = catalog_list(session, &devices);
	if (count <= 0)
		return count < 0 ? count : refuse_no_device(session, "");

	/* Twice through the list: iWARP comes last, since its QPs connect only by address. */
	for (int i = 0; i < 2 * count; i++) {
		const struct device_identity *next = &devices[i % count];
		int r;

		if ((next->node_type == IBV_NODE_RNIC) != (i >= count))
			continue;
		/* To go on to the next would be to fall back silently. */
		r = open_named(session, next->name, device, ports);
		if (r < 0 || count == 1 || port_first_active(device, ports))
			return r;
		device_close(device);
	}
	return open_named(session, devices[0].name, device, ports);
}

int catalog_borrow(struct session *session, const char *name, struct borrowed *device)
{
	const struct poller *poller;

	/* Each context has a poller, and there are fewer of those than of objects. */
	list_for_each(poller, &session->pollers, in_session) {
		device->context = poller->context;
		if (!device->context->is_lost && strcmp(context_name(device->context), name) == 0)
			return 0;
	}
	device->context = &device->own;
	device->own.object.session = session;
	return open_named(session, name, &device->own.device, &device->own.ports);
}

void catalog_give_back(struct borrowed *device)
{
	device_close(&device->own.device);
}

Vb__Device *device_to_wire(struct call *call, const struct device_identity *identity)
{
	Vb__Device *device = call_alloc(call, sizeof(*device));

	vb__device__init(device);
	device->name = memcpy(call_alloc(call, sizeof(identity->name)), identity->name,
			      sizeof(identity->name));
	device->has_guid = device->has_numa_node = device->has_soft = true;
	device->guid = be64toh(identity->guid);
	device->numa_node = identity->numa_node;
	device->soft = identity->soft;
	SET(device, node_type, identity->node_type);
	return device;
}

int on_list_devices(struct session *session, struct call *call)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	const int count = catalog_list(session, &devices);
	Vb__DeviceList *answer;

	if (count < 0)
		return count;

	answer = ANSWER(call, DEVICES, devices, device_list);
	answer->n_devices = (size_t)count;
	answer->devices = call_alloc(call, answer->n_devices * sizeof(Vb__Device *));
	for (int i = 0; i < count; i++) {
		device_find_numa_node(&devices[i]);
		answer->devices[i] = device_to_wire(call, &devices[i]);
		SET(answer->devices[i], node, devices[i].node);
	}
	return 0;
}

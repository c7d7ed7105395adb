/* SPDX-License-Identifier: MIT */
#include "daemon/worker/verbs/sysfs.h"

#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/netlink.h>
#include <net/if.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_cm.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/link_speed.h"
#include "daemon/worker/verbs/catalog.h"
#include "daemon/worker/verbs/port.h"
#include "proto/node.h"
#include "proto/node_type.h"

#define VIRTUAL "devices/virtual"
/* A soft device has no place on a bus, so it gets a directory that stands for one. */
#define SOFT_CLASS VIRTUAL "/infiniband_soft"
/* NCCL ignores the end of such a path, which therefore cannot be the device's name. */
#define SOFT_ADAPTER "adapter"

/* A directory's listing must fit in a frame. */
#define MAX_DATA_BYTES (FRAME_MAX_BYTES - KIB)
/* sysfs has the same bound. */
#define MAX_TEXT_BYTES 4096

/*
 * The functions below name each file of a directory in turn. They take `at`, the part of the wanted
 * path that lies below that directory. If it is empty, the directory itself is wanted, and each
 * name goes into its listing. If it is NULL, the path leads elsewhere, and they do nothing.
 */
struct walk {
	struct session *session;
	struct call *call;
	const Vb__LookUp *request;
	/* The deepest file that has been found on the path. */
	Vb__File *answer;
	int error;
};

static bool is_listed(const struct walk *walk, const char *at)
{
	return at && !*at && walk->request->list;
}

static bool is_wanted(const struct walk *walk, const char *at)
{
	return at && (*at || walk->request->list);
}

/* What is left of `at` below `name`, or NULL. The name may have several parts. */
static const char *below(const char *at, const char *name)
{
	const size_t length = strlen(name);

	if (!at || *at != '/' || strncmp(at + 1, name, length) != 0)
		return NULL;
	at += 1 + length;
	return *at == '\0' || *at == '/' ? at : NULL;
}

static void add_to_listing(struct walk *walk, uint8_t type, const char *name)
{
	ProtobufCBinaryData *data = &walk->answer->data;
	const size_t size = strlen(name) + 1;

	if (1 + size > MAX_DATA_BYTES - data->len) {
		walk->error = refuse(EOVERFLOW, "the directory has over %" PRIu64 " bytes of names",
				     MAX_DATA_BYTES);
		return;
	}
	data->data[data->len] = type;
	memcpy(data->data + data->len + 1, name, size);
	data->len += 1 + size;
	walk->answer->has_data = true;
}

/* Returns `at` for what is in it. */
static const char *entry(struct walk *walk, const char *at, uint8_t type, const char *name)
{
	const char *rest = below(at, name);

	if (is_listed(walk, at))
		add_to_listing(walk, type, name);
	if (rest && rest > walk->request->path + walk->answer->path_length) {
		walk->answer->type = type;
		walk->answer->path_length = (uint32_t)(rest - walk->request->path);
	}
	return rest;
}

static const char *directory(struct walk *walk, const char *at, const char *name)
{
	return entry(walk, at, DT_DIR, name);
}

/* A file with its text, or a symlink with its target. */
static _printf_(5, 6) void leaf(struct walk *walk, const char *at, uint8_t type, const char *name,
				const char *format, ...)
{
	ProtobufCBinaryData *data = &walk->answer->data;
	va_list arguments;

	if (!entry(walk, at, type, name))
		return;
	va_start(arguments, format);
	(void)vsnprintf((char *)data->data, MAX_TEXT_BYTES, format, arguments);
	va_end(arguments);
	data->len = strlen((char *)data->data);
	walk->answer->has_data = true;
}

#define TEXT(walk, at, name, format, ...) leaf(walk, at, DT_REG, name, format "\n", __VA_ARGS__)
#define SYMLINK(walk, at, name, ...) leaf(walk, at, DT_LNK, name, __VA_ARGS__)

static void unreadable(struct walk *walk, const char *at, const char *name)
{
	entry(walk, at, DT_REG, name);
}

/* One of the host's own files, if it has that. */
static _printf_(4, 5) void copy(struct walk *walk, const char *at, const char *name,
				const char *path_format, ...)
{
	char path[PATH_MAX], text[MAX_TEXT_BYTES] = "";
	_cleanup_(closep) int fd = -1;
	va_list arguments;

	if (!is_listed(walk, at) && !below(at, name))
		return;
	va_start(arguments, path_format);
	(void)vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		leaf(walk, at, DT_REG, name, "%s",
		     read(fd, text, sizeof(text) - 1) > 0 ? text : "");
}

struct word {
	char text[48];
};

static struct word decimal(unsigned int number)
{
	struct word word;

	(void)snprintf(word.text, sizeof(word.text), "%u", number);
	return word;
}

/* A GID or a GUID, in groups of 16 bits. */
static struct word groups(const void *value, size_t size)
{
	const uint8_t *bytes = value;
	struct word word = {};

	for (size_t i = 0; i < size; i += 2)
		(void)snprintf(word.text + i / 2 * 5, 6, "%02x%02x%s", bytes[i], bytes[i + 1],
			       i + 2 < size ? ":" : "");
	return word;
}

/* Ports */

#define WORD_FOR(words, number, otherwise) \
	((number) < ARRAY_SIZE(words) && (words)[number] ? (words)[number] : (otherwise))

static void show_rate(struct walk *walk, const char *at, const Vb__PortAttr *attr)
{
	const struct link_speed speed =
		link_speed_of(attr->active_speed_ex ?: attr->active_speed, attr->active_width);

	if (speed.lanes > 0)
		TEXT(walk, at, "rate", "%u%s Gb/sec (%uX %s)", speed.rate / 10,
		     speed.rate % 10 ? ".5" : "", speed.lanes, speed.name);
	else
		unreadable(walk, at, "rate");
}

static void show_port_attr(struct walk *walk, const char *at, const Vb__PortAttr *attr)
{
	static const char *const states[] = { "NOP",   "DOWN",	 "INIT",
					      "ARMED", "ACTIVE", "ACTIVE_DEFER" };
	static const char *const physical_states[] = {
		NULL,
		"Sleep",
		"Polling",
		"Disabled",
		"PortConfigurationTraining",
		"LinkUp",
		"LinkErrorRecovery",
		"Phy Test",
	};
	static const char *const layers[] = { NULL, "InfiniBand", "Ethernet" };

	TEXT(walk, at, "state", "%u: %s", attr->state, WORD_FOR(states, attr->state, "UNKNOWN"));
	TEXT(walk, at, "phys_state", "%u: %s", attr->phys_state,
	     WORD_FOR(physical_states, attr->phys_state, "<unknown>"));
	TEXT(walk, at, "link_layer", "%s", WORD_FOR(layers, attr->link_layer, "Unknown"));
	TEXT(walk, at, "cap_mask", "0x%08x", attr->port_cap_flags);
	TEXT(walk, at, "lid", "0x%x", attr->lid);
	TEXT(walk, at, "lid_mask_count", "%u", attr->lmc);
	TEXT(walk, at, "sm_lid", "0x%x", attr->sm_lid);
	TEXT(walk, at, "sm_sl", "%u", attr->sm_sl);
	show_rate(walk, at, attr);
}

/* if_indextoname() would need a kind of socket that a worker may not make. */
static void show_netdev(struct walk *walk, const char *at, const char *name, uint32_t index)
{
	struct ifreq request = { .ifr_ifindex = (int)index };
	_cleanup_(closep) int fd = -1;

	if (index != 0 && below(at, name))
		fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	if (fd >= 0 && ioctl(fd, SIOCGIFNAME, &request) == 0)
		TEXT(walk, at, name, "%s", request.ifr_name);
	else
		unreadable(walk, at, name);
}

static void show_gids(struct walk *walk, const char *at, const Vb__Port *port)
{
	static const union ibv_gid empty;
	const char *gids = directory(walk, at, "gids");
	const char *attrs = directory(walk, at, "gid_attrs");
	const char *ndevs = directory(walk, attrs, "ndevs");
	const char *types = directory(walk, attrs, "types");
	const Vb__GidEntry *table[MAX_GIDS_PER_PORT] = {};

	for (size_t i = 0; i < port->n_gids; i++)
		table[port->gids[i]->gid_index] = port->gids[i];

	for (uint32_t i = 0; i < port->attr->gid_tbl_len; i++) {
		const struct word name = decimal(i);
		const Vb__GidEntry *gid = table[i];

		TEXT(walk, gids, name.text, "%s",
		     groups(gid ? gid->gid.data : empty.raw, sizeof(empty)).text);
		show_netdev(walk, ndevs, name.text, gid ? gid->ndev_ifindex : 0);
		if (gid)
			TEXT(walk, types, name.text, "%s",
			     gid->gid_type == IBV_GID_TYPE_ROCE_V2 ? "RoCE v2" : "IB/RoCE v1");
		else
			unreadable(walk, types, name.text);
	}
}

static void show_pkeys(struct walk *walk, const char *at, const struct context *context,
		       const Vb__Port *port)
{
	for (uint32_t i = 0; at && i < port->attr->pkey_tbl_len; i++) {
		const struct word name = decimal(i);
		__be16 pkey;

		if (below(at, name.text) &&
		    context->device.ops->query_pkey(context->device.verbs,
						    port_own(context, port->port), (int)i,
						    &pkey) == 0)
			TEXT(walk, at, name.text, "0x%04x", be16toh(pkey));
		else
			unreadable(walk, at, name.text);
	}
}

static void show_port(struct walk *walk, const char *at, const struct context *context,
		      uint8_t number)
{
	Vb__Port port = VB__PORT__INIT;

	if (!is_wanted(walk, at))
		return;
	walk->error = port_describe(walk->call, context, number, &port);
	if (walk->error < 0)
		return;
	show_port_attr(walk, at, port.attr);
	show_gids(walk, at, &port);
	show_pkeys(walk, directory(walk, at, "pkeys"), context, &port);
}

/* Devices */

struct place {
	/* The directory of the adapter that has the device, from /sys. */
	char parent[PATH_MAX];
	char node[sizeof(NODE_PREFIX "4294967295")];
};

static void find_place(const struct device_identity *device, struct place *place)
{
	static const char up[] = "../../";
	char path[sizeof(LINK_DEVICES) + sizeof(device->name)], target[PATH_MAX] = "";
	char *end;

	(void)snprintf(place->node, sizeof(place->node), NODE_PREFIX "%u", device->node);
	if (device->soft) {
		(void)snprintf(place->parent, sizeof(place->parent), SOFT_CLASS "/%s/" SOFT_ADAPTER,
			       device->name);
		return;
	}
	(void)snprintf(path, sizeof(path), LINK_DEVICES "%s", device->name);
	/* This fails for a device that is being removed. */
	end = readlink(path, target, sizeof(target) - 1) > 0 ? strstr(target, "/infiniband/")
							     : NULL;
	if (end)
		*end = '\0';
	(void)snprintf(place->parent, sizeof(place->parent), "%s",
		       end && strncmp(target, up, strlen(up)) == 0 ? target + strlen(up) : VIRTUAL);
}

/* For a directory in PARENT/CLASS/. */
static void show_links(struct walk *walk, const char *at, const struct place *place,
		       const char *class)
{
	char to_sys[PATH_MAX] = "../../../";

	if (strcmp(place->parent, VIRTUAL) != 0)
		SYMLINK(walk, at, "device", "../../../%s", basename(place->parent));
	for (const char *c = place->parent; *c && strlen(to_sys) + 4 < sizeof(to_sys); c++)
		if (*c == '/')
			memcpy(to_sys + strlen(to_sys), "../", 4);
	SYMLINK(walk, at, "subsystem", "%sclass/%s", to_sys, class);
}

/* UCX reads the traffic class that an operator has set in a vendor's driver. */
static void show_traffic_classes(struct walk *walk, const char *at, const struct context *context)
{
	for (uint32_t port = 1; at && port <= context->ports.count; port++)
		copy(walk, directory(walk, at, decimal(port).text), "traffic_class",
		     LINK_DEVICES "%s/tc/%u/traffic_class", context_name(context),
		     port_own(context, port));
}

static void show_open_device(struct walk *walk, const char *at, const struct context *context)
{
	static const char *const copied[] = { "board_id", "hca_type", "hw_rev", "node_desc" };
	const struct device *device = &context->device;
	const char *ports = directory(walk, at, "ports"), *name = context_name(context);
	char path[sizeof(LINK_DEVICES "/tc") + IBV_SYSFS_NAME_MAX];

	TEXT(walk, at, "node_type", "%d: %s", device->identity.node_type,
	     node_type_of(device->identity.node_type)->name);
	TEXT(walk, at, "node_guid", "%s", groups(&device->attr.node_guid, sizeof(__be64)).text);
	TEXT(walk, at, "sys_image_guid", "%s",
	     groups(&device->attr.sys_image_guid, sizeof(__be64)).text);
	TEXT(walk, at, "fw_ver", "%.*s", (int)sizeof(device->attr.fw_ver), device->attr.fw_ver);
	TEXT(walk, at, "uevent", "NAME=%s", name);
	for (uint32_t port = 1; port <= context->ports.count; port++)
		show_port(walk, directory(walk, ports, decimal(port).text), context, (uint8_t)port);

	if (device->identity.soft) {
		TEXT(walk, at, "node_desc", "%s", "verbsd's soft device");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(copied); i++)
		copy(walk, at, copied[i], LINK_DEVICES "%s/%s", name, copied[i]);
	(void)snprintf(path, sizeof(path), LINK_DEVICES "%s/tc", name);
	if (stat(path, &(struct stat){}) == 0)
		show_traffic_classes(walk, directory(walk, at, "tc"), context);
}

static void show_device(struct walk *walk, const char *at, const struct device_identity *device,
			const struct place *place)
{
	_cleanup_(catalog_give_back) struct borrowed opened = {};

	show_links(walk, at, place, "infiniband");
	if (!is_wanted(walk, at) || walk->answer->type == DT_LNK)
		return;
	walk->error = catalog_borrow(walk->session, device->name, &opened);
	if (walk->error >= 0)
		show_open_device(walk, at, opened.context);
}

static void show_node(struct walk *walk, const char *at, const struct device_identity *device,
		      const struct place *place)
{
	show_links(walk, at, place, "infiniband_verbs");
	TEXT(walk, at, "ibdev", "%s", device->name);
	TEXT(walk, at, "abi_version", "%d", 1);
	TEXT(walk, at, "dev", "%d:%d", NODE_MAJOR, NODE_MINOR);
	TEXT(walk, at, "uevent", "MAJOR=%d\nMINOR=%d\nDEVNAME=infiniband/%s", NODE_MAJOR,
	     NODE_MINOR, place->node);
}

/* Every CPU is as near to it as any other. */
static void show_cpus(struct walk *walk, const char *at)
{
	const long count = MIN(sysconf(_SC_NPROCESSORS_CONF), 8192);
	char mask[8192 / 32 * 9 + 1], *end = mask;

	end += sprintf(end, "%x", UINT32_MAX >> (31 - (count - 1) % 32));
	for (long left = (count - 1) / 32; left > 0; left--)
		end = stpcpy(end, ",ffffffff");
	TEXT(walk, at, "local_cpus", "%s", mask);
	TEXT(walk, at, "local_cpulist", "0-%ld", count - 1);
}

/* The bus is made up, and wide enough for the port's rate. */
static void show_soft_adapter(struct walk *walk, const char *at)
{
	if (!is_wanted(walk, at))
		return;
	TEXT(walk, at, "vendor", "0x%04x", 0xffff);
	TEXT(walk, at, "device", "0x%04x", 0);
	TEXT(walk, at, "numa_node", "%d", -1);
	TEXT(walk, at, "current_link_speed", "%s", "8.0 GT/s PCIe");
	TEXT(walk, at, "max_link_speed", "%s", "8.0 GT/s PCIe");
	TEXT(walk, at, "current_link_width", "%d", 8);
	TEXT(walk, at, "max_link_width", "%d", 8);
	show_cpus(walk, at);
}

static void show_connection_manager(struct walk *walk, const char *sys, const char *nodes)
{
	const char *at = directory(walk, below(sys, VIRTUAL "/misc"), NODE_CM);

	entry(walk, nodes, DT_CHR, NODE_CM);
	SYMLINK(walk, below(sys, "class/misc"), NODE_CM, "../../" VIRTUAL "/misc/" NODE_CM);
	SYMLINK(walk, at, "subsystem", "../../../../class/misc");
	TEXT(walk, at, "abi_version", "%d", RDMA_USER_CM_ABI_VERSION);
	TEXT(walk, at, "dev", "%d:%d", NODE_MAJOR, NODE_MINOR);
	TEXT(walk, at, "uevent", "MAJOR=%d\nMINOR=%d\nDEVNAME=infiniband/" NODE_CM, NODE_MAJOR,
	     NODE_MINOR);
}

static void show_machine(struct walk *walk, const struct device_identity *devices, int count)
{
	const char *path = walk->request->path, *sys = below(path, "sys");
	const char *nodes = directory(walk, below(path, "dev"), "infiniband");
	const char *class = directory(walk, below(sys, "class"), "infiniband");
	const char *verbs_class = directory(walk, below(sys, "class"), "infiniband_verbs");

	TEXT(walk, verbs_class, "abi_version", "%d", IB_USER_VERBS_ABI_VERSION);
	show_connection_manager(walk, sys, nodes);
	for (const struct device_identity *device = devices; device < devices + count; device++) {
		struct place place = {};
		const char *parent;

		find_place(device, &place);
		entry(walk, nodes, DT_CHR, place.node);
		SYMLINK(walk, class, device->name, "../../%s/infiniband/%s", place.parent,
			device->name);
		SYMLINK(walk, verbs_class, place.node, "../../%s/infiniband_verbs/%s", place.parent,
			place.node);

		if (device->soft) {
			parent = directory(walk, directory(walk, sys, SOFT_CLASS), device->name);
			parent = directory(walk, parent, SOFT_ADAPTER);
			show_soft_adapter(walk, parent);
		} else {
			parent = below(sys, place.parent);
		}
		show_device(walk,
			    directory(walk, directory(walk, parent, "infiniband"), device->name),
			    device, &place);
		show_node(walk,
			  directory(walk, directory(walk, parent, "infiniband_verbs"), place.node),
			  device, &place);
	}
}

int on_look_up(struct session *session, struct call *call)
{
	_cleanup_(freep) struct device_identity *devices = NULL;
	const int count = catalog_list(session, &devices);
	struct walk walk = { .session = session, .call = call, .request = call->request->look_up };

	if (count < 0)
		return count;
	walk.answer = CALL_NEW(call, File, file);
	walk.answer->data.data = call_alloc(call, MAX_DATA_BYTES);
	show_machine(&walk, devices, count);
	if (walk.error < 0)
		return walk.error;
	call->reply.body_case = VB__REPLY__BODY_FILE;
	call->reply.file = walk.answer;
	return 0;
}

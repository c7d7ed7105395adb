/* SPDX-License-Identifier: MIT */
#include "client/doctor/host.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/cleanup.h"
#include "base/gid.h"
#include "base/landlock.h"
#include "client/core/account.h"
#include "client/core/words.h"
#include "proto/node.h"
#include "proto/node_type.h"

/* What the kernel shows to everyone */

#define SYSFS_DEVICES "/sys/class/infiniband"
#define SYSFS_NODES "/sys/class/infiniband_verbs"
#define SYSFS_CM "/sys/class/misc/" NODE_CM

struct attribute {
	char text[128];
};

/* The first line of a file, or "" if it cannot be read. */
static _printf_(1, 2) struct attribute sysfs_read(const char *format, ...)
{
	_cleanup_(closep) int fd = -1;
	struct attribute attribute = {};
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);

	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && read(fd, attribute.text, sizeof(attribute.text) - 1) > 0)
		*strchrnul(attribute.text, '\n') = '\0';
	return attribute;
}

/* The paths that match, sorted. The result is for globfree(), even if it is empty. */
static glob_t sysfs_find(const char *pattern)
{
	glob_t found = {};

	glob(pattern, 0, NULL, &found);
	return found;
}

size_t host_count_devices(void)
{
	_cleanup_(globfree) glob_t devices = sysfs_find(SYSFS_DEVICES "/*");

	return devices.gl_pathc;
}

/* Modules and Landlock */

static void check_modules(struct report *report)
{
	const size_t devices = host_count_devices();
	const struct topic topic = { report, "modules" };

	/* Not an error: the daemon may have a soft device, or see more than this container does. */
	if (devices == 0)
		report_add(
			&topic, STATUS_WARNING, "the kernel shows no RDMA device here",
			"load your adapter's driver, or for Soft-RoCE run \"rdma link add rxe0 type rxe netdev INTERFACE\"; a soft device or a container needs neither");
	else if (access(SYSFS_NODES "/abi_version", F_OK) < 0)
		report_add(&topic, STATUS_ERROR,
			   "ib_uverbs is not loaded, so no program can open an RDMA device",
			   "run \"modprobe ib_uverbs\", and list it in /etc/modules-load.d");
	else if (access(SYSFS_CM, F_OK) < 0)
		report_add(
			&topic, STATUS_WARNING,
			"rdma_ucm is not loaded, so no program can connect by address",
			"run \"modprobe rdma_ucm\", list it in /etc/modules-load.d, and restart verbsd");
	else
		found_ok(&topic,
			 "ib_uverbs and rdma_ucm are loaded, and the kernel has %zu RDMA device%s",
			 devices, plural(devices));
}

static void check_kinds(struct report *report)
{
	_cleanup_(globfree) glob_t devices = sysfs_find(SYSFS_DEVICES "/*");

	for (size_t i = 0; i < devices.gl_pathc; i++) {
		const char *name = basename(devices.gl_pathv[i]);
		const struct attribute number = sysfs_read("%s/node_type", devices.gl_pathv[i]);
		const struct node_type *type = node_type_of((int)strtol(number.text, NULL, 10));

		if (*number.text && type->drawback)
			report_add(&(struct topic){ report, "modules", name }, STATUS_WARNING,
				   SAY("verbsd does not offer %s, whose node type is %s: %s", name,
				       type->name, type->drawback),
				   "use that device directly, and another through verbsd");
	}
}

/* Older versions confine files as well, which is all that verbsd requires. */
#define LANDLOCK_CLOSES_SOCKETS 10

/* The daemon knows its configuration, and may be denied a Landlock that the kernel has. */
static bool report_daemon_warning(const struct topic *topic, const struct vb_daemon_info *daemon)
{
	for (const char *const *warning = daemon->warnings; *warning; warning++) {
		const bool is_error = host_count_devices() > 0 && strstr(*warning, "refuses");

		if (!is_about_landlock(*warning))
			continue;
		report_reason(topic, is_error ? STATUS_ERROR : STATUS_WARNING, *warning,
			      LANDLOCK_CURE);
		return true;
	}
	return false;
}

static void check_landlock(struct report *report, const struct insight *insight)
{
	const int version = landlock_abi();
	const int error = errno;
	const struct topic topic = { report, "landlock" };

	if (insight->daemon && report_daemon_warning(&topic, insight->daemon))
		return;
	if (version >= LANDLOCK_CLOSES_SOCKETS)
		found_ok(&topic, "the kernel has Landlock, version %d", version);
	else if (version > 0)
		found_ok(
			&topic,
			"the kernel has Landlock, version %d, which keeps workers from files but not from every socket",
			version);
	else if (error == EOPNOTSUPP || error == ENOSYS)
		report_add(&topic, STATUS_WARNING,
			   SAY("%s, so by default verbsd refuses real devices",
			       error == ENOSYS ? "the kernel has no Landlock"
					       : "Landlock is turned off"),
			   LANDLOCK_CURE ", or " LANDLOCK_WAIVER);
	else
		report_add(&topic, STATUS_SKIPPED,
			   SAY("cannot ask the kernel about Landlock: %s", strerror(error)),
			   "run this outside the sandbox or container");
}

/* Device nodes: open to the daemon, and to few others */

/* Of verbsd's udev rule. */
#define DIRECT_GROUP "rdma-direct"

#define ADVICE                                                                                                                       \
	"put verbsd's udev rule in force, as verbsd(8) says: it leaves the nodes to the user verbsd, and to the group " DIRECT_GROUP \
	" for direct use"

static struct sentence node_path(const char *entry)
{
	return sentence("/dev/infiniband/%s", basename(entry));
}

/* False where that is not certain. */
static bool is_closed_to(const struct vb_daemon_info *daemon, const char *path)
{
	mode_t needed = S_IROTH | S_IWOTH;
	struct stat status;

	if (!daemon || daemon->uid == 0 || stat(path, &status) < 0 ||
	    getxattr(path, "system.posix_acl_access", NULL, 0) > 0)
		return false;
	if (status.st_uid == daemon->uid)
		needed = S_IRUSR | S_IWUSR;
	else if (has_group(daemon->groups, daemon->n_groups, status.st_gid))
		needed = S_IRGRP | S_IWGRP;
	return (status.st_mode & needed) != needed;
}

static bool is_for_direct_group(const struct stat *status)
{
	return status->st_mode & S_IWGRP &&
	       strcmp(group_name(status->st_gid).text, DIRECT_GROUP) == 0;
}

static bool names_group(const struct vb_tenant_info *tenant, gid_t gid)
{
	for (size_t i = 0; i < tenant->n_group_ranges; i++)
		if (tenant->group_ranges[i].first <= gid && gid <= tenant->group_ranges[i].last)
			return true;
	return has_group(tenant->groups, tenant->n_groups, gid);
}

/* Who can open it without the daemon and was not meant to, or "" if nobody is known to. */
static struct sentence find_intruder(const struct insight *insight, const char *path,
				     const struct stat *status)
{
	const bool is_daemon = insight->daemon && insight->daemon->uid == geteuid();

	if (status->st_mode & S_IWOTH)
		return sentence("everyone");
	if (geteuid() != 0 && !is_daemon && !is_for_direct_group(status) &&
	    access(path, R_OK | W_OK) == 0)
		return sentence("%s", user_name(geteuid()).text);
	for (struct vb_tenant_info **tenant = insight->tenants; tenant && *tenant; tenant++)
		if (status->st_mode & S_IWGRP && names_group(*tenant, status->st_gid))
			return sentence("members of the tenant %s", (*tenant)->name);
	return (struct sentence){};
}

static void check_node(const struct topic *topic, const struct insight *insight, const char *path,
		       enum status if_closed)
{
	struct sentence node, intruder;
	struct stat status;

	if (stat(path, &status) < 0) {
		report_add(
			topic, STATUS_WARNING,
			SAY("%s of %s cannot be seen: %m", path, topic->device),
			"on the daemon's host, run \"udevadm trigger\"; a client's container needs no node");
		return;
	}

	node = sentence("%s of %s (%s:%s, mode %04o)", path, topic->device,
			user_name(status.st_uid).text, group_name(status.st_gid).text,
			status.st_mode & ALLPERMS);
	intruder = find_intruder(insight, path, &status);
	if (is_closed_to(insight->daemon, path))
		report_add(topic, if_closed,
			   SAY("%s is closed to the daemon's user, %s", node.text,
			       user_name(insight->daemon->uid).text),
			   ADVICE);
	else if (*intruder.text)
		report_add(topic, STATUS_WARNING,
			   SAY("%s is open to %s, who can go around every limit", node.text,
			       intruder.text),
			   ADVICE);
	else if (is_for_direct_group(&status))
		found_ok(topic,
			 "%s is not open to everyone; \"adduser USER " DIRECT_GROUP
			 "\" restores direct use",
			 node.text);
	else
		found_ok(
			topic,
			"%s is not open to everyone; with verbsd's udev rule, the group " DIRECT_GROUP
			" would have direct use",
			node.text);
}

/* Without it all works but connecting by address, so nothing here is an error. */
static void check_cm_node(const struct topic *topic, const struct insight *insight)
{
	struct stat status;

	if (stat(NODE_CM_PATH, &status) < 0)
		return;
	if (status.st_mode & S_IWOTH)
		report_add(topic, STATUS_WARNING, NODE_CM_PATH " is open to everyone", ADVICE);
	else if (is_closed_to(insight->daemon, NODE_CM_PATH))
		report_add(
			topic, STATUS_WARNING,
			SAY(NODE_CM_PATH
			    " is closed to the daemon's user, %s, so no program can connect by address",
			    user_name(insight->daemon->uid).text),
			ADVICE);
}

static void check_nodes(struct report *report, const struct insight *insight)
{
	_cleanup_(globfree) glob_t entries = sysfs_find(SYSFS_NODES "/uverbs*");
	enum status if_closed = STATUS_ERROR;

	/* An operator may keep one device of several from the daemon. */
	for (size_t i = 0; i < entries.gl_pathc; i++)
		if (!is_closed_to(insight->daemon, node_path(entries.gl_pathv[i]).text))
			if_closed = STATUS_WARNING;

	for (size_t i = 0; i < entries.gl_pathc; i++) {
		const struct attribute device = sysfs_read("%s/ibdev", entries.gl_pathv[i]);

		check_node(&(struct topic){ report, "nodes", device.text }, insight,
			   node_path(entries.gl_pathv[i]).text, if_closed);
	}
	check_cm_node(&(struct topic){ report, "nodes" }, insight);
}

/* Ports and their GIDs */

struct port {
	const char *path;
	char device[64];
	struct sentence name;
	bool is_ethernet;
};

static struct port port_at(const char *path)
{
	const char *device = path + strlen(SYSFS_DEVICES "/");
	struct port port = { .path = path };

	snprintf(port.device, sizeof(port.device), "%.*s", (int)strcspn(device, "/"), device);
	port.name = sentence("%s port %s", port.device, basename(path));
	port.is_ethernet = strcmp(sysfs_read("%s/link_layer", path).text, "Ethernet") == 0;
	return port;
}

static enum ibv_port_state state_at(const char *path)
{
	return (enum ibv_port_state)strtol(sysfs_read("%s/state", path).text, NULL, 10);
}

/* A port that has no GID does not say which interface it is on, but its device may. */
static struct attribute interface_of(const struct port *port)
{
	struct attribute name = sysfs_read("%s/gid_attrs/ndevs/0", port->path);

	if (!*name.text)
		name = sysfs_read(SYSFS_DEVICES "/%s/parent", port->device);
	return *name.text ? name : (struct attribute){ "INTERFACE" };
}

static void report_inactive(const struct topic *topic, const struct port *port, enum status status)
{
	if (port->is_ethernet)
		report_add(topic, status, SAY("%s is down", port->name.text),
			   SAY("run \"ip link set %s up\", and check the cable",
			       interface_of(port).text));
	else if (state_at(port->path) == IBV_PORT_DOWN)
		report_add(topic, status, SAY("%s is down", port->name.text),
			   "check the cable and the switch's port");
	else
		report_add(topic, status, SAY("%s has a link, but is not active", port->name.text),
			   "start a subnet manager, such as opensm, on the fabric");
}

static unsigned int count_routable_gids(const struct port *port)
{
	unsigned int count = 0;

	for (unsigned int index = 0; index <= UINT8_MAX; index++) {
		const struct attribute type =
			sysfs_read("%s/gid_attrs/types/%u", port->path, index);
		struct in6_addr gid;

		if (strstr(type.text, "v2") &&
		    inet_pton(AF_INET6, sysfs_read("%s/gids/%u", port->path, index).text, &gid) ==
			    1)
			count += !gid_is_link_local(gid.s6_addr);
	}
	return count;
}

static void check_gids(const struct topic *topic, const struct port *port)
{
	const unsigned int count = count_routable_gids(port);

	if (count > 0)
		found_ok(topic, "%s has %u routable RoCE v2 GID%s", port->name.text, count,
			 plural(count));
	else
		report_add(topic, STATUS_WARNING,
			   SAY("%s has no routable RoCE v2 GID", port->name.text),
			   SAY("give it an IP address: \"ip address add ADDRESS/PREFIX dev %s\"",
			       interface_of(port).text));
}

static void check_ports(struct report *report)
{
	_cleanup_(globfree) glob_t paths = sysfs_find(SYSFS_DEVICES "/*/ports/*");
	enum status if_inactive = STATUS_ERROR;

	/* Many hosts have a port that nobody has cabled. */
	for (size_t i = 0; i < paths.gl_pathc; i++)
		if (state_at(paths.gl_pathv[i]) == IBV_PORT_ACTIVE)
			if_inactive = STATUS_WARNING;

	for (size_t i = 0; i < paths.gl_pathc; i++) {
		const struct port port = port_at(paths.gl_pathv[i]);
		const struct topic topic = { report, "ports", port.device };

		if (state_at(port.path) != IBV_PORT_ACTIVE) {
			report_inactive(&topic, &port, if_inactive);
			continue;
		}
		found_ok(&topic, "%s is active", port.name.text);
		/* An active InfiniBand port always has its GID. */
		if (port.is_ethernet)
			check_gids(&(struct topic){ report, "gids", port.device }, &port);
	}
}

void check_host(struct report *report, const struct insight *insight)
{
	check_modules(report);
	check_kinds(report);
	check_nodes(report, insight);
	check_ports(report);
	check_landlock(report, insight);
}

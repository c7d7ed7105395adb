verbsd(8)

; SPDX-License-Identifier: MIT

# NAME

verbsd - lend RDMA resources to unprivileged programs

# SYNOPSIS

*verbsd* [*--config* _FILE_] [*--runtime-dir* _DIR_] [*--soft*]
\[*--check-config*]

# DESCRIPTION

verbsd owns the RDMA devices, and lends them to programs that connect to its
socket, through *libverbsd*(7) or unmodified under *verbsctl run*. It checks
every work request, and charges every object to a _tenant_, which is a set of
users and the limits that they share. A program's connection is a _session_. The
daemon serves each session from a separate, confined process, its _worker_.

The daemon stays in the foreground, and needs no privilege but access to
_/dev/infiniband_. It raises its soft limits on descriptors, locked memory and
file size to the hard ones. It limits each worker's threads, address space and
locked memory to a little more than its session has been charged.

# OPTIONS

*--config* _FILE_
	Read _FILE_, which must exist, and then _conf.d/\*.conf_ beside it. The
	default file may be missing; see *verbsd.conf*(5).

*--runtime-dir* _DIR_
	Put the sockets in _DIR_, and make it if needed. The default is
	_/run/verbsd_. A socket appears there only when it is ready. One daemon
	at a time can use a directory.

*--soft*
	Add the soft device *soft0*, which needs no hardware and reaches only
	the sessions of this daemon. It has every feature, unless the
	configuration declares it with *soft = bare*.

*--check-config*
	Print the configuration as it is understood, defaults included, and
	exit.

*--help*, *--version*
	Print that, and exit.

# SIGNALS

*SIGHUP*
	Read the configuration again, as *verbsctl reload* does.

*SIGTERM*, *SIGINT*
	End every session, remove the sockets that the daemon made, and exit with
	0. A worker that has not gone after 3 seconds is killed.

*SIGUSR2*
	Exit with 0, and leave the sessions to the next daemon. Without a
	service manager it is the same as *SIGTERM*.

# SYSTEMD

```
systemctl enable --now verbsd.socket
```

That also starts *verbsd-admin.socket*. The first connection to either starts
*verbsd.service*, as the user *verbsd*.

The service brings up *verbsd-opener.socket*. That starts *verbsd-opener*, a
small privileged program, when a client first registers shared memory that only
privilege can open, such as System V memory. A daemon that runs as root starts
the opener by itself.

Sessions, provisions and charges outlive *systemctl reload*, *systemctl restart*,
a package upgrade and a crash of the daemon, and their traffic goes on
meanwhile. That rests on systemd's descriptor store, and on Linux 5.3 or later.
*systemctl stop* ends every session. Without systemd, so does a restart.

The daemon takes at most 2048 sessions.

In the journal, lines have the fields that apply of *VERBSD_SESSION*,
*VERBSD_TENANT*, *VERBSD_CLIENT_UID* and *VERBSD_CLIENT_PID*. A refusal has
*ERRNO*, and its key as *VERBSD_LIMIT*. Elsewhere the log goes to standard
error.

# DEVICE NODES

Whoever can open _/dev/infiniband/uverbs\*_ can bypass the daemon. The udev
rule _99-verbsd-devices.rules_ closes those nodes and _rdma_cm_ to everyone but
root, the user *verbsd* and the group *rdma-direct*. Add a user to *rdma-direct*
to restore direct use, with no limits.

The package puts the rule in force when it is installed. After *make install*,
do that yourself:

```
udevadm control --reload
udevadm trigger --settle -s infiniband_verbs -s misc
```

A program that has a node open keeps it. A file of the rule's name in
_/etc/udev/rules.d_ replaces it, and an empty one turns it off.

On a kernel without Landlock the daemon refuses real devices, unless
*verbsd.conf*(5) has *landlock = optional*.

# FILES

_@sysconfdir@/verbsd/verbsd.conf_
	The default configuration.

_/run/verbsd/socket_
	For clients. Anyone may connect, and only tenants are admitted.

_/run/verbsd/admin_
	For root and the daemon's own user.

_/run/verbsd/opener_
	Where the daemon looks for its opener.

_/run/verbsd/provisions/NAME_
	A provision's directory, with its sockets _socket_ and _held_. See
	*verbsd-provision*(5).

_/run/verbsd/documents_, _/run/verbsd/private_
	The provisions' documents, and the directories of those with no user.

_@docdir@_
	The manual. Start with _operating.md_.

# EXIT STATUS

0, or 1 for a failure, or 2 for a wrong call.

# SEE ALSO

*verbsctl*(1), *verbsd.conf*(5), *verbsd-provision*(5), *libverbsd*(7)

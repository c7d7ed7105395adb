verbsd.conf(5)

; SPDX-License-Identifier: MIT

# NAME

verbsd.conf - tenants, limits and devices of verbsd

# SYNOPSIS

_@sysconfdir@/verbsd/verbsd.conf_

_@sysconfdir@/verbsd/conf.d/\*.conf_

# DESCRIPTION

These files say who may use RDMA through *verbsd*(8), and how much. They divide
users into _tenants_, each with its own limits.

The files have [sections], and lines of _key_ = _value_. Those in _conf.d_ are
read last, in the order of their names. A later file can add sections, or open
an earlier one and replace its keys.

Letter case does not matter, except in "Gb/s", "Gbps", "Gib/s" and their like,
which count bits. "#" or ";" starts a comment, at the start of a line or after a
blank. Commas or blanks separate the items of a list, which can go on over
indented lines.

In a size, K, M, G, T and P count in 1024s: "16G", "16 GiB" and "16gib" are the
same. "50%" is that share of the host's memory. A time has a unit, as in "2min",
or is a number of seconds. Any quota or rate can be *unlimited*, which may also
be written *infinity* or *max*.

Anything unknown is an error. So is a key that one file sets twice, and anything
with two readings, such as "16 GB", or a list whose ";" is followed only by more
items. *verbsd --check-config* finds errors without starting the daemon.

# DAEMON SECTION

The section *[daemon]* has:

*poll* = *adaptive* | *busy* | *sleep*
	What a poller does when it has no work. A poller is the daemon's thread
	that takes a program's work requests. By default it spins, then yields,
	then sleeps. With *busy* it never sleeps, and with *sleep* it sleeps at
	once.

*worker_timeout* = _time_ | *never*
	A worker, the process that serves one session, is killed if it does not
	answer the daemon for this long. That ends its session. It gets 2 seconds
	more for each GiB of its memory. The default is *30s*, and the least *1s*.

*landlock* = *required* | *optional*
	What happens on a kernel without Landlock. By default only soft devices
	work. With *optional* real ones do too, and a worker that its client
	has taken over can open whatever the daemon's user can. A change is for
	new sessions.

# DEVICE SECTIONS

A real device needs no section to be used. A section *[device NAME]* has:

*odp* = *auto* | *native* | *off*
	Use the device's on-demand paging unless it is known to be faulty (the
	default), wherever it is advertised, or never.

*soft* = *full* | *bare*
	Declare a soft device, with every feature native or with plain verbs
	only.

*habits* = _WORD_, ...
	Make a soft device behave as some real providers do, to test a program
	or verbsd against them. The words are *no_query_qp*, *silent_flush*,
	*no_channel*, *signalled_only*, *slow_commands*, *no_solicited*,
	*no_posts_in_error* and *stray_completions*. The default is *none*.

# TENANT SECTIONS

A section *[tenant NAME]* gives some users a share. If no file has one, there is
a tenant called *default*, for root and the daemon's own user.

## Members

*users*, *groups*
	Lists of names, numbers and ranges such as "2001-2010". A name with a
	blank needs quotes. "\*" is everyone. A match in *users* beats a match in
	*groups*, where supplementary groups count, and both beat "\*"; after
	that the first tenant wins. Anyone else is refused, root included. Names
	are looked up when the file is read, and a look-up that fails is an error.

## View

The view is the devices, ports, GIDs and CPUs that the tenant gets.

*devices* = *all* | _LIST_
	The devices that exist for the tenant. _NAME_:_PORT_ picks ports, which
	are renumbered from 1. A name that ends with "\*", such as "mlx5\_\*", is
	every device whose name starts so.

*gid* = *all* | *auto* | _LIST_
	Its GIDs: all as the device has them, the best one alone, or those that
	a list of indices, addresses or prefixes picks. With the last two, the
	best is shown at index 0.

*cpus* = *auto* | *any* | _LIST_
	Where its pollers run: on their device's NUMA node, or anywhere.
	A list such as "0-3, 8" binds the whole worker. Masks are refused.

The first value of each is the default. A device outside the view is *ENODEV*,
and a port or GID is *EINVAL*. A device or a CPU that the host lacks gives a
warning. If it has none of a tenant's *cpus*, that is an error.

## Reach

The reach is where the tenant may send.

*peers* = *any* | _LIST_
	The addresses and prefixes that its QPs and address handles may point
	at. Connection requests from any other are rejected, and a multicast
	group must be among them too.

*lids* = *any* | _LIST_
	On InfiniBand, the LIDs that they may point at, such as "5, 0x10-0x1f".
	Switches route by LID, so a tenant with *peers* needs this too in order
	to reach anything there.

*ports* = *any* | *none* | _LIST_
	The ports that it may bind and listen on with the connection manager,
	such as "4420, 7000-7099". A list also keeps its ports from the tenants
	that do not list them. *any* is each port from 1024 up that is not
	another's. A port that is another's is refused with *EADDRINUSE*. A lower
	one must be listed, and on a real device the daemon needs
	*CAP_NET_BIND_SERVICE* for it. To connect out needs no port in the list.

*pkeys*, *service_levels*, *traffic_classes* = *any* | _LIST_
	The values that it may use. P_Keys are hexadecimal, and their membership
	bit is ignored. *vb_connect_qp*(3) uses the first service level and
	traffic class.

The default is *any*. Anything else is refused with *EPERM*.

## Quotas

A quota limits what all of the tenant's sessions have together. A request that
would exceed it fails with *EDQUOT*, and 0 allows none. The defaults are shown.

*max_sessions* = 256
	Connections, each with a worker process.

*max_contexts* = 512
	Open devices.

*max_threads* = 1024
	Pollers: one for each context and thread domain.

*max_pds* = 4096
	Protection domains and parent domains.

*max_mrs* = 65536
	Memory regions.

*max_mws* = 65536
	Memory windows. 0 also forbids sends with invalidation.

*max_cqs* = 16384
	Completion queues.

*max_channels* = 1024
	Completion channels, and the connection manager's event channels.

*max_qps* = 16384
	Queue pairs.

*max_srqs* = 1024
	Shared receive queues.

*max_ahs* = 65536
	Address handles.

*max_cm_ids* = 65536
	Identifiers of the connection manager: one for each listener, and for
	each end of a connection.

*max_cm_requests* = 16384
	Connection requests that have come in, and are neither accepted nor
	rejected yet. Further ones are rejected.

*max_cm_events* = 262144
	Events of the connection manager that no program has read yet. At the
	limit, calls that would bring another fail, and connection requests are
	rejected. An event of a connection that exists is never lost.

*max_memberships* = 1024
	Memberships of multicast groups: one for each attachment of a QP, and one
	for each join.

*max_buffers* = 16384
	Buffers.

*max_memory* = 64 GiB
	Bytes of buffers, rings and queues.

*max_pinned* = 4 GiB
	Bytes under pinned MRs, in whole pages, once for each MR. Most training
	and MPI jobs need more than the default.

*max_odp* = 64 GiB
	Bytes under native on-demand MRs, in whole pages.

## Rates

A rate limits all of the tenant's sessions together, and allows a burst of 20
ms. The defaults are shown.

*max_bandwidth* = 100 Tbit/s
	The bytes that its sends, writes, reads and atomics carry, such as "10
	Gbit/s" or "1 GiB/s". Work past it waits.

*max_message_rate* = 10000000000/s
	The number of those work requests, with the binds and invalidations of
	memory windows.

*max_request_rate* = 100000/s
	New sessions, and requests that make, change or query an object. Requests
	past the rate wait. If the wait would exceed a second, requests and new
	sessions fail with *EAGAIN*. Destroying an object, and moving a QP to
	RESET or ERR, do not count.

*peers* and the rates govern what a tenant starts, not what remote peers read or
write.

# RELOADING

*verbsctl reload* reads the files again. If they have an error, nothing changes.
Otherwise it returns when no session uses anything that they take away.

A session ends if its user no longer gets its tenant. A context is lost if its
device leaves the view. A QP goes to ERR, and an address handle fails its sends,
if its port, GID or reach is taken away. A worker that has not confirmed this
after 10 seconds, and 2 more for each GiB that it is pinning, is killed.

Quotas, reach and rates apply at once. Lowering a quota takes nothing away. What
is added to the view, the *poll* mode and device settings are for new sessions.

# EXAMPLE

```
[tenant training]
users = 2001, 2002
devices = rxe0
gid = auto
peers = 192.0.2.0/24
max_qps = 1024
max_pinned = 16 GiB
max_bandwidth = 10 Gbit/s
```

# SEE ALSO

*verbsctl*(1), *verbsd*(8)

_configuration.md_ and _security.md_ in _@docdir@_

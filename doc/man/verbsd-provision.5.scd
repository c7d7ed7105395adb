verbsd-provision(5)

; SPDX-License-Identifier: MIT

# NAME

verbsd-provision - the document that declares what a job gets from verbsd

# DESCRIPTION

An orchestrator applies a document with *verbsctl provision apply* or
*vb_admin_apply_provision*(3). It gets a provision: a tenant with a socket of
its own, in a directory to mount into a container.

A document is one JSON object, in printable ASCII, of at most 32 KiB and 4
levels. A byte order mark of UTF-8 is skipped. Unknown keys, keys that are given
twice and *null* are refused. A refusal starts with the path of the field, and
changes nothing. A number may also be written as a string of digits.

# KEYS

*name*
	Required. Up to 63 letters, digits, "\_", "-" and ".", with a letter or
	digit at each end. No tenant or other provision may have it, in any
	letter case.

*tenant*
	A tenant of *verbsd.conf*(5). The provision's use also counts against it,
	and the provision never gets more than it has.

*user*
	The only user who is let in, as a name or a uid of the host. A name is
	looked up at each apply, and the uid is what is kept. Without it, whoever
	reaches the socket is let in, and only root and the daemon's user can
	reach or mount the directory.

*ttl*
	Delete the provision after this long with no client, from 1ms to 365d:
	"90s", "10min", "1h30m", or a number of seconds. The time starts again at
	each apply, and when the last client leaves. Without it, or with "never",
	the provision stays until it is deleted or the host restarts.

*devices*, *gid*, *cpus*, *peers*, *lids*, *ports*, *pkeys*, *service_levels*, *traffic_classes*
	As in *verbsd.conf*(5): an array of items, or the value as a string.

*limits*
	An object with any of the keys of *verbsd.conf*(5) that start with
	"max\_". A size is a number of bytes, or a string such as "4 GiB" or "50%".
	A share of the host's memory is kept as the size that it is at the apply.
	Any limit can be "unlimited", so that only the limit of *tenant* applies.

*objects*
	An array of up to 256 objects. See below.

*version*
	Of this format: 1.

*$schema*
	For editors. It is ignored.

A list or a limit that is left out is as in *tenant*, or without one has the
default of *verbsd.conf*(5).

# OBJECTS

These are made before the program starts, in a held session that outlives it.
The objects on a device share a protection domain. Each has:

*name*
	Required, and unique. Up to 63 letters, digits, "\_", "-" and ".", with a
	letter or digit first.

*type*
	Required: "mr", "td", "cq" or "qp".

*device*
	By default, the one that *vb_open_device*(3) would choose. An object may
	refer only to earlier ones that have the same *device*.

An MR gets a buffer of its own, and has:

*size*
	Required.

*access*
	An array of "local_write", "remote_read", "remote_write",
	"remote_atomic", "on_demand" and "relaxed_ordering". The default is
	"local_write", which remote writes and atomics need too.

*huge*
	*true* for huge pages.

A CQ has:

*td*
	The name of its thread domain, if any.

*entries*
	The default is that of *vb_create_cq*(3).

A QP starts in RESET, and has *td* too, and:

*qp_type*
	"rc", which is the default, "uc" or "ud".

*send_cq*, *recv_cq*
	Names of CQs. *send_cq* is required, and is the default for *recv_cq*.

*max_send_wr*, *max_recv_wr*, *max_send_sge*, *max_recv_sge*, *max_inline_data*
	The defaults are those of *vb_create_qp*(3).

*signal_all*
	*true* if every send is to give a completion.

# CHANGES

To apply a document again changes the provision in place. Changes of the limits,
*ttl*, *peers*, *lids*, *ports*, *pkeys*, *service_levels* and *traffic_classes* apply
to running sessions at once.
Running sessions also lose what is taken from *devices*, *gid*
or *cpus*, but only new sessions get what is added to those.
A change of *user* ends the previous user's sessions.

To change *tenant* or *objects*, or to add or remove *user*, delete the
provision first. If the provision has objects or a held session, the same goes
for a change of *user*, because a held session keeps its memory. And *devices*,
*gid* and *cpus* can then only be narrowed, with the devices and ports that are
left in the same order.

# EXAMPLE

```
{
  "name": "kv-7",
  "tenant": "training",
  "user": 2001,
  "devices": ["rxe0"],
  "limits": { "max_qps": 64, "max_pinned": "4 GiB" },
  "ttl": "10min",
  "objects": [
    { "name": "cache", "type": "mr", "size": "16 MiB",
      "access": ["local_write", "remote_read", "remote_write"] }
  ]
}
```

# FILES

_@pkgdatadir@/provision.schema.json_
	A JSON Schema for the document. The daemon checks more: references
	between objects, the ranges of values in strings, and what _tenant_ has.

# SEE ALSO

*verbsctl*(1), *vb_admin_apply_provision*(3), *verbsd.conf*(5), *verbsd*(8)

_provisions.md_ in _@docdir@_

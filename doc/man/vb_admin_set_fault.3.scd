vb_admin_set_fault(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_set_fault, vb_admin_clear_faults, vb_admin_list_faults,
vb_admin_free_faults, vb_fault_kind_str - make a soft device fail

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_set_fault(struct vb_admin *admin,
        const struct vb_fault *fault, uint64_t *id);
int vb_admin_clear_faults(struct vb_admin *admin,
        const struct vb_fault *pattern);
int vb_admin_list_faults(struct vb_admin *admin,
        struct vb_fault ***list);
void vb_admin_free_faults(struct vb_fault **list);
const char *vb_fault_kind_str(enum vb_fault_kind kind);
```

# DESCRIPTION

*vb_admin_set_fault*() puts a fault in force, in the place of any with the same
kind, device and aim, and stores its number in _id_ unless that is NULL.
*VB_FAULT*() makes _fault_, whose _kind_ is one of:

*VB_FAULT_LINK_DOWN*
	Nothing is sent or received, and the port stays active.

*VB_FAULT_PORT_DOWN*
	The same, but the port is down, with *IBV_EVENT_PORT_ERR*.

*VB_FAULT_FAIL_REGISTRATIONS*
	The next _count_ registrations, or one, fail with *ENOMEM*.

*VB_FAULT_FAIL_COMPLETIONS*
	The next _count_ work requests, or one, end with _status_, or with
	*IBV_WC_GENERAL_ERR*. *verbsctl*(1) lists the statuses.

*VB_FAULT_DELAY*
	Each send, write, read and atomic starts _delay_usec_ after it was
	posted, which goes up to a minute.

*VB_FAULT_VANISH*
	The device is removed, with *IBV_EVENT_DEVICE_FATAL*.

*VB_FAULT_REJECT_CONNECTIONS*
	The next _count_ connection requests, or one, are rejected.

*VB_FAULT_TIMEOUT_CONNECTIONS*
	The next _count_ connection requests, or one, get no answer, and time
	out after a second.

*VB_FAULT_PEER_VANISH*
	Connections that were made by address end as if their peers had been
	killed, and new requests find no listener.

_device_ may be NULL if there is one soft device. The fault is for one _session_,
or for the sessions of a _tenant_ and of its provisions, or with neither for
all. They share the count.

*vb_admin_clear_faults*() ends the faults that have the _id_, _kind_, _device_,
_session_ and _tenant_ of _pattern_, where that gives one. NULL matches all. A
fault also ends when its count is spent, with its session, and when the daemon
restarts. Both calls return when every session's worker has taken the change.

*vb_admin_list_faults*() lists those in force, oldest first. Each _count_ is what
is left. The list ends with NULL, and *vb_admin_free_faults*() frees it.

# RETURN VALUE

0, or the number of faults that were cleared or listed, or a negative errno.
*vb_fault_kind_str*() gives "link-down" and so on, or NULL.

# ERRORS

Besides those in *vb_admin_connect*(3):

*EOPNOTSUPP*
	The device is not a soft one.

*EINVAL*
	A member is out of range or is not for this kind, or _device_ is NULL and
	there are several.

*ENOENT*
	There is no such session or tenant, or the pattern's _id_ matches
	nothing.

*ENOSPC*
	64 faults are in force.

*ETIMEDOUT*
	The change is made, but a worker has not taken it after 20 seconds.

# SEE ALSO

*vb_get_async_event*(3), *verbsctl*(1), *libverbsd*(7)

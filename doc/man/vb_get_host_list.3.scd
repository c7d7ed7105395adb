vb_get_host_list(3)

; SPDX-License-Identifier: MIT

# NAME

vb_get_host_list, vb_free_host_list - list the IP addresses of the devices

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_get_host_list(struct vb_session *session,
        struct vb_host ***list);
void vb_free_host_list(struct vb_host **list);
```

# DESCRIPTION

*vb_get_host_list*() gives the IP addresses at which peers can reach the
session's active ports, within the tenant's *gid*. They are the addresses of the
daemon's network namespace, which a program in another cannot learn from
*getifaddrs*(3).

IPv4 addresses come first, then IPv6, and loopback addresses last. Link-local
addresses are left out. Each entry has:

_address_
	The address in digits, with no brackets.

_device_, _port_
	The name of the device that has the address, and the number of its port.

The list ends with NULL, and outlives the session. *vb_free_host_list*() frees
it, and takes NULL.

The call briefly opens each device that the session does not have open. It lists
at most 1,024 addresses of a device.

# RETURN VALUE

How many addresses there are, or a negative errno.

# ERRORS

Those of *vb_open_device*(3).

# SEE ALSO

*vb_listen*(3), *verbsctl*(1), *libverbsd*(7)

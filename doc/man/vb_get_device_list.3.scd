vb_get_device_list(3)

; SPDX-License-Identifier: MIT

# NAME

vb_get_device_list, vb_free_device_list, vb_device_name, vb_device_guid,
vb_device_numa_node, vb_device_node_type, vb_device_is_soft - list the devices

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_get_device_list(struct vb_session *session,
        struct vb_device ***list);
void vb_free_device_list(struct vb_device **list);
const char *vb_device_name(const struct vb_device *device);
__be64 vb_device_guid(const struct vb_device *device);
int vb_device_numa_node(const struct vb_device *device);
enum ibv_node_type vb_device_node_type(
        const struct vb_device *device);
int vb_device_is_soft(const struct vb_device *device);
```

# DESCRIPTION

*vb_get_device_list*() lists the devices in the tenant's view. The list ends
with NULL and outlives the session. *vb_free_device_list*() frees it, with its
devices.

The other calls describe a device from a list, or from *vb_context_device*(3).

# RETURN VALUE

*vb_get_device_list*() returns how many devices there are, which may be 0, or a
negative errno.

*vb_device_guid*() returns the node GUID, big-endian. *vb_device_numa_node*()
returns -1 for a device that has no node. *vb_device_is_soft*() returns 1 for a
soft device, which reaches only the sessions of the same daemon, and otherwise
0.

*vb_device_node_type*() returns *IBV_NODE_CA* for InfiniBand, RoCE and the soft
device, *IBV_NODE_UNSPECIFIED* for EFA, and *IBV_NODE_RNIC* for iWARP. A QP of
iWARP connects only by address.

# ERRORS

Those in *libverbsd*(7).

# SEE ALSO

*vb_open_device*(3), *ibv_get_device_list*(3), *libverbsd*(7)

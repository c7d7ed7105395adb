vb_query_device(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_device, vb_query_port, vb_query_pkey - query a device and its ports

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_query_device(struct vb_context *context,
        struct ibv_device_attr_ex *attr, size_t size);
int vb_query_port(struct vb_context *context, uint8_t port,
        struct ibv_port_attr *attr, size_t size);
int vb_query_pkey(struct vb_context *context, uint8_t port,
        uint32_t index, __be16 *pkey);
```

# DESCRIPTION

*vb_query_device*() gives what works through verbsd, natively or not. Each limit
is the lowest of the device's, the tenant's and verbsd's own.

*vb_query_port*() gives the present state of _port_. The ports in the tenant's
view are numbered from 1.

For both, _size_ is the size of the struct at _attr_.

*vb_query_pkey*() gives the P_Key at _index_ of the port's table, big-endian.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	There is no such port or index, or _size_ is 0 or above 4096.

# SEE ALSO

*vb_query_gid*(3), *vb_query_feature*(3), *ibv_query_device_ex*(3),
*ibv_query_port*(3), *libverbsd*(7)

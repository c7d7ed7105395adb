vb_query_gid(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_gid, vb_query_gid_ex, vb_query_gid_table, vb_query_best_gid - query
GIDs

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_query_gid(struct vb_context *context, uint8_t port,
        uint32_t index, union ibv_gid *gid);
int vb_query_gid_ex(struct vb_context *context, uint8_t port,
        uint32_t index, struct ibv_gid_entry *entry, size_t size);
int vb_query_gid_table(struct vb_context *context,
        struct ibv_gid_entry *entries, size_t max_entries,
        size_t entry_size);
int vb_query_best_gid(struct vb_context *context, uint8_t port);
```

# DESCRIPTION

These calls show the GIDs in the tenant's view, from among the first 256 of a
port.

*vb_query_gid*() gives the GID at _index_, or zeroes for an empty slot.
*vb_query_gid_ex*() gives its type too; _size_ is the size of the struct at
_entry_.

*vb_query_gid_table*() gives the entries in use on every port, each _entry_size_
bytes long.

*vb_query_best_gid*() finds the GID that *vb_connect_qp*(3) uses: RoCE v2 and
routable, if there is one.

# RETURN VALUE

*vb_query_gid_table*() returns the number of entries, *vb_query_best_gid*() an
index, and the others 0. All return a negative errno on failure.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	There is no such port or index, a size is 0 or above 4096, or there are
	more than _max_entries_ entries.

*ENODATA*
	*vb_query_gid_ex*() found an empty slot, or *vb_query_best_gid*() a port
	with no GID.

# SEE ALSO

*vb_query_port*(3), *ibv_query_gid_ex*(3), *verbsd.conf*(5), *libverbsd*(7)

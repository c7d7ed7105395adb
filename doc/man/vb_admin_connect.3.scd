vb_admin_connect(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_connect, vb_admin_disconnect - connect to the daemon as an operator

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_connect(const char *socket, struct vb_admin **admin);
void vb_admin_disconnect(struct vb_admin *admin);
```

# DESCRIPTION

*vb_admin_connect*() connects to the admin socket, which is for root and the
daemon's own user. A NULL _socket_ means _admin_ beside the socket that
*vb_connect*(3) would use. One thread at a time may use a connection.
*vb_admin_disconnect*() closes it, and takes NULL.

What the other admin calls return outlives the connection, and the calls that
free it take NULL. A list ends with NULL. Later releases add members at the ends
of the structs, and _size_ says how much of one this library has. Times are
microseconds since 1970, UTC.

# RETURN VALUE

*vb_admin_connect*() returns 0 or a negative errno.

# ERRORS

*ENOENT*, *ECONNREFUSED*
	No daemon listens at that path. A provision's directory has no admin
	socket.

*EACCES*
	The caller is neither root nor the daemon's user.

*EBUSY*
	The daemon already serves 64 admin connections.

Every admin call can also fail with:

*ETIMEDOUT*
	The daemon did not answer within 30 seconds, or 10 minutes more for
	*vb_admin_apply_provision*(3). The connection is then over.

*ECONNRESET*
	The connection is over.

*EPROTO*
	The reply does not fit the request.

*EOPNOTSUPP*
	The daemon is too old to know the request.

*ENOMEM*
	There is no memory.

# SEE ALSO

*vb_admin_list_sessions*(3), *vb_admin_list_tenants*(3), *vb_last_error*(3),
*verbsctl*(1), *libverbsd*(7)

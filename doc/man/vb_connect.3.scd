vb_connect(3)

; SPDX-License-Identifier: MIT

# NAME

vb_connect, vb_disconnect, vb_session_fd, vb_check_session - open and close a
session

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_connect(const char *socket, struct vb_session **session);
void vb_disconnect(struct vb_session *session);
int vb_session_fd(const struct vb_session *session);
int vb_check_session(struct vb_session *session);
```

# DESCRIPTION

*vb_connect*() opens a session with the daemon at the path _socket_. NULL means
the value of *VERBSD_SOCKET*, or else _/run/verbsd/socket_. The session belongs
to the tenant of the caller's user or groups, and counts against its
*max_sessions*.

*vb_disconnect*() frees every object and buffer of the session, and returns when
the tenant has them back and no device can write to the program's memory. If the
worker is stuck, that is when the daemon has killed it: see *worker_timeout* in
*verbsd.conf*(5). It takes NULL. In a child of *fork*(2) it only closes the
child's copy of the connection.

*vb_session_fd*() gives a descriptor that reports *POLLHUP* when the session
ends. Poll it with no events, and do not read or close it. None of the library's
descriptors is 0, 1 or 2, even if the program has closed those.

*vb_check_session*() tells whether the session has ended. *vb_poll_cq*(3)
notices that by itself within 20 ms.

# RETURN VALUE

*vb_connect*() and *vb_check_session*() return 0 or a negative errno.
*vb_session_fd*() returns the descriptor.

# ERRORS

Besides those in *libverbsd*(7):

*ENOENT*, *ECONNREFUSED*
	No daemon listens at that path.

*EACCES*
	The caller is in no tenant, or may not reach the socket.

*EDQUOT*
	The tenant is at *max_sessions*.

*EINVAL*
	The path is empty, or *VERBSD_DEBUG* has an unknown value.

*ENAMETOOLONG*
	The path has more than 107 bytes.

*EMFILE*, *ENFILE*, *EAGAIN*
	The daemon is out of descriptors or processes, or (*EAGAIN*) the tenant
	is past its *max_request_rate*.

# SEE ALSO

*vb_open_device*(3), *connect*(2), *verbsd.conf*(5), *libverbsd*(7)

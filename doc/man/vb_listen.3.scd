vb_listen(3)

; SPDX-License-Identifier: MIT

# NAME

vb_listen, vb_close_listener, vb_listener_fd, vb_listener_port,
vb_listener_address, vb_get_request - listen for connections at an address

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_listen(struct vb_session *session, const char *address,
        struct vb_listener **listener);
int vb_close_listener(struct vb_listener *listener);

int vb_listener_fd(const struct vb_listener *listener);
uint16_t vb_listener_port(const struct vb_listener *listener);
int vb_listener_address(struct vb_listener *listener, char *address,
        size_t size);

int vb_get_request(struct vb_listener *listener, int timeout_ms,
        struct vb_connection **connection);
```

# DESCRIPTION

*vb_listen*() listens for RC connections from *vb_dial*(3), or from any program
that uses librdmacm with *RDMA_PS_TCP*.

_address_ is "HOST:PORT". HOST is a name, an IPv4 address, or an IPv6 address in
brackets. With no HOST, as in ":7471", the listener takes requests at every
address of the session's devices, over IPv4 and IPv6. Of a name's addresses, it
takes the first that a device has, and tries IPv4 first. PORT is a number, and 0
means any that is free. The address is one of the daemon's network namespace.

*vb_listener_port*() gives the port. *vb_listener_address*() writes the
"HOST:PORT" to tell peers, for which *VB_ADDRESS_SIZE* bytes are enough. For a
listener on every address, HOST is the first of *vb_get_host_list*(3) that fits
the listener's family.

*vb_get_request*() takes the oldest request, and gives a connection for
*vb_accept*(3) or *vb_reject*(3). Free that with *vb_close_connection*(3). The
call waits for up to _timeout_ms_, or for ever if that is negative. It passes
over requests whose senders are known to have given up. Requests wait within the
tenant's *max_cm_requests*, and further ones are rejected.

*vb_listener_fd*() is readable while a request waits, and when the listener has
just failed. It reports *POLLHUP*, which may come without *POLLIN*, once the
session has ended. Poll it, and do not read or close it.

*vb_close_listener*() frees the port, and rejects the requests that have not been
taken. Connections go on. No other thread may be using the listener.

A listener counts once against *max_cm_ids* and once against *max_channels*, and
so does each connection.

# RETURN VALUE

*vb_listener_fd*() and *vb_listener_port*() cannot fail. The others return 0 or
a negative errno. If *vb_get_request*() cannot make the connection, as at a
quota, it has rejected the request.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	_address_ is not of the form "HOST:PORT".

*ENXIO*
	No host has that name.

*EADDRINUSE*
	Another listener has the port.

*EADDRNOTAVAIL*, *ENODEV*
	None of the session's devices has the address. One that only the
	program's own network namespace has is refused too.

*EPERM*
	The tenant's *ports* do not include the port.

*EACCES*
	The port is below 1024, and the daemon lacks the privilege for it.

*EAGAIN*
	No request came in time, or the name service did not answer.

*EINTR*
	A signal came while *vb_get_request*() waited.

*ENODEV* from *vb_get_request*()
	The listener's device has gone, or the operator has taken away its address
	or its port. Close the listener.

*ENODATA*, *ERANGE*
	For *vb_listener_address*(): no active port has an address, or _size_ is
	too small.

# SEE ALSO

*vb_dial*(3), *vb_check_connection*(3), *vb_get_host_list*(3),
*vb_find_listener*(3), *libverbsd*(7)

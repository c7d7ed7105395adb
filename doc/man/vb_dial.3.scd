vb_dial(3)

; SPDX-License-Identifier: MIT

# NAME

vb_resolve, vb_prepare_qp, vb_dial, vb_accept, vb_reject - connect a queue pair
by address

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_resolve(struct vb_session *session, const char *address,
        const struct vb_resolve_attr *attr,
        struct vb_connection **connection);

int vb_prepare_qp(struct vb_connection *connection, struct vb_qp *qp);

int vb_dial(struct vb_connection *connection, struct vb_qp *qp,
        const struct vb_connection_attr *attr);
int vb_accept(struct vb_connection *connection, struct vb_qp *qp,
        const struct vb_connection_attr *attr);
int vb_reject(struct vb_connection *connection,
        const void *private_data, size_t length);
```

# DESCRIPTION

A client gets a connection from *vb_resolve*(), and calls *vb_dial*(). A server
gets one from *vb_get_request*(3), and calls *vb_accept*() or *vb_reject*(). In
between, each makes an RC QP on the device that *vb_connection_device*(3) names.
The other end may be any program that uses librdmacm with *RDMA_PS_TCP*.

*vb_resolve*() finds the device and the path that lead to _address_, and does not
yet ask the peer's program anything. The address is "HOST:PORT", as for
*vb_listen*(3). Of a name's first 16 addresses, it takes the first that a device
reaches, and tries IPv4 first. _attr_ may be NULL, or come from
*VB_RESOLVE_ATTR*():

_source_
	The "HOST:PORT" to start from, whose PORT may be 0. By default the host's
	routes decide. They also decide if only the program's own network
	namespace has that address.

_timeout_ms_
	How long to look for the path; 10 seconds by default. The look-up of a name
	has the name service's own timeouts.

*vb_prepare_qp*() moves a QP to INIT, on the connection's port. The program can
then post receives, so that they are there before the peer can send. A QP that
has an SRQ, or that needs no receive at first, can do without this call.

*vb_dial*() and *vb_accept*() take a QP from RESET or INIT to RTS, and return
when the connection is made. The QP gets remote access as its MRs allow, up to 16
reads and atomics in flight each way, 6 retries and endless RNR retries. If the
peer uses librdmacm, its parameters decide some of those. _attr_ may be NULL, or
come from *VB_CONNECTION_ATTR*():

_private_data_, _private_data_length_
	Bytes for the peer's *vb_connection_private_data*(3): at most
	*VB_MAX_DIAL_DATA* (56) or *VB_MAX_ACCEPT_DATA* (196).

_timeout_ms_
	How long to wait for the peer. By default the call waits until the
	connection manager gives up, which can take over a minute. Neither a
	signal nor *pthread_cancel*(3) ends the wait.

_flags_
	With *VB_CONNECTION_NO_WAIT*, the call returns *-EINPROGRESS* as soon as it
	has sent its message. The program then calls *vb_check_connection*(3)
	whenever the connection's descriptor is readable, until that gives another
	result. It takes no _timeout_ms_: close the connection to give up.

*vb_reject*() refuses a request, with at most *VB_MAX_REJECT_DATA* (148) bytes of
private data. To close the connection does the same with none.

# RETURN VALUE

0 or a negative errno. If *vb_dial*() or *vb_accept*() fails for its arguments,
nothing has changed. After any other failure, the connection can only be closed.
Its QP is then in ERR if it had got beyond INIT. A QP whose *vb_dial*() was
rejected or not answered stays in INIT, with its receives, and can be dialled
again with a new connection.

# ERRORS

Besides those of *vb_modify_qp*(3):

*EINVAL*
	An address is not of the form "HOST:PORT". Or the QP is not RC, is past
	INIT or is on another device. Or the connection is not ready for this call.

*EMSGSIZE*
	The private data is too long.

*ENXIO*, *EAGAIN*
	No host has that name, or the name service did not answer.

*EHOSTUNREACH*
	None of the session's devices reaches the address.

*EADDRNOTAVAIL*
	No device has the source address. Or the destination is an address that
	only the program's own network namespace has.

*EPERM*
	The tenant's *peers* do not include the address.

*ECONNREFUSED*
	Nobody listens on that port.

*ECONNABORTED*
	The peer rejected the request, or has given up its own. A listener's
	host also rejects a request when too many wait, or the port's
	listener is on another address.

*ETIMEDOUT*
	No path was found in time, or the peer did not answer.

*ENODEV*
	The device has gone, or the daemon has no connection manager.

# SEE ALSO

*vb_listen*(3), *vb_check_connection*(3), *vb_connect_qp*(3), *libverbsd*(7)

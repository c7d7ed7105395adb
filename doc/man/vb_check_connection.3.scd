vb_check_connection(3)

; SPDX-License-Identifier: MIT

# NAME

vb_check_connection, vb_connection_fd, vb_close_connection, vb_connection_device,
vb_connection_local_address, vb_connection_peer_address,
vb_connection_private_data, vb_qp_of_connection - watch, describe and close a
connection

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_check_connection(struct vb_connection *connection);
int vb_connection_fd(const struct vb_connection *connection);
int vb_close_connection(struct vb_connection *connection);

const char *vb_connection_device(
        const struct vb_connection *connection);
const char *vb_connection_local_address(
        const struct vb_connection *connection);
const char *vb_connection_peer_address(
        const struct vb_connection *connection);
const void *vb_connection_private_data(
        const struct vb_connection *connection, size_t *length);
struct vb_qp *vb_qp_of_connection(
        const struct vb_connection *connection);
```

# DESCRIPTION

*vb_check_connection*() acts on what has happened to a connection, and says how
it stands. It never waits for the peer. When it finds that the peer has
disconnected, it moves the QP to ERR, which flushes the outstanding work.
Completions that came before stay in their CQs. A peer disconnects when it closes
its connection, exits or is killed. Nothing tells of a host that has lost its
power or its link, except that a send to it fails.

*vb_connection_fd*() is readable when *vb_check_connection*() has something to
act on, or the session has ended. Poll it, and do not read or close it. Once
*vb_check_connection*() has told of the connection's end, the descriptor need not
become readable again.

*vb_close_connection*() disconnects, rejects a request that has no answer, or
gives up one that has been sent. It then frees the connection, which no other
thread may be using. A QP that was connected goes to ERR, so wait for the
completion of the last send first. The QP is not destroyed. It may be destroyed
before the connection or after it, but not while another thread is making the
connection.

*vb_connection_device*() gives the name for *vb_open_device*(3).
*vb_connection_local_address*() and *vb_connection_peer_address*() give each
end's "HOST:PORT", in digits. The strings last as long as the connection.

*vb_connection_private_data*() gives the bytes that came with the peer's request,
acceptance or rejection, and their number in _length_, which may be NULL.
InfiniBand and RoCE pad them with zeroes to the most that the message can carry,
so put a length in them if it matters. A held session does not keep them.

*vb_qp_of_connection*() gives the QP that was dialled or accepted. It gives NULL
before that, if the connection could not be made, and if the QP has been
destroyed or moved to RESET. The connection then leaves that QP alone.

# RETURN VALUE

*vb_check_connection*() returns 0 while the connection is up, and otherwise a
negative errno. *vb_close_connection*() returns 0 or a negative errno, and
succeeds after the session has ended too.

# ERRORS

Besides those of *vb_dial*(3):

*EINPROGRESS*
	The connection is not made yet.

*ENOTCONN*
	The peer has disconnected, or the operator has taken away what the
	connection used.

*ENODEV*
	The device has gone.

Once the connection has ended, each call gives the same error.

# SEE ALSO

*vb_dial*(3), *vb_listen*(3), *vb_find_connection*(3), *libverbsd*(7)

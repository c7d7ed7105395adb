vb_connect_qp(3)

; SPDX-License-Identifier: MIT

# NAME

vb_connect_qp, vb_qp_endpoint - connect two queue pairs

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_connect_qp(struct vb_qp *qp,
        const struct vb_endpoint *peer);
int vb_qp_endpoint(struct vb_qp *qp,
        struct vb_endpoint *endpoint);
```

# DESCRIPTION

*vb_qp_endpoint*() gives all that a peer needs to reach the QP. The 64 bytes are
the same on every machine, so send them in any way.

*vb_connect_qp*() takes a QP from RESET or INIT to RTS, with the best GID, the
MTU that both ends have, and remote access as its MRs allow. An RC QP gets an
ACK timeout of 268 ms with 6 retries, and endless RNR retries. For other values,
use *vb_modify_qp*(3).

A UD QP has no peer, so _peer_ may then be NULL.

To connect to a host and a port, with no exchange of endpoints, see *vb_dial*(3).

# RETURN VALUE

0 or a negative errno. If *vb_connect_qp*() fails, the QP stays in the last
state that it reached.

# ERRORS

Besides those of *vb_modify_qp*(3):

*EINVAL*
	The QP is past INIT, _peer_ is not an endpoint, or the two ends differ
	in type or link layer.

*ENODATA*
	The port has no GID.

# SEE ALSO

*vb_create_qp*(3), *vb_create_ah_to*(3), *vb_query_best_gid*(3), *libverbsd*(7)

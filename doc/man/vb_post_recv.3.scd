vb_post_recv(3)

; SPDX-License-Identifier: MIT

# NAME

vb_post_recv, vb_post_srq_recv - post receives

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_post_recv(struct vb_qp *qp, struct ibv_recv_wr *wr,
        struct ibv_recv_wr **bad_wr);
int vb_post_srq_recv(struct vb_srq *srq, struct ibv_recv_wr *wr,
        struct ibv_recv_wr **bad_wr);
```

# DESCRIPTION

These post the chain of receives at _wr_. They return when the device has the
buffers, so the peer may then be told to send. That takes a round trip to the
daemon: chain receives, or create the queue with *VB_QP_NO_RECV_WAIT* or
*VB_SRQ_NO_RECV_WAIT*.

A UD receive starts with *VB_GRH_SIZE* (40) bytes of routing header, which
_byte_len_ counts. A bad key or range ends in an error completion.

# RETURN VALUE

0 or a negative errno. On failure, the first request that was not posted is
stored at _bad_wr_, unless that is NULL. The ones before it were posted.

# ERRORS

*ENOMEM*
	The queue is full.

*EINVAL*
	The QP is in RESET or has an SRQ, or there are too many SGEs.

*EDQUOT*
	An implicit MR needs pinned memory, and the tenant has none left.

*EDEADLK*
	See *vb_alloc_td*(3).

*ECONNRESET*
	The session has ended.

# SEE ALSO

*vb_post_send*(3), *vb_poll_cq*(3), *ibv_post_recv*(3), *libverbsd*(7)

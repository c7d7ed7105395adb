vb_alloc_mw(3)

; SPDX-License-Identifier: MIT

# NAME

vb_alloc_mw, vb_dealloc_mw, vb_bind_mw, vb_mr_for_bind - memory windows

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_alloc_mw(struct vb_pd *pd, enum ibv_mw_type type,
        struct ibv_mw **mw);
int vb_dealloc_mw(struct ibv_mw *mw);
int vb_bind_mw(struct vb_qp *qp, struct ibv_mw *mw,
        const struct ibv_mw_bind *bind);
struct ibv_mr *vb_mr_for_bind(struct vb_mr *mr);
```

# DESCRIPTION

A memory window gives peers access to a part of an MR, under an rkey of its own.
Work requests open and close it, which costs much less than registering an MR.

*vb_alloc_mw*() makes a window that opens nothing yet, and counts it against
*max_mws*. The result is for this library, and never for libibverbs.
*vb_dealloc_mw*() closes and frees it.

A bind names an MR with *IBV_ACCESS_MW_BIND*, a range of its iovas, and the
remote access to give. Writes and atomics need an MR with
*IBV_ACCESS_LOCAL_WRITE*, and the MR cannot be zero-based.
The window, the MR and the QP must share a PD, and the
QP is RC or UC. *vb_mr_for_bind*() gives what stands for the MR in
_struct ibv_mw_bind_info_.

## Type 1

*vb_bind_mw*() posts a bind, and stores the window's next key in _mw->rkey_. If
the bind ends in an error, put the old key back. A bind replaces the one before
it, and one of length 0 closes the window. Peers reach it through any QP of the
PD.

## Type 2

Post *IBV_WR_BIND_MW* with *vb_post_send*(3). The request chooses the low byte
of the new key, for example with *ibv_inc_rkey*(3). Store that key in _mw->rkey_
before the next bind. With *IBV_ACCESS_ZERO_BASED*, peers address the window
from 0. Only the peer of the QP that bound the window can reach it.

The window must be invalidated before it is bound again. Either that QP posts
*IBV_WR_LOCAL_INV*, or its RC peer posts *IBV_WR_SEND_WITH_INV*, with the key in
_invalidate_rkey_. The receive of such a send has *IBV_WC_WITH_INV*, and the key
in _invalidated_rkey_. Soft-RoCE keeps the QP while the window is bound, and
*vb_destroy_qp*(3) fails with *EBUSY*. Where the QP can be destroyed first, the
window can then only be freed.

## Failures

A bind that breaks these rules ends in *IBV_WC_MW_BIND_ERR*, and a local
invalidation in *IBV_WC_LOC_QP_OP_ERR*. A send with a wrong key fails its
receive. Each takes the QP on which it fails to ERR. A NIC may give a failed
invalidation another status, and may accept a stale key of the right window.

*vb_dereg_mr*(3) fails while a window is bound to the MR. Both it and
*vb_dealloc_mw*() wait for the binds and invalidations that name their object,
until those are 500 ms old. After that, the first fails with *EBUSY*, and the
second takes the QP to ERR with *IBV_EVENT_QP_FATAL*.

A held session does not keep windows.

# RETURN VALUE

*vb_mr_for_bind*() returns a pointer that lasts as long as the MR. The others
return 0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7), and for *vb_bind_mw*() those in
*vb_post_send*(3):

*EINVAL*
	_type_ is unknown; or *vb_bind_mw*() has a window of type 2,
	*IBV_ACCESS_ZERO_BASED*, or a length and no MR.

*EOPNOTSUPP*
	The device has no windows of that type, or the daemon is of release 1.0.

# SEE ALSO

*vb_reg_mr*(3), *ibv_alloc_mw*(3), *ibv_bind_mw*(3), *libverbsd*(7)

vb_attach_mcast(3)

; SPDX-License-Identifier: MIT

# NAME

vb_attach_mcast, vb_detach_mcast - receive the datagrams of a multicast group

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_attach_mcast(struct vb_qp *qp, const union ibv_gid *gid,
                    uint16_t lid);
int vb_detach_mcast(struct vb_qp *qp, const union ibv_gid *gid,
                    uint16_t lid);
```

# DESCRIPTION

*vb_attach_mcast*() attaches a UD QP to a multicast group. The QP then gets a copy
of each datagram that is sent to the group with the QP's Q_Key. To send one, use
an address handle whose _grh.dgid_ is the group, and the QP number 0xffffff. The
sender need not be attached.

_gid_ is in ff00::/8, or is an IPv4 address in 224.0.0.0/4 after the prefix
::ffff:0:0/96. _lid_ is the group's LID on InfiniBand, and any number on RoCE.
Attaching tells only the device. To have a network's switches bring the group's
datagrams to this host, join the group with *rdma_join_multicast*(3).

Each attachment counts against the tenant's *max_memberships*. To attach a QP
again with the same _gid_ and _lid_ changes nothing.

*vb_detach_mcast*() undoes an attachment. It also succeeds when the device has
gone. While a QP is attached to any group, *vb_destroy_qp*(3) fails with *EBUSY*.
A QP that a held session keeps stays attached for the next program.

If a reload takes a group out of the tenant's *peers*, the QP gets no more of that
group's datagrams. Unless it is in RESET, it also goes to ERR, with
*IBV_EVENT_QP_FATAL*. The program must still detach it.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	The QP is not UD, or _gid_ and _lid_ name no multicast group, or the QP to
	detach is not attached with them.

*EPERM*
	The tenant's *peers* do not include the group.

*ENOMEM*
	The device has no room for another group, or for another QP in this one.

*EOPNOTSUPP*
	The device has no multicast.

# SEE ALSO

*vb_create_ah*(3), *vb_post_send*(3), *ibv_attach_mcast*(3), *libverbsd*(7)

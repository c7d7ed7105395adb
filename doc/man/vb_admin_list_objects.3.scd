vb_admin_list_objects(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_list_objects, vb_admin_free_objects, vb_kind_str - list a session's
objects

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_list_objects(struct vb_admin *admin,
        uint64_t session, struct vb_object_info ***list);
void vb_admin_free_objects(struct vb_object_info **list);
const char *vb_kind_str(enum vb_kind kind);
```

# DESCRIPTION

*vb_admin_list_objects*() lists the objects of the session whose id is
_session_. A parent may come after its children. All of it is the word of the
session's worker, which reads from the client: a handle may name nothing,
parents may form a circle, and _device_ and _name_ must be escaped to be shown.

A member that a kind does not have is 0 or NULL.

_handle_, _kind_, _parent_, _support_
	Of every object. The parent is the context or PD that it was made from.

_name_
	What a held session keeps it under; see *vb_find_mr*(3).

_device_
	Of a context, and of an identifier that is on a device.

_td_
	Of a parent domain.

_address_, _length_, _access_
	Of an MR, and the first two of a buffer. An implicit MR has 0 and
	UINT64_MAX.

_iova_
	What SGEs and peers call an MR's first byte. An MR on a dma-buf has the
	_address_ 0.

_mw_type_
	Of a memory window.

_depth_
	What a CQ or an SRQ holds, or a QP's send queue.

_qp_num_, _qp_type_, _qp_state_, _send_cq_, _recv_cq_, _srq_, _throttled_
	Of a QP. The last counts the sends that wait for the tenant's rates.

_port_, _peer_lid_, _peer_gid_, _peer_qp_num_
	Of a connected QP or an address handle. The port is the device's own
	number for it.

_cm_state_, _local_address_, _local_port_, _peer_address_, _peer_port_, _qp_
	Of an identifier of the connection manager, which also has _qp_type_ and
	_port_. A listener has the state *VB_CM_STATE_LISTENING*, and a connection
	*VB_CM_STATE_CONNECTED*. An IP address is given as RoCE's GID, so one of
	IPv4 starts with ::ffff:. _qp_ is the handle of the QP that it connects.

_waiting_requests_
	Of a listener: the connection requests that its program has not taken.

# RETURN VALUE

*vb_admin_list_objects*() returns the number of entries, or a negative errno.

*vb_kind_str*() returns "context", "td", "qp" and so on, and NULL for a kind
that the library does not know.

# ERRORS

Besides those in *vb_admin_connect*(3):

*ENOENT*
	There is no such session.

*ETIMEDOUT*
	The session's worker did not answer. The connection goes on.

# SEE ALSO

*vb_admin_list_sessions*(3), *libverbsd*(7)

vb_find_mr(3)

; SPDX-License-Identifier: MIT

# NAME

vb_find_mr, vb_find_td, vb_find_cq, vb_find_srq, vb_find_qp, vb_find_listener,
vb_find_connection, vb_name_mr, vb_name_td, vb_name_cq, vb_name_srq, vb_name_qp,
vb_name_listener, vb_name_connection - find and name the objects of a held
session

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_find_mr(struct vb_session *session, const char *name,
        struct vb_mr **mr);
int vb_find_td(struct vb_session *session, const char *name,
        struct vb_td **td);
int vb_find_cq(struct vb_session *session, const char *name,
        struct vb_cq **cq);
int vb_find_srq(struct vb_session *session, const char *name,
        struct vb_srq **srq);
int vb_find_qp(struct vb_session *session, const char *name,
        struct vb_qp **qp);
int vb_find_listener(struct vb_session *session, const char *name,
        struct vb_listener **listener);
int vb_find_connection(struct vb_session *session, const char *name,
        struct vb_connection **connection);

int vb_name_mr(struct vb_mr *mr, const char *name);
int vb_name_td(struct vb_td *td, const char *name);
int vb_name_cq(struct vb_cq *cq, const char *name);
int vb_name_srq(struct vb_srq *srq, const char *name);
int vb_name_qp(struct vb_qp *qp, const char *name);
int vb_name_listener(struct vb_listener *listener, const char *name);
int vb_name_connection(struct vb_connection *connection,
        const char *name);
```

# DESCRIPTION

*vb_find_mr*() and its like give the object that has _name_. They ask nothing of
the daemon, and give the same pointer each time.

*vb_name_mr*() and its like give an object a name, or another name. The session
then keeps it when the program goes, with all that it depends on: its context and
domains, an MR's buffers, and a QP's CQs and SRQ. A NULL _name_ takes the name
away, and so does destroying the object.

A connection must be connected, and its QP must have a name already. If the QP
has lost its name or been reset when the program goes, the connection is closed.
Requests that wait at a named listener stay for the next program.

A name has 1 to *VB_MAX_NAME_LENGTH* (63) letters, digits, ".", "\_" and "-".
Objects of all kinds share one set of at most *VB_MAX_NAMES* (4096) names.

The objects of the provision's document cannot be renamed or destroyed: that is
*EPERM*. *vb_close_device*(3) refuses a context that has a named object.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EOPNOTSUPP*
	The session is not from *vb_attach*(3).

*ENOENT*
	No object has the name.

*EEXIST*
	Another object has it.

*EINVAL*
	The object that has it is of another kind, or it is not a name. Or the MR is
	implicit, or lies in memory of *vb_share_memory*(3) or *vb_map_buffer*(3).
	Or the connection is not connected, or its QP has no name.

*EPERM*
	The object is the document's.

*EDQUOT*
	The session has as many names as it can.

# SEE ALSO

*vb_attach*(3), *vb_pd_of_mr*(3), *libverbsd*(7)

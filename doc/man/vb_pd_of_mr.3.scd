vb_pd_of_mr(3)

; SPDX-License-Identifier: MIT

# NAME

vb_pd_of_mr, vb_pd_of_cq, vb_pd_of_srq, vb_pd_of_qp, vb_pd_of_domain,
vb_context_of_pd, vb_context_of_td, vb_context_of_cq, vb_set_cq_context,
vb_set_srq_context, vb_set_qp_context, vb_set_cq_channel - take up an object that
another program made

# SYNOPSIS

```
#include <verbsd/verbsd.h>

struct vb_pd *vb_pd_of_mr(const struct vb_mr *mr);
struct vb_pd *vb_pd_of_cq(const struct vb_cq *cq);
struct vb_pd *vb_pd_of_srq(const struct vb_srq *srq);
struct vb_pd *vb_pd_of_qp(const struct vb_qp *qp);
struct vb_pd *vb_pd_of_domain(struct vb_pd *domain);
struct vb_context *vb_context_of_pd(const struct vb_pd *pd);
struct vb_context *vb_context_of_td(const struct vb_td *td);
struct vb_context *vb_context_of_cq(const struct vb_cq *cq);

void vb_set_cq_context(struct vb_cq *cq, void *cq_context);
void vb_set_srq_context(struct vb_srq *srq, void *srq_context);
void vb_set_qp_context(struct vb_qp *qp, void *qp_context);
int vb_set_cq_channel(struct vb_cq *cq, struct vb_channel *channel);
```

# DESCRIPTION

These are for the objects that *vb_find_mr*(3) and its like give, and work in any
session.

*vb_pd_of_mr*() and its like give the domain that the object was made in. That
may be a parent domain, and for a CQ it may be NULL. *vb_pd_of_domain*() gives the
PD that a parent domain was made from, and a PD itself. *vb_context_of_pd*() and its
like give the open device. *vb_query_qp*(3) gives a QP's CQs and SRQ.

An object that was found has NULL for its _cq_context_, _srq_context_ or
_qp_context_. Set it before other threads use the object.

A CQ that was found has no completion channel. *vb_set_cq_channel*() gives it one
of the same context.

# RETURN VALUE

*vb_set_cq_channel*() returns 0 or a negative errno. The others cannot fail.

# ERRORS

Besides those in *libverbsd*(7):

*EBUSY*
	The CQ has a channel already.

# SEE ALSO

*vb_attach*(3), *vb_create_comp_channel*(3), *libverbsd*(7)

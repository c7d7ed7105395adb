vb_create_cq(3)

; SPDX-License-Identifier: MIT

# NAME

vb_create_cq, vb_destroy_cq, vb_cq_entries, vb_cq_context - create and destroy a
completion queue

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_create_cq(struct vb_context *context,
        const struct vb_cq_attr *attr, struct vb_cq **cq);
int vb_destroy_cq(struct vb_cq *cq);
uint32_t vb_cq_entries(const struct vb_cq *cq);
void *vb_cq_context(const struct vb_cq *cq);
```

# DESCRIPTION

A CQ counts against *max_cqs*, and its ring against *max_memory*. *VB_CQ_ATTR*()
makes _attr_, from these members:

_entries_
	How many completions it must hold; 256 by default.

_channel_, _comp_vector_
	Where its events go, if anywhere.

_domain_
	A parent domain, or NULL. Without a thread domain, the CQ is
	thread-safe, and is served by its first QP's thread.

_cq_context_
	What *vb_cq_context*() returns.

# RETURN VALUE

*vb_create_cq*() and *vb_destroy_cq*() return 0 or a negative errno.
*vb_cq_entries*() returns how many completions the CQ holds, which is at least
as many as were asked for.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	_entries_ or _comp_vector_ is too large.

*EBUSY*
	A QP still uses the CQ.

# SEE ALSO

*vb_poll_cq*(3), *vb_create_comp_channel*(3), *ibv_create_cq*(3), *libverbsd*(7)

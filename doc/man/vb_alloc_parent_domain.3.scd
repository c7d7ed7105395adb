vb_alloc_parent_domain(3)

; SPDX-License-Identifier: MIT

# NAME

vb_alloc_parent_domain - join a protection domain with a thread domain and an
allocator

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_alloc_parent_domain(struct vb_pd *pd,
        const struct vb_parent_domain_attr *attr,
        struct vb_pd **domain);
```

# DESCRIPTION

A parent domain is accepted wherever a PD is, and shares the keys of _pd_. It
counts against *max_pds*, and *vb_dealloc_pd*(3) frees it.
*VB_PARENT_DOMAIN_ATTR*() makes _attr_, from these members:

_td_
	The thread domain of its QPs, SRQs and CQs, or NULL.

_alloc_, _free_
	Both or neither. They run in the program, and supply the memory that the
	library keeps for the domain's QPs, SRQs and CQs. Rings, and the queues
	that the device reads, do not come from them.

_pd_context_
	Passed to both.

```
void *(*alloc)(struct vb_pd *domain, void *pd_context,
        size_t size, size_t alignment, uint64_t resource_type);
void (*free)(struct vb_pd *domain, void *pd_context,
        void *pointer, uint64_t resource_type);
```

_alloc_ returns aligned memory, zeroed or not; or *IBV_ALLOCATOR_USE_DEFAULT*;
or NULL, which fails the creation with *ENOMEM*. Misaligned memory fails it with
*EINVAL*. _size_ is a multiple of _alignment_. Each block goes to _free_ once,
also when a creation fails.

A callback runs under the session's lock. It may make requests, such as
*vb_alloc_buffer*(3). It must not post, poll or reset a QP, or wait for another
thread that calls the library.

_resource_type_ is *VB_RESOURCE_QP*, *VB_RESOURCE_SRQ*, *VB_RESOURCE_CQ*,
*VB_RESOURCE_SEND_QUEUE* or *VB_RESOURCE_RECV_QUEUE*.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	Only one callback was given, _pd_ is itself a parent domain, or _td_
	belongs to another context.

# SEE ALSO

*vb_alloc_td*(3), *vb_alloc_pd*(3), *ibv_alloc_parent_domain*(3), *libverbsd*(7)

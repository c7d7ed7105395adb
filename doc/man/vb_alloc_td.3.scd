vb_alloc_td(3)

; SPDX-License-Identifier: MIT

# NAME

vb_alloc_td, vb_dealloc_td - allocate and free a thread domain

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_alloc_td(struct vb_context *context, struct vb_td **td);
int vb_dealloc_td(struct vb_td *td);
```

# DESCRIPTION

A thread domain has a ring and a daemon thread of its own, and counts against
*max_threads*. QPs, SRQs and CQs get into it through a parent domain. They take
no lock, so one thread at a time may use them.

Where the provider has no thread domains, only the library drops its locks, and
*vb_td_support*(3) says *VB_EMULATED*.

With *VERBSD_DEBUG* set to "threads" at *vb_connect*(3), a thread that posts or
polls while another is inside the domain gets *EDEADLK*.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EBUSY*
	A parent domain or another object still uses the thread domain.

# SEE ALSO

*vb_alloc_parent_domain*(3), *ibv_alloc_td*(3), *libverbsd*(7)

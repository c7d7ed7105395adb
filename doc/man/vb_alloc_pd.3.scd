vb_alloc_pd(3)

; SPDX-License-Identifier: MIT

# NAME

vb_alloc_pd, vb_dealloc_pd - allocate and free a protection domain

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_alloc_pd(struct vb_context *context, struct vb_pd **pd);
int vb_dealloc_pd(struct vb_pd *pd);
```

# DESCRIPTION

*vb_alloc_pd*() makes a protection domain, which counts against *max_pds*.
*vb_dealloc_pd*() frees one, or a parent domain.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EBUSY*
	Another object still uses the domain.

# SEE ALSO

*vb_alloc_parent_domain*(3), *vb_reg_mr*(3), *ibv_alloc_pd*(3), *libverbsd*(7)

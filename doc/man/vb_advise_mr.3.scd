vb_advise_mr(3)

; SPDX-License-Identifier: MIT

# NAME

vb_advise_mr - prefetch pages of on-demand memory regions

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_advise_mr(struct vb_pd *pd,
        enum ibv_advise_mr_advice advice, uint32_t flags,
        const struct ibv_sge *sg_list, uint32_t num_sge);
```

# DESCRIPTION

This prefetches the ranges in _sg_list_, of which there are 1 to
*VB_MAX_ADVISE_SGE* (128). Each has the lkey of an on-demand MR of _pd_. Where
prefetching is emulated, the pages are only allocated.

_advice_ is *IBV_ADVISE_MR_ADVICE_PREFETCH*,
*IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE* or
*IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT*. With *IBV_ADVISE_MR_FLAG_FLUSH* in
_flags_, the call returns when the device is done.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	The advice, a flag or the number of ranges is wrong, or an lkey is not
	that of an on-demand MR of _pd_.

*EFAULT*
	A range lies outside its MR, or is not mapped.

*EPERM*
	The advice is for writing, and the MR lacks *IBV_ACCESS_LOCAL_WRITE*.

# SEE ALSO

*vb_reg_mr*(3), *ibv_advise_mr*(3), *libverbsd*(7)

vb_query_feature(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_feature, vb_feature_str, vb_support_str, vb_td_support, vb_pd_support,
vb_mr_support, vb_cq_support, vb_srq_support, vb_qp_support - tell native
features from emulated ones

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_query_feature(struct vb_context *context,
        enum vb_feature feature);
const char *vb_feature_str(enum vb_feature feature);
const char *vb_support_str(enum vb_support support);
enum vb_support vb_td_support(const struct vb_td *td);
enum vb_support vb_pd_support(const struct vb_pd *pd);
enum vb_support vb_mr_support(const struct vb_mr *mr);
enum vb_support vb_cq_support(const struct vb_cq *cq);
enum vb_support vb_srq_support(const struct vb_srq *srq);
enum vb_support vb_qp_support(const struct vb_qp *qp);
```

# DESCRIPTION

A feature is *VB_NATIVE* if the device provides it, *VB_EMULATED* if verbsd
does, and otherwise *VB_ABSENT*. *vb_query_feature*() says which, for
*VB_FEATURE_THREAD_DOMAIN*, *VB_FEATURE_PARENT_DOMAIN*, *VB_FEATURE_ODP*,
*VB_FEATURE_IMPLICIT_ODP*, *VB_FEATURE_PREFETCH*, *VB_FEATURE_DATA_IN_ORDER*,
*VB_FEATURE_ATOMICS* or *VB_FEATURE_SRQ*.

*vb_mr_support*() and its like say so for one object. It is native if the device
does all that was asked of it.

# RETURN VALUE

*vb_query_feature*() returns an _enum vb_support_, or a negative errno.

*vb_support_str*() returns "native", "emulated" or "absent". *vb_feature_str*()
returns "thread_domain" and so on, and NULL past the last feature.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	This library does not know _feature_.

# SEE ALSO

*vb_query_odp_caps*(3), *verbsctl*(1), *libverbsd*(7)

vb_query_odp_caps(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_odp_caps - query on-demand paging

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_query_odp_caps(struct vb_context *context,
        struct vb_odp_caps *caps);
```

# DESCRIPTION

This fills in _caps_, which *VB_ODP_CAPS*() makes. Two of its members are each a
_struct ibv_odp_caps_:

_usable_
	What works with on-demand MRs, natively or not.

_native_
	What the device does itself, and so what *vb_reg_mr_ex*(3) can require.

# RETURN VALUE

0 or a negative errno.

# ERRORS

Those in *libverbsd*(7).

# SEE ALSO

*vb_reg_mr*(3), *vb_advise_mr*(3), *ibv_query_device_ex*(3), *libverbsd*(7)

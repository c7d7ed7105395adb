vb_amount(3)

; SPDX-License-Identifier: MIT

# NAME

vb_amount, vb_quota_str, vb_quota_is_bytes, vb_rate_limit, vb_rate_str - read
quotas and rates

# SYNOPSIS

```
#include <verbsd/tenant.h>

uint64_t vb_amount(const struct vb_amounts *amounts,
        enum vb_quota quota);
const char *vb_quota_str(enum vb_quota quota);
int vb_quota_is_bytes(enum vb_quota quota);
uint64_t vb_rate_limit(const struct vb_rates *rates,
        enum vb_rate rate);
const char *vb_rate_str(enum vb_rate rate);
```

# DESCRIPTION

Each limit in *verbsd.conf*(5) has a constant: *VB_QUOTA_QPS* for *max_qps*, and
so on. The rates are *VB_RATE_BANDWIDTH*, in bytes, *VB_RATE_MESSAGES* and
*VB_RATE_REQUESTS*, each for a second. Both enums count up from 0.

# RETURN VALUE

*vb_amount*() and *vb_rate_limit*() return the number, or 0 for a quota or rate
that the library or the daemon does not know.

*vb_quota_str*() and *vb_rate_str*() return the key without "max\_", and NULL
past the last one.

*vb_quota_is_bytes*() returns 1 if the quota counts bytes, and 0 if it counts
objects.

# SEE ALSO

*vb_query_tenant*(3), *vb_admin_list_tenants*(3), *libverbsd*(7)

vb_query_tenant(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_tenant, vb_free_tenant - ask about the session's own tenant

# SYNOPSIS

```
#include <verbsd/tenant.h>

int vb_query_tenant(struct vb_session *session,
        struct vb_tenant **tenant);
void vb_free_tenant(struct vb_tenant *tenant);
```

# DESCRIPTION

*vb_query_tenant*() describes the session's tenant as it is now, and needs no
admin rights. The result outlives the session. *vb_free_tenant*() frees it, and
takes NULL.

_size_
	How much of the struct this library has. Later releases add members at
	its end.

_name_
	The tenant's name.

_limits_, _used_, _rates_
	For all of its sessions together. Read them with *vb_amount*(3) and
	*vb_rate_limit*(3).

# RETURN VALUE

*vb_query_tenant*() returns 0 or a negative errno.

# ERRORS

Those in *libverbsd*(7).

# SEE ALSO

*vb_admin_list_tenants*(3), *verbsd.conf*(5), *libverbsd*(7)

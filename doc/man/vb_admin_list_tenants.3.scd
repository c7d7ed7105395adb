vb_admin_list_tenants(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_list_tenants, vb_admin_free_tenants, vb_admin_match_tenant,
vb_admin_free_tenant - list the tenants, or find a user's

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_list_tenants(struct vb_admin *admin,
        struct vb_tenant_info ***list);
void vb_admin_free_tenants(struct vb_tenant_info **list);
int vb_admin_match_tenant(struct vb_admin *admin, uid_t uid,
        const gid_t *groups, size_t n_groups,
        struct vb_tenant_info **tenant);
void vb_admin_free_tenant(struct vb_tenant_info *tenant);
```

# DESCRIPTION

*vb_admin_list_tenants*() lists the tenants in the order of the configuration,
and then the provisions and those that were removed. *vb_admin_match_tenant*()
gives the one that a process would get, whose effective and supplementary groups
are _groups_. An entry has:

_name_, _users_, _n_users_, _groups_, _n_groups_
	The tenant and its members.

_user_ranges_, _n_user_ranges_, _group_ranges_, _n_group_ranges_
	More members: the _first_ and the _last_ id of each range. Everyone is 0
	to 4294967294. An older library lacks these, which _size_ tells.

_limits_, _used_, _rates_
	For *vb_amount*(3) and *vb_rate_limit*(3).

_settings_
	Its view and reach: a list of each _key_, such as "devices" or "peers",
	with its _values_.

_traffic_
	As in *vb_admin_list_sessions*(3), with the sessions that have ended.

_refusals_
	A list of each _key_ that forbade something, with a _count_. The empty
	key counts all other refusals.

_program_refusals_, _error_completions_
	How many of those have the origins *VB_ORIGIN_PROGRAM* and
	*VB_ORIGIN_COMPLETION*; see *vb_admin_list_refusals*(3). An older library
	lacks these.

_listeners_, _connections_, _rejected_requests_
	What it has through the connection manager now, and how many connection
	requests verbsd has rejected without telling a program. Each end of a
	connection counts. An older library lacks these.

_removed_
	1 if a reload has removed it. It admits nobody, and lasts as long as its
	sessions.

_provision_, _parent_
	1 if it is a provision; and the tenant whose _used_ and _traffic_ include
	this provision's, or NULL.

# RETURN VALUE

*vb_admin_list_tenants*() returns the number of entries, and
*vb_admin_match_tenant*() 0. Both return a negative errno on failure.

# ERRORS

Besides those in *vb_admin_connect*(3):

*ENOENT*
	The process would get no tenant.

*E2BIG*
	There are more than 8192 groups.

*ESTALE*
	A reload came during the listing. Call again.

# SEE ALSO

*vb_query_tenant*(3), *verbsd.conf*(5), *libverbsd*(7)

vb_admin_list_provisions(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_list_provisions, vb_admin_free_provisions, vb_admin_query_provision,
vb_admin_free_provision - list the provisions, or look at one

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_list_provisions(struct vb_admin *admin,
        struct vb_provision_info ***list);
void vb_admin_free_provisions(struct vb_provision_info **list);
int vb_admin_query_provision(struct vb_admin *admin, const char *name,
        struct vb_provision_info **provision);
void vb_admin_free_provision(struct vb_provision_info *provision);
```

# DESCRIPTION

An entry has:

_name_
	*vb_admin_list_tenants*(3) has its limits and its use under this name.

_tenant_
	The tenant that its use also counts against, or NULL.

_user_
	The only user who is let in. (uid_t)-1 lets in whoever reaches the
	socket.

_directory_, _socket_
	Absolute paths: what to mount, and the socket in it.

_clients_
	How many programs are connected or attached.

_created_usec_, _ttl_usec_, _expires_usec_
	The last two are 0 without a ttl. _expires_usec_ is also 0 while it has a
	client.

_held_session_, _attached_
	The id of its held session or 0, and 1 if a program is attached to that.

_trouble_
	A sentence if it admits nobody or has lost its objects, and otherwise
	NULL. Escape it to show it.

_document_
	The document in force, as JSON that can be applied again. NULL in a list.

_warnings_
	Sentences on the devices and CPUs that it names and the host lacks,
	ending with NULL. A list has none.

# RETURN VALUE

*vb_admin_list_provisions*() returns the number of entries, and
*vb_admin_query_provision*() 0. Both return a negative errno on failure.

# ERRORS

Besides those in *vb_admin_connect*(3):

*ENOENT*
	There is no such provision.

*EINVAL*
	_name_ is NULL.

# SEE ALSO

*vb_admin_apply_provision*(3), *verbsd-provision*(5), *libverbsd*(7)

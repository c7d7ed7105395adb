vb_admin_query_daemon(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_query_daemon, vb_admin_free_daemon - ask about the daemon itself

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_query_daemon(struct vb_admin *admin,
        struct vb_daemon_info **daemon);
void vb_admin_free_daemon(struct vb_daemon_info *daemon);
```

# DESCRIPTION

*vb_admin_query_daemon*() gives:

_version_, _pid_, _uid_, _groups_, _n_groups_, _started_usec_
	The daemon's process. Its effective group comes first.

_memlock_limit_, _descriptor_limit_
	Its *RLIMIT_MEMLOCK* and *RLIMIT_NOFILE*. No limit is UINT64_MAX.

_memlock_exempt_
	1 if it has CAP_IPC_LOCK to hand on, so that _memlock_limit_ does not
	bind its workers.

_config_path_, _loaded_usec_
	The configuration in force, and when it was read.

_denied_
	How many connections were refused because their user is in no tenant.

_warnings_
	A list of what the operator should put right, as sentences that may
	quote a file.

# RETURN VALUE

*vb_admin_query_daemon*() returns 0 or a negative errno.

# ERRORS

Those in *vb_admin_connect*(3).

# SEE ALSO

*vb_admin_reload*(3), *verbsctl*(1), *libverbsd*(7)

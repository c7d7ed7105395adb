vb_admin_reload(3)

; SPDX-License-Identifier: MIT

# NAME

vb_admin_reload - make the daemon read its configuration again

# SYNOPSIS

```
#include <verbsd/admin.h>

int vb_admin_reload(struct vb_admin *admin);
```

# DESCRIPTION

The daemon reads its files again. The call returns when its sessions have lost
what the files take away, as *verbsd.conf*(5) describes.

# RETURN VALUE

0 or a negative errno. If the configuration is wrong, nothing has changed, and
*vb_last_error*(3) names the file and the line.

# ERRORS

Besides those in *vb_admin_connect*(3), and those of *open*(2) for a file that
cannot be read:

*EINVAL*
	The configuration has a mistake.

*ETIMEDOUT*
	Looking up names has taken 20 seconds. The reload takes effect when that
	ends. Or the reload is in force, but after 20 seconds a session has not
	given up what it lost.

# SEE ALSO

*vb_admin_query_daemon*(3), *verbsd*(8), *libverbsd*(7)

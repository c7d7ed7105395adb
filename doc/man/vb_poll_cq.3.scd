vb_poll_cq(3)

; SPDX-License-Identifier: MIT

# NAME

vb_poll_cq - take completions

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_poll_cq(struct vb_cq *cq, int max,
        struct ibv_wc *completions);
```

# DESCRIPTION

This takes up to _max_ completions, and does not wait. Taking a send's
completion frees its slot in the send queue, and those of the unsignalled sends
before it.

Data that an implicit MR stages is copied to its place during this call. A poll
that keeps finding nothing yields the CPU now and then.

# RETURN VALUE

The number of completions, or a negative errno.

# ERRORS

*EOVERFLOW*
	The CQ overran. The completions that fitted come first.

*ECONNRESET*
	The session has ended. Outstanding work comes first, as
	*IBV_WC_WR_FLUSH_ERR*, except for receives that an SRQ still holds.

*EINVAL*
	_max_ is negative.

*EDEADLK*
	See *vb_alloc_td*(3).

# SEE ALSO

*vb_req_notify_cq*(3), *vb_post_send*(3), *ibv_poll_cq*(3), *libverbsd*(7)

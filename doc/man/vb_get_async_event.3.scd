vb_get_async_event(3)

; SPDX-License-Identifier: MIT

# NAME

vb_get_async_event, vb_async_fd - read asynchronous events

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_get_async_event(struct vb_context *context,
        struct vb_event *event);
int vb_async_fd(const struct vb_context *context);
```

# DESCRIPTION

*vb_get_async_event*() waits for an event of the context, and fills in _event_,
which *VB_EVENT*() makes:

_type_
	An _enum ibv_event_type_.

_port_, _cq_, _qp_, _srq_
	What it is about. At most one is set.

_reason_
	What happened, as a sentence.

Events need no acknowledgement, and none is lost however many are unread.
Destroying an object withdraws its events.

After *IBV_EVENT_DEVICE_FATAL*, the context's work completes as flushed, and calls
on it fail with *EIO*, but for those that post, poll, destroy or close. The
session goes on.

The descriptor from *vb_async_fd*() is readable when an event waits or the
session has ended. It may be made non-blocking, but do not read or close it.

# RETURN VALUE

*vb_get_async_event*() returns 0 or a negative errno, and *vb_async_fd*() the
descriptor.

# ERRORS

Besides those in *libverbsd*(7):

*EAGAIN*
	The descriptor is non-blocking, and no event waits.

*ECANCELED*
	Another thread closed the context as the wait began, or during it. Join
	the waiting thread before *vb_disconnect*(3).

*EINTR*
	A signal interrupted the wait.

# SEE ALSO

*vb_session_fd*(3), *ibv_get_async_event*(3), *libverbsd*(7)

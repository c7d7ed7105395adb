vb_query_qp_data_in_order(3)

; SPDX-License-Identifier: MIT

# NAME

vb_query_qp_data_in_order - ask whether incoming bytes become visible in order

# SYNOPSIS

```
#include <verbsd/verbsd.h>

int vb_query_qp_data_in_order(struct vb_qp *qp,
        enum ibv_wr_opcode opcode, uint32_t flags);
```

# DESCRIPTION

This says whether the bytes of an incoming message become visible in order, so
that a program may poll the last one. _opcode_ is *IBV_WR_RDMA_WRITE*,
*IBV_WR_RDMA_READ* or *IBV_WR_SEND*, and _flags_ is 0.

The answer is the device's at that moment. It is 0 outside RTS, and while the
context has an implicit or a relaxed-ordering MR, so ask again after
registering.

# RETURN VALUE

1 if they do, 0 if they may not, or a negative errno.

# ERRORS

Besides those in *libverbsd*(7):

*EINVAL*
	_opcode_ or _flags_ is something else.

# SEE ALSO

*vb_query_qp*(3), *ibv_query_qp_data_in_order*(3), *libverbsd*(7)

vb_dma_to_device_barrier(3)

; SPDX-License-Identifier: MIT

# NAME

vb_dma_to_device_barrier, vb_dma_from_device_barrier - order accesses to memory
that a device shares

# SYNOPSIS

```
#include <verbsd/dma.h>

void vb_dma_to_device_barrier(void);
void vb_dma_from_device_barrier(void);
```

# DESCRIPTION

After *vb_dma_to_device_barrier*(), the device sees earlier writes to memory
before later ones, and before an MMIO write. Put it between filling a descriptor
and handing it over.

After *vb_dma_from_device_barrier*(), earlier reads have finished before later
ones start. Put it between seeing that a descriptor is done and reading the
rest.

On x86-64 the first only stops the compiler, and the second is *lfence*. On arm64
they are *dmb oshst* and *dmb oshld*. Elsewhere both are full barriers.

Neither flushes write-combining memory. Both are inline, and need neither
libverbsd nor a session. Posting and polling through libverbsd need neither of
them.

# SEE ALSO

*vb_read_be32*(3), *libverbsd*(7)

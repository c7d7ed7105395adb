vb_read_be32(3)

; SPDX-License-Identifier: MIT

# NAME

vb_read_be32, vb_write_be32, vb_read_be64, vb_write_be64, vb_mmio_write_be64 -
access big-endian memory and registers

# SYNOPSIS

```
#include <verbsd/dma.h>

uint32_t vb_read_be32(const volatile void *base, size_t index);
void vb_write_be32(volatile void *base, size_t index,
        uint32_t value);
uint64_t vb_read_be64(const volatile void *base, size_t index);
void vb_write_be64(volatile void *base, size_t index,
        uint64_t value);
void vb_mmio_write_be64(volatile void *address, uint64_t value);
```

# DESCRIPTION

Values are in the host's byte order, and memory is big-endian. _index_ counts
elements of the size accessed, not bytes. Addresses must be aligned to that
size. On a 32-bit machine, *vb_read_be64*() and *vb_write_be64*() may take two
accesses.

*vb_mmio_write_be64*() writes a device's register so that no other thread's
write comes between its halves. On 64-bit machines and on i586 or later that is
one store, and *VB_MMIO_SINGLE_STORE* is 1. Where it is 0, the halves go in
order of address under a lock of this process: do not call it from a signal
handler, or share the register with another process.

None implies a barrier. All are inline, and need neither libverbsd nor a
session.

# SEE ALSO

*vb_dma_to_device_barrier*(3), *libverbsd*(7)

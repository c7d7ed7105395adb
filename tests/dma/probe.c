/* SPDX-License-Identifier: MIT */
/* Each call of <verbsd/dma.h> in a function of its own, to be compiled and disassembled. */
#include <verbsd/dma.h>

#ifdef __cplusplus
extern "C" {
#endif

void to_device(uint32_t *word);
void from_device(void);
void mmio(void *address, uint64_t value);
void copy(void *to, const void *from);

/* The first store is dead, unless the barrier holds the compiler back. */
void to_device(uint32_t *word)
{
	*word = 1;
	vb_dma_to_device_barrier();
	*word = 2;
}

void from_device(void)
{
	vb_dma_from_device_barrier();
}

void mmio(void *address, uint64_t value)
{
	vb_mmio_write_be64(address, value);
}

void copy(void *to, const void *from)
{
	vb_write_be32(to, 0, vb_read_be32(from, 0));
	vb_write_be64(to, 1, vb_read_be64(from, 1));
}

#ifdef __cplusplus
}
#endif

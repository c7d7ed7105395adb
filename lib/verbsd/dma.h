/* SPDX-License-Identifier: MIT */
/*
 * Barriers and big-endian accessors, for memory that a device reads or writes.
 *
 * All of it is inline, and needs neither libverbsd nor a session. Values are in the host's byte
 * order, and memory is big-endian. Addresses are aligned to the size of the access. No accessor
 * implies a barrier.
 */
#ifndef VERBSD_DMA_H
#define VERBSD_DMA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define VB_CAST_(type, value) static_cast<type>(value)
extern "C" {
#else
#define VB_CAST_(type, value) ((type)(value))
#endif

/* Barriers */

#if defined(__x86_64__)
/* The processor keeps stores in order, so only the compiler needs telling. */
#define VB_TO_DEVICE_() __asm__ __volatile__("" ::: "memory")
#define VB_FROM_DEVICE_() __asm__ __volatile__("lfence" ::: "memory")
#elif defined(__aarch64__)
#define VB_TO_DEVICE_() __asm__ __volatile__("dmb oshst" ::: "memory")
#define VB_FROM_DEVICE_() __asm__ __volatile__("dmb oshld" ::: "memory")
#else
/* A full barrier. On these two, the compiler's own would order processors and not devices. */
#if defined(__arm__) && __ARM_ARCH >= 7
#define VB_TO_DEVICE_() __asm__ __volatile__("dmb sy" ::: "memory")
#elif defined(__riscv)
#define VB_TO_DEVICE_() __asm__ __volatile__("fence iorw, iorw" ::: "memory")
#else
#define VB_TO_DEVICE_() __sync_synchronize()
#endif
#define VB_FROM_DEVICE_() VB_TO_DEVICE_()
#endif

/*
 * The device sees earlier writes to memory before later ones, and before an MMIO write. Put it
 * between filling a descriptor and handing it over. It does not flush write-combining memory.
 */
static inline void vb_dma_to_device_barrier(void)
{
	VB_TO_DEVICE_();
}

/*
 * Earlier reads finish before later ones start. Put it between seeing that the device has handed
 * a descriptor over and reading the rest.
 */
static inline void vb_dma_from_device_barrier(void)
{
	VB_FROM_DEVICE_();
}

/* Accessors. `index` counts elements of the size accessed, not bytes. */

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
#define VB_BE32_(value) (value)
#define VB_BE64_(value) (value)
#else
#define VB_BE32_(value) __builtin_bswap32(value)
#define VB_BE64_(value) __builtin_bswap64(value)
#endif

/* The caller's memory may have any type. */
typedef uint32_t __attribute__((__may_alias__)) vb_word32_;
typedef uint64_t __attribute__((__may_alias__, __aligned__(8))) vb_word64_;

static inline uint32_t vb_read_be32(const volatile void *base, size_t index)
{
	return VB_BE32_(VB_CAST_(const volatile vb_word32_ *, base)[index]);
}

static inline void vb_write_be32(volatile void *base, size_t index, uint32_t value)
{
	VB_CAST_(volatile vb_word32_ *, base)[index] = VB_BE32_(value);
}

/* On a 32-bit machine, these two may take two accesses. */
static inline uint64_t vb_read_be64(const volatile void *base, size_t index)
{
	return VB_BE64_(VB_CAST_(const volatile vb_word64_ *, base)[index]);
}

static inline void vb_write_be64(volatile void *base, size_t index, uint64_t value)
{
	VB_CAST_(volatile vb_word64_ *, base)[index] = VB_BE64_(value);
}

/*
 * vb_mmio_write_be64() writes a device's register, such as a doorbell, so that no other thread's
 * write comes between its halves.
 *
 * Where VB_MMIO_SINGLE_STORE is 1, that is one store. Where it is 0, the machine has no such store
 * that is safe on a device. The halves then go in order of address, under a lock of this process:
 * do not call it from a signal handler, or share the register with another process.
 */
#if defined(__x86_64__) || UINTPTR_MAX > UINT32_MAX || \
	(defined(__i386__) && defined(__GCC_HAVE_SYNC_COMPARE_AND_SWAP_8))
#define VB_MMIO_SINGLE_STORE 1

static inline void vb_mmio_write_be64(volatile void *address, uint64_t value)
{
#ifdef __aarch64__
	/* A hypervisor cannot emulate every form of store that a compiler might choose. */
	__asm__ __volatile__("str %x0, [%1]" : : "r"(VB_BE64_(value)), "r"(address) : "memory");
#else
	__atomic_store_n(VB_CAST_(volatile vb_word64_ *, address), VB_BE64_(value),
			 __ATOMIC_RELAXED);
#endif
}

#else
#define VB_MMIO_SINGLE_STORE 0

/* Weak, so that every file and library of a program has the same one. */
extern char vb_mmio_lock_;
__attribute__((__weak__, __visibility__("default"))) char vb_mmio_lock_;

static inline void vb_mmio_write_be64(volatile void *address, uint64_t value)
{
	while (__atomic_test_and_set(&vb_mmio_lock_, __ATOMIC_ACQUIRE))
		continue;
	vb_write_be32(address, 0, VB_CAST_(uint32_t, value >> 32));
	vb_dma_to_device_barrier();
	vb_write_be32(address, 1, VB_CAST_(uint32_t, value));
	vb_dma_to_device_barrier();
	__atomic_clear(&vb_mmio_lock_, __ATOMIC_RELEASE);
}
#endif

#ifdef __cplusplus
}
#endif

#endif

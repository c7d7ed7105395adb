/* SPDX-License-Identifier: MIT */
/*
 * Hands a descriptor to a device with <verbsd/dma.h>, and reads the answer. A function plays the
 * device here, and an ordinary word its doorbell, so this runs anywhere.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <verbsd/dma.h>

/* The descriptor's fields, each as an index in elements of its own size. */
enum {
	ADDRESS_64 = 0,
	LENGTH_32 = 2,
	BYTES_DONE_32 = 3,
	OWNER_32 = 4
};
enum {
	OWNER_HOST,
	OWNER_DEVICE
};

static uint64_t descriptor[3];
static uint64_t doorbell;

static void submit(uint64_t address, uint32_t length)
{
	vb_write_be64(descriptor, ADDRESS_64, address);
	vb_write_be32(descriptor, LENGTH_32, length);
	/* The descriptor is whole before the device owns it... */
	vb_dma_to_device_barrier();
	vb_write_be32(descriptor, OWNER_32, OWNER_DEVICE);
	/* ...and the device owns it before it is told to look. */
	vb_dma_to_device_barrier();
	vb_mmio_write_be64(&doorbell, 1);
}

static void play_device(void)
{
	if (vb_read_be64(&doorbell, 0) != 1)
		return;
	vb_write_be32(descriptor, BYTES_DONE_32, vb_read_be32(descriptor, LENGTH_32));
	vb_write_be32(descriptor, OWNER_32, OWNER_HOST);
}

int main(void)
{
	const uint32_t length = 4096;
	uint32_t done;

	submit(0x1122334455667788, length);
	while (vb_read_be32(descriptor, OWNER_32) != OWNER_HOST)
		play_device();
	/* Without this, the result could be read before the owner was. */
	vb_dma_from_device_barrier();
	done = vb_read_be32(descriptor, BYTES_DONE_32);

	printf("The device saw the address as");
	for (size_t i = 0; i < sizeof(uint64_t); i++)
		printf(" %02x", ((const unsigned char *)descriptor)[i]);
	printf(", and did %" PRIu32 " of %" PRIu32 " bytes.\n", done, length);
	return done == length ? EXIT_SUCCESS : EXIT_FAILURE;
}

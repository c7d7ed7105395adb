/* SPDX-License-Identifier: MIT */
#include "tests/connectx/clock.h"

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <rdma/mlx5-abi.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "tests/connectx/host.h"

/* All processes share it. */
static struct page {
	struct mlx5_ib_clock_info info;
	_Alignas(CLOCK_OFFSET) _Atomic __be64 count;
} * page;
static int file;

__attribute__((constructor)) static void open_file(void)
{
	file = host_open("clock", O_RDWR);
	page = ftruncate(file, sizeof(*page)) < 0 ? MAP_FAILED : clock_map();
	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "cannot make the model's clock");
	page->info.mult = 1;
	page->info.mask = UINT64_MAX;
	clock_tick();
}

bool clock_is_at(off_t offset)
{
	const off_t command = offset / getpagesize() >> 8;

	return command == MLX5_IB_MMAP_CORE_CLOCK || command == MLX5_IB_MMAP_CLOCK_INFO;
}

void *clock_map(void)
{
	return mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

uint64_t clock_tick(void)
{
	const uint64_t now = clock_read(CLOCK_REALTIME);
	__be64 shown = page->count;

	while (be64toh(shown) < now &&
	       !atomic_compare_exchange_weak(&page->count, &shown, htobe64(now)))
		continue;
	return now;
}

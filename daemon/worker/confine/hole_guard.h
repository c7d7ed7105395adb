/* SPDX-License-Identifier: MIT */
/*
 * A page of a memfd counts against the cgroup of whoever touches or pins it first. Under a guard,
 * pinning a page that the client has not allocated fails with EFAULT, and allocates nothing. To
 * look for holes beforehand would not do: the client can punch one at any moment.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call it before the worker is confined, which then cannot make a userfaultfd of another kind. */
void hole_guard_open(void);

/* If not, the kernel is too old or forbids userfaultfd(), and guards do nothing. */
bool hole_guard_works(void);

/* For whole pages of buffers. A thread that touches a hole under a guard gets SIGBUS. */
int hole_guard_set(uint64_t address, uint64_t size);
void hole_guard_clear(uint64_t address, uint64_t size);

/* SPDX-License-Identifier: MIT */
/* The commands that librdmacm writes to its node, done as the kernel would do them. */
#pragma once

#include <sys/types.h>

/*
 * For a write() that has failed with EBADF, as every write to the reading end of a pipe does. If
 * the descriptor is the node's, this is the write. If not, it fails in the same way again.
 * After a success, errno is `errno_before`.
 */
__attribute__((visibility("hidden"))) ssize_t node_write(int fd, const void *data, size_t size,
							 int errno_before);

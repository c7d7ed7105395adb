/* SPDX-License-Identifier: MIT */
#pragma once

#include <sys/types.h>

/*
 * The device number that librdmacm expects of its node. It asks the kernel for that by netlink,
 * which works even where the program cannot see the node. If the kernel has no answer, librdmacm
 * takes any number. This keeps errno.
 */
__attribute__((visibility("hidden"))) dev_t node_number(void);

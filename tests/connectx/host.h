/* SPDX-License-Identifier: MIT */
/*
 * A model of a ConnectX and its kernel driver, which is preloaded under the real libibverbs and
 * libmlx5. doc/development.md says how to run on it.
 *
 *	interpose.c	the functions of libc that lead here
 *	command.c	the kernel's ABI, with a file for each kind of object: context.c, port.c,
 *			key.c, cq.c, srq.c and qp.c
 *	engine.c	the hardware's thread, which doorbell.c wakes
 *	requester.c	turns WQEs into packets, and responder.c executes those
 *	fabric.c	carries packets between processes
 *
 * This file is what the model has from outside: the directory that with-connectx has made.
 */
#pragma once

#include <stdbool.h>

#include "base/macro.h"

/* $CONNECTX_DIR. It has the device's parts of /sys and /dev, and the files that processes share. */
const char *host_directory(void);
/* Opens one of those files, or ends the process. A worker can do that only before its main(). */
int host_open(const char *name, int flags);

/* Whether the port is Ethernet. */
bool host_has_roce(void);

/* Takes as long as a command of the firmware is set to take. */
void host_wait_for_firmware(void);

/* Reports a fault of the software above, which fails the test. The model goes on as a NIC would. */
_printf_(1, 2) void complain(const char *format, ...);

/* SPDX-License-Identifier: MIT */
/* The kernel's side of the device's file. */
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include "tests/connectx/context.h"

int command_execute(int fd, struct ib_uverbs_ioctl_hdr *call);
/* The file of a context is being closed. */
void command_close(int fd);

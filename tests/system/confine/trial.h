/* SPDX-License-Identifier: MIT */
/* Tries something in a child process, confined as a worker is or not at all. */
#pragma once

#include "proto/link.pb-c.h"

/* As a system call does, it gives a negative number and sets errno if it fails. */
typedef long attempt_fn(void);

/* `device` is the only one in its view. With NULL, all are. Valid until the next call. */
const Vb__Link__Policy *policy_showing(const char *device);

/* These give 0, the attempt's errno, or the negated number of the signal that ended it. */
int try_unconfined(attempt_fn *attempt);
/* With policy_showing(device). */
int try_confined(attempt_fn *attempt, const char *device);

/* Skips the test if the kernel's Landlock is older than `abi`. */
void need_landlock(int abi);

/* Confined by any policy, or not at all for NULL. */
int try_in_child(attempt_fn *attempt, const Vb__Link__Policy *policy);

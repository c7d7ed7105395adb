/* SPDX-License-Identifier: MIT */
/*
 * Devices that come after the confinement.
 *
 * Landlock's rules name inodes, and none can be added later. A device that appears or returns has
 * new inodes, so somebody outside must open its files. libibverbs cannot be given a descriptor,
 * and so this replaces the C library's open() and openat().
 */
#pragma once

/* Returns a descriptor, or a negative errno. */
typedef int file_opener(const char *path);

/* From now on, `opener` gets the device files that the calling thread is denied. */
void late_devices_set_opener(file_opener *opener);

/* SPDX-License-Identifier: MIT */
/*
 * The page through which a test steers the commands of the soft device in stalling_device.c. Each
 * command waits twice: before it takes effect, and afterwards.
 */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define FIRMWARE_DAEMON BUILD_DIRECTORY "/tests/system/commands/verbsd"
/* The page's path. */
#define FIRMWARE_VARIABLE "VERBSD_TEST_FIRMWARE"

struct firmware {
	/* How long each command takes. */
	_Atomic uint32_t command_usec;
	/* So many of the next waits stall until `releases` changes, and count themselves. */
	_Atomic uint32_t tickets, stalled, releases;
	/* Before it changes a QP, the device raises an event about it. */
	atomic_bool has_event_for_each_change;
};

static inline struct firmware *firmware_map(int fd)
{
	void *page = mmap(NULL, sizeof(struct firmware), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (page == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the firmware's page");
	return page;
}

/* For the daemons that this process starts from now on. It lasts as long as the process. */
static inline struct firmware *firmware_create(void)
{
	const int fd = memfd_create("firmware", MFD_CLOEXEC);
	char path[64];

	if (fd < 0 || ftruncate(fd, sizeof(struct firmware)) < 0)
		err(EXIT_FAILURE, "cannot make the firmware's page");
	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
	setenv(FIRMWARE_VARIABLE, path, 1);
	return firmware_map(fd);
}

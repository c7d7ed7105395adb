/* SPDX-License-Identifier: MIT */
/* The service manager's descriptor store. */
#include "daemon/supervisor/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/list.h"

#define MAX_NAME 255

struct heirloom {
	struct list link;
	int fd;
	char name[];
};

static struct list heirlooms = { &heirlooms, &heirlooms };

int store_inherit(const char *name, int fd)
{
	const size_t size = strlen(name) + 1;
	struct heirloom *heirloom = malloc(sizeof(*heirloom) + size);

	if (!heirloom) {
		close(fd);
		return -ENOMEM;
	}
	heirloom->fd = fd;
	memcpy(heirloom->name, name, size);
	list_append(&heirlooms, &heirloom->link);
	return 0;
}

static int unpack(struct heirloom *heirloom)
{
	const int fd = heirloom->fd;

	list_remove(&heirloom->link);
	free(heirloom);
	return fd;
}

int store_take(const char *name)
{
	struct heirloom *heirloom;

	list_for_each(heirloom, &heirlooms, link)
		if (strcmp(heirloom->name, name) == 0)
			return unpack(heirloom);
	return -1;
}

void store_drop(const char *name)
{
	sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

int store_put(const char *name, int fd)
{
	_cleanup_(closep) int namesake = store_take(name);
	char message[MAX_NAME + 64];
	int r;

	if (strlen(name) > MAX_NAME)
		return -ENAMETOOLONG;
	if (namesake >= 0)
		store_drop(name);
	snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
	r = sd_pid_notify_with_fds(0, 0, message, &fd, 1);
	return MIN(r, 0);
}

void store_sweep(void)
{
	struct heirloom *heirloom;

	list_for_each(heirloom, &heirlooms, link) {
		store_drop(heirloom->name);
		close(unpack(heirloom));
	}
}

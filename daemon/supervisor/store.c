/* SPDX-License-Identifier: MIT */
/* The service manager's descriptor store. */
#include "daemon/supervisor/store.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/list.h"
#include "daemon/supervisor/hurry.h"

struct heirloom {
	struct list link;
	int fd;
	char name[];
};

static struct list heirlooms = { &heirlooms, &heirlooms };
static bool is_closed;

bool store_is_offered(void)
{
	return !is_closed && getenv("NOTIFY_SOCKET") != NULL;
}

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

static struct heirloom *find(const char *name)
{
	struct heirloom *heirloom;

	list_for_each(heirloom, &heirlooms, link)
		if (strcmp(heirloom->name, name) == 0)
			return heirloom;
	return NULL;
}

int store_take(const char *name)
{
	struct heirloom *heirloom = find(name);

	return heirloom ? unpack(heirloom) : -1;
}

bool store_is_untaken(const char *name)
{
	return find(name) != NULL;
}

void store_drop(const char *name)
{
	if (store_is_offered())
		sd_notifyf(0, "FDSTOREREMOVE=1\nFDNAME=%s", name);
}

static void discard(struct heirloom *heirloom)
{
	if (sd_is_socket_unix(heirloom->fd, SOCK_SEQPACKET, 0, NULL, 0) > 0)
		hurry_empty(heirloom->fd);
	store_drop(heirloom->name);
	hurry_close(unpack(heirloom));
}

int store_put(const char *name, int fd)
{
	struct heirloom *namesake = find(name);
	char message[STORE_NAME_SIZE + 64];
	int r;

	if (strlen(name) >= STORE_NAME_SIZE)
		return -ENAMETOOLONG;
	if (!store_is_offered())
		return 0;
	if (namesake)
		discard(namesake);
	snprintf(message, sizeof(message), "FDSTORE=1\nFDPOLL=0\nFDNAME=%s", name);
	r = sd_pid_notify_with_fds(0, 0, message, &fd, 1);
	/* Some managers listen only until we are ready. */
	return r == -ECONNREFUSED || r == -ENOENT ? 0 : MIN(r, 0);
}

void store_sweep(void)
{
	struct heirloom *heirloom;

	list_for_each(heirloom, &heirlooms, link)
		discard(heirloom);
}

void store_close(void)
{
	struct heirloom *heirloom;

	is_closed = true;
	list_for_each(heirloom, &heirlooms, link)
		hurry_close(unpack(heirloom));
}

/* SPDX-License-Identifier: MIT */
/* The sockets that a service manager has passed. */
#include "daemon/supervisor/activation.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"

static int take_socket(struct activation *activation, int fd, const char *name,
		       struct reason *reason)
{
	int *slot = strcmp(name, "client") == 0	 ? &activation->client
		    : strcmp(name, "admin") == 0 ? &activation->admin
						 : NULL;

	if (!slot || *slot >= 0)
		return explain(
			reason, EINVAL,
			"cannot use the socket \"%.255s\" that was passed; pass at most one with FileDescriptorName=client, and one with FileDescriptorName=admin",
			name);
	if (sd_is_socket_unix(fd, SOCK_SEQPACKET, 1, NULL, 0) <= 0)
		return explain(
			reason, EINVAL,
			"the socket \"%s\" is of the wrong kind; make it with ListenSequentialPacket=PATH and Accept=no",
			name);
	if (fcntl(fd, F_SETFL, O_NONBLOCK) < 0)
		return explain(reason, errno, "cannot use the socket \"%s\": %m", name);
	*slot = fd;
	return 0;
}

int activation_take(struct activation *activation, struct reason *reason)
{
	char **names = NULL;
	const int count = sd_listen_fds_with_names(0, &names);
	int r = 0;

	*activation = (struct activation){ -1, -1 };
	if (count < 0)
		return explain(
			reason, -count,
			"cannot take the sockets that were passed: %s; correct or unset LISTEN_FDS and LISTEN_FDNAMES",
			strerror(-count));
	for (int i = 0; i < count; i++) {
		if (r == 0)
			r = take_socket(activation, SD_LISTEN_FDS_START + i, names[i], reason);
		free(names[i]);
	}
	free(names);
	return r;
}

void activation_clear(struct activation *activation)
{
	closep(&activation->client);
	closep(&activation->admin);
}

/* SPDX-License-Identifier: MIT */
/* Who is at the other end of a connection. */
#include "daemon/supervisor/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/cleanup.h"

static void read_process_name(struct identity *identity)
{
	_cleanup_(closep) int fd = -1;
	char path[32];
	ssize_t size;

	snprintf(path, sizeof(path), "/proc/%d/comm", identity->pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	size = fd < 0 ? 0 : read(fd, identity->process, sizeof(identity->process));
	/* The kernel ends it with a newline. */
	identity->process[size > 0 ? size - 1 : 0] = '\0';
}

int identity_read(int connection, struct identity *identity)
{
	_cleanup_(freep) gid_t *groups = NULL;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return -errno;

	size = 0;
	/* cppcheck-suppress nullPointer ; this asks for the size alone */
	if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &size) < 0 && errno != ERANGE)
		return -errno;
	groups = malloc(size + sizeof(*groups));
	if (!groups)
		return -ENOMEM;
	if (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
		return -errno;
	groups[size / sizeof(*groups)] = peer.gid;

	*identity = (struct identity){
		.uid = peer.uid,
		.pid = peer.pid,
		.groups = TAKE_PTR(groups),
		.n_groups = size / sizeof(gid_t) + 1,
	};
	read_process_name(identity);
	return 0;
}

void identity_clear(struct identity *identity)
{
	free(TAKE_PTR(identity->groups));
	identity->n_groups = 0;
}

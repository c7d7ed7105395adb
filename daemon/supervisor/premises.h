/* SPDX-License-Identifier: MIT */
/* A provision's directory, and the two sockets in it. */
#pragma once

#include "daemon/supervisor/listener.h"
#include "daemon/supervisor/supervisor.h"

#define PREMISES_SOCKETS 2

/* Starts as zeroes, but for the first two. */
struct premises {
	struct supervisor *supervisor;
	const char *name;
	struct entrance {
		struct listener *listener;
		/* Empty if the descriptor store does not have it. */
		char store_name[17];
	} entrances[PREMISES_SOCKETS];
};

/* The directory to mount, or with a `socket`, the path of that. */
struct premises_path {
	char text[PATH_MAX + 128];
};
struct premises_path premises_path(const struct runtime *runtime, const char *name,
				   const char *socket);

/* Refuses a name that would make a socket's path too long to connect to. */
int premises_check_name(const struct runtime *runtime, const char *name, struct reason *reason);

/*
 * Makes what is missing, and takes over what an earlier process left. Only root and our own user
 * can reach a private directory by its path. `data` is for the services.
 */
int premises_open(struct premises *premises, bool is_private,
		  const struct service services[PREMISES_SOCKETS], void *data,
		  struct reason *reason);

/* Stops accepting, and leaves everything for the next process. */
void premises_close(struct premises *premises);

/*
 * Whoever has the directory mounted sees it empty for good. It need not be open. If it is, its
 * services are offered the connections that wait, and must refuse them.
 */
void premises_remove(struct premises *premises);

/* Calls `visit` with the name of each that there is a trace of, and may do so twice. */
void premises_list(const struct runtime *runtime, runtime_visitor *visit, void *data);

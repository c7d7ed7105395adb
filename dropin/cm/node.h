/* SPDX-License-Identifier: MIT */
/*
 * The program's descriptors of /dev/infiniband/rdma_cm. Each time that librdmacm opens that node,
 * it gets a new event channel. The descriptor is the reading end of the channel's pipe, so poll(),
 * epoll and O_NONBLOCK work on it. The calls that copy or close a descriptor report here, and the
 * channel goes with its last one.
 *
 * All but node_open() keep errno. For any other descriptor they make no system call.
 */
#pragma once

#include <stdatomic.h>
#include <sys/stat.h>
#include <verbsd/cm.h>

#include "dropin/core/session.h"

/* A stable block. Each descriptor, and each thread that is in a command, has a reference. */
struct node {
	struct session *session;
	struct vbi_cm_channel *channel;
	/* The process that opened it. A child may have its descriptors, and cannot use them. */
	pid_t pid;
	/* That of the pipe. It exposes a descriptor that the program has closed unseen. */
	ino_t inode;
	/* For report_change(). */
	atomic_int last_error;
};

#pragma GCC visibility push(hidden)

/* As open() with these flags. */
int node_open(int flags);

/* A reference, for stable_put(). NULL if the descriptor is something else. */
struct node *node_find(int fd);
bool node_has_descriptor(int fd);

/* After `copy` has been made of `fd`. A negative `copy` is ignored. Returns it. */
int node_copied(int fd, int copy);
/* The same for dup2(), which also closes what `copy` was. */
int node_replaced(int fd, int copy);
/* Before close(). */
void node_closing(int fd);

/* After fstat(). librdmacm takes only a character device, with the number that it expects. */
void node_disguise(int fd, struct stat *status);

#pragma GCC visibility pop

/* SPDX-License-Identifier: MIT */
/*
 * What the processes of a job tell the witness of "verbsctl run": see client/run/witness.h. Each
 * piece of news is one packet on a connection of its own, so no process keeps a descriptor.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* "PID-RANDOM", where PID is the process that "verbsctl run" started as. */
#define WITNESS_VARIABLE "VERBSD_WITNESS"

/* How long either end waits for the other. */
#define WITNESS_PATIENCE_SECONDS 5

enum witness_news {
	/* This process has asked for a verbs library. */
	WITNESS_WANTS = 'w',
	/* It only describes the devices, as ibv_devices does. */
	WITNESS_DESCRIBES = 'd',
	/* It has opened a device, or is another "verbsctl run", which has a witness of its own. */
	WITNESS_SERVED = 's',
	/* The first process is about to exit, and waits for the witness to speak and hang up. */
	WITNESS_EXITS = 'x',
};

struct witness_packet {
	char news;
	char program[63];
};

/* The socket has an abstract name, which leaves nothing to remove. */
struct witness_address {
	struct sockaddr_un socket;
	/* 0 if there is no witness. */
	socklen_t size;
	pid_t first_process;
};

static inline struct witness_address witness_address(const char *value)
{
	struct witness_address address = { .socket.sun_family = AF_UNIX };
	int length;

	if (!value || !*value)
		return address;
	length = snprintf(address.socket.sun_path + 1, sizeof(address.socket.sun_path) - 1,
			  "verbsd-witness-%.64s", value);
	address.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
	address.first_process = (pid_t)strtol(value, NULL, 10);
	return address;
}

static inline void witness_set_patience(int fd)
{
	const struct timeval patience = { .tv_sec = WITNESS_PATIENCE_SECONDS };

	(void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	(void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
}

static inline int witness_socket(void)
{
	return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
}

/* `fd` is from witness_socket(). A witness that has heard WITNESS_SERVED has gone. */
static inline void witness_send(int fd, const struct witness_address *address,
				enum witness_news news)
{
	struct witness_packet packet = { .news = (char)news };

	(void)snprintf(packet.program, sizeof(packet.program), "%s", program_invocation_short_name);
	witness_set_patience(fd);
	if (TEMP_FAILURE_RETRY(
		    connect(fd, (const struct sockaddr *)&address->socket, address->size)) == 0 &&
	    send(fd, &packet, sizeof(packet), MSG_NOSIGNAL) > 0 && news == WITNESS_EXITS)
		(void)TEMP_FAILURE_RETRY(recv(fd, &packet, sizeof(packet), 0));
}

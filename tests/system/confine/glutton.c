/* SPDX-License-Identifier: MIT */
/*
 * A stand-in for verbsd-worker that does not keep to what it was granted. Like the puppet, it hands
 * its link to its client. Then it confines itself as a worker does, and takes what it is told to.
 */
#include "tests/system/confine/glutton.h"

#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "daemon/worker/confine/confine.h"
#include "proto/frame.h"
#include "proto/link.h"

static void *idle(void *never)
{
	while (sem_wait(never) < 0)
		continue;
	return NULL;
}

static uint64_t take_threads(sem_t *never)
{
	pthread_attr_t attributes;
	uint64_t count = 0;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 128 * KIB);
	while (count < GLUTTON_MAX_THREADS &&
	       pthread_create(&thread, &attributes, idle, never) == 0)
		count++;
	pthread_attr_destroy(&attributes);
	return count;
}

/* The largest mapping that it gets, in whole MiB, once it has tried to lift the limit. */
static uint64_t take_memory(__rlimit_resource_t resource, uint64_t most, int flags)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) == 0)
		(void)setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	for (uint64_t size = most; size > 0; size -= MIB) {
		void *data =
			mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);

		if (data != MAP_FAILED) {
			munmap(data, size);
			return size;
		}
	}
	return 0;
}

int main(void)
{
	static struct frame frame;
	static sem_t never;
	const char *step;
	uint8_t helping;
	int client;

	if (frame_receive(LINK_FD, &vb__link__to_worker__descriptor, &frame, 0) < 0)
		return EXIT_SUCCESS;
	client = frame.fds[0];
	frame.fds[0] = LINK_FD;
	if (sem_init(&never, 0, 0) < 0 ||
	    confine(((const Vb__Link__ToWorker *)frame.message)->start->policy, &step) < 0 ||
	    frame_send(client, frame.message, frame.fds, frame.n_fds, 0) < 0)
		return EXIT_FAILURE;

	while (poll(&(struct pollfd){ client, POLLIN }, 1, -1) == 1 &&
	       recv(client, &helping, 1, 0) == 1) {
		uint64_t taken;

		if (helping == TAKE_THREADS)
			taken = take_threads(&never);
		else if (helping == TAKE_MEMORY)
			taken = take_memory(RLIMIT_AS, GLUTTON_MAX_MEMORY, 0);
		else
			taken = take_memory(RLIMIT_MEMLOCK, GLUTTON_MAX_LOCKED, MAP_LOCKED);
		send(client, &taken, sizeof(taken), 0);
	}
	_exit(EXIT_SUCCESS);
}

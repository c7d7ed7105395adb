/* SPDX-License-Identifier: MIT */
/*
 * The floor for any proxy: two processes and two rings of verbsd's layout, with no checks, no
 * sleep, and a device that completes at once and moves nothing. The client reaps in batches, as
 * verbsd's does. With so little work to hide a miss behind, verbsd's prefetching would slow them.
 */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "proto/ring.h"
#include "tests/bench/measurements.h"
#include "tests/bench/process.h"
#include "tests/bench/timing.h"

/* Far longer than an answer takes, so only a side that shares its core ever yields. */
#define SPINS_PER_YIELD 16384
#define REAP_BATCH 16

/* The client's depth keeps both rings from overflowing, so neither needs a consumer's position. */
struct rings {
	alignas(RING_APART) struct submission_slot submissions[SUBMISSION_SLOTS];
	alignas(RING_APART) struct completion_slot completions[SUBMISSION_SLOTS];
};

struct client {
	struct rings *rings;
	pid_t server;
	uint32_t posted, done;
};

static void await(_Atomic uint32_t *sequence, uint32_t position)
{
	/* Pairs with publish(): the slot is whole before it is seen. */
	for (uint32_t spins = 1;
	     atomic_load_explicit(sequence, memory_order_acquire) != position + 1; spins++)
		if (spins % SPINS_PER_YIELD == 0)
			sched_yield();
}

static void publish(_Atomic uint32_t *sequence, uint32_t position)
{
	atomic_store_explicit(sequence, position + 1, memory_order_release);
}

static _Noreturn void serve(struct rings *rings)
{
	for (uint32_t position = 0;; position++) {
		struct submission_slot *in = &rings->submissions[position % SUBMISSION_SLOTS];
		struct completion_slot *out = &rings->completions[position % SUBMISSION_SLOTS];

		await(&in->sequence, position);
		out->completion =
			(struct completion){ .queue = in->head.queue, .tag = in->head.tag };
		publish(&out->sequence, position);
	}
}

static void post(struct client *client)
{
	const uint32_t position = client->posted++;
	struct submission_slot *slot = &client->rings->submissions[position % SUBMISSION_SLOTS];

	slot->head = (struct submission){ .kind = SUBMIT_SEND, .tag = position };
	publish(&slot->sequence, position);
}

static void reap(struct client *client)
{
	const uint32_t position = client->done++;
	struct completion_slot *slot = &client->rings->completions[position % SUBMISSION_SLOTS];

	await(&slot->sequence, position);
	if (slot->completion.tag != position)
		errx(EXIT_FAILURE, "the bare rings lost their order");
}

static bool has_completion(const struct client *client)
{
	const struct completion_slot *slot =
		&client->rings->completions[client->done % SUBMISSION_SLOTS];

	return client->done != client->posted &&
	       atomic_load_explicit(&slot->sequence, memory_order_relaxed) == client->done + 1;
}

static void run_batch(void *subject, uint32_t depth, uint32_t count)
{
	struct client *client = subject;
	const uint32_t end = client->done + count;

	while (client->done != end) {
		while (client->posted != end && client->posted - client->done < depth)
			post(client);
		reap(client);
		for (int i = 1; i < REAP_BATCH && has_completion(client); i++)
			reap(client);
	}
}

static struct client client_start(void)
{
	struct rings *rings = process_share(sizeof(*rings));
	const pid_t server = process_fork();

	if (server == 0)
		serve(rings);
	return (struct client){ rings, server };
}

static void client_stop(struct client *client)
{
	kill(client->server, SIGKILL);
	waitpid(client->server, NULL, 0);
	munmap(client->rings, sizeof(*client->rings));
}

double bare_round_trip(const struct bench *bench)
{
	_cleanup_(client_stop) struct client client = client_start();

	return time_latency(bench, run_batch, &client);
}

double bare_rate(const struct bench *bench)
{
	_cleanup_(client_stop) struct client client = client_start();

	return time_rate(bench, run_batch, &client, 1);
}

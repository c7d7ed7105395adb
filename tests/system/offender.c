/* SPDX-License-Identifier: MIT */
/* Sets the scene for bad input, and checks what it left behind. */
#include "tests/system/offender.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/traffic.h"

/* So that a long test leaves the processor to others. */
#define BYSTANDER_PAUSE_MS 2

struct raw client = { .socket = -1 };
struct raw_objects objects;

static struct amounts baseline;

/* Two innocent sessions, which move checked data all through a test. */
static struct {
	struct pair pair;
	pthread_t thread;
	atomic_bool stop;
} bystander;

/* Its last round starts after the test has ended. */
static void *run_bystander(_unused_ void *argument)
{
	for (bool last = false; !last; poll(NULL, 0, BYSTANDER_PAUSE_MS)) {
		last = bystander.stop;
		check_traffic(bystander.pair);
	}
	return NULL;
}

void scene_await_release(void)
{
	await_ledger("the session", &baseline);
}

void scene_set_up(void)
{
	/* The supervisor's checks would wake a poller that had slept through a post. */
	start_daemon("[daemon]\nworker_timeout = never\n");
	bystander.pair = PAIR(.device = "soft0");
	bystander.stop = false;
	baseline = ledger_read(verbsd);
	ck_assert_uint_eq(baseline.of[VB__RESOURCE__QPS], 2);
	ck_assert_int_eq(pthread_create(&bystander.thread, NULL, run_bystander, NULL), 0);
}

void scene_tear_down(void)
{
	raw_close(&client);
	scene_await_release();
	bystander.stop = true;
	pthread_join(bystander.thread, NULL);
	peers_close();
	await_ledger("the bystander", &(struct amounts){});
}

void scene_enter(void)
{
	raw_close(&client);
	scene_await_release();
	client = raw_open(verbsd->socket);
	objects = raw_make_objects(&client);
	raw_add_cm_objects(&client, &objects);
	ck_assert_msg(ledger_difference(&baseline), "the ledger does not show the new session");
}

void assert_refused(const char *what, void *body, int fd, int error)
{
	const struct amounts before = ledger_read(verbsd);
	const enum raw_outcome outcome = raw_try(&client, body, fd);

	ck_assert_msg(outcome != RAW_DONE, "%s was accepted", what);
	ck_assert_msg(outcome != RAW_ENDED, "%s ended the session: %s", what, client.reason);
	ck_assert_msg(client.error == error, "%s gave %s, not %s: %s", what,
		      strerrorname_np(client.error), strerrorname_np(error), client.reason);
	await_ledger(what, &before);
}

void assert_blamed(void)
{
	ck_assert_msg(client.error == EPROTO, "the session ended, but not for a violation: %s",
		      client.reason);
}

void assert_farewell(const char *words)
{
	ck_assert_msg(raw_receive(&client) == RAW_ENDED, "the session goes on: %s", client.reason);
	assert_blamed();
	ck_assert_msg(strstr(client.reason, words), "the farewell lacks \"%s\": %s", words,
		      client.reason);
	/* The client still holds its socket and its rings. */
	scene_await_release();
}

struct submission good_write(const struct raw_qp *qp)
{
	return (struct submission){
		.queue = qp->handle,
		.kind = SUBMIT_SEND,
		.opcode = IBV_WR_RDMA_WRITE,
		.count = 1,
		.flags = IBV_SEND_SIGNALED,
		.rkey = objects.rkey,
		.remote_addr = RAW_ADDRESS + RAW_MR_SIZE / 2,
	};
}

struct ibv_sge good_sge(void)
{
	return (struct ibv_sge){ RAW_ADDRESS, 8, objects.lkey };
}

void assert_still_works(void)
{
	const struct submission write = good_write(&objects.rc);
	const struct ibv_sge sge = good_sge();

	memcpy(objects.data, "payload", sge.length);
	memset(objects.data + RAW_MR_SIZE / 2, 0, sge.length);
	raw_submit(&objects.ring, &write, &sge, sizeof(sge));
	ck_assert_int_eq(raw_reap(&client, &objects.cq).status, IBV_WC_SUCCESS);
	ck_assert_mem_eq(objects.data + RAW_MR_SIZE / 2, "payload", sge.length);
}

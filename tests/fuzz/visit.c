/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/visit.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"
#include "tests/harness/scratch.h"

struct raw client = { .socket = -1 };
struct raw_objects objects;

static size_t mappings_at_start;

static size_t count_shared_mappings(void)
{
	_cleanup_(freep) char *maps = read_text_file("/proc/self/maps");
	size_t count = 0;

	REQUIRE(maps, "cannot read /proc/self/maps: %m");
	for (const char *at = maps; (at = strstr(at, "/memfd:")); at++)
		count++;
	return count;
}

/* An input may come upon an id. The descriptors that the worker then opens for good are no leak. */
static void start_spare_thread(void)
{
	Vb__Request request = raw_request(RAW_MESSAGE(QueryQp, query_qp, objects.rc.handle));

	request.has_id = true;
	raw_send(&client, &request, NULL, 0);
	REQUIRE(raw_receive(&client) == RAW_DONE, "cannot query a QP: %s", client.reason);
}

void visits_start(void)
{
	host_start();
	mappings_at_start = count_shared_mappings();
	visit_begin();
	start_spare_thread();
	visit_end(false);
}

void visit_begin_bare(void)
{
	client = (struct raw){ host_attach(), .reason = "" };
	objects = (struct raw_objects){};
}

static void connect_and_greet(void)
{
	client = (struct raw){ host_attach(), .reason = "" };
	raw_call(&client, RAW_MESSAGE(Hello, hello, .version = PROTOCOL_VERSION), -1);
}

void visit_begin(void)
{
	connect_and_greet();
	objects = raw_make_objects(&client);
}

bool visit_survives(enum raw_outcome outcome)
{
	if (outcome != RAW_ENDED)
		return true;
	REQUIRE(client.error == EPROTO, "the session ended, but not for a violation: %s",
		client.reason);
	return false;
}

static void hang_up(void)
{
	raw_close(&client);
	host_await_detachment();
}

void visit_come_back(void)
{
	hang_up();
	connect_and_greet();
}

void visit_clear_names(void)
{
	const Vb__Inventory *inventory = host_describe();

	for (size_t i = 0; i < inventory->n_objects; i++)
		raw_try(&client,
			RAW_MESSAGE(NameObject, name_object, .kind = inventory->objects[i]->kind,
				    .handle = inventory->objects[i]->handle),
			-1);
}

void visit_end(bool may_have_names)
{
	struct amounts ledger;

	hang_up();
	if (may_have_names && host_ledger().of[VB__RESOURCE__CONTEXTS] > 0) {
		connect_and_greet();
		visit_clear_names();
		hang_up();
	}
	if (objects.context) {
		raw_drop_rings(&objects);
		munmap(objects.data, RAW_BUFFER_SIZE);
	}

	ledger = host_ledger();
	for (Vb__Resource i = 0; i < RESOURCE_COUNT; i++)
		REQUIRE(ledger.of[i] == 0, "the worker still holds %" PRIu64 " of max_%s",
			ledger.of[i], resource_name(i));
	REQUIRE(count_shared_mappings() == mappings_at_start, "a shared mapping has leaked");
}

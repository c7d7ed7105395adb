/* SPDX-License-Identifier: MIT */
#include "tests/fuzz/visit.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "proto/cm.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"
#include "tests/harness/expect.h"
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

static void await_event(Vb__CmEventType type)
{
	Vb__TakeCmEvent *take = RAW_MESSAGE(TakeCmEvent, take_cm_event, objects.cm_channel);

	for (struct patience patience = {};
	     raw_call(&client, take, -1)->body_case != VB__REPLY__BODY_CM_EVENT;)
		patience_wait(&patience, "an event");
	REQUIRE(client.reply->cm_event->type == type, "event %u has come, and not %u",
		client.reply->cm_event->type, type);
}

/* The worker keeps the line for that, whose two descriptors would later pass for a leak. */
static void connect_to_itself(void)
{
	Vb__CmAddress *address =
		RAW_MESSAGE(CmAddress, cm_address, AF_INET, { 4, (uint8_t[]){ 127, 0, 0, 1 } },
			    RAW_SET(port, 7471));
	Vb__CmParameters *parameters =
		RAW_MESSAGE(CmParameters, cm_parameters, RAW_SET(qp_num, objects.fresh.number));
	uint32_t id;

	raw_call(&client, RAW_MESSAGE(BindCmId, bind_cm_id, objects.cm_id, address), -1);
	raw_call(&client, RAW_MESSAGE(ListenCmId, listen_cm_id, objects.cm_id), -1);
	raw_call(&client, RAW_MESSAGE(CreateCmId, create_cm_id, objects.cm_channel, CM_SPACE_TCP),
		 -1);
	id = client.reply->created->handle;
	raw_call(&client, RAW_MESSAGE(ResolveCmAddress, resolve_cm_address, id, NULL, address), -1);
	await_event(VB__CM_EVENT_TYPE__CM_ADDR_RESOLVED);
	raw_call(&client,
		 RAW_MESSAGE(ResolveCmRoute, resolve_cm_route, id,
			     RAW_SET(timeout_ms, RAW_PATIENCE_MS)),
		 -1);
	await_event(VB__CM_EVENT_TYPE__CM_ROUTE_RESOLVED);
	raw_call(&client, RAW_MESSAGE(ConnectCmId, connect_cm_id, id, parameters), -1);
	await_event(VB__CM_EVENT_TYPE__CM_CONNECT_REQUEST);
}

void visits_start(void)
{
	host_start();
	mappings_at_start = count_shared_mappings();
	visit_begin();
	start_spare_thread();
	connect_to_itself();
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
	raw_add_cm_objects(&client, &objects);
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
	ledger = host_ledger();
	if (may_have_names &&
	    ledger.of[VB__RESOURCE__CONTEXTS] + ledger.of[VB__RESOURCE__CM_IDS] > 0) {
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

/* SPDX-License-Identifier: MIT */
/*
 * Fuzzes the worker's frames and requests. A client starts with objects of every kind. The input
 * then picks valid samples, edits their fields, and may garble their bytes and descriptors. To
 * pick a hello is to hang up and attach again.
 *
 * A request that is well formed must not end the session, and a refusal must cost nothing.
 */
#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "tests/fuzz/edit.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/host.h"
#include "tests/fuzz/known.h"
#include "tests/fuzz/visit.h"
#include "tests/system/sample.h"

#define MAX_REQUESTS 48
#define MAX_EDITS 7
/* Above the number of edits, in the same byte. */
#define GARBLED 0xf8
/* As the first byte: there is no hello, and there are no objects. */
#define BARE 0xff

enum descriptor {
	SEALED_MEMFD,
	DOORBELL,
	PIPE,
	BLOCKING_PIPE,
	SMALL_MEMFD,
	UNSEALED_MEMFD,
	UNWRITABLE_MEMFD,
	SOCKET,
	DESCRIPTORS,
};

static const ProtobufCMessageDescriptor *const requests = &vb__request__descriptor;

void fuzz_start(void)
{
	visits_start();
}

static int make_descriptor(enum descriptor kind)
{
	int ends[2] = { -1, -1 };

	switch (kind) {
	case SEALED_MEMFD:
		return raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS);
	case SMALL_MEMFD:
		return raw_memfd(1, RAW_SEALS);
	case UNSEALED_MEMFD:
		return raw_memfd(RAW_BUFFER_SIZE, F_SEAL_GROW);
	case UNWRITABLE_MEMFD:
		return raw_memfd(RAW_BUFFER_SIZE, RAW_SEALS | F_SEAL_WRITE);
	case DOORBELL:
		return eventfd(0, EFD_NONBLOCK);
	case SOCKET:
		return socket(AF_UNIX, SOCK_STREAM, 0);
	default:
		REQUIRE(pipe2(ends, kind == PIPE ? O_NONBLOCK : 0) == 0, "cannot make a pipe: %m");
		close(ends[0]);
		return ends[1];
	}
}

/* Cuts bytes off its end, and then writes over it or past its end. Returns its new size. */
static size_t garble(uint8_t *bytes, size_t size, struct input *input)
{
	const size_t cut = take_byte(input), back = take_byte(input), length = take_byte(input);
	size_t start;

	size -= MIN(size, cut);
	start = size - MIN(size, back);
	take_bytes(input, bytes + start, length);
	/* An empty packet is a hang-up. */
	return MAX(MAX(size, start + length), 1);
}

static enum raw_outcome try_garbled(const Vb__Request *request, struct input *input)
{
	_cleanup_(freep) uint8_t *bytes =
		calloc(1, vb__request__get_packed_size(request) + UINT8_MAX);
	const size_t size = garble(bytes, vb__request__pack(request, bytes), input);
	int fds[FRAME_MAX_FDS + 1];
	const size_t n_fds = take_choice(input, ARRAY_SIZE(fds) + 1);

	for (size_t i = 0; i < n_fds; i++)
		fds[i] = make_descriptor(take_choice(input, DESCRIPTORS));
	raw_send_bytes(&client, bytes, size, fds, n_fds);
	for (size_t i = 0; i < n_fds; i++)
		close(fds[i]);
	return raw_receive(&client);
}

static void require_no_charge(const struct amounts *before)
{
	const struct amounts after = host_ledger();

	/* What earlier requests have set going can bring these two at any time. */
	for (Vb__Resource i = 0; i < RESOURCE_COUNT; i++)
		REQUIRE(after.of[i] <= before->of[i] || i == VB__RESOURCE__CM_REQUESTS ||
				i == VB__RESOURCE__CM_EVENTS,
			"a refusal was charged to max_%s: %s", resource_name(i), client.reason);
}

static struct sample make_sample(const ProtobufCFieldDescriptor *field)
{
	const Vb__Kind qp = VB__KIND__KIND_QP;
	const struct {
		const void *body;
		bool takes_ring;
	} held[] = {
		{ RAW_MESSAGE(NameObject, name_object, qp, objects.rc.handle, (char *)"qp") },
		{ RAW_MESSAGE(DescribeKept, describe_kept) },
		{ RAW_MESSAGE(RenewContext, renew_context, objects.context), true },
		{ RAW_MESSAGE(RenewTd, renew_td, objects.td), true },
		{ RAW_MESSAGE(RenewCq, renew_cq, objects.cq.handle), true },
		{ RAW_MESSAGE(ListReceives, list_receives, qp, objects.rc.handle) },
		{ RAW_MESSAGE(FinishAttach, finish_attach) },
	};
	uint8_t bytes[64];

	for (size_t i = 0; i < ARRAY_SIZE(held); i++)
		if (((const ProtobufCMessage *)held[i].body)->descriptor == field->descriptor)
			return (struct sample){
				protobuf_c_message_unpack(
					field->descriptor, NULL,
					protobuf_c_message_pack(held[i].body, bytes), bytes),
				held[i].takes_ring ? make_descriptor(SEALED_MEMFD) : -1,
			};
	return sample_make(field->name);
}

/* Returns whether the session goes on. */
static bool try_request(const ProtobufCFieldDescriptor *field, struct input *input, bool is_greeted)
{
	_cleanup_(sample_clear) struct sample sample = make_sample(field);
	const Vb__Request request = raw_request(sample.body);
	const struct amounts before = host_ledger();
	const uint8_t manner = take_byte(input);
	enum raw_outcome outcome;

	for (int i = 0; i < (manner & MAX_EDITS); i++)
		edit_apply(sample.body, input);
	if (manner >= GARBLED || vb__request__get_packed_size(&request) > FRAME_MAX_BYTES) {
		outcome = try_garbled(&request, input);
	} else {
		outcome = raw_try(&client, sample.body, sample.fd);
		REQUIRE(outcome != RAW_ENDED || !is_greeted, "a request ended the session: %s",
			client.reason);
	}

	if (outcome == RAW_DONE)
		known_learn(&request, client.reply);
	if (outcome == RAW_REFUSED)
		require_no_charge(&before);
	return visit_survives(outcome);
}

void fuzz_one(const uint8_t *data, size_t size)
{
	struct input input = { data, size };
	const bool is_bare = take_byte(&input) == BARE;
	bool goes_on = true;

	known_forget();
	if (is_bare) {
		visit_begin_bare();
	} else {
		visit_begin();
		known_add_scene();
	}
	for (int i = 0; i < MAX_REQUESTS && goes_on && input.left > 0; i++) {
		const ProtobufCFieldDescriptor *field =
			&requests->fields[take_choice(&input, REQUEST_KINDS)];

		if (field->id == VB__REQUEST__BODY_HELLO)
			visit_come_back();
		else
			goes_on = try_request(field, &input, !is_bare);
	}
	host_describe();
	visit_end(true);
}

/* Seeds */

/* The name of a sample, and up to MAX_EDITS edits: see edit_encode(). */
static void encode_request(char *text, FILE *stream)
{
	const char *name = strsep(&text, " ");
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field_by_name(requests, name);
	int n_edits = 0;

	REQUIRE(field, "there is no request %s", name);
	for (const char *c = text; c && *c; c++)
		n_edits += *c == '=';
	fputc((int)(field - requests->fields), stream);
	if (field->id != VB__REQUEST__BODY_HELLO)
		fputc(n_edits, stream);
	while (text)
		edit_encode(field->descriptor, strsep(&text, " "), stream);
}

static void take_script(seed_fn *take, const char *name, const char *script)
{
	_cleanup_(freep) char *copy = strdup(script), *bytes = NULL;
	size_t size;
	FILE *stream = open_memstream(&bytes, &size);

	fputc(0, stream);
	for (char *rest = copy; rest;)
		encode_request(strsep(&rest, ";"), stream);
	fclose(stream);
	take(name, bytes, size);
}

/* The first identifier listens, and a second one of that port space asks it for a connection. */
#define REQUESTED(space, qp)                                                                   \
	"create_cm_id port_space=" space ";bind_cm_id id=@0 address.port=7471;"                \
	"listen_cm_id id=@0;create_cm_id port_space=" space ";"                                \
	"resolve_cm_address id=@0 destination.port=7471;take_cm_event;resolve_cm_route id=@0;" \
	"take_cm_event;connect_cm_id id=@0 parameters.qp_num=" qp ";" TAKES
#define TAKES "query_tenant;take_cm_event;take_cm_event;"

void fuzz_seeds(seed_fn *take)
{
	static const char *const scripts[][2] = {
		{ "bare-device",
		  "open_device name=bare0;query_features context=@0;alloc_pd context=@0;"
		  "alloc_td context=@0;alloc_parent_domain pd=@0 td=@0;"
		  "create_cq context=@0 domain=@0;create_srq pd=@0;"
		  "create_qp pd=@0 send_cq=@0 recv_cq=@0 srq=@0;modify_qp qp=@0;"
		  "reg_mr pd=@0 access=65;advise_mr pd=@0 ranges.0.lkey=@0;"
		  "reg_mr pd=@0 access=65 address=0 length=0xffffffffffffffff" },
		{ "implicit", "reg_mr access=65 address=0 length=0xffffffffffffffff;"
			      "reg_mr access=65 implicit=@0;advise_mr ranges.1.lkey=@0;"
			      "destroy handle=@1;destroy handle=@0;destroy handle=@1" },
		{ "held",
		  "name_object;name_object handle=@4 name=in-domain;"
		  "name_object handle=@6 name=srq;name_object handle=@10 name=mr;hello;"
		  "describe_kept;describe_kept cursor=0x200000;describe_kept cursor=0x800000;"
		  "describe_kept cursor=0xa00000;renew_context;renew_td;renew_cq;"
		  "list_receives;finish_attach;query_qp" },
		{ "odd-report",
		  "report reason=%n\n\033[2J\xff;report error=0;report error=0x1000" },
		{ "required-odp",
		  "reg_mr access=65 required_odp.rc=3 required_odp.ud=2 dry_run=1" },
		{ "in-place", "map_buffer offset=4096 length=4096;reg_mr address=@0;"
			      "name_object handle=@0" },
		{ "file", "map_buffer file=1 offset=4096 length=4096;reg_mr address=@0 access=7;"
			  "name_object handle=@0;destroy handle=@0;destroy handle=@1" },
		{ "read-only", "map_buffer file=1 read_only=1;reg_mr address=@0 access=1;"
			       "reg_mr address=@0 access=4 iova=0x1000" },
		{ "iova", "reg_mr access=87 iova=0x1000;advise_mr ranges.0.lkey=@0 "
			  "ranges.0.addr=0x1000 dry_run=1;reg_mr access=39;"
			  "name_object handle=@0;hello" },
		{ "two-threads", "create_qp pd=@1;create_qp pd=@1 send_cq=@1 recv_cq=@1 srq=@0;"
				 "create_qp atomic_write=1 habits.port=1" },
		{ "adjacent", "map_buffer address=@1;reg_mr length=0x30000;destroy handle=@1;"
			      "destroy handle=@0;destroy handle=@1" },
		{ "uc",
		  "create_qp type=3 cap.max_inline_data=64;"
		  "modify_qp qp=@0 steps.1.mask=0x101181 steps.2.mask=0x10001;query_qp qp=@0" },
		{ "drain", "modify_qp steps.3.attr.qp_state=4 steps.3.mask=5 "
			   "steps.3.attr.en_sqd_async_notify=1;query_qp qp=@0" },
		{ "connection",
		  REQUESTED("0x106",
			    "@0") "query_cm_qp_step id=@0 state=2;"
				  "accept_cm_id id=@0 parameters.qp_num=@1;" TAKES
				  "accept_cm_id id=@1 parameters=-;" TAKES
				  "name_object handle=@0;name_object handle=@2 name=listener;"
				  "disconnect_cm_id id=@1;" TAKES "hello;describe_kept" },
		{ "rejection", REQUESTED("0x106", "@0") "reject_cm_id id=@0 private_data=no;" TAKES
							"destroy handle=@0" },
		{ "datagram-service",
		  REQUESTED("0x111", "@3") "accept_cm_id id=@0 parameters.qp_num=@3;" TAKES
					   "query_cm_route id=@1" },
		{ "options", "set_cm_option reuse_address=1;set_cm_option ack_timeout=9;"
			     "resolve_cm_address;create_cm_channel;migrate_cm_id channel=@0;"
			     "take_cm_event channel=@0;set_cm_option path=short;post_cm_event" },
		{ "groups",
		  "create_cm_id port_space=0x111;bind_cm_id id=@0;join_cm_group id=@0;"
		  "join_cm_group id=@0 send_only=1;" TAKES "leave_cm_group id=@0;"
		  "attach_mcast;attach_mcast group.lid=1;destroy handle=@4;detach_mcast" },
		{ "alternate-path", "modify_qp steps.2.mask=0x16e01 steps.2.attr.alt_port_num=1 "
				    "steps.2.attr.alt_ah_attr.port_num=1 "
				    "steps.2.attr.alt_ah_attr.is_global=1" },
	};
	/* A request's bytes are cut off, and those of a hello are written in their place. */
	static const uint8_t hello[] = { BARE, 1, GARBLED, 255, 0, 4, 0x0a, 2, 0x08, 1, 0, 2, 0 };
	static const uint8_t descriptors[] = {
		0,   VB__REQUEST__BODY_OPEN_DEVICE - 1, GARBLED, 0, 0, 0, 3, SEALED_MEMFD, DOORBELL,
		PIPE
	};

	for (unsigned int i = 0; i < REQUEST_KINDS; i++)
		take_script(take, requests->fields[i].name, requests->fields[i].name);
	for (size_t i = 0; i < ARRAY_SIZE(scripts); i++)
		take_script(take, scripts[i][0], scripts[i][1]);
	take("bare", hello, sizeof(hello));
	take("descriptors", descriptors, sizeof(descriptors));
}

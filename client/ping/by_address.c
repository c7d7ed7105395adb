/* SPDX-License-Identifier: MIT */
/*
 * The private data of the request and of its acceptance say where to write. After the traffic, the
 * initiator sends an empty message, and the target answers with one if its region is right.
 */
#include "client/ping/by_address.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "client/core/command.h"

#define MAGIC "vbping2"
#define PATIENCE_MS 30000
#define ADDRESS_SIZE (NI_MAXHOST + sizeof("[]:65535"))

struct greeting {
	char magic[8];
	__be64 address;
	__be32 key;
	__be32 region_size;
};
static_assert(sizeof(struct greeting) == 24, "every machine lays it out alike");

struct meeting {
	struct probe *probe;
	struct vb_connection *connection;
	struct vb_channel *channel;
};

static const char *join(char address[ADDRESS_SIZE], const char *host, uint16_t port)
{
	const bool needs_brackets = strchr(host, ':') && host[0] != '[';

	(void)snprintf(address, ADDRESS_SIZE, "%s%.*s%s:%u", needs_brackets ? "[" : "",
		       NI_MAXHOST - 1, host, needs_brackets ? "]" : "", port);
	return address;
}

static int read_greeting(const struct meeting *meeting, struct greeting *greeting)
{
	size_t length;
	const void *data = vb_connection_private_data(meeting->connection, &length);

	if (length < sizeof(*greeting) || memcmp(data, MAGIC, sizeof(MAGIC)) != 0)
		return fail("the other end is not verbsctl ping --cm; check the host and --port");
	memcpy(greeting, data, sizeof(*greeting));
	return EXIT_SUCCESS;
}

/* Makes all that the connection needs, and posts the receive for the other end's one message. */
static int prepare(struct meeting *meeting, size_t region_size, bool is_target)
{
	struct probe *probe = meeting->probe;

	if (vb_open_device(probe->session, vb_connection_device(meeting->connection),
			   &probe->context) < 0)
		return fail_as_library();
	if (probe_prepare(probe, region_size, is_target, NULL))
		return EXIT_FAILURE;
	if (vb_create_comp_channel(probe->context, &meeting->channel) < 0 ||
	    vb_set_cq_channel(probe->cq, meeting->channel) < 0 ||
	    vb_prepare_qp(meeting->connection, probe->qp) < 0 ||
	    vb_post_recv(probe->qp, &(struct ibv_recv_wr){ 0 }, NULL) < 0)
		return fail_as_library();
	return EXIT_SUCCESS;
}

static int send_message(const struct meeting *meeting)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND };

	return vb_post_send(meeting->probe->qp, &wr, NULL) < 0 ? fail_as_library() : EXIT_SUCCESS;
}

/* Returns 1 for a success of that opcode, 0 if the connection has failed, or a negative errno. */
static int await_completion(const struct meeting *meeting, enum ibv_wc_opcode opcode)
{
	struct pollfd wanted[] = {
		{ .fd = vb_channel_fd(meeting->channel), .events = POLLIN },
		{ .fd = vb_connection_fd(meeting->connection), .events = POLLIN },
	};
	struct vb_cq *cq = meeting->probe->cq;

	for (;;) {
		/* The message may have come just before a disconnect, so the CQ has the last word.
		 */
		const bool is_connected = vb_check_connection(meeting->connection) == 0;
		struct ibv_wc wc;
		int r = vb_req_notify_cq(cq, false);

		while (r >= 0 && (r = vb_poll_cq(cq, 1, &wc)) > 0)
			if (wc.status == IBV_WC_SUCCESS && wc.opcode == opcode)
				return 1;
			else if (wc.status != IBV_WC_SUCCESS)
				return 0;
		if (r < 0 || !is_connected)
			return r;
		if (poll(wanted, ARRAY_SIZE(wanted), -1) > 0 && wanted[0].revents)
			r = vb_get_cq_event(meeting->channel, &cq);
		if (r < 0)
			return r;
	}
}

static int await_message(const struct meeting *meeting)
{
	const int r = await_completion(meeting, IBV_WC_RECV);

	if (r < 0)
		return fail_as_library();
	return r > 0 ? EXIT_SUCCESS : fail("the other end has gone; see what it says");
}

static int dial(const struct meeting *meeting)
{
	struct probe *probe = meeting->probe;
	struct greeting greeting = { MAGIC, .region_size = htobe32((uint32_t)probe->region_size) };
	const int r = vb_dial(meeting->connection, probe->qp,
			      &VB_CONNECTION_ATTR(.private_data = &greeting,
						  .private_data_length = sizeof(greeting),
						  .timeout_ms = PATIENCE_MS));

	if (r == -ECONNREFUSED)
		return fail("nobody listens at %s; run \"verbsctl ping --cm --listen\" there",
			    vb_connection_peer_address(meeting->connection));
	if (r < 0)
		return fail_as_library();
	if (read_greeting(meeting, &greeting))
		return EXIT_FAILURE;
	probe->remote_address = be64toh(greeting.address);
	probe->remote_key = be32toh(greeting.key);
	return EXIT_SUCCESS;
}

int ping_by_address(struct probe *probe, const char *host, uint16_t port, const struct plan *plan,
		    struct measurement *measurement)
{
	struct meeting meeting = { .probe = probe };
	char address[ADDRESS_SIZE];

	if (vb_connect(NULL, &probe->session) < 0 ||
	    vb_resolve(probe->session, join(address, host, port), NULL, &meeting.connection) < 0)
		return fail_as_library();
	return prepare(&meeting, plan_region_size(plan), false) || dial(&meeting) ||
	       measure(probe, plan, measurement) || send_message(&meeting) ||
	       await_message(&meeting);
}

static int await_request(struct meeting *meeting, const char *host, uint16_t port)
{
	struct vb_listener *listener;
	char address[ADDRESS_SIZE];

	if (vb_listen(meeting->probe->session, join(address, host ?: "", port), &listener) < 0 ||
	    vb_listener_address(listener, address, sizeof(address)) < 0)
		return fail_as_library();
	tell("listening at %s", address);
	if (vb_get_request(listener, -1, &meeting->connection) < 0 ||
	    vb_close_listener(listener) < 0)
		return fail_as_library();
	return EXIT_SUCCESS;
}

static int answer(struct meeting *meeting)
{
	const struct probe *probe = meeting->probe;
	struct greeting greeting;
	uint32_t size;

	if (read_greeting(meeting, &greeting))
		return EXIT_FAILURE;
	size = be32toh(greeting.region_size);
	if (probe_check_region(size) || prepare(meeting, size, true))
		return EXIT_FAILURE;

	greeting.address = htobe64((uintptr_t)probe->region);
	greeting.key = htobe32(vb_mr_rkey(probe->mr));
	if (vb_accept(meeting->connection, probe->qp,
		      &VB_CONNECTION_ATTR(.private_data = &greeting,
					  .private_data_length = sizeof(greeting),
					  .timeout_ms = PATIENCE_MS)) < 0)
		return fail_as_library();
	return EXIT_SUCCESS;
}

int be_pinged_by_address(struct probe *probe, const char *host, uint16_t port)
{
	struct meeting meeting = { .probe = probe };

	if (vb_connect(NULL, &probe->session) < 0)
		return fail_as_library();
	if (await_request(&meeting, host, port) || answer(&meeting) || await_message(&meeting) ||
	    measure_check_target(probe) || send_message(&meeting))
		return EXIT_FAILURE;
	/* The other end may leave as soon as it has the message, before its device says so. */
	return await_completion(&meeting, IBV_WC_SEND) < 0 ? fail_as_library() : EXIT_SUCCESS;
}

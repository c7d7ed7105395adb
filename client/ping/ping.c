/* SPDX-License-Identifier: MIT */
/* verbsctl ping: its command line, its three roles and its report. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/cleanup.h"
#include "base/quantity.h"
#include "client/core/command.h"
#include "client/core/json_output.h"
#include "client/core/table.h"
#include "client/ping/by_address.h"
#include "client/ping/probe.h"
#include "client/ping/rendezvous.h"

#define DEFAULT_PORT 18615
#define MAX_COUNT 1000000

enum {
	FLAG_LISTEN,
	FLAG_BIND,
	FLAG_PORT,
	FLAG_DEVICE,
	FLAG_SIZE,
	FLAG_COUNT,
	FLAG_CM
};

struct ping {
	const struct call *call;
	const char *device;
	uint16_t port;
	struct plan plan;
};

static void add_latency(struct json_object *parent, const char *key, const struct latency *latency)
{
	struct json_object *object = add_object(parent, key);

	add_count(object, "min_ns", latency->min_ns);
	add_count(object, "median_ns", latency->median_ns);
	add_count(object, "p99_ns", latency->p99_ns);
	add_count(object, "max_ns", latency->max_ns);
}

static struct json_object *describe_check(const struct probe *probe, uint64_t checked_bytes)
{
	struct json_object *document = output_new_object();

	add_text(document, "device", probe_device(probe));
	add_count(document, "checked_bytes", checked_bytes);
	return document;
}

static void print_check(const struct probe *probe, uint64_t checked_bytes)
{
	printf("%s arrived intact over %s.\n", quantity_rounded_size(checked_bytes).text,
	       probe_device(probe));
}

static void report_json(const struct plan *plan, const struct probe *probe,
			const struct measurement *measurement)
{
	struct json_object *document = describe_check(probe, measurement->checked_bytes), *part;

	add_count(document, "count", plan->count);
	part = add_object(document, "latency");
	add_count(part, "size", plan->latency_size);
	add_latency(part, "write", &measurement->write);
	add_latency(part, "read", &measurement->read);
	part = add_object(document, "bandwidth");
	add_count(part, "size", plan->bandwidth_size);
	add_count(part, "bytes_per_second", measurement->bytes_per_second);
	output_print(document);
}

static struct libscols_line *add_test(struct libscols_table *table, const char *name, size_t size,
				      uint64_t count)
{
	struct libscols_line *row = table_add_row(table, NULL);

	row_add(row, "%s", name);
	row_add(row, "%s", quantity_size(size).text);
	row_add(row, "%" PRIu64, count);
	return row;
}

static void row_add_latency(struct libscols_line *row, const struct latency *latency)
{
	row_add(row, "median %.1f us, min %.1f, p99 %.1f, max %.1f",
		(double)latency->median_ns / 1e3, (double)latency->min_ns / 1e3,
		(double)latency->p99_ns / 1e3, (double)latency->max_ns / 1e3);
}

static void report_table(const struct plan *plan, const struct probe *probe,
			 const struct measurement *measurement)
{
	static const struct column columns[] = {
		{ "TEST" },
		{ "SIZE", SCOLS_FL_RIGHT },
		{ "COUNT", SCOLS_FL_RIGHT },
		{ "RESULT" },
	};
	struct libscols_table *table = table_new(columns, ARRAY_SIZE(columns));

	row_add_latency(add_test(table, "write round trip", plan->latency_size, plan->count),
			&measurement->write);
	row_add_latency(add_test(table, "read round trip", plan->latency_size, plan->count),
			&measurement->read);
	row_add(add_test(table, "write bandwidth", plan->bandwidth_size, plan->count),
		"%s/s, %.2f Gbit/s", quantity_rounded_size(measurement->bytes_per_second).text,
		(double)measurement->bytes_per_second * 8 / 1e9);
	table_print(table);
	print_check(probe, measurement->checked_bytes);
}

static int report(const struct ping *ping, const struct probe *probe,
		  const struct measurement *measurement)
{
	(ping->call->json ? report_json : report_table)(&ping->plan, probe, measurement);
	return EXIT_SUCCESS;
}

static int ping_locally(const struct ping *ping)
{
	_cleanup_(probe_close) struct probe initiator = {};
	_cleanup_(probe_close) struct probe target = {};
	struct measurement measurement;

	if (probe_open(&initiator, ping->device) || probe_open(&target, probe_device(&initiator)) ||
	    measure_locally(&initiator, &target, &ping->plan, &measurement))
		return EXIT_FAILURE;
	return report(ping, &initiator, &measurement);
}

static int ping_host(const struct ping *ping, const char *host)
{
	_cleanup_(probe_close) struct probe probe = {};
	_cleanup_(closep) int peer = -1;
	struct probe_offer ours, theirs;
	struct measurement measurement;

	if (probe_open(&probe, ping->device) ||
	    probe_prepare(&probe, plan_region_size(&ping->plan), false, &ours) ||
	    rendezvous_connect(host, ping->port, &peer) ||
	    rendezvous_send(peer, STEP_OFFER, &ours) ||
	    rendezvous_receive(peer, STEP_OFFER, &theirs) || probe_connect(&probe, &theirs))
		return EXIT_FAILURE;
	if (measure(&probe, &ping->plan, &measurement) || rendezvous_send(peer, STEP_DONE, NULL) ||
	    rendezvous_receive(peer, STEP_CHECKED, NULL))
		return EXIT_FAILURE;
	return report(ping, &probe, &measurement);
}

static int ping_host_by_address(const struct ping *ping, const char *host)
{
	_cleanup_(probe_close) struct probe probe = {};
	struct measurement measurement;

	if (ping_by_address(&probe, host, ping->port, &ping->plan, &measurement))
		return EXIT_FAILURE;
	return report(ping, &probe, &measurement);
}

static int answer_offer(struct probe *probe, int peer)
{
	struct probe_offer ours, theirs;
	uint32_t size;

	if (rendezvous_receive(peer, STEP_OFFER, &theirs))
		return EXIT_FAILURE;
	size = be32toh(theirs.region_size);
	if (probe_check_region(size) || probe_prepare(probe, size, true, &ours) ||
	    probe_connect(probe, &theirs))
		return EXIT_FAILURE;
	return rendezvous_send(peer, STEP_OFFER, &ours);
}

static int be_pinged_over_tcp(const struct ping *ping, struct probe *probe)
{
	_cleanup_(closep) int peer = -1;

	return probe_open(probe, ping->device) ||
	       rendezvous_accept(ping->call->flags[FLAG_BIND], ping->port, &peer) ||
	       answer_offer(probe, peer) || rendezvous_receive(peer, STEP_DONE, NULL) ||
	       measure_check_target(probe) || rendezvous_send(peer, STEP_CHECKED, NULL);
}

static int be_pinged(const struct ping *ping)
{
	_cleanup_(probe_close) struct probe probe = {};
	const char *const *flags = ping->call->flags;

	if (flags[FLAG_CM] ? be_pinged_by_address(&probe, flags[FLAG_BIND], ping->port)
			   : be_pinged_over_tcp(ping, &probe))
		return EXIT_FAILURE;

	if (ping->call->json)
		output_print(describe_check(&probe, probe.region_size));
	else
		print_check(&probe, probe.region_size);
	return EXIT_SUCCESS;
}

static int check_role(const struct call *call)
{
	const bool listens = call->flags[FLAG_LISTEN];

	if (listens && call->n_operands > 0)
		return wrong_call(call, "give --listen or a host; --bind chooses where to listen");
	if (listens && (call->flags[FLAG_SIZE] || call->flags[FLAG_COUNT]))
		return wrong_call(call, "--size and --count are for the end that connects");
	if (!listens && call->flags[FLAG_BIND])
		return wrong_call(call, "--bind goes with --listen");
	if (!listens && call->n_operands == 0 && call->flags[FLAG_PORT])
		return wrong_call(call, "--port goes with --listen or a host");
	if (!listens && call->n_operands == 0 && call->flags[FLAG_CM])
		return wrong_call(call, "--cm goes with --listen or a host");
	if (call->flags[FLAG_CM] && call->flags[FLAG_DEVICE])
		return wrong_call(call,
				  "with --cm the address chooses the device; leave out --device");
	return EXIT_SUCCESS;
}

static int run(const struct call *call)
{
	const bool listens = call->flags[FLAG_LISTEN];
	uint64_t port = DEFAULT_PORT, size = 0, count = 1000;
	struct ping ping = { .call = call, .device = call->flags[FLAG_DEVICE] };

	if (check_role(call) || read_number(call, FLAG_PORT, listens ? 0 : 1, UINT16_MAX, &port) ||
	    read_number(call, FLAG_SIZE, 1, PROBE_MAX_REGION, &size) ||
	    read_number(call, FLAG_COUNT, 1, MAX_COUNT, &count))
		return EXIT_USAGE;
	ping.port = (uint16_t)port;
	ping.plan = (struct plan){ size ? size : 64, size ? size : 64 * KIB, count };

	if (listens)
		return be_pinged(&ping);
	if (call->flags[FLAG_CM])
		return ping_host_by_address(&ping, call->operands[0]);
	return call->n_operands > 0 ? ping_host(&ping, call->operands[0]) : ping_locally(&ping);
}

const struct command ping_command = {
	.name = "ping",
	.summary = "latency and bandwidth through the daemon, with checked data",
	.help = "Usage: verbsctl ping [HOST] [--port PORT] [--device NAME | --cm] [--size SIZE] [--count N] [--json]\n"
		"       verbsctl ping --listen [--bind ADDRESS] [--port PORT] [--device NAME | --cm] [--json]\n"
		"\n"
		"Writes data over an RC connection, reads it back and checks it. With no HOST, both\n"
		"ends are sessions on this machine. Otherwise the two ends meet over TCP.\n"
		"\n"
		"  --listen        serve one ping, from whoever connects first\n"
		"  --bind ADDRESS  listen on this address (default: all of them)\n"
		"  --port PORT     the port to meet at (default 18615; 0 listens on any free one)\n"
		"  --device NAME   (default: the first with an active port)\n"
		"  --cm            meet through the connection manager (rdma_cm), with no TCP;\n"
		"                  both ends need it, and the address chooses the device\n"
		"  --size SIZE     of a message, up to 64 MiB (default: 64 B for latency,\n"
		"                  and 64 KiB for bandwidth)\n"
		"  --count N       messages in each test, up to 1000000 (default 1000)\n"
		"\n"
		"Examples:\n"
		"  verbsctl ping\n"
		"  verbsctl ping --listen              # on node1\n"
		"  verbsctl ping node1 --size 1M       # on node2\n",
	.flags = {
		[FLAG_LISTEN] = { "listen", false },
		[FLAG_BIND] = { "bind", true },
		[FLAG_PORT] = { "port", true },
		[FLAG_DEVICE] = { "device", true },
		[FLAG_SIZE] = { "size", true, .is_size = true },
		[FLAG_COUNT] = { "count", true },
		[FLAG_CM] = { "cm", false },
	},
	.max_operands = 1,
	.run = run,
};

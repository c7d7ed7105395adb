/* SPDX-License-Identifier: MIT */
/* verbsctl addresses. */
#include <stdio.h>
#include <string.h>

#include "client/core/command.h"
#include "client/core/json_output.h"
#include "client/core/table.h"

enum {
	FLAG_DEVICE,
	FLAG_BEST
};

DEFINE_CLEANUP(struct vb_host **, vb_free_host_list)

/* The first from here on that the call asks for, or the list's end. */
static struct vb_host *const *next_wanted(const struct call *call, struct vb_host *const *host)
{
	const char *device = call->flags[FLAG_DEVICE];

	while (*host && device && strcmp((*host)->device, device) != 0)
		host++;
	return host;
}

static struct json_object *describe(struct json_object *object, const struct vb_host *host)
{
	add_text(object, "address", host->address);
	add_text(object, "device", host->device);
	add_number(object, "port", host->port);
	return object;
}

static void print_json(const struct call *call, struct vb_host *const *first)
{
	struct json_object *array = output_new_array();

	for (struct vb_host *const *host = first; *host; host = next_wanted(call, host + 1))
		describe(add_object(array, NULL), *host);
	output_print(array);
}

static void print_table(const struct call *call, struct vb_host *const *first)
{
	static const struct column columns[] = {
		{ "ADDRESS" },
		{ "DEVICE" },
		{ "PORT", SCOLS_FL_RIGHT },
	};
	struct libscols_table *table = table_new(columns, ARRAY_SIZE(columns));

	for (struct vb_host *const *host = first; *host; host = next_wanted(call, host + 1)) {
		struct libscols_line *row = table_add_row(table, NULL);

		row_add(row, "%s", (*host)->address);
		row_add(row, "%s", (*host)->device);
		row_add(row, "%u", (*host)->port);
	}
	table_print(table);
}

static int run(const struct call *call)
{
	_cleanup_(vb_disconnectp) struct vb_session *session = NULL;
	_cleanup_(vb_free_host_listp) struct vb_host **hosts = NULL;
	const char *device = call->flags[FLAG_DEVICE];
	struct vb_host *const *first;
	struct vb_context *context;

	/* Opening it explains a name that is wrong. */
	if (vb_connect(NULL, &session) < 0 ||
	    (device && vb_open_device(session, device, &context) < 0) ||
	    vb_get_host_list(session, &hosts) < 0)
		return fail_as_library();

	first = next_wanted(call, hosts);
	if (!*first)
		tell("no active port of %s has an IP address that you may use; see \"verbsctl devices\"",
		     device ?: "your devices");
	if (!call->flags[FLAG_BEST])
		(call->json ? print_json : print_table)(call, first);
	else if (!*first)
		return EXIT_FAILURE;
	else if (call->json)
		output_print(describe(output_new_object(), *first));
	else
		puts((*first)->address);
	return EXIT_SUCCESS;
}

const struct command addresses_command = {
	.name = "addresses",
	.summary = "the IP addresses at which peers reach your devices",
	.help = "Usage: verbsctl addresses [--device NAME] [--best] [--json]\n"
		"\n"
		"Lists the addresses that a listener can tell its peers, the best first. They are\n"
		"the host's, also in a job that has a network namespace of its own.\n"
		"\n"
		"  --device NAME  only those of this device\n"
		"  --best         only the first, with no table; fail if there is none\n"
		"\n"
		"Example:\n"
		"  verbsctl run -- rping -s -a \"$(verbsctl addresses --best)\"\n",
	.flags = {
		[FLAG_DEVICE] = { "device", true },
		[FLAG_BEST] = { "best", false },
	},
	.run = run,
};

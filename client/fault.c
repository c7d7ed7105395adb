/* SPDX-License-Identifier: MIT */
/* verbsctl fault */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/quantity.h"
#include "client/core/command.h"
#include "client/core/json_output.h"
#include "client/core/table.h"
#include "client/core/words.h"

enum {
	FLAG_DEVICE,
	FLAG_SESSION,
	FLAG_TENANT,
	FLAG_STATUS
};

DEFINE_CLEANUP(struct vb_fault **, vb_admin_free_faults)

static const enum ibv_wc_status injectable[] = {
	IBV_WC_LOC_LEN_ERR,	  IBV_WC_LOC_QP_OP_ERR,	 IBV_WC_LOC_PROT_ERR, IBV_WC_BAD_RESP_ERR,
	IBV_WC_REM_INV_REQ_ERR,	  IBV_WC_REM_ACCESS_ERR, IBV_WC_REM_OP_ERR,   IBV_WC_RETRY_EXC_ERR,
	IBV_WC_RNR_RETRY_EXC_ERR, IBV_WC_FATAL_ERR,	 IBV_WC_GENERAL_ERR,
};

/* Other words for "clear KIND". */
static const char *const remedies[] = {
	[VB_FAULT_LINK_DOWN] = "link-up",
	[VB_FAULT_PORT_DOWN] = "port-up",
	[VB_FAULT_VANISH] = "return",
	[VB_FAULT_PEER_VANISH] = "peer-return",
};

static const struct column columns[] = {
	{ "ID", SCOLS_FL_RIGHT }, { "FAULT" }, { "DEVICE" }, { "FOR" }, { "DETAIL" },
};

/* The kind that `word` clears, or 0. */
static enum vb_fault_kind find_remedy(const char *word)
{
	for (enum vb_fault_kind kind = 1; kind < ARRAY_SIZE(remedies); kind++)
		if (remedies[kind] && strcmp(remedies[kind], word) == 0)
			return kind;
	return 0;
}

static enum vb_fault_kind find_kind(const char *word)
{
	for (enum vb_fault_kind kind = 1; vb_fault_kind_str(kind); kind++)
		if (strcmp(vb_fault_kind_str(kind), word) == 0)
			return kind;
	return 0;
}

static void row_add_detail(struct libscols_line *row, const struct vb_fault *fault)
{
	if (fault->delay_usec)
		row_add(row, "%s", duration_text(fault->delay_usec).text);
	else if (fault->status)
		row_add(row, "%u left, %s", fault->count, status_name(fault->status));
	else if (fault->count)
		row_add(row, "%u left", fault->count);
	else
		row_add(row, "-");
}

static void fill_row(struct libscols_line *row, const struct vb_fault *fault)
{
	row_add(row, "%" PRIu64, fault->id);
	row_add(row, "%s", or_dash(vb_fault_kind_str(fault->kind)));
	row_add(row, "%s", or_dash(fault->device));
	if (fault->session)
		row_add(row, "session %" PRIu64, fault->session);
	else if (fault->tenant)
		row_add(row, "tenant %s", fault->tenant);
	else
		row_add(row, "all");
	row_add_detail(row, fault);
}

static void print_table(struct vb_fault **faults)
{
	struct libscols_table *table;

	if (!*faults) {
		tell("no fault is in force");
		return;
	}
	table = table_new(columns, ARRAY_SIZE(columns));
	for (; *faults; faults++)
		fill_row(table_add_row(table, NULL), *faults);
	table_print(table);
}

static void fill_object(struct json_object *object, const struct vb_fault *fault)
{
	add_count(object, "id", fault->id);
	add_text(object, "kind", vb_fault_kind_str(fault->kind));
	add_text(object, "device", fault->device);
	add_count_if(object, "session", fault->session != 0, fault->session);
	add_text(object, "tenant", fault->tenant);
	add_count_if(object, "count", fault->count != 0, fault->count);
	add_text(object, "status", fault->status ? status_name(fault->status) : NULL);
	add_count_if(object, "delay_usec", fault->delay_usec != 0, fault->delay_usec);
}

static void print_json(struct vb_fault **faults)
{
	struct json_object *array = output_new_array();

	for (; *faults; faults++)
		fill_object(add_object(array, NULL), *faults);
	output_print(array);
}

static void print_member(const char *key, uint64_t value)
{
	struct json_object *object = output_new_object();

	add_count(object, key, value);
	output_print(object);
}

static int list(const struct call *call)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	_cleanup_(vb_admin_free_faultsp) struct vb_fault **faults = NULL;

	for (int i = 0; i < COMMAND_MAX_FLAGS; i++)
		if (call->flags[i])
			return wrong_call(call, "list takes no --%s", call->command->flags[i].name);
	if (call->n_operands > 1)
		return wrong_call(call, "unexpected argument \"%s\"", call->operands[1]);
	if (vb_admin_connect(NULL, &admin) < 0 || vb_admin_list_faults(admin, &faults) < 0)
		return fail_as_library();
	(call->json ? print_json : print_table)(faults);
	return EXIT_SUCCESS;
}

/* `which` is an ID, a kind or NULL. */
static int clear(const struct call *call, struct vb_fault *pattern, const char *which)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	const char *advice;
	int count;

	if (which)
		pattern->kind = find_kind(which);
	if (which && !pattern->kind &&
	    (quantity_parse_count(which, &pattern->id, &advice) < 0 || pattern->id == 0))
		return wrong_call(call, "\"%s\" is neither the ID of a fault nor a kind of one",
				  which);
	if (vb_admin_connect(NULL, &admin) < 0)
		return fail_as_library();

	count = vb_admin_clear_faults(admin, pattern);
	if (count < 0)
		return fail_as_library();
	if (call->json)
		print_member("cleared_faults", (uint64_t)count);
	else
		printf("Cleared %d fault%s.\n", count, plural((uint64_t)count));
	return EXIT_SUCCESS;
}

static bool is_counted(enum vb_fault_kind kind)
{
	return kind == VB_FAULT_FAIL_REGISTRATIONS || kind == VB_FAULT_FAIL_COMPLETIONS ||
	       kind == VB_FAULT_REJECT_CONNECTIONS || kind == VB_FAULT_TIMEOUT_CONNECTIONS;
}

static int read_count(const struct call *call, const char *text, uint32_t *out)
{
	const char *advice;
	uint64_t count = 1;

	if (text &&
	    (quantity_parse_count(text, &count, &advice) < 0 || count == 0 || count > UINT32_MAX))
		return wrong_call(call, "\"%s\" is not a count from 1 to %u", text, UINT32_MAX);
	*out = (uint32_t)count;
	return EXIT_SUCCESS;
}

static int read_delay(const struct call *call, const char *text, uint64_t *usec)
{
	const char *advice;

	if (!text || duration_parse(text, usec, &advice) < 0)
		return wrong_call(call, "give the delay as a number and us, ms or s, such as 20ms");
	return EXIT_SUCCESS;
}

static int read_status(const struct call *call, enum ibv_wc_status *status)
{
	static const char prefix[] = "IBV_WC_";
	const char *name = call->flags[FLAG_STATUS];

	if (!name)
		return EXIT_SUCCESS;
	if (strncasecmp(name, prefix, strlen(prefix)) == 0)
		name += strlen(prefix);
	for (size_t i = 0; i < ARRAY_SIZE(injectable); i++) {
		if (strcasecmp(status_name(injectable[i]), name) == 0) {
			*status = injectable[i];
			return EXIT_SUCCESS;
		}
	}
	return wrong_call(call, "\"%s\" is not a status that can be injected",
			  call->flags[FLAG_STATUS]);
}

static int set(const struct call *call, struct vb_fault *fault, const char *value)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	int status = EXIT_SUCCESS;
	uint64_t id;

	if (fault->kind == VB_FAULT_DELAY)
		status = read_delay(call, value, &fault->delay_usec);
	else if (is_counted(fault->kind))
		status = read_count(call, value, &fault->count);
	else if (value)
		status = wrong_call(call, "unexpected argument \"%s\"", value);
	if (status || read_status(call, &fault->status))
		return EXIT_USAGE;

	if (vb_admin_connect(NULL, &admin) < 0 || vb_admin_set_fault(admin, fault, &id) < 0)
		return fail_as_library();
	if (call->json)
		print_member("id", id);
	else
		printf("Fault %" PRIu64 " is in force.\n", id);
	return EXIT_SUCCESS;
}

static int run(const struct call *call)
{
	struct vb_fault fault =
		VB_FAULT(.device = call->flags[FLAG_DEVICE], .tenant = call->flags[FLAG_TENANT]);
	const char *word = call->operands[0], *value = word ? call->operands[1] : NULL;

	if (!word || strcmp(word, "list") == 0)
		return list(call);
	if (read_number(call, FLAG_SESSION, 1, QUANTITY_MAX, &fault.session))
		return EXIT_USAGE;
	if (fault.session && fault.tenant)
		return wrong_call(call, "give --session or --tenant, not both");

	fault.kind = find_kind(word);
	if (call->flags[FLAG_STATUS] && fault.kind != VB_FAULT_FAIL_COMPLETIONS)
		return wrong_call(call, "--status is for fail-completions alone");
	if (fault.kind)
		return set(call, &fault, value);
	if (strcmp(word, "clear") == 0)
		return clear(call, &fault, value);

	fault.kind = find_remedy(word);
	if (!fault.kind)
		return wrong_call(call, "\"%s\" is not a fault, list or clear", word);
	return value ? wrong_call(call, "unexpected argument \"%s\"", value)
		     : clear(call, &fault, NULL);
}

const struct command fault_command = {
	.name = "fault",
	.summary = "make a soft device fail, to test a program's error handling",
	.help = "Usage: verbsctl fault ACTION [--device NAME] [--session ID | --tenant NAME]\n"
		"                      [--status STATUS] [--json]\n"
		"\n"
		"  link-down                lose all traffic, and leave the port active\n"
		"  port-down                take the port down, with IBV_EVENT_PORT_ERR\n"
		"  vanish                   remove the device, with IBV_EVENT_DEVICE_FATAL\n"
		"  fail-registrations [N]   fail the next N, or the next one, with ENOMEM\n"
		"  fail-completions [N]     end the next N work requests with STATUS\n"
		"  delay TIME               start each send, write, read and atomic that much later\n"
		"  reject-connections [N]   reject the next N connection requests\n"
		"  timeout-connections [N]  leave the next N connection requests unanswered\n"
		"  peer-vanish              end connections as if their peers had been killed\n"
		"  list                     show the faults in force\n"
		"  clear [ID | KIND]        end those that match, or all\n"
		"  link-up                  clear link-down\n"
		"  port-up                  clear port-down\n"
		"  return                   clear vanish\n"
		"  peer-return              clear peer-vanish\n"
		"\n"
		"A change is in force when the command returns. A fault is for every session of the\n"
		"only soft device, unless the flags say otherwise. It is for root and the daemon's\n"
		"own user.\n"
		"\n"
		"STATUS is GENERAL_ERR (the default), FATAL_ERR, LOC_LEN_ERR, LOC_PROT_ERR or\n"
		"LOC_QP_OP_ERR; or, for RC sends alone, BAD_RESP_ERR, REM_ACCESS_ERR, REM_INV_REQ_ERR,\n"
		"REM_OP_ERR, RETRY_EXC_ERR or RNR_RETRY_EXC_ERR.\n"
		"\n"
		"Examples:\n"
		"  verbsctl fault port-down --tenant training\n"
		"  verbsctl fault fail-completions 3 --status RETRY_EXC_ERR --session 17\n"
		"  verbsctl fault delay 20ms\n"
		"  verbsctl fault clear\n",
	.flags = { [FLAG_DEVICE] = { "device", true },
		   [FLAG_SESSION] = { "session", true },
		   [FLAG_TENANT] = { "tenant", true },
		   [FLAG_STATUS] = { "status", true } },
	.max_operands = 2,
	.run = run,
};

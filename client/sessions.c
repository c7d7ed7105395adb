/* SPDX-License-Identifier: MIT */
/* verbsctl sessions */
#include <pwd.h>
#include <time.h>

#include "base/cleanup.h"
#include "client/command.h"
#include "client/output.h"

#define USEC_PER_SEC 1000000

DEFINE_CLEANUP(struct vb_admin *, vb_admin_disconnect)

static const struct column columns[] = {
	{ "ID", SCOLS_FL_RIGHT },
	{ "TENANT" },
	{ "USER" },
	{ "PID", SCOLS_FL_RIGHT },
	{ "PROCESS" },
	{ "WORKER", SCOLS_FL_RIGHT },
	{ "STARTED" },
	{ "QPS", SCOLS_FL_RIGHT },
	{ "MRS", SCOLS_FL_RIGHT },
	{ "MEMORY", SCOLS_FL_RIGHT },
	{ "PINNED", SCOLS_FL_RIGHT },
	{ "ODP", SCOLS_FL_RIGHT },
};

/* The last columns. */
static const enum vb_quota shown[] = {
	VB_QUOTA_QPS, VB_QUOTA_MRS, VB_QUOTA_MEMORY, VB_QUOTA_PINNED, VB_QUOTA_ODP,
};

static void fill_row(struct libscols_line *row, const struct vb_session_info *session)
{
	/* cppcheck-suppress getpwuidCalled ; there is one thread */
	const struct passwd *user = getpwuid(session->uid);
	const time_t started = (time_t)(session->started_usec / USEC_PER_SEC);
	char when[32] = "-";
	struct tm parts;

	if (localtime_r(&started, &parts))
		strftime(when, sizeof(when), "%F %T", &parts);

	row_add(row, "%s", quantity_count(session->id).text);
	row_add(row, "%s", session->tenant);
	row_add(row, "%s", user ? user->pw_name : quantity_count(session->uid).text);
	row_add(row, "%d", session->pid);
	row_add(row, "%s", *session->process ? session->process : "-");
	row_add(row, "%d", session->worker_pid);
	row_add(row, "%s", when);
	for (size_t i = 0; i < ARRAY_SIZE(shown); i++)
		row_add(row, "%s", amount_text(session->held, shown[i]).text);
}

static void print_table(struct vb_session_info **sessions)
{
	struct libscols_table *table;

	if (!*sessions) {
		tell("there are no sessions");
		return;
	}
	table = table_new(columns, ARRAY_SIZE(columns));
	for (; *sessions; sessions++)
		fill_row(table_add_row(table, NULL), *sessions);
	table_print(table);
}

static void fill_object(struct json_object *object, const struct vb_session_info *session)
{
	const time_t started = (time_t)(session->started_usec / USEC_PER_SEC);
	char when[32] = "";
	struct tm parts;

	if (gmtime_r(&started, &parts))
		strftime(when, sizeof(when), "%FT%TZ", &parts);

	add_number(object, "id", (int64_t)session->id);
	add_text(object, "tenant", session->tenant);
	add_number(object, "uid", session->uid);
	add_number(object, "pid", session->pid);
	add_text(object, "process", session->process);
	add_number(object, "worker_pid", session->worker_pid);
	add_text(object, "started", when);
	add_amounts(object, "held", session->held);
}

static void print_json(struct vb_session_info **sessions)
{
	struct json_object *array = document_new(true);

	for (; *sessions; sessions++)
		fill_object(add_object(array, NULL), *sessions);
	document_print(array);
}

static int run(const struct call *call)
{
	_cleanup_(vb_admin_disconnectp) struct vb_admin *admin = NULL;
	struct vb_session_info **sessions;

	if (vb_admin_connect(NULL, &admin) < 0 || vb_admin_list_sessions(admin, &sessions) < 0)
		return library_failure();
	(call->json ? print_json : print_table)(sessions);
	vb_admin_free_sessions(sessions);
	return EXIT_SUCCESS;
}

const struct command sessions_command = {
	.name = "sessions",
	.summary = "who is connected, and what each session holds",
	.help = "Usage: verbsctl sessions [--json]\n"
		"\n"
		"Lists the sessions, oldest first. The table shows the main things that each holds,\n"
		"and --json shows them all. It is for root and the daemon's own user.\n"
		"\n"
		"Example, the processes that hold pinned memory:\n"
		"  sudo verbsctl sessions --json | jq '.[] | select(.held.pinned > 0) | .pid'\n",
	.run = run,
};

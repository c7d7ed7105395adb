/* SPDX-License-Identifier: MIT */
/* Asks a private daemon over its admin socket. */
#include "tests/harness/ledger.h"

#include <poll.h>
#include <verbsd/admin.h>

#include "base/cleanup.h"
#include "tests/harness/must.h"
#include "tests/harness/scratch.h"

/* A guard against hanging. */
#define PATIENCE_MS 60000

struct amounts ledger_read(const struct test_daemon *daemon)
{
	struct vb_tenant_info **tenants;
	struct amounts total = {};
	struct vb_admin *admin;

	MUST(vb_admin_connect(daemon->admin_socket, &admin));
	MUST(vb_admin_list_tenants(admin, &tenants));
	vb_admin_disconnect(admin);

	for (struct vb_tenant_info **tenant = tenants; *tenant; tenant++)
		for (enum vb_quota quota = 0; !(*tenant)->parent && (int)quota < RESOURCE_COUNT;
		     quota++)
			total.of[quota] += vb_amount((*tenant)->used, quota);
	vb_admin_free_tenants(tenants);
	return total;
}

pid_t ledger_newest_worker(const struct test_daemon *daemon)
{
	struct vb_session_info **sessions;
	struct vb_admin *admin;
	pid_t worker;
	int count;

	MUST(vb_admin_connect(daemon->admin_socket, &admin));
	count = MUST(vb_admin_list_sessions(admin, &sessions));
	vb_admin_disconnect(admin);

	worker = count > 0 ? sessions[count - 1]->worker_pid : 0;
	vb_admin_free_sessions(sessions);
	if (worker <= 0)
		errx(EXIT_FAILURE, "the daemon lists no worker");
	return worker;
}

/* 0 if it has none. */
static pid_t first_child(pid_t parent)
{
	_cleanup_(freep) char *path = format_string("/proc/%d/task/%d/children", parent, parent);
	_cleanup_(freep) char *children = read_text_file(path);

	if (!children)
		err(EXIT_FAILURE, "cannot read %s", path);
	return (pid_t)strtol(children, NULL, 10);
}

pid_t ledger_await_spare(const struct test_daemon *daemon)
{
	for (int waited = 0; waited < PATIENCE_MS; waited++) {
		const pid_t child = first_child(daemon->pid);

		if (child == 0) {
			poll(NULL, 0, 1);
			continue;
		}
		/* By this answer, the daemon has finished starting it. */
		if (ledger_read(daemon).of[VB__RESOURCE__SESSIONS] > 0)
			errx(EXIT_FAILURE, "a spare cannot be told from a session's worker");
		return child;
	}
	errx(EXIT_FAILURE, "the daemon starts no spare worker");
}

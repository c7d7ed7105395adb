/* SPDX-License-Identifier: MIT */
#include "tests/harness/fixture.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

#include "tests/harness/complaints.h"
#include "tests/harness/peer.h"

struct test_daemon *verbsd;

/* The admin connection, and its last answer of each kind. */
static struct vb_admin *admin;
static struct vb_session_info **sessions;
static struct vb_tenant_info **tenants, **searched_tenants;
static struct vb_refusal_info **refusals;
static struct vb_daemon_info *daemon_info;

void start_daemon_with(const struct test_daemon_options *options)
{
	ck_assert_int_eq(test_daemon_start(options, &verbsd), 0);
	setenv("VERBSD_SOCKET", verbsd->socket, 1);
}

void start_daemon(const char *config)
{
	START_DAEMON(.config = config, .soft = true);
}

void stop_daemon(void)
{
	if (verbsd)
		ck_assert_int_eq(test_daemon_stop(TAKE_PTR(verbsd)), 0);
}

void restart_daemon(int signal)
{
	ck_assert_int_eq(test_daemon_halt(verbsd, signal), signal == SIGKILL ? SIGKILL : 0);
	admin_leave();
	ck_assert_int_eq(test_daemon_start_again(verbsd), 0);
}

void fixture_clean_up(void)
{
	peers_close();
	admin_leave();
	stop_daemon();
	expect_no_complaint();
}

void expect_release(void)
{
	peers_close();
	if (verbsd)
		expect_empty_ledger();
}

void await_release(void)
{
	peers_close();
	await_empty_ledger();
}

int run_with_shared_daemon(const struct test_daemon_options *options)
{
	return run_with_shared_daemon_after(options, NULL);
}

int run_with_shared_daemon_after(const struct test_daemon_options *options, void (*prepare)(void))
{
	/* Static, so that the leak checker of a test's process can reach it. */
	static struct test_daemon *shared;

	if (test_daemon_start(options, &shared) < 0)
		return EXIT_FAILURE;
	setenv("VERBSD_SOCKET", shared->socket, 1);
	if (prepare)
		prepare();
	tap_run_cases();
	tap_report(test_daemon_stop(shared) == 0, "the daemon and its workers end cleanly");
	return tap_finish();
}

const char *blue_tenant(const char *keys)
{
	static char *text;

	free(text);
	text = format_string("[tenant blue]\nusers = %u\n%s\n", geteuid(), keys);
	return text;
}

const char *run_path(const char *path)
{
	static char text[PATH_MAX];

	snprintf(text, sizeof(text), "%s/%s", verbsd->runtime_dir, path);
	return text;
}

void expect_log(const char *words)
{
	_cleanup_(freep) char *log = read_text_file(verbsd->log);

	assert_contains(log, words);
}

int count_in_log(const char *words)
{
	_cleanup_(freep) char *log = read_text_file(verbsd->log);
	int count = 0;

	for (const char *rest = log; (rest = strstr(rest, words)); rest++)
		count++;
	return count;
}

void await_log(const char *words)
{
	for (struct patience patience = {}; count_in_log(words) == 0;)
		patience_wait(&patience, words);
}

/* A daemon that the fixture did not start is found through VERBSD_SOCKET. */
struct vb_admin *connect_admin(void)
{
	struct vb_admin *connection;

	succeed(vb_admin_connect(verbsd ? verbsd->admin_socket : NULL, &connection));
	return connection;
}

struct vb_admin *the_admin(void)
{
	if (!admin)
		admin = connect_admin();
	return admin;
}

void admin_leave(void)
{
	if (!admin)
		return;
	vb_admin_disconnect(TAKE_PTR(admin));
	vb_admin_free_sessions(TAKE_PTR(sessions));
	vb_admin_free_tenants(TAKE_PTR(tenants));
	vb_admin_free_tenants(TAKE_PTR(searched_tenants));
	vb_admin_free_refusals(TAKE_PTR(refusals));
	vb_admin_free_daemon(TAKE_PTR(daemon_info));
}

void reload_with(const char *config)
{
	write_text_file(verbsd->config, config);
	succeed(vb_admin_reload(the_admin()));
}

char *to_json(const char *document)
{
	char *json = format_string("%s", document);

	for (char *quote = json; (quote = strchr(quote, '\''));)
		*quote = '"';
	return json;
}

int apply(const char *format, ...)
{
	_cleanup_(freep) char *document = NULL, *json = NULL;
	va_list arguments;

	va_start(arguments, format);
	ck_assert_int_ge(vasprintf(&document, format, arguments), 0);
	va_end(arguments);
	json = to_json(document);
	return vb_admin_apply_provision(the_admin(), json, strlen(json), NULL);
}

int delete_job(void)
{
	return expect_ok(vb_admin_delete_provision(the_admin(), "job"));
}

struct vb_session_info **list_sessions(int expected)
{
	vb_admin_free_sessions(TAKE_PTR(sessions));
	ck_assert_int_eq(vb_admin_list_sessions(the_admin(), &sessions), expected);
	return sessions;
}

struct vb_tenant_info **list_tenants(int expected)
{
	vb_admin_free_tenants(TAKE_PTR(tenants));
	ck_assert_int_eq(vb_admin_list_tenants(the_admin(), &tenants), expected);
	return tenants;
}

struct vb_refusal_info **list_refusals(const char *tenant, int expected)
{
	vb_admin_free_refusals(TAKE_PTR(refusals));
	ck_assert_int_eq(vb_admin_list_refusals(the_admin(), tenant, &refusals), expected);
	return refusals;
}

const struct vb_daemon_info *query_daemon(void)
{
	vb_admin_free_daemon(TAKE_PTR(daemon_info));
	succeed(vb_admin_query_daemon(the_admin(), &daemon_info));
	return daemon_info;
}

const struct vb_tenant_info *find_tenant(const char *name)
{
	vb_admin_free_tenants(TAKE_PTR(searched_tenants));
	expect_ok(vb_admin_list_tenants(the_admin(), &searched_tenants));
	for (struct vb_tenant_info **tenant = searched_tenants; *tenant; tenant++)
		if (strcmp((*tenant)->name, name) == 0)
			return *tenant;
	return NULL;
}

const char *find_warning(const char *words)
{
	for (const char *const *warning = query_daemon()->warnings; *warning; warning++)
		if (strstr(*warning, words))
			return *warning;
	return NULL;
}

uint64_t newest_session(void)
{
	struct vb_session_info **list;
	const int count = expect_ok(vb_admin_list_sessions(the_admin(), &list));
	uint64_t id;

	ck_assert_int_gt(count, 0);
	id = list[count - 1]->id;
	vb_admin_free_sessions(list);
	return id;
}

/* On a connection of its own, so that a restart does not matter. */
pid_t newest_worker(void)
{
	struct vb_admin *connection = connect_admin();
	struct vb_session_info **list;
	const int count = expect_ok(vb_admin_list_sessions(connection, &list));
	pid_t worker;

	vb_admin_disconnect(connection);
	ck_assert_int_gt(count, 0);
	worker = list[count - 1]->worker_pid;
	ck_assert_int_gt(worker, 1);
	vb_admin_free_sessions(list);
	return worker;
}

void stop_process(pid_t process)
{
	_cleanup_(freep) char *pattern = format_string("/proc/%d/task/*/stat", process);
	_cleanup_(globfree) glob_t threads = {};
	struct patience patience = {};

	ck_assert_int_eq(kill(process, SIGSTOP), 0);
	ck_assert_int_eq(glob(pattern, 0, NULL, &threads), 0);
	for (size_t i = 0; i < threads.gl_pathc;) {
		_cleanup_(freep) char *status = read_text_file(threads.gl_pathv[i]);

		/* A thread may have ended meanwhile. */
		if (!status || strstr(status, ") T "))
			i++;
		else
			patience_wait(&patience, "a process to stop");
	}
}

/* On a connection of its own, so that any thread may ask, and a restart does not matter. */
static struct vb_tenant_info **ask_for_tenants(void)
{
	struct vb_admin *connection = connect_admin();
	struct vb_tenant_info **list;

	ck_assert_int_ge(vb_admin_list_tenants(connection, &list), 1);
	vb_admin_disconnect(connection);
	return list;
}

uint64_t in_use(const char *resource)
{
	enum vb_quota quota = 0;

	while (strcmp(vb_quota_str(quota), resource) != 0)
		ck_assert_msg(vb_quota_str(++quota), "There is no quota of %s", resource);
	return ledger_read(verbsd).of[quota];
}

uint64_t tenant_use(enum vb_quota quota)
{
	struct vb_tenant_info **list = ask_for_tenants();
	const uint64_t used = vb_amount(list[0]->used, quota);

	vb_admin_free_tenants(list);
	return used;
}

void expect_empty_ledger(void)
{
	struct vb_tenant_info **list = ask_for_tenants();

	for (struct vb_tenant_info **tenant = list; *tenant; tenant++)
		for (enum vb_quota quota = 0; vb_quota_str(quota); quota++)
			if (vb_amount((*tenant)->used, quota) != 0)
				ck_abort_msg("%s are still charged to %s", vb_quota_str(quota),
					     (*tenant)->name);
	vb_admin_free_tenants(list);
}

void await_empty_ledger(void)
{
	await_ledger("the last session", &(struct amounts){});
}

const char *ledger_difference(const struct amounts *expected)
{
	const struct amounts now = ledger_read(verbsd);

	for (Vb__Resource resource = 0; resource < RESOURCE_COUNT; resource++)
		if (now.of[resource] != expected->of[resource])
			return resource_name(resource);
	return NULL;
}

void expect_ledger(const struct amounts *expected)
{
	const struct amounts now = ledger_read(verbsd);

	for (Vb__Resource resource = 0; resource < RESOURCE_COUNT; resource++)
		ck_assert_msg(now.of[resource] == expected->of[resource],
			      "the ledger has %" PRIu64 " %s, not %" PRIu64, now.of[resource],
			      resource_name(resource), expected->of[resource]);
}

/* The supervisor announces no release, so this has to keep asking. */
void await_ledger(const char *after, const struct amounts *expected)
{
	struct patience patience = {};

	for (const char *resource; (resource = ledger_difference(expected));) {
		_cleanup_(freep) char *awaited =
			format_string("the ledger's %s to return after %s", resource, after);

		patience_wait(&patience, awaited);
	}
}

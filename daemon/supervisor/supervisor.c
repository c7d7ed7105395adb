/* SPDX-License-Identifier: MIT */
/* The supervisor's start, event loop and stop. */
#include "daemon/supervisor/supervisor.h"

#include <assert.h>
#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <systemd/sd-daemon.h>

#include "daemon/supervisor/admin.h"
#include "daemon/supervisor/fabric.h"
#include "daemon/supervisor/page.h"
#include "daemon/supervisor/session.h"
#include "daemon/supervisor/spawn.h"

static void finish_if_done(struct supervisor *supervisor)
{
	if (supervisor->is_stopping && list_is_empty(&supervisor->sessions))
		event_base_loopbreak(supervisor->events);
}

static void on_child(_unused_ int signal, _unused_ short what, void *data)
{
	struct supervisor *supervisor = data;
	struct session *session;
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		list_for_each(session, &supervisor->sessions, link)
			if (session->worker == pid) {
				session_reaped(session, status);
				break;
			}
	finish_if_done(supervisor);
}

static void stop_serving(struct supervisor *supervisor)
{
	listener_free(TAKE_PTR(supervisor->client_listener));
	listener_free(TAKE_PTR(supervisor->admin_listener));
	admin_dismiss_all(supervisor);
}

static void on_stop(_unused_ int signal, _unused_ short what, void *data)
{
	struct supervisor *supervisor = data;
	struct session *session;

	supervisor->is_stopping = true;
	sd_notify(0, "STOPPING=1");
	stop_serving(supervisor);
	list_for_each(session, &supervisor->sessions, link)
		session_end(session, "verbsd is stopping; connect again when it is back");
	finish_if_done(supervisor);
}

static int watch_signals(struct supervisor *supervisor)
{
	static const struct {
		int number;
		event_callback_fn handler;
	} signals[SUPERVISOR_SIGNALS] = {
		{ SIGCHLD, on_child },
		{ SIGTERM, on_stop },
		{ SIGINT, on_stop },
	};
	sigset_t none;

	for (size_t i = 0; i < SUPERVISOR_SIGNALS; i++) {
		supervisor->signals[i] = evsignal_new(supervisor->events, signals[i].number,
						      signals[i].handler, supervisor);
		if (!supervisor->signals[i] || event_add(supervisor->signals[i], NULL) < 0)
			return -ENOMEM;
	}
	/* Our parent may have left some blocked. */
	sigemptyset(&none);
	return sigprocmask(SIG_SETMASK, &none, NULL) < 0 ? -errno : 0;
}

static int open_accounts(struct supervisor *supervisor)
{
	const struct tenant_config *config;

	list_for_each(config, &supervisor->config->tenants, link) {
		struct tenant *tenants = reallocarray(supervisor->tenants,
						      supervisor->n_tenants + 1, sizeof(*tenants));

		if (!tenants)
			return -ENOMEM;
		tenants[supervisor->n_tenants++] = (struct tenant){
			.config = config,
			.account = { .tenant = config->name, .limits = config->limits },
		};
		supervisor->tenants = tenants;
	}
	return 0;
}

static int prepare(struct supervisor *supervisor, struct reason *reason)
{
	int r;

	supervisor->events = event_base_new();
	r = supervisor->events ? watch_signals(supervisor) : -ENOMEM;
	if (r == 0)
		r = open_accounts(supervisor);
	if (r == 0 && config_has_soft_device(supervisor->config))
		r = fabric_new(supervisor->events, &supervisor->fabric);
	if (r < 0)
		return explain(reason, -r, "cannot start: %s", strerror(-r));
	return spawn_find_worker(supervisor->worker_path, reason);
}

/* The clients' socket comes last, so whoever waits for that one finds both. */
static int start_serving(struct supervisor *supervisor, const char *directory,
			 struct reason *reason)
{
	int r = runtime_claim(&supervisor->runtime, directory, reason);

	if (r == 0)
		r = listener_new(supervisor->events, directory, &admin_service, supervisor,
				 &supervisor->admin_listener, reason);
	if (r == 0)
		r = listener_new(supervisor->events, directory, &session_service, supervisor,
				 &supervisor->client_listener, reason);
	return r;
}

static void supervisor_clear(struct supervisor *supervisor)
{
	struct session *session;

	stop_serving(supervisor);
	/* Only a failed event loop leaves any. */
	list_for_each(session, &supervisor->sessions, link)
		session_free(session);
	runtime_release(&supervisor->runtime);

	for (size_t i = 0; i < supervisor->n_tenants; i++)
		for (Vb__Resource resource = 0; resource < RESOURCE_COUNT; resource++)
			assert(supervisor->tenants[i].account.used.of[resource] == 0);
	for (size_t i = 0; i < supervisor->n_tenants; i++)
		if (supervisor->tenants[i].clocks) {
			page_free(supervisor->tenants[i].clocks);
			close(supervisor->tenants[i].clocks_fd);
		}
	free(supervisor->tenants);

	if (supervisor->fabric)
		fabric_free(supervisor->fabric);
	for (size_t i = 0; i < SUPERVISOR_SIGNALS; i++)
		if (supervisor->signals[i])
			event_free(supervisor->signals[i]);
	if (supervisor->events)
		event_base_free(supervisor->events);
}

int supervisor_run(const struct config *config, const char *runtime_directory,
		   struct reason *reason)
{
	_cleanup_(supervisor_clear) struct supervisor supervisor = {
		.config = config,
		.runtime.lock = -1,
	};
	int r;

	list_init(&supervisor.sessions);
	list_init(&supervisor.admins);
	r = prepare(&supervisor, reason);
	if (r == 0)
		r = start_serving(&supervisor, runtime_directory, reason);
	if (r < 0)
		return r;

	log_line(LOG_INFO, "listening on %s/socket", runtime_directory);
	sd_notify(0, "READY=1");
	if (event_base_dispatch(supervisor.events) < 0)
		return explain(reason, EIO, "the event loop failed");
	return 0;
}

/* SPDX-License-Identifier: MIT */
/* The daemon itself: what it may do, and what the operator should put right. */
#include "daemon/supervisor/admin/status.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/resource.h>

#include "base/landlock.h"
#include "base/quantity.h"
#include "daemon/supervisor/config/survey.h"
#include "daemon/supervisor/core/privilege.h"

#define MAX_GROUPS 4096

static uint64_t read_limit(int resource)
{
	struct rlimit limit;

	if (getrlimit(resource, &limit) < 0 || limit.rlim_cur == RLIM_INFINITY)
		return UINT64_MAX;
	return limit.rlim_cur;
}

static bool workers_are_memlock_exempt(void)
{
	return children_have_capability(CAP_IPC_LOCK);
}

static uint64_t max_pinned(const struct tenant *tenant)
{
	return tenant->account.limits.of[VB__RESOURCE__PINNED];
}

static bool warn_of_memlock(const struct scope *scope, struct reason *warning)
{
	const uint64_t limit = read_limit(RLIMIT_MEMLOCK);
	const struct tenant *tenant, *largest = NULL;

	list_for_each(tenant, &scope->tenants->all, in_tenants)
		if (!tenant->is_removed &&
		    max_pinned(tenant) > (largest ? max_pinned(largest) : limit))
			largest = tenant;
	if (!largest || workers_are_memlock_exempt())
		return false;

	explain(warning, 0,
		"tenant \"%s\" has max_pinned = %s, but the daemon's memlock limit lets a session pin only %s; raise LimitMEMLOCK (ulimit -l), or lower max_pinned",
		largest->name, value_show(&value_size_limit, max_pinned(largest)).text,
		quantity_size(limit).text);
	return true;
}

/* Such workers keep CAP_IPC_LOCK: see worker/confine/confine.c. A soft device pins nothing. */
static bool warn_of_unbounded_pinning(const struct scope *scope, struct reason *warning)
{
	_cleanup_(survey_end) struct survey survey;

	survey_begin(&survey, scope->tenants->config);
	explain(warning, 0,
		"the daemon has CAP_IPC_LOCK and a hard memlock limit that it cannot lift, so nothing bounds what a worker that is taken over pins; start it with LimitMEMLOCK=infinity (ulimit -l unlimited)");
	return survey.n_devices > 0 && read_limit(RLIMIT_MEMLOCK) != UINT64_MAX &&
	       workers_are_memlock_exempt();
}

static uint32_t lowest_port(const struct tenant *tenant)
{
	const struct item_list *ports = &tenant->config->ports;
	uint32_t lowest = UINT16_MAX;

	for (size_t i = 0; i < ports->count; i++)
		lowest = MIN(lowest, ports->items[i].first);
	return lowest;
}

static bool warn_of_privileged_ports(const struct scope *scope, struct reason *warning)
{
	const struct tenant *tenant;

	list_for_each(tenant, &scope->tenants->all, in_tenants) {
		if (tenant->is_removed || lowest_port(tenant) >= LINK_FIRST_UNPRIVILEGED_PORT)
			continue;
		explain(warning, 0,
			"the ports of tenant \"%s\" include %u, which is privileged, and the daemon lacks CAP_NET_BIND_SERVICE, so real devices refuse it; list ports from %d up, or add that capability to AmbientCapabilities and CapabilityBoundingSet",
			tenant->name, lowest_port(tenant), LINK_FIRST_UNPRIVILEGED_PORT);
		return !children_have_capability(CAP_NET_BIND_SERVICE);
	}
	return false;
}

static bool warn_of_landlock(const struct scope *scope, struct reason *warning)
{
	if (landlock_abi() > 0)
		return false;
	if (scope->tenants->config->landlock == VB__LINK__LANDLOCK_MODE__LANDLOCK_OPTIONAL)
		explain(warning, 0,
			"Landlock is not available (%m), so with landlock = optional a worker can open whatever the daemon's user can; " LANDLOCK_CURE);
	else
		explain(warning, 0,
			"Landlock is not available (%m), so verbsd refuses real devices; " LANDLOCK_CURE
			", or " LANDLOCK_WAIVER);
	return true;
}

static bool warn_of_failed_reload(const struct scope *scope, struct reason *warning)
{
	const char *failure = reloader_trouble(scope->reloader);

	if (failure)
		explain(warning, 0,
			"the last reload failed, so an older configuration is in force: %s",
			failure);
	return failure;
}

static bool warn_of_provisions(const struct scope *scope, struct reason *warning)
{
	const struct provision *provision, *first = NULL;
	size_t count = 0;

	list_for_each(provision, &scope->provisions->all, in_provisions)
		if (provision_trouble(provision) && count++ == 0)
			first = provision;
	if (first)
		explain(warning, 0, "provisions are in trouble (%zu now), such as \"%s\": %s",
			count, first->tenant->name, provision_trouble(first));
	return first;
}

static bool warn_of_faults(const struct scope *scope, struct reason *warning)
{
	struct fault_selection selection;

	injector_select(scope->sessions->checker.injector, NULL, &selection);
	explain(warning, 0,
		"faults are injected into soft devices (%zu now); see them with \"verbsctl fault list\", and end them with \"verbsctl fault clear\"",
		selection.count);
	return selection.count > 0;
}

static bool warn_of_lack(const struct scope *scope,
			 bool (*warn)(const struct survey *survey, struct reason *warning),
			 struct reason *warning)
{
	_cleanup_(survey_end) struct survey survey;
	const struct provision *provision;

	survey_begin(&survey, scope->tenants->config);
	survey_add_sections(&survey);
	list_for_each(provision, &scope->provisions->all, in_provisions)
		if (provision->document)
			survey_add(&survey, provision->document->settings);
	return warn(&survey, warning);
}

static bool warn_of_lacking_devices(const struct scope *scope, struct reason *warning)
{
	return warn_of_lack(scope, survey_warn_of_devices, warning);
}

static bool warn_of_lacking_cpus(const struct scope *scope, struct reason *warning)
{
	return warn_of_lack(scope, survey_warn_of_cpus, warning);
}

static bool warn_of_opener(const struct scope *scope, struct reason *warning)
{
	return opener_is_missing(&scope->sessions->opener, warning);
}

static bool (*const checks[])(const struct scope *scope, struct reason *warning) = {
	warn_of_memlock, warn_of_unbounded_pinning, warn_of_failed_reload, warn_of_provisions,
	warn_of_faults,	 warn_of_lacking_devices,   warn_of_lacking_cpus,  warn_of_landlock,
	warn_of_opener,	 warn_of_privileged_ports,
};

void status_log_warnings(const struct scope *scope)
{
	struct reason warning;

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (checks[i](scope, &warning))
			log_line(LOG_WARNING, "warning: %s", warning.text);
}

/* The result is for free(), or NULL. */
static gid_t *read_groups(size_t *count)
{
	const int most = MAX(getgroups(0, NULL), 0);
	gid_t *groups = calloc((size_t)most + 1, sizeof(*groups));
	int found;

	if (!groups)
		return NULL;
	groups[0] = getegid();
	found = getgroups(most, groups + 1);
	*count = found < 0 ? 1 : MIN((size_t)found + 1, MAX_GROUPS);
	return groups;
}

/* Whoever reads it has another working directory. */
static char *absolute_path(const char *path)
{
	_cleanup_(freep) char *directory = *path == '/' ? NULL : get_current_dir_name();
	char *absolute;

	return asprintf(&absolute, "%s%s%s", directory ?: "", directory ? "/" : "", path) < 0
		       ? NULL
		       : absolute;
}

static void describe_process(const struct scope *scope, Vb__Admin__Status *status)
{
	status->version = (char *)PACKAGE_VERSION;
	status->pid = (uint32_t)getpid();
	status->uid = geteuid();
	status->memlock_limit = read_limit(RLIMIT_MEMLOCK);
	status->descriptor_limit = read_limit(RLIMIT_NOFILE);
	status->memlock_exempt = workers_are_memlock_exempt();
	status->started_usec = scope->started_usec;
	status->loaded_usec = scope->tenants->loaded_usec;
	status->denied = scope->tenants->denied.total;
}

int admin_query_status(const struct request *request)
{
	const struct scope *scope = request->scope;
	Vb__Admin__Status status = VB__ADMIN__STATUS__INIT;
	_cleanup_(freep) gid_t *groups = read_groups(&status.n_groups);
	_cleanup_(freep) char *path = absolute_path(scope->source->path);
	ProtobufCBinaryData texts[ARRAY_SIZE(checks)];
	struct reason warnings[ARRAY_SIZE(checks)];

	if (!groups || !path)
		return reply_no_memory(request);
	describe_process(scope, &status);
	status.groups = groups;
	status.config_path = reply_text(path);
	status.warnings = texts;
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
		if (checks[i](scope, &warnings[i]))
			texts[status.n_warnings++] = reply_text(warnings[i].text);
	return reply_send(request, REPLY(STATUS, status, &status));
}

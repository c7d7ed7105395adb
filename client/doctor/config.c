/* SPDX-License-Identifier: MIT */
/* The doctor's checks that need admin rights: the daemon's warnings, and its memlock limit. */
#include <errno.h>
#include <inttypes.h>

#include "client/doctor/checks.h"

static const struct vb_tenant_info *largest_pinner(struct vb_tenant_info *const *tenants)
{
	const struct vb_tenant_info *largest = *tenants;

	for (; *tenants; tenants++)
		if (vb_amount((*tenants)->limits, VB_QUOTA_PINNED) >
		    vb_amount(largest->limits, VB_QUOTA_PINNED))
			largest = *tenants;
	return largest;
}

/* The limit is on each worker, and one session may use its tenant's whole quota. */
static void check_memlock(const struct topic *topic, const struct insight *insight)
{
	const struct vb_tenant_info *tenant = largest_pinner(insight->tenants);
	const uint64_t quota = tenant ? vb_amount(tenant->limits, VB_QUOTA_PINNED) : 0;
	const uint64_t limit = insight->daemon->memlock_limit;

	if (limit == UINT64_MAX || insight->daemon->memlock_exempt)
		found_ok(topic, "the daemon can pin any amount of memory");
	else if (!tenant || limit >= quota)
		found_ok(topic, "the daemon's memlock limit, %s, covers every tenant's max_pinned",
			 quantity_rounded_size(limit).text);
	else
		report_add(
			topic, STATUS_WARNING,
			SAY("the daemon's memlock limit is %s, but the tenant %s has max_pinned = %s",
			    quantity_size(limit).text, tenant->name, quantity_size(quota).text),
			"set LimitMEMLOCK=infinity in verbsd.service, or \"ulimit -l\" where the daemon starts, and restart it; or lower max_pinned");
}

static void check_warnings(const struct topic *topic, const struct vb_daemon_info *daemon)
{
	if (!*daemon->warnings)
		found_ok(topic, "the daemon has no warnings about %s", daemon->config_path);
	for (const char *const *warning = daemon->warnings; *warning; warning++)
		report_reason(topic, STATUS_WARNING, *warning,
			      SAY("correct %s, and run \"verbsctl reload\"", daemon->config_path));
}

static void report_unread(const struct topic *topic, const struct insight *insight,
			  const char *what)
{
	if (insight->error == -EACCES)
		report_add(topic, STATUS_SKIPPED, SAY("it takes admin rights to read %s", what),
			   "run \"sudo verbsctl doctor --user NAME\"");
	else
		report_reason(topic, STATUS_SKIPPED,
			      SAY("cannot read %s: %s", what, insight->reason.text),
			      "see the daemon's log");
}

void check_config(struct report *report, const struct insight *insight)
{
	const struct topic config = { report, "config" }, memlock = { report, "memlock" };

	if (insight->daemon) {
		check_warnings(&config, insight->daemon);
		check_memlock(&memlock, insight);
	} else {
		report_unread(&config, insight, "the daemon's warnings");
		report_unread(&memlock, insight, "the daemon's memlock limit");
	}
}

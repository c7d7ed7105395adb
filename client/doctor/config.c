/* SPDX-License-Identifier: MIT */
/* The doctor's checks that need admin rights: the daemon's warnings, and its memlock limit. */
#include <errno.h>
#include <string.h>

#include "base/quantity.h"
#include "client/doctor/checks.h"

/* The daemon holds its limit against the quotas itself. That warning gets a check of its own. */
static bool is_about_memlock(const char *warning)
{
	return strstr(warning, "memlock limit");
}

static void check_memlock(const struct topic *topic, const struct vb_daemon_info *daemon)
{
	const char *const *warning = daemon->warnings;

	while (*warning && !is_about_memlock(*warning))
		warning++;
	if (*warning)
		report_reason(topic, STATUS_WARNING, *warning, "raise the daemon's LimitMEMLOCK");
	else if (daemon->memlock_limit == UINT64_MAX || daemon->memlock_exempt)
		found_ok(topic, "the daemon can pin any amount of memory");
	else
		found_ok(topic, "the daemon's memlock limit, %s, covers every tenant's max_pinned",
			 quantity_rounded_size(daemon->memlock_limit).text);
}

static void check_warnings(const struct topic *topic, const struct vb_daemon_info *daemon)
{
	bool is_clean = true;

	for (const char *const *warning = daemon->warnings; *warning; warning++) {
		if (is_about_memlock(*warning) || is_about_landlock(*warning))
			continue;
		report_reason(topic, STATUS_WARNING, *warning,
			      SAY("correct %s, and run \"verbsctl reload\"", daemon->config_path));
		is_clean = false;
	}
	if (is_clean)
		found_ok(topic, "the last reading of %s is in force", daemon->config_path);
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
		check_memlock(&memlock, insight->daemon);
	} else {
		report_unread(&config, insight, "the daemon's warnings");
		report_unread(&memlock, insight, "the daemon's memlock limit");
	}
}

/* SPDX-License-Identifier: MIT */
/* The doctor's checks. Each adds its findings to the report. */
#pragma once

#include <string.h>
#include <verbsd/admin.h>

#include "client/doctor/report.h"

/* What the admin socket said. */
struct insight {
	/* Both are NULL if `error` is not 0. */
	struct vb_daemon_info *daemon;
	struct vb_tenant_info **tenants;
	int error;
	struct sentence reason;
};

/* This warning of the daemon's has a check of its own. */
static inline bool is_about_landlock(const char *warning)
{
	return strstr(warning, "Landlock is not available") == warning;
}

void check_modules(struct report *report);
void check_landlock(struct report *report, const struct insight *insight);
void check_nodes(struct report *report, const struct insight *insight);
void check_ports(struct report *report);
void check_config(struct report *report, const struct insight *insight);

/* Returns a session of this user, or NULL. `is_chosen` if the user was named. */
struct vb_session *check_access(struct report *report, const struct insight *insight,
				bool is_chosen);

/* `session` may be NULL. */
void check_traffic(struct report *report, struct vb_session *session);

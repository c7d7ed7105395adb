/* SPDX-License-Identifier: MIT */
/* The daemon's provisions as a whole: their names, and the start, the reloads and the stop. */
#pragma once

#include "daemon/supervisor/provision/provision.h"

#define PROVISIONS_MAX 1024

/* By its exact name. It may be damaged, leaving, or not yet made. NULL if there is none. */
struct provision *provisions_find(const struct supervisor *supervisor, const char *name);

/*
 * Checks the document, and proposes it to its provision, which is new or not busy. On success that
 * has taken it.
 */
int provisions_apply(struct supervisor *supervisor, struct document *document,
		     struct provision **out, struct reason *reason);

/* Before sessions are resumed, so that they find their tenants. */
int provisions_load(struct supervisor *supervisor, struct reason *reason);
/*
 * For a session that is resumed. If no tenant has the name, an apply or a delete was cut short: it
 * makes a provision that is leaving, so that the next one waits for the session's end.
 */
int provisions_recall(struct supervisor *supervisor, const char *name);
/* After the sessions have been resumed. */
void provisions_resume(struct supervisor *supervisor);

/* Refuses a configuration that gives a tenant the name of a provision. */
int provisions_check_config(const struct supervisor *supervisor, const struct config *config,
			    struct reason *reason);
/* After the tenants have been configured, and before the sessions are. */
void provisions_configure(struct supervisor *supervisor);

/* Stops accepting. */
void provisions_close(struct supervisor *supervisor);
/* After the sessions, and before the tenants. */
void provisions_free(struct supervisor *supervisor);

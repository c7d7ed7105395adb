/* SPDX-License-Identifier: MIT */
/* What the daemon tells its service manager. Without one, none of this does anything. */
#pragma once

#include "daemon/supervisor/supervisor.h"

/* Feeds the watchdog from the event loop, if there is one. */
int manager_new(struct supervisor *supervisor, struct manager **out);
/* Takes NULL. */
void manager_free(struct manager *manager);

void manager_say_ready(struct manager *manager);
void manager_say_reloading(struct manager *manager);
void manager_say_stopping(struct manager *manager, const char *status);

/* The status line follows within a second, however often this is called. */
void manager_note_change(struct manager *manager);

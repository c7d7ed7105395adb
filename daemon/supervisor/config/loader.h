/* SPDX-License-Identifier: MIT */
/*
 * config_load() in a thread. It blocks on files, and on look-ups of users and groups, which may ask
 * a server. The event loop must go on meanwhile, or sessions stall and the watchdog fires.
 */
#pragma once

#include "daemon/supervisor/config/config.h"

struct event_base;
struct loader;

/* Called from the event loop, with config_load()'s results. It owns `config`. */
typedef void loader_callback(void *data, int r, struct config *config, const struct reason *reason);

/* The strings of `source` must last as long as the process. */
int loader_new(struct event_base *events, const struct config_source *source,
	       loader_callback *callback, void *data, struct loader **out, struct reason *reason);

/* Never waits. The callback may call it, and is not called after it. */
void loader_free(struct loader *loader);

/* SPDX-License-Identifier: MIT */
/* Takes out of a text what would tell a reader whose host it came from. */
#pragma once

/* Makes `name` one more word that is replaced by `mask`, which must be a literal. It may be NULL.
 */
void scrub_learn(const char *name, const char *mask);
/* Learns the names of this host and of the caller, and the caller's directories. */
void scrub_learn_host(void);

/* Replaces those names. The result is for free(). */
char *scrub_names(const char *text);
/* The same, and also addresses, GIDs, GUIDs, LIDs, and all paths but devices' own. */
char *scrub(const char *text);
